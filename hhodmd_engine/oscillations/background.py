"""The one test of whether something stands above the background of a spectrum."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.blocked import at, is_large, over_runs, runs
from hhodmd_engine.runtime.fourier import frequencies, unitary_transform
from hhodmd_engine.runtime.linalg import EXACT, TINY
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.sketch.spectra import FALSE_ALARM, batches, in_single

FLANK = 32  # bins to either side of a line that tell its background
_FEWEST_BINS = 2  # that make a flank


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A Fourier transform in which white noise has its variance per snapshot in each bin."""

    values: Complexes  # (component, bin)
    bins: Reals  # in cycles per record, rising

    @classmethod
    def of(cls, rows: Array) -> Self:
        count, real = rows.shape[-1], not np.iscomplexobj(rows)
        bins = np.round(frequencies(count, real=real) * count)
        if rows.ndim == 1 or not is_large(*rows.shape):
            return cls(unitary_transform(np.asarray(rows)), bins)
        # Long rows are transformed where they were formed, so that there is one copy and not two.
        values = np.empty((len(rows), len(bins)), complex)
        in_time = values.view(float)[:, :count] if real else values
        over_runs(lambda part: np.copyto(in_time[:, part], at(rows, part)), runs(rows))

        def transform(some: Indices) -> None:
            small, scale = in_single(in_time[(run := slice(some[0], some[-1] + 1))])
            np.multiply(unitary_transform(small), np.float64(scale), out=values[run])

        list(on_idle_cores(transform, batches(np.arange(len(rows)), count)))
        return cls(values, bins)

    def power(self, bins: slice) -> Reals:
        """Return the power in these bins, as (component, bin)."""
        return np.asarray(self.values.real[..., bins] ** 2 + self.values.imag[..., bins] ** 2)

    def total_power(self) -> Reals:
        parts = np.ascontiguousarray(self.values).view(float)
        squares = np.einsum("ij,ij->j", parts, parts)
        return np.asarray(squares[::2] + squares[1::2])

    def around(self, centre: float, reach: float) -> slice:
        return slice(*np.searchsorted(self.bins, [centre - reach, centre + reach + 1e-9]))


def freedom(parts: Reals, power: Reals, averaged: float) -> float:
    """Count the independent complex values in one bin of a background.

    They are as many as the `parts` that share its power, each a mean over some bins, unless the scatter of that
    `power` between independent bins shows that the parts move together.
    """
    by_parts, (least, most) = freedom_by_parts(parts, averaged), freedom_by_scatter(power)
    return max(by_parts if most > by_parts else least, 1.0)


def freedom_by_parts(parts: Reals, averaged: float) -> float:
    # Cubes, since the strongest parts set the far tail. That of a mean over a few bins is too large by a known factor.
    cubes = np.sum(((parts + TINY) / (parts + TINY).sum()) ** 3) / (1 + 1 / averaged) / (1 + 2 / averaged)
    return min(float(cubes**-0.5), len(parts))


def freedom_by_scatter(power: Reals) -> tuple[float, float]:
    """Bound the count of independent values in a bin, from the second differences between independent bins."""
    bends = np.diff(np.log(power + TINY), 2) ** 2
    if len(bends) < _FEWEST_BINS:
        return 1.0, 1.0
    count = 6 / max(float(np.minimum(bends, 16 * np.sort(bends)[len(bends) // 2]).mean()), EXACT)  # but for a peak's
    return count / (1 + 3 / len(bends) ** 0.5), count * (1 + 3 / len(bends) ** 0.5)


def flanks(centre: float, bins: Reals) -> list[tuple[Array, Reals]]:
    """Return the bins on each side of a peak, with factors that bring their power to its frequency.

    The background may fall as 1 / f^2, so the faster side is raised by that unless the slower one is as well known.
    """
    outwards = bins * np.sign(centre)
    slower, faster = (outwards >= 1) & (outwards < abs(centre)), outwards > abs(centre)
    steepness = 2 * max(1 - slower.sum() / (FLANK / 4), 0)
    sides = [(slower, np.ones(slower.sum())), (faster, (outwards[faster] / abs(centre)) ** steepness)]
    return [side for side in sides if side[0].sum() >= _FEWEST_BINS]


def stands_out(ratio: float, own_freedom: float, flank_freedom: float, trials: float) -> bool:
    """Tell whether a peak's ratio to its background is beyond chance, allowing for the number of places searched.

    This is the likelihood ratio test of two variances, with the first term of its tail (Bahadur and Rao).
    """
    own, beside = own_freedom, flank_freedom
    pooled = (own * ratio + beside) / (own + beside)
    if ratio <= 1:
        return False
    evidence = own * np.log(pooled / ratio) + beside * np.log(pooled)
    tail = np.sqrt(2 * np.pi * own * beside / (own + beside)) * (ratio - 1) / pooled
    return bool(evidence + np.log(tail) > np.log(trials / FALSE_ALARM))
