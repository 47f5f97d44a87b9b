"""Peaks of any width, from Welch's spectra at every resolution."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.oscillations.background import (
    FLANK,
    flanks,
    freedom,
    freedom_by_parts,
    freedom_by_scatter,
    stands_out,
)
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.fourier import fast_length_within, frequencies, rows_at_once
from hhodmd_engine.runtime.linalg import TINY
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.runtime.tiling import runs
from hhodmd_engine.runtime.welch import window_starts, windowed_transforms
from hhodmd_engine.sketch.spectra import batches, hann, in_single, largest, running_median

_SHORTEST_WINDOW = 16
_LOBE, _REACH = 2, 12  # bins: a flank lies between these distances from its peak
_FEWEST_CYCLES = 4  # in a window
_CACHED_ENTRIES = 2**17
_MOST_TRIED = 48  # peaks at one resolution


@dataclass(frozen=True)
class Peak:
    """A place in the spectrum where something oscillates, in cycles per record."""

    centre: float
    half_width: float
    energy: float

    def covers(self, centre: float) -> bool:
        return abs(centre - self.centre) <= 2 * max(self.half_width, 1)

    def meets(self, other: "Peak") -> bool:
        return self.covers(other.centre) or other.covers(self.centre)


def welch_peaks(rows: Array, least_energy: float) -> list[Peak]:
    """Return each peak once, at the finest resolution that shows it."""
    found: list[Peak] = []
    (rows, scale), snapshots, length = in_single(rows), rows.shape[1], fast_length_within(rows.shape[1])
    while length >= _SHORTEST_WINDOW:
        bins = frequencies(length, real=not np.iscomplexobj(rows)) * length
        for peak in _standing_out(_welch(rows, length), bins, snapshots / length, rows):
            if peak.energy * scale**2 > least_energy and not any(peak.meets(other) for other in found):
                found.append(Peak(peak.centre, peak.half_width, peak.energy * scale**2))
        length = fast_length_within(length // 2)
    return found


def _standing_out(cells: Array, bins: Reals, per_bin: float, rows: Array) -> Iterator[Peak]:
    power = cells.sum(axis=0, dtype=float) + np.finfo(np.float32).eps ** 2 * cells.max() + TINY
    highest = power == reduce(np.maximum, sliding_window_view(np.pad(power, _LOBE), len(power)))
    places = np.flatnonzero(highest & (np.abs(bins) >= _FEWEST_CYCLES))
    excess = power / running_median(power, _REACH)
    for place in places[largest(excess[places], _MOST_TRIED)]:
        near = np.arange(max(place - _REACH, 0), min(place + _REACH + 1, len(bins)))
        near = near[np.abs(near - place) > _LOBE]
        sides = [(near[side], factors) for side, factors in flanks(bins[place], bins[near])]
        level = max((np.median(power[side] * factors) for side, factors in sides), default=np.inf)
        if power[place] <= level:
            continue
        # The flanks of a single blow are smooth, and so tell their level better than those of noise.
        smooth, trials = (
            freedom_by_scatter(power[near[0] : near[-1] + 1 : 2])[0],
            abs(bins[place]) * np.log2(rows.shape[1]) ** 2,
        )
        # Most peaks fail at the highest freedom that could be counted, which spares counting it.
        if not stands_out(power[place] / level, len(cells), max(len(cells), smooth) * len(near) / 3, trials):
            continue
        parts = cells[:, near] @ (1 / power[near] / len(near))
        # Under a Hann window, only every second bin is independent.
        each = freedom(parts, power[max(place - 2 * FLANK, 1) : place + 2 * FLANK : 2], len(near) / 2)
        # In real data a travelling wave fills two components alike, and the Nyquist limit has no phase.
        in_time, real = freedom_by_parts(parts.reshape(len(rows), -1).sum(axis=0), len(near) / 2), bins[0] == 0
        each = max(each / (1 + real), in_time) / (1 + (real and place == len(bins) - 1))
        beside = max(each, smooth)
        ratio = power[place] / level * (1 - 1 / (3 * beside))  # a median lies below the mean by this
        if stands_out(ratio, each, beside * len(near) / 3, trials):
            low = np.flatnonzero(np.r_[True, power[:place] < power[place] / 2])[-1]
            high = place + np.argmax(np.r_[power[place:] < power[place] / 2, True])
            centre, half_width = np.average(bins[low:high], weights=power[low:high]), max((high - low) / 2, 1)
            yield Peak(centre * per_bin, half_width * per_bin, power[low:high].sum() * per_bin)


def _welch(rows: Array, length: int) -> Array:
    """Return the power as (component and window, frequency), which sums to the mean spectrum."""
    starts = window_starts(rows.shape[1], length)
    taper, bins = hann(length), length if np.iscomplexobj(rows) else length // 2 + 1
    cells = np.empty((len(rows), len(starts), bins), np.float32)

    def fill(some: Indices) -> None:
        run = slice(some[0], some[-1] + 1)
        for part in runs(0, len(starts), max(_CACHED_ENTRIES // (len(some) * length), rows_at_once(length))):
            power = np.abs(windowed_transforms(rows[run], starts[part], taper), out=cells[run, part])
            power *= power
            power /= len(starts)

    list(on_idle_cores(fill, batches(np.arange(len(rows)), rows.shape[1])))
    return cells.reshape(-1, bins)
