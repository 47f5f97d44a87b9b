"""X^H X for each variable's matrix X, kept in whichever form is smallest and accurate enough."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from math import prod
from typing import Self

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.blocked import at, factored, runs, sum_over_runs, times
from hhodmd_engine.runtime.linalg import adjoint, gram, squared_norms, triangle
from hhodmd_engine.runtime.resources import IDLE_BYTES, Resources

ALL = slice(None)
MIXTURES = 32
Columns = slice | Indices


def selected(matrices: Array, variables: Indices) -> Array:
    """Return the matrices of some variables, as a view if they are consecutive."""
    return matrices[variables[0] : variables[-1] + 1] if (np.diff(variables) == 1).all() else matrices[variables]


@dataclass(frozen=True, eq=False)
class Covariance(ABC):
    matrices: Array  # one for each variable
    precise: bool  # SVDs of it must not square the condition number
    # By record, the Gram matrix of a stack of its rows and their variables. It serves for any subset and scaling.
    stacks: dict[object, tuple[Indices, Array]] = field(default_factory=dict, init=False, repr=False)
    fluctuations: dict[object, Reals] = field(default_factory=dict, init=False, repr=False)  # by record, once known

    @property
    def real(self) -> bool:
        return self.matrices.dtype.kind == "f"

    @property
    def columns(self) -> int:
        return int(self.matrices.shape[-1])

    @property
    def rows(self) -> int:
        """Return the number of rows in which the noise of each X is independent."""
        return int(self.matrices.shape[1])

    def of(self, blocks: list[Array]) -> Self:
        """Condense some rows of each of some X into this form. This is the costly step, and safe on any thread."""
        condensed = [self._condense(rows) for rows in blocks]
        return type(self)(condensed[0][np.newaxis] if len(condensed) == 1 else np.stack(condensed), self.precise)

    def window(self, columns: slice) -> Self:
        """Return the covariance of some columns of each X."""
        rows = columns if isinstance(self, Grams) else ALL
        return replace(self, matrices=np.ascontiguousarray(self.matrices[:, rows, columns]))

    def blank(self, count: int, rows: int) -> Self:
        """Return an empty covariance of this form, for `count` matrices X of `rows` rows."""
        shape = (count, rows if isinstance(self, Rows) else self.columns, self.columns)
        return replace(self, matrices=np.zeros(shape, self.matrices.dtype))

    def add(self, variable: int, rows: Array, places: Columns) -> None:
        """Add some rows of one X, in place."""
        self._add(self.matrices[variable], self._condense(rows), places)

    def merge(self, part: Self, variables: Indices, places: Columns) -> None:
        """Add the covariance of these variables' rows at these places, in place."""
        for variable, condensed in zip(variables, part.matrices, strict=True):
            self._add(self.matrices[variable], condensed, places)

    @staticmethod
    @abstractmethod
    def _condense(rows: Array) -> Array: ...

    @staticmethod
    @abstractmethod
    def _add(matrix: Array, condensed: Array, places: Columns) -> None: ...

    @abstractmethod
    def energies(self) -> Reals:
        """Return the squared Frobenius norm of each X."""

    @abstractmethod
    def distances(self, variable: int, among: Array) -> Reals:
        """Return the squared distance of each column of X from the mean of the columns that `among` marks."""

    @abstractmethod
    def factor(self, variable: int) -> Array:
        """Return a small matrix R with R^H R = X^H X."""

    @abstractmethod
    def column_energies(self, variables: Indices, right: Array) -> Reals:
        """Return the squared norm of each column of X @ right, as (variable, column)."""

    @abstractmethod
    def squared_errors(self, variables: Indices, coefficients: Array, basis: Array, columns: Columns = ALL) -> Reals:
        """Return the squared norm of X[:, columns] - X @ coefficients @ basis."""


