"""A tone whose frequency sweeps too far for any one band is followed along its ridge in the spectrogram."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import starmap
from typing import NamedTuple

import numpy as np

from hhodmd_engine.oscillations.background import stands_out
from hhodmd_engine.oscillations.describe import LEVEL
from hhodmd_engine.oscillations.envelope import Envelope
from hhodmd_engine.oscillations.estimate import FAINTEST, Estimate, Figure
from hhodmd_engine.oscillations.peaks import Peak
from hhodmd_engine.oscillations.rates import slope
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.fourier import fast_length_within, frequencies
from hhodmd_engine.runtime.linalg import TINY, squared_norms
from hhodmd_engine.runtime.welch import windowed_transforms
from hhodmd_engine.schema.summary import Kind
from hhodmd_engine.sketch.spectra import batches, hann

REMNANT = 0.01  # of a chirp's energy: what is weaker may be what its envelope has missed
_FEWEST_WINDOWS, _MOST_WINDOWS, _SHORTEST_WINDOW = 12, 32, 16  # of the first look
_PASSING = 25  # times the lowest decile of its bin over time: no tone gets there, and noise seldom
_NARROWEST = 1 / 4  # of its mean frequency: a band holds a narrower sweep
_STEEPEST = 3  # a size that goes as a higher power of the frequency is its cause, as in an onset or a ring-down
_STILL = 0.1  # bins: a smaller step between two windows is no move
_STRAY = 1.5  # bins, from where the ridge was heading
_HOPS = 4  # in a window
_HIGHEST_ORDER, _MOST_CHIRPS = 12, 6


class _Sighting(NamedTuple):
    step: float
    frequency: float  # in cycles per snapshot
    rate: float  # of that, per snapshot
    usual_rate: float


@dataclass(frozen=True, eq=False)
class Chirp:
    angles: Reals  # (snapshot,): its frequency, closely enough for a window to pass what is left
    window: int
    orders: tuple[int, ...] = (1,)

    def envelopes(self, rows: Array, order: float) -> Envelope:
        """Demodulate each row along a multiple of the chirp's phase."""
        back = np.exp(-1j * order * np.cumsum(self.angles))
        each = [Envelope.of(rows[some] * back, 0, self.window) for some in batches(np.arange(len(rows)), len(back))]
        return replace(each[0], values=np.vstack([one.values for one in each]))

    def drawn(self, envelopes: Envelope, order: int, *, real: bool) -> Array:
        """Return what one order adds to the rows. Each has its own envelope, since patterns change with frequency."""
        steps, carrier = np.arange(len(self.angles)), np.exp(1j * order * np.cumsum(self.angles))
        waves = (np.interp(steps, envelopes.steps, values) * carrier for values in envelopes.values)
        return np.array([2 * wave.real if real else wave for wave in waves])

    def described(self, envelopes: Envelope, order: int) -> tuple[Peak, Estimate]:
        """Give the mean and the spread of the frequency, weighted by energy. A change of size tells no eigenvalue."""
        _, sigma, right = np.linalg.svd(envelopes.values, full_matrices=False)
        envelope, snapshots = replace(envelopes, values=sigma[0] * right[0]), len(self.angles)
        sizes, phases = envelope.sizes, order * np.cumsum(self.angles)
        is_level = sizes.std() < LEVEL * sizes.mean()
        slow = envelope.course(0, (0, 0), envelope.rms if is_level else sizes.max())
        angles, weights = order * self.angles, np.interp(np.arange(snapshots), envelope.steps, sizes**2)
        mean = float(np.average(angles, weights=weights))
        angle = Figure(mean, float(np.sqrt(np.average((angles - mean) ** 2, weights=weights))))

        def course(steps: Array) -> Complexes:
            return np.asarray(slow(steps) * np.exp(1j * phases[steps.astype(np.intp)]))

        def demodulated(rows: Array, offset: float) -> Complexes:
            return self.envelopes(rows, order + offset).values

        # This window passes the whole sweep about its mean.
        window, bins = round(2 * np.pi / np.abs(angles - mean).max()), snapshots / (2 * np.pi)
        peak = Peak(bins * (angles.min() + angles.max()) / 2, bins * np.ptp(angles) / 3, 2 * weights.sum())
        kind: Kind = "steady" if is_level else "intermittent"
        growth = slope(envelope, np.log(sizes))
        return peak, Estimate(
            kind, angle, growth, course=course, window=window, follows=order > 1, demodulated=demodulated
        )


