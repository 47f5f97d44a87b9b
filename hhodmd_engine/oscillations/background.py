"""The level of noise beside a peak, and whether the peak stands out from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.fourier import frequencies, unitary_transform
from hhodmd_engine.runtime.linalg import TINY, squared_norms
from hhodmd_engine.sketch.spectra import FALSE_ALARM

FLANK = 16  # bins to either side of a peak that tell its noise


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A Fourier transform that keeps the variance of white noise. Frequencies are in bins: cycles per record."""

    values: Complexes  # (component, bin)
    bins: Reals

    @classmethod
    def of(cls, rows: Array) -> Self:
        """Without the mean, which centring has emptied."""
        snapshots = rows.shape[-1]
        bins = np.round(snapshots * frequencies(snapshots, real=not np.iscomplexobj(rows)))
        return cls(unitary_transform(rows)[..., slice(1, None) if bins[0] == 0 else bins != 0], bins[bins != 0])

    @cached_property
    def power(self) -> Reals:
        return np.asarray((self.values.real**2 + self.values.imag**2).sum(axis=0))

    @property
    def surprise(self) -> float:
        """Minus the logarithm of the chance of a false alarm that any one bin may have."""
        return float(np.log(len(self.bins) / FALSE_ALARM))

    def between(self, low: float, high: float) -> slice:
        return slice(*np.searchsorted(self.bins, [low, high + 1e-9]))

    def flanks(self, centre: float, half_width: float) -> slice:
        """The bins around a peak of this half width."""
        reach = FLANK + 4 * half_width
        return self.between(centre - reach, centre + reach)


def level_at(centre: float, bins: Reals, power: Reals) -> float:
    """The background under a peak, which must stand above both its sides: on a slope, a high point is no peak.

    Where a side has too few bins to tell, a power law through the rest stands in for it.
    """
    logarithms = np.log(power + TINY)
    sides = [side for side in (bins < centre, bins > centre) if side.any()]
    # The mean logarithm of a periodogram lies below the logarithm of its mean by at most Euler's constant.
    levels = [logarithms[side].mean() for side in sides]
    if (np.abs(bins) < abs(centre)).sum() < FLANK // 4 < len(bins):
        offsets = np.log(np.abs(bins / centre))
        slope = np.cov(offsets, logarithms, bias=True)[0, 1] / max(offsets.var(), TINY)
        levels.append(logarithms.mean() - np.clip(slope, -4, 0) * offsets.mean())
    return float(np.exp(max(levels)))


def prominence(pattern: Complexes, centre: float, flanks: Complexes, bins: Reals, surprise: float) -> float:
    """A peak's energy over the most that noise like that in its `flanks` would give it: above 1 it stands out.

    That is Laurent and Massart's bound on a sum of squares, whose largest term lies along the peak's own pattern.
    """
    energy = float(squared_norms(pattern))
    # A level that was measured in few bins may be too low by chance, as with Student's t.
    surprise = len(bins) * np.expm1(min(surprise / len(bins), 100))
    along = level_at(centre, bins, np.abs(pattern.conj() @ flanks) ** 2) / max(energy, TINY) * np.exp(np.euler_gamma)
    total = max(level_at(centre, bins, squared_norms(flanks.T)), along)
    return energy / max(total + np.sqrt(2 * surprise * along * total) + surprise * along, TINY)
