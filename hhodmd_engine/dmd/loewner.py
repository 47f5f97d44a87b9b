"""The SVD of a long delay matrix, from the Fourier bins in which the record is strongest.

Transformed along both its sides, a delay matrix is a Loewner matrix, whose every entry follows from two transforms of
the record. An exponential gives it rank one in any rows and columns, so a few hundred of them tell the exponents.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from hhodmd_engine.dmd.exponents import powers_over
from hhodmd_engine.dmd.svd import Svd, svd_from_gram
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices
from hhodmd_engine.runtime.fourier import fast_length, frequencies, padded
from hhodmd_engine.runtime.linalg import adjoint, gram
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.sketch.spectra import hann, in_single, largest, summed_power

_FEWEST_BINS, _BINS_PER_RANK = 256, 4


@dataclass(frozen=True, kw_only=True, eq=False)
class _BinnedSvd(Svd):
    """This SVD has its vectors at some Fourier bins. For real data, each bin's two parts lie side by side."""

    turns: Complexes  # the factor of one step in time, at each bin

    def steps(self, offset: bool) -> tuple[Array, Array]:
        """Return the vectors before and after one step in time.

        A step multiplies each bin by its factor in `turns`, but for the unknown values that enter and leave at the
        ends.
        """
        real, vh = not np.iscomplexobj(self.reduced), self.vh
        after = _in_parts(np.ascontiguousarray(vh).view(complex) * self.turns, real)
        unknown = _in_parts(np.array([self.turns, _of_a_constant(self.turns)][: 1 + offset]), real)
        return _without(vh, unknown), _without(after, unknown)


def svd_in_bins(reduced: Array, d: int, rank: int, *, offset: bool) -> Svd:
    """Return the delay matrix's SVD from the strongest Fourier bins.

    Its remainder includes what the other bins hold, but not the leakage into them.
    """
    d -= 1 - d % 2  # an odd count of delays has no frequency in common with the columns
    columns, real = reduced.shape[1] - d + 1, not np.iscomplexobj(reduced)
    strongest, elsewhere = _strongest(reduced, max(_FEWEST_BINS, _BINS_PER_RANK * rank))
    # The columns' frequencies lie halfway between the usual ones: they are odd numbers over twice the length.
    across = np.unique(np.minimum(np.floor(strongest * columns), (columns - 2) // 2).astype(np.intp)) * 2 + 1
    down = np.floor(strongest * d).astype(np.intp)
    down = np.unique(np.outer([1, -1] if real else [1], np.r_[down, down + 1]) % d)
    mirror, turns = np.searchsorted(down, -down % d), np.exp(1j * np.pi * across / columns)
    gaps = (across * d - 2 * columns * down[:, None]) / (2 * columns * d)
    ratios = np.expm1(2j * np.pi * (gaps - np.round(gaps)))
    kernel = ((1 + real) / (d * columns)) ** 0.5 / ratios

    def of_component(ends: Complexes, body: Complexes) -> Array:
        block = (ends[:, None] * (ratios + 1) + body) * kernel
        if real:  # Hartley's transform down the delays, which keeps the rows real in time
            block = (0.5 + 0.5j) * block + (0.5 - 0.5j) * block[mirror]
        block = _in_parts(block, real)
        return gram(_without(block, _in_parts(_of_a_constant(turns)[None], real)) if offset else block)

    # A real row's sums at negative frequencies are the conjugates of those at the positive ones.
    own = down[: np.searchsorted(down, d / 2)] if real else down
    ends = [
        np.append(sums, sums[mirror[len(own) :]].conj())
        for sums in _transforms_at((row[:d] + np.append(row[columns:], 0) for row in reduced), d, own, d)
    ]
    bodies = _transforms_at((np.append(row[d:], 0) - row[:columns] for row in reduced), columns, across, 2 * columns)
    found = svd_from_gram(np.asarray(sum(map(of_component, ends, bodies))), 0, rank)
    return _BinnedSvd(found.sigma, found.reduced, found.remainder + elsewhere * d * columns, turns=turns)


def _strongest(rows: Array, count: int) -> tuple[Array, float]:
    """Return the strongest frequencies, and the power per snapshot at all the others.

    Half are taken under a steep taper, which shows a weak tone beside a strong one, and half under none, which shows
    what happens at the record's ends.
    """
    (small, scale), length, size = in_single(rows), rows.shape[1], fast_length(rows.shape[1])
    grid, taper = frequencies(size, real=not np.iscomplexobj(rows)), hann(length).astype(np.float32) ** 2
    plain = summed_power(small, size)
    tapered = summed_power(np.multiply(small, taper, out=small), size)
    chosen = np.zeros(len(grid), bool)
    for each in (tapered, plain):
        chosen[largest(np.where(chosen, -1, each), count // 2)] = True
    sides = 1 if np.iscomplexobj(rows) else 2
    return grid[chosen], float(sides * tapered[~chosen].sum(dtype=float) / (taper @ taper)) * scale**2


def _transforms_at(rows: Iterable[Array], length: int, bins: Indices, period: int) -> Iterator[Complexes]:
    """Return each row's Fourier sums at `bins / period`, each phase as the product of a coarse and a fine one."""
    side = isqrt(length) + 1
    angles = np.asarray(-2j * np.pi / period * (np.outer([1, side], bins) % period))
    fine, coarse = (powers_over(each, np.zeros(len(bins)), slice(0, side)).T.copy() for each in angles)

    def of_row(row: Array) -> Complexes:
        square = padded(row, side**2).reshape(side, side)
        sums = square @ fine if np.iscomplexobj(row) else (square @ fine.view(float)).view(complex)
        return np.asarray(np.multiply(sums, coarse, out=sums).sum(axis=0))

    return on_idle_cores(of_row, rows)


def _of_a_constant(turns: Complexes) -> Complexes:
    return turns / (turns - 1)


def _in_parts(values: Complexes, real: bool) -> Array:
    return values.view(float) if real else values


def _without(rows: Array, directions: Array) -> Array:
    basis = np.linalg.qr(adjoint(directions)).Q
    return np.asarray(rows - rows @ basis @ adjoint(basis))