def find_chirps(rows: Array, least_energy: float) -> list[Chirp]:
    """Take one chirp after another off the rows, each with its harmonics."""
    chirps: list[Chirp] = []
    while len(chirps) < _MOST_CHIRPS and (chirp := _strongest_chirp(rows)):
        ((peak, _),), rows = without_chirps([chirp], rows)
        if peak.energy < least_energy:
            break
        least_energy = max(least_energy, REMNANT * peak.energy)
        harmonics = _harmonics(chirp, rows, REMNANT**2 * peak.energy)
        chirps.append(replace(chirp, orders=(1, *harmonics)))
        _, rows = without_chirps([replace(chirp, orders=harmonics)], rows)
    return chirps


def without_chirps(chirps: list[Chirp], rows: Array) -> tuple[list[tuple[Peak, Estimate]], Array]:
    """Describe every order of these chirps, and return what they leave of the rows."""
    found = []
    for chirp in chirps:
        for order in chirp.orders:
            envelopes = chirp.envelopes(rows, order)
            found.append(chirp.described(envelopes, order))
            rows = rows - chirp.drawn(envelopes, order, real=not np.iscomplexobj(rows))
    return found, rows


def _strongest_chirp(rows: Array) -> Chirp | None:
    """Follow the strongest ridge that moves evenly, if it sweeps far and its size is not what moves it."""
    seen = next(filter(None, starmap(_sighted, _looks(rows))), None)
    if seen is None:
        return None
    snapshots = rows.shape[1]
    # In this window the ridge moves by about a bin.
    window = fast_length_within(int(np.clip(seen.usual_rate**-0.5, _SHORTEST_WINDOW, snapshots / 8)))
    starts = np.linspace(0, snapshots - window, _HOPS * (snapshots - window) // window + 1).round().astype(np.intp)
    steps, (places, heights) = starts + (window - 1) / 2, _passing_peaks(rows, starts, window)
    ridge = _followed(places, heights, steps, seen, _STRAY / window)
    if len(ridge) < _FEWEST_WINDOWS:
        return None
    times, cycles, sizes = steps[ridge[:, 0]], places[*ridge.T], np.sqrt(heights[*ridge.T])
    if np.ptp(cycles) < _NARROWEST * np.abs(cycles).mean():
        return None
    if abs(np.polyfit(np.log(np.abs(cycles)), np.log(sizes), 1)[0]) > _STEEPEST:
        return None
    # No window is centred on the ends of the record, so the ridge goes straight on there.
    ends = times[[0, -1]] + np.array([-1, 1]) * window / 2
    first, last = (np.polyfit(times[some], cycles[some], 1) for some in (slice(_HOPS), slice(-_HOPS, None)))
    cycles = np.r_[np.polyval(first, ends[0]), cycles, np.polyval(last, ends[1])]
    return Chirp(2 * np.pi * np.interp(np.arange(snapshots), np.r_[ends[0], times, ends[1]], cycles), window)


def _looks(rows: Array) -> Iterator[tuple[Array, int, int]]:
    """Yield the rows in sums of 1, 4, 16, ... snapshots, for ever slower sweeps, with that number and a window."""
    summed = 1
    while (count := rows.shape[1]) >= _FEWEST_WINDOWS * _SHORTEST_WINDOW:
        window = min(2 * count**0.5, count / _FEWEST_WINDOWS)
        yield rows, summed, fast_length_within(int(window))
        if summed == 1 and window >= 2 * _SHORTEST_WINDOW and count < _MOST_WINDOWS * window:
            yield rows, summed, fast_length_within(int(window / 2))  # a brief sweep needs more of them
        rows, summed = rows[:, : count - count % 4].reshape(len(rows), -1, 4) @ np.ones(4), 4 * summed


def _sighted(rows: Array, summed: int, window: int) -> _Sighting | None:
    """Look in a few windows for a peak that takes two like steps in a row far more often than noise, once in twelve."""
    count = rows.shape[1]
    starts = np.linspace(0, count - window, min(count // window, _MOST_WINDOWS)).round().astype(np.intp)
    places, heights = _passing_peaks(rows, starts, window)
    tops, steps = heights.max(axis=1), (starts + window / 2) * summed
    cycles = np.where(tops > 0, places[np.arange(len(starts)), heights.argmax(axis=1)] / summed, np.nan)
    rates = np.diff(cycles) / np.diff(steps)
    means = (rates[1:] + rates[:-1]) / 2
    moves = np.abs(cycles[2:] - cycles[:-2]) * window * summed > 2 * _STILL
    even = np.flatnonzero(moves & (np.abs(np.diff(rates)) < np.abs(means) / 2))
    if len(even) < 4 + moves.sum() / 4:  # noise gives more less than once in 10,000
        return None
    best = even[tops[even + 1].argmax()]
    return _Sighting(steps[best + 1], cycles[best + 1], means[best], np.median(np.abs(means[even])))


def _passing_peaks(rows: Array, starts: Indices, window: int) -> tuple[Reals, Reals]:
    """Return the frequency and the power of each peak that does not last, as (window, bin), with 0 power elsewhere."""
    bins = frequencies(window, real=not np.iscomplexobj(rows))
    power = np.full((len(starts), len(bins)), TINY)
    for some in batches(np.arange(len(rows)), len(starts) * window):
        power += (np.abs(windowed_transforms(rows[some[0] : some[-1] + 1], starts, hann(window))) ** 2).sum(axis=0)
    bins, logs, inner = bins[1:-1], np.log(power), power[:, 1:-1]
    rise, fall = logs[:, 1:-1] - logs[:, :-2], logs[:, 1:-1] - logs[:, 2:]
    floor = np.maximum(_PASSING * np.sort(inner, axis=0)[len(starts) // 10], FAINTEST**2 * inner.max())
    passing = (rise > 0) & (fall > 0) & (inner > floor) & (np.abs(bins) * window > 1.5)
    return bins + (rise - fall) / np.where(passing, 2 * window * (rise + fall), np.inf), inner * passing


def _followed(places: Reals, heights: Reals, steps: Array, seen: _Sighting, stray: float) -> Indices:
    """Return the window and the bin of each peak on the ridge, followed both ways from where it was seen."""
    start, ridge = int(np.searchsorted(steps, seen.step)), []
    for way in (range(start, len(steps)), range(start - 1, -1, -1)):
        step, frequency, rate, _ = seen
        for now in way:
            near = heights[now] * (np.abs(places[now] - frequency - rate * (steps[now] - step)) < stray)
            if near.any():
                ridge.append((now, place := int(near.argmax())))
                if step != seen.step:
                    rate += ((places[now, place] - frequency) / (steps[now] - step) - rate) / _HOPS
                step, frequency = steps[now], places[now, place]
    return np.array(sorted(ridge), np.intp)


def _harmonics(chirp: Chirp, rest: Array, least_energy: float) -> tuple[int, ...]:
    """Return the multiples of the chirp's phase at which, most of the time, more is left than halfway to the next."""
    highest, snapshots = min(int(np.pi / np.abs(chirp.angles).mean()), _HIGHEST_ORDER), rest.shape[1]

    @cache
    def energies(order: float) -> Reals:
        return np.asarray(2 * snapshots * squared_norms(chirp.envelopes(rest, order).values.T))

    def is_there(order: int) -> bool:
        own, windows = energies(order), snapshots / chirp.window
        ratio = np.median(2 * own / (energies(order - 0.5) + energies(order + 0.5)))
        return bool(np.median(own) > least_energy) and stands_out(ratio, windows / 2, windows, highest)

    return tuple(filter(is_there, range(2, highest + 1)))
