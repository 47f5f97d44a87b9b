"""Truncated singular value decompositions, always from the smaller side of the matrix."""

from dataclasses import dataclass

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Reals

# A Gram matrix squares the condition number: singular values and errors below this share need QR or a direct pass.
GRAM_PRECISION = 1e-5
_DENSE_EIGH_UP_TO = 600
_QR_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Svd:
    """The leading singular values and right singular vectors of a matrix."""

    sigma: Reals  # (rank,)
    vh: Array  # (rank, columns)
    remainder: float = 0.0  # the sum of the squares of the singular values left out

    @property
    def reduced(self) -> Array:
        """The matrix in the coordinates of its left singular vectors (equation 3)."""
        return self.sigma[:, None] * self.vh

    @property
    def inverse(self) -> Array:
        """The pseudo-inverse of `reduced`: it takes the matrix to its left singular vectors."""
        return adjoint(self.vh) / self.sigma

    def ratio_rank(self, tol: float) -> int:
        """Equation 4."""
        return max(1, int((self.sigma > tol * self.sigma[0]).sum()))

    def tails(self) -> Reals:
        """The relative Frobenius error at each rank from 0."""
        squares = np.cumsum(np.append(self.sigma**2, self.remainder)[::-1])[::-1]
        return np.asarray(np.sqrt(squares / squares[0]))

    def energy_rank(self, tol: float) -> int:
        """The smallest rank whose relative Frobenius error is at most tol."""
        return max(1, int((self.tails()[:-1] > tol).sum()))

    def by_ratio(self, tol: float) -> "Svd":
        return self.first(self.ratio_rank(tol))

    def by_energy(self, tol: float) -> "Svd":
        return self.first(self.energy_rank(tol))

    def first(self, rank: int | None) -> "Svd":
        left_out = self.sigma[rank:] if rank is not None else self.sigma[:0]
        return Svd(self.sigma[:rank], self.vh[:rank], self.remainder + float(left_out @ left_out))


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T  # conj() of a real array is the array itself


def gram(matrix: Array) -> Array:
    return adjoint(matrix) @ matrix


def squared_norms(array: Array) -> Reals:
    """Along the last axis."""
    return np.asarray(np.vecdot(array, array).real)


def triangle(matrix: Array) -> Array:
    """A matrix with the same Gram matrix and no more rows than columns, by QR in blocks."""
    rows, columns = matrix.shape
    if rows <= columns:
        return matrix
    step, factor = max(_QR_ROWS, columns), matrix[:0]
    for start in range(0, rows, step):
        factor = np.asarray(np.linalg.qr(np.vstack([factor, matrix[start : start + step]]), mode="r"))
    return factor


def svd(matrix: Array, tol: float, *, precise: bool, max_rank: int | None = None) -> Svd:
    """Enough of the SVD for either rank rule at `tol`."""
    if precise:
        _, sigma, vh = np.linalg.svd(triangle(matrix), full_matrices=False)
        return Svd(sigma, vh).first(max(1, int(np.count_nonzero(sigma)))).first(max_rank)
    if len(matrix) >= matrix.shape[1]:
        return svd_from_gram(gram(matrix), tol, max_rank)
    left = svd_from_gram(gram(adjoint(matrix)), tol, max_rank)
    return Svd(left.sigma, (left.vh / left.sigma[:, None]) @ matrix, left.remainder)


def svd_from_gram(matrix: Array, tol: float, max_rank: int | None = None) -> Svd:
    """Enough of the SVD of X for either rank rule at `tol`, given X^H X."""
    total = float(np.trace(matrix).real)
    values, vectors = _leading_eigenpairs(matrix, total, tol, max_rank) or np.linalg.eigh(matrix)
    values = np.maximum(values[::-1], np.finfo(float).tiny)
    found = Svd(np.sqrt(values), adjoint(vectors[:, ::-1]), max(total - values.sum(), 0.0))
    found = found.first(max(found.ratio_rank(tol), found.energy_rank(tol))).first(max_rank)
    return Svd(found.sigma, np.ascontiguousarray(found.vh), found.remainder)


def _leading_eigenpairs(matrix: Array, total: float, tol: float, max_rank: int | None) -> tuple[Reals, Array] | None:
    """Subspace iteration on a large matrix of low rank at `tol`; None where a full eigh is the faster way."""
    size = len(matrix)
    if size <= _DENSE_EIGH_UP_TO:
        return None
    random = np.random.default_rng(0)
    width = 64 if max_rank is None else max_rank + 10
    while width <= size // 3:
        image = matrix @ random.standard_normal((size, width))
        for _ in range(3):
            basis = np.linalg.qr(image).Q
            image = matrix @ basis
        values, rotation = np.linalg.eigh(adjoint(basis) @ image)
        # Once what lies outside the subspace is far below the tolerance, the pairs above it have converged.
        if max_rank is not None or total - values.sum() < 0.01 * tol**2 * values[-1]:
            return values, basis @ rotation
        width *= 3
    return None
