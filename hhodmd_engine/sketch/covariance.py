"""X^H X for each variable's matrix X, kept in whichever form is smallest and accurate enough."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hhodmd_engine.linalg import Svd, adjoint, gram, squared_norms, svd, svd_from_gram, triangle
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.resources import Resources

ALL = slice(None)


class Covariance(ABC):
    def __init__(self, matrices: Array, resources: Resources, *, precise: bool) -> None:
        self.matrices = matrices  # one for each variable
        self.precise = precise
        self._resources = resources

    @abstractmethod
    def condense(self, rows: Array) -> Array:
        """What `add` needs of some rows of X. This is the costly step, and safe on any thread."""

    @abstractmethod
    def add(self, variable: int, condensed: Array) -> None: ...

    @abstractmethod
    def energies(self) -> Reals:
        """The squared Frobenius norm of each X."""

    @abstractmethod
    def factor(self, variable: int) -> Array:
        """A small matrix R with R^H R = X^H X."""

    @abstractmethod
    def svd(self, variables: Indices, scales: Reals, tol: float, max_rank: int | None = None) -> Svd:
        """Of the matrices X / scale, stacked."""

    @abstractmethod
    def column_energies(self, variables: Indices, right: Array) -> Reals:
        """(variable, column): the squared norm of each column of X @ right."""

    @abstractmethod
    def squared_errors(self, variables: Indices, left: Array, basis: Array, columns: slice = ALL) -> Reals:
        """The squared norm of X[:, columns] - X @ left @ basis, for a basis with orthonormal rows."""


class Grams(Covariance):
    """The products themselves: the fastest form, good to GRAM_PRECISION."""

    def condense(self, rows: Array) -> Array:
        return gram(rows)

    def add(self, variable: int, condensed: Array) -> None:
        self.matrices[variable] += condensed

    def energies(self) -> Reals:
        return np.asarray(np.trace(self.matrices, axis1=1, axis2=2).real)

    def factor(self, variable: int) -> Array:
        # At unit diagonal, so that small columns are as accurate as large ones.
        norms = np.sqrt(self.matrices[variable].diagonal().real)
        divisors = np.where(norms > 0, norms, 1)
        values, vectors = np.linalg.eigh(self.matrices[variable] / divisors / divisors[:, None])
        return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * adjoint(vectors) * norms)

    def svd(self, variables: Indices, scales: Reals, tol: float, max_rank: int | None = None) -> Svd:
        span, flat = self._span(variables)
        weights = np.zeros(len(flat))
        weights[variables - span] = scales**-2.0
        return svd_from_gram((weights @ flat).reshape(self.matrices.shape[1:]), tol, max_rank)

    def column_energies(self, variables: Indices, right: Array) -> Reals:
        products = [np.vecdot(right.T, (self.matrices[variable] @ right).T).real for variable in variables]
        return np.asarray(np.maximum(np.array(products), 0))

    def squared_errors(self, variables: Indices, left: Array, basis: Array, columns: slice = ALL) -> Reals:
        # The error is the inner product of each Gram matrix with E E^H, where E = I[:, columns] - left @ basis.
        partner = left.copy()
        partner[columns] -= 2 * adjoint(basis)
        kernel = partner @ adjoint(left)
        diagonal = np.arange(len(kernel))[columns]
        kernel[diagonal, diagonal] += 1
        span, flat = self._span(variables)
        return np.asarray(np.maximum((flat @ kernel.conj().ravel()).real[variables - span], 0))

    def _span(self, variables: Indices) -> tuple[int, Array]:
        """The first variable, and the matrices from it to the last as rows: one BLAS call then serves them all."""
        matrices = self.matrices[variables[0] : variables[-1] + 1]
        return int(variables[0]), matrices.reshape(len(matrices), -1)


class Triangles(Covariance):
    """R factors from QR, which keep full precision."""

    def condense(self, rows: Array) -> Array:
        return triangle(rows)

    def add(self, variable: int, condensed: Array) -> None:
        self.matrices[variable] = triangle(np.vstack([self.matrices[variable], condensed]))

    def energies(self) -> Reals:
        return squared_norms(self.matrices.reshape(len(self.matrices), -1))

    def factor(self, variable: int) -> Array:
        return np.asarray(self.matrices[variable])

    def svd(self, variables: Indices, scales: Reals, tol: float, max_rank: int | None = None) -> Svd:
        stack = self._resources.zeros((len(variables), *self.matrices.shape[1:]), self.matrices.dtype)
        for scaled, variable, scale in zip(stack, variables, scales, strict=True):
            np.divide(self.matrices[variable], scale, out=scaled)
        return svd(stack.reshape(-1, stack.shape[-1]), tol, precise=self.precise, max_rank=max_rank)

    def column_energies(self, variables: Indices, right: Array) -> Reals:
        return np.concatenate([squared_norms((rows @ right).mT) for rows in self._batches(variables)])

    def squared_errors(self, variables: Indices, left: Array, basis: Array, columns: slice = ALL) -> Reals:
        def of_batch(rows: Array) -> Reals:
            flat = rows.reshape(-1, rows.shape[-1])
            return squared_norms((flat[:, columns] - flat @ left @ basis).reshape(len(rows), -1))

        return np.concatenate([of_batch(rows) for rows in self._batches(variables)])

    def _batches(self, variables: Indices) -> Iterator[Array]:
        size = max(1, 2**20 // self.matrices[0].size)
        for start in range(0, len(variables), size):
            chosen = variables[start : start + size]
            yield self.matrices[chosen] if size > 1 else self.matrices[chosen[0]][np.newaxis]


class Rows(Triangles):
    """X itself, where it has no more rows than columns, as for a few probes with a long record."""

    def __init__(self, matrices: Array, resources: Resources, *, precise: bool) -> None:
        super().__init__(matrices, resources, precise=precise)
        self._filled: Counter[int] = Counter()

    def condense(self, rows: Array) -> Array:
        return rows

    def add(self, variable: int, condensed: Array) -> None:
        start = self._filled[variable]
        self._filled[variable] += len(condensed)
        self.matrices[variable, start : start + len(condensed)] = condensed


FORMS: dict[str, type[Covariance]] = {form.__name__: form for form in (Grams, Triangles, Rows)}


def empty_covariance(
    count: int, rows: int, columns: int, dtype: np.dtype[np.generic], resources: Resources, *, precise: bool
) -> Covariance:
    """For `count` matrices of this shape."""
    form: type[Covariance] = Rows if rows <= columns else Triangles if precise else Grams
    return form(resources.zeros((count, min(rows, columns), columns), dtype), resources, precise=precise)