class Grams(Covariance):
    """This form holds X^H X itself. It is the fastest, and good to GRAM_PRECISION."""

    @staticmethod
    def _condense(rows: Array) -> Array:
        return gram(rows)

    @staticmethod
    def _add(matrix: Array, condensed: Array, places: Columns) -> None:
        matrix += condensed

    def energies(self) -> Reals:
        return np.asarray(np.trace(self.matrices, axis1=1, axis2=2).real)

    def distances(self, variable: int, among: Array) -> Reals:
        products, to_mean = self.matrices[variable], among / np.count_nonzero(among)
        with_mean = (products @ to_mean).real
        return np.asarray(products.diagonal().real - 2 * with_mean + with_mean @ to_mean)

    def factor(self, variable: int) -> Array:
        # At unit diagonal, so that small columns are as accurate as large ones.
        norms = np.sqrt(self.matrices[variable].diagonal().real)
        divisors = np.where(norms > 0, norms, 1)
        values, vectors = np.linalg.eigh(self.matrices[variable] / divisors / divisors[:, None])
        return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * adjoint(vectors) * norms)

    def summed(self, variables: Indices, scales: Reals) -> Array:
        """Return the Gram matrix of the matrices X / scale, stacked."""
        total = sum(scales[run] ** -2.0 @ flat for run, flat in self._runs(variables))
        return np.reshape(total, self.matrices.shape[1:])

    def column_energies(self, variables: Indices, right: Array) -> Reals:
        right = np.asarray(right)
        products = [np.vecdot(right.T, (self.matrices[variable] @ right).T).real for variable in variables]
        return np.asarray(np.maximum(np.array(products), 0))

    def squared_errors(self, variables: Indices, coefficients: Array, basis: Array, columns: Columns = ALL) -> Reals:
        # The error is the inner product of each Gram matrix with E E^H, where E = I[:, columns] - coefficients @ basis.
        # An orthonormal basis keeps large, cancelling coefficients out of that product.
        orthonormal, factor = np.linalg.qr(adjoint(basis))
        left = np.asarray(coefficients) @ adjoint(factor)
        partner = left.copy()
        partner[columns] -= 2 * orthonormal
        kernel = partner @ adjoint(left)
        diagonal = np.arange(len(kernel))[columns]
        kernel[diagonal, diagonal] += 1
        products = [flat @ kernel.conj().ravel() for _, flat in self._runs(variables)]
        return np.asarray(np.maximum(np.concatenate(products).real, 0))

    def _runs(self, variables: Indices) -> Iterator[tuple[slice, Array]]:
        """Yield each run of consecutive variables, with their matrices as rows, so that one BLAS call serves it."""
        starts = [0, *(np.flatnonzero(np.diff(variables) != 1) + 1), len(variables)]
        for start, stop in pairwise(starts):
            yield (
                slice(start, stop),
                self.matrices[variables[start] : variables[stop - 1] + 1].reshape(stop - start, -1),
            )


