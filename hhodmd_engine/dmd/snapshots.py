"""The SVD of some variables' snapshots, from their sketch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hhodmd_engine.data.plan import LONG_RECORD
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.svd import Svd, leading_svd, svd, svd_from_gram
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.blocked import over_runs, sum_over_runs
from hhodmd_engine.runtime.linalg import adjoint, gram, squared_norms
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.tiling import runs
from hhodmd_engine.sketch.covariance import Covariance, Grams, LowRank, Triangles, selected
from hhodmd_engine.sketch.spectra import fine_power, hides_a_peak, is_white

_BLOCK_ENTRIES = 2**19
_DENSE_ROWS = 2000  # beyond which their Gram matrix costs more than subspace iteration
_STACKS_KEPT = 3  # of the whole record and of its first part, and one more
_FIRST_PATTERNS = 36  # most data have no more
_NOISE_PATTERNS = 12  # enough to tell the noise near a tone


def covariance_svd(
    covariance: Covariance,
    variables: Indices,
    scales: Reals,
    tol: float,
    resources: Resources,
    *,
    record: Record | None = None,
    max_rank: int | None = None,
    faint_tones: bool = False,
) -> Svd:
    """Return the SVD of the variables' matrices X / scale, stacked, and prepared by `record` if there is one."""
    if isinstance(covariance, Grams):
        products = covariance.summed(variables, scales)
        return svd_from_gram(record.prepared_gram(products) if record else products, tol, max_rank)
    assert isinstance(covariance, Triangles)
    long = isinstance(covariance, LowRank) or (covariance.columns > LONG_RECORD and not covariance.precise)
    if long and record and max_rank:
        return _LongStack(covariance, variables, scales, record).svd(tol, max_rank, faint_tones)
    rows = covariance.stacked(variables, scales, resources, record.prepared if record else None)
    return svd(rows, tol, precise=covariance.precise, max_rank=max_rank)


@dataclass(frozen=True, eq=False)
class _LongStack:
    """The stacked rows of a long record. They are formed a few snapshots at a time, and never whole."""

    time: Triangles
    variables: Indices
    scales: Reals
    record: Record

    def svd(self, tol: float, most: int, faint_tones: bool) -> Svd:
        """Return the stack's SVD.

        Most patterns of noise are left out, unless `faint_tones` are wanted and one shows in them.
        """
        left = self._left(tol, most)
        left = replace(left, remainder=left.remainder + self._beyond_the_sketch())
        every = len(left.sigma)
        for rank in [every] if faint_tones or every <= _FIRST_PATTERNS else [_FIRST_PATTERNS, every]:
            found = self._in_time(left.first(rank))
            fewer = found.above_noise(_NOISE_PATTERNS)
            if len(fewer.sigma) < rank and not (faint_tones and _hides_a_peak(found)):
                return replace(fewer, reduced=fewer.reduced.copy())
        return found

    def _in_time(self, left: Svd) -> Svd:
        rank, to_rows = len(left.sigma), left.vh / self._row_scales
        rows = np.empty((rank, self.record.length), to_rows.dtype)
        over_runs(lambda part: np.matmul(to_rows, self._block(part), out=rows[:, part]), self._runs())
        signal = next(
            (count for count in range(rank, 0, -1) if not is_white(rows[count - 1] / left.sigma[count - 1])), 0
        )
        return Svd(left.sigma, rows, left.remainder, signal if signal < rank else None)

    def _left(self, tol: float, most: int) -> Svd:
        """Return the SVD of the stack's adjoint."""
        scales = self._row_scales[:, None]
        if self._size <= _DENSE_ROWS:
            return svd_from_gram(self._products() / scales / scales.T, tol, most)

        def gram_times(tests: Array) -> Array:
            return np.asarray(self._summed(lambda block: block @ (adjoint(block) @ (tests / scales))) / scales)

        energy = float(self._summed(squared_norms) @ scales[:, 0] ** -2)
        return leading_svd(gram_times, self._size, energy, most).enough_for(tol)

    def _products(self) -> Array:
        """Return the Gram matrix of the unscaled rows, as a block of one that is known if that holds them all."""
        record, known, rows = self.record, self.time.stacks, self.time.leading.rows
        key = record.length, record.has_constant, record.outliers.tobytes()
        variables, products = known.get(key, (self.variables[:0], np.zeros(0)))
        if np.isin(self.variables, variables).all():
            own = (np.searchsorted(variables, self.variables)[:, None] * rows + np.arange(rows)).ravel()
            return np.asarray(products[np.ix_(own, own)])
        products = self._summed(lambda block: gram(adjoint(block)))
        if len(known) >= _STACKS_KEPT:
            known.clear()
        known[key] = self.variables, products
        return products

    def _beyond_the_sketch(self) -> float:
        mixtures = self.time.matrices[:, self.time.leading.rows :]
        if not mixtures.size:
            return 0.0
        energies = [squared_norms(self.record.prepared(mixtures[variable]).ravel()) for variable in self.variables]
        return float(energies @ self.scales**-2.0)

    @property
    def _size(self) -> int:
        return len(self.variables) * self.time.leading.rows

    @cached_property
    def _row_scales(self) -> Reals:
        return np.repeat(self.scales, self.time.leading.rows)

    @cached_property
    def _means(self) -> Array:
        to_mean = np.zeros(self.time.columns)
        to_mean[self.record.columns] = self.record.has_constant / self.record.count
        return np.concatenate([rows @ to_mean[:, None] for rows in self.time.leading.batches(self.variables)])

    def _runs(self) -> Iterator[slice]:
        return runs(0, self.record.length, max(_BLOCK_ENTRIES // self._size, 256))

    def _block(self, part: slice) -> Array:
        block = selected(self.time.leading.matrices[..., part], self.variables) - self._means
        outliers = self.record.outliers
        block[..., outliers[(part.start <= outliers) & (outliers < part.stop)] - part.start] = 0
        return np.asarray(block.reshape(self._size, -1))

    def _summed(self, of_block: Callable[[Array], Array]) -> Array:
        return sum_over_runs(lambda part: of_block(self._block(part)), self._runs())


def _hides_a_peak(found: Svd) -> bool:
    power = np.zeros((2, *fine_power(found.reduced[:1]).shape))
    for place, row in enumerate(found.reduced):
        power[int(place < (found.signal_rank or 0))] += fine_power(row[np.newaxis])
    return hides_a_peak(*power)