class Triangles(Covariance):
    """This form holds R factors from QR, which keep full precision."""

    @staticmethod
    def _condense(rows: Array) -> Array:
        return triangle(rows)

    @staticmethod
    def _add(matrix: Array, condensed: Array, places: Columns) -> None:
        matrix[:] = triangle(np.vstack([matrix, condensed]))

    def distances(self, variable: int, among: Array) -> Reals:
        rows = self.matrices[variable]
        rows = rows - (rows @ among.astype(rows.dtype) / np.count_nonzero(among))[:, None]
        return np.asarray(np.einsum("ij,ij->j", rows, rows.conj()).real)

    def energies(self) -> Reals:
        return squared_norms(self.matrices.reshape(len(self.matrices), -1))

    def factor(self, variable: int) -> Array:
        return np.asarray(self.matrices[variable])

    @property
    def leading(self) -> "Triangles":
        """Return the rows in which patterns are sought."""
        return self

    def stacked(
        self, variables: Indices, scales: Reals, resources: Resources, prepared: Callable[[Array], Array] | None
    ) -> Array:
        """Return rows with the Gram matrix of the matrices X / scale, stacked, after a linear map along time."""
        batches, done = map(prepared or np.asarray, self.batches(variables)), 0
        first = next(batches)
        stack = resources.zeros((len(variables), *first.shape[1:]), first.dtype)
        for rows in chain([first], batches):
            run = slice(done, done := done + len(rows))
            np.divide(rows, scales[run, None, None], out=stack[run])
        return stack.reshape(-1, stack.shape[-1])

    def column_energies(self, variables: Indices, right: Array) -> Reals:
        return squared_norms(self.times(variables, right).mT)

    def times(self, variables: Indices, right: Array) -> Array:
        """Return the variables' matrices times `right`, as (variable, row, column)."""
        right, factors = factored(right)

        def of_run(part: slice) -> Array:
            block = at(right, part, 0)
            return np.concatenate([rows.reshape(-1, len(block)) @ block for rows in self.batches(variables, part)])

        product = times(sum_over_runs(of_run, runs(right, 0, len(variables))), *factors)
        return product.reshape(len(variables), self.matrices.shape[1], -1)

    def squared_errors(self, variables: Indices, coefficients: Array, basis: Array, columns: Columns = ALL) -> Reals:
        amplitudes = self.times(variables, coefficients)
        steps = range(self.columns)[columns] if isinstance(columns, slice) else columns

        def of_run(part: slice) -> Reals:
            block, some, done, errors = at(basis, part), steps[part], 0, np.empty(len(variables))
            for rows in self.batches(variables, slice(some[0], some[-1] + 1)):
                run = slice(done, done := done + len(rows))
                rows = rows if rows.shape[-1] == len(some) else rows[..., np.subtract(some, some[0])]
                missed = (amplitudes[run].reshape(prod(rows.shape[:2]), -1) @ block).reshape(rows.shape)
                missed -= rows
                errors[run] = squared_norms(missed.reshape(len(rows), -1))
            return errors

        parts = runs(basis, width=self.matrices.shape[1] * min(len(variables), 32))
        return sum_over_runs(of_run, parts) if basis.shape[1] else np.zeros(len(variables))

    def batches(self, variables: Indices, part: slice = ALL) -> Iterator[Array]:
        """Yield the matrices (variable, row, column), a cache-sized few at a time. They must not be written to."""
        matrices = self.matrices[..., part]
        size = max(1, 2**17 // matrices[0].size)
        for start in range(0, len(variables), size):
            yield selected(matrices, variables[start : start + size])


class Rows(Triangles):
    """This form holds X itself, where it has no more rows than columns, as for a few probes with a long record."""

    @staticmethod
    def _condense(rows: Array) -> Array:
        return rows

    @staticmethod
    def _add(matrix: Array, condensed: Array, places: Columns) -> None:
        matrix[places] = condensed


@dataclass(frozen=True, eq=False)
class LowRank(Triangles):
    """For a long record, this form holds X along its leading spatial patterns, and random mixtures of the rest.

    The mixtures stand for the remainder without bias, so every figure has its noise, but only as an estimate.
    """

    points: int = 0

    @property
    def rows(self) -> int:
        return min(self.points, self.columns)

    @property
    def leading(self) -> Triangles:
        return Rows(self.matrices[:, :-MIXTURES], self.precise)


FORMS: dict[str, type[Covariance]] = {form.__name__: form for form in (Grams, Triangles, Rows)}


def empty_covariance(
    count: int, rows: int, columns: int, dtype: np.dtype[np.generic], resources: Resources, *, precise: bool
) -> Covariance:
    """Return an empty covariance in the form that suits `count` matrices of this shape."""
    form: type[Covariance] = Rows if rows <= columns else Triangles if precise else Grams
    return form(
        resources.zeros((count, min(rows, columns), columns), dtype, IDLE_BYTES if form is Rows else None), precise
    )
