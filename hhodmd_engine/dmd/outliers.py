"""Glitches: short runs of snapshots that lie far outside all the others, and of which the others bear no trace.

That is an additive outlier in the sense of time series. A real event is predicted by the snapshots beside it, changes
the course of those that follow, or comes again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.snapshots import covariance_svd
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.linalg import GRAM_PRECISION, TINY, gram, squared_norms
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import on_idle_cores
from hhodmd_engine.sketch.covariance import Covariance

_LONGEST_RUN = 5
_MOST_RUNS = 50  # more are the way that the variable behaves
_SNAPSHOTS_PER_GROSS = 4
_SNAPSHOTS_PER_OUTLIER = 20
_GROSS = 5  # times as far from the mean as any ordinary snapshot
_ABRUPT = 2  # times the change within a run, for the step into it
_PATTERNS = 8  # of each variable, whose course in time stands for its dynamics
_MOST_LAGS = 24
_SNAPSHOTS_PER_LAG = 8  # with fewer, a predictor would fit noise
_WINDOWS_PER_LAG = 4  # likewise, of those without a gross snapshot
_TRACE = 2  # times the largest error of prediction elsewhere
_FAINTEST_TRACE = 0.01  # of the variable's largest ordinary distance from its mean
_DUTY = 0.1  # pulses fill at most this share of the record
_JITTER = 0.05  # of their period
_JITTER_OF_THREE = 0.01  # three pulses are more easily even by chance
_LIKE_SIZE = 3  # the largest ratio between pulses that repeat
_LIKE_PATTERN = 0.5  # their least cosine


def gross_outliers(time: Covariance, variables: Indices, resources: Resources) -> dict[int, int]:
    """Return the glitches' snapshots, each with the variable in which it stands out most."""
    worst: dict[int, tuple[float, int]] = {}
    gross, events = np.zeros((2, time.columns), bool)
    own_runs: dict[int, list[range]] = {}
    measured = on_idle_cores(partial(_measured, time), variables.tolist())
    for variable, (distances, ratios) in zip(variables.tolist(), measured, strict=True):
        runs = own_runs[variable] = _runs(ratios > _GROSS)
        for run in runs:
            gross[run] = True
            if len(runs) > _MOST_RUNS or not _is_abrupt(run, ratios) or _repeats(time, variable, run, distances):
                events[run] = True
                continue
            for snapshot in run:
                worst[snapshot] = max(worst.get(snapshot, (0, 0)), (ratios[snapshot], variable))
    # Runs that touch in different variables are left out together or not at all.
    units = [run for run in _runs(gross) if not events[run].any()]
    units.sort(key=lambda run: -round(np.log(max(worst[snapshot][0] for snapshot in run)), 6))
    suspects = list(_within(units[:_MOST_RUNS], time.columns // _SNAPSHOTS_PER_OUTLIER))
    record = Record(time.columns, True, np.flatnonzero(gross))
    for variable, runs in own_runs.items():
        if not suspects:
            break
        dynamics = _Dynamics.of(time, variable, record, resources)
        suspects = [
            unit
            for unit in suspects
            if not any(dynamics.predict(run) for run in runs if run.start in unit) and not dynamics.change_at(unit)
        ]
    return {snapshot: worst[snapshot][1] for snapshot in sorted(each for unit in suspects for each in unit)}


def gross_snapshots(time: Covariance, variable: int) -> Indices:
    """Return the snapshots that lie far outside the variable's others, glitches and real events alike."""
    return np.flatnonzero(_measured(time, variable)[1] > _GROSS)


def _measured(time: Covariance, variable: int) -> tuple[Reals, Reals]:
    """Return each snapshot's squared distance from the ordinary ones' mean, and its distance over their largest."""
    distances = time.distances(variable, np.ones(time.columns, bool))
    if not (few := min(_LONGEST_RUN, time.columns // _SNAPSHOTS_PER_OUTLIER)):
        return distances, np.zeros(time.columns)
    # Gross snapshots shift the mean, so they are sought from that of the nearer ones.
    most = time.columns // _SNAPSHOTS_PER_GROSS
    distances = time.distances(variable, distances <= np.partition(distances, -most - 1)[-most - 1])
    farthest = np.sort(np.partition(distances, -most - 1)[-most - 1 :])[::-1]
    sizes = np.maximum(farthest, 1e-14 * farthest[0])
    # The farthest few are never ordinary, nor is any above a gross gap in the sizes.
    count = int(np.flatnonzero(sizes[:-1] > _GROSS**2 * sizes[1:]).max(initial=few - 1)) + 1
    distances = time.distances(variable, distances <= farthest[count])
    return distances, _excess(distances, count)


def _excess(squared_distances: Reals, most: int) -> Reals:
    """Return each distance over the largest that is left without the `most` largest."""
    ordinary = np.partition(squared_distances, -most - 1)[-most - 1]
    return np.sqrt(np.maximum(squared_distances, 0) / max(ordinary, 1e-14 * squared_distances.max(), TINY))


def _runs(marked: Array) -> list[range]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return list(map(range, edges[::2], edges[1::2]))


def _within(runs: list[range], room: int) -> Iterator[range]:
    """Yield whole runs in turn, as far as there is room for their snapshots."""
    for run in runs:
        if len(run) <= room:
            room -= len(run)
            yield run


def _is_abrupt(run: range, ratios: Reals) -> bool:
    """Tell whether the run is short, and is entered by a greater factor than it grows or decays by."""
    beside = max(ratios[max(run.start - 1, 0) : run.start].sum(), ratios[run.stop : run.stop + 1].sum(), 1)
    least, largest = ratios[run].min(), ratios[run].max()
    return bool(len(run) <= _LONGEST_RUN and least / beside > _ABRUPT * largest / least)


def _repeats(time: Covariance, variable: int, run: range, distances: Reals) -> bool:
    """Tell whether the run recurs regularly with three or more pulses that are like it in sign, pattern and size."""
    pulses = _runs(_excess(distances, int(_DUTY * len(distances))) > _GROSS)
    own = next((pulse for pulse in pulses if run.start in pulse), None)
    if own is None or len(pulses) < 3:
        return False
    peaks = np.array([pulse.start + distances[pulse].argmax() for pulse in pulses])
    peak = peaks[pulses.index(own)]
    sizes, size = np.sqrt(distances[peaks]), np.sqrt(distances[peak])
    from_peak = time.distances(variable, np.arange(time.columns) == peak)
    cosines = (sizes**2 + size**2 - from_peak[peaks]) / (2 * sizes * size)
    # Sampling can miss a peak by as much as the pulse falls in one step.
    factor = max(_LIKE_SIZE, size / np.sqrt(np.sort(distances[own])[-2:][0]))
    alike = (cosines > _LIKE_PATTERN) & (np.abs(np.log(sizes / size)) < np.log(factor))
    starts = np.array([pulse.start for pulse in pulses])[alike]
    if len(periods := np.diff(starts)) < 2:
        return False
    period = np.median(periods)
    even = np.abs(periods - period) <= max(1, (_JITTER if len(periods) > 2 else _JITTER_OF_THREE) * period)
    place = int(np.searchsorted(starts, own.start))
    return bool(even.mean() > 0.5 and even[max(place - 1, 0) : place + 1].any())


@dataclass(frozen=True, eq=False)
class _Dynamics:
    """Linear prediction in one variable, learnt without the gross snapshots."""

    time: Covariance
    variable: int
    record: Record
    rows: Array  # (pattern, snapshot), as the record prepares them

    @classmethod
    def of(cls, time: Covariance, variable: int, record: Record, resources: Resources) -> "_Dynamics":
        alone = np.array([variable])
        found = covariance_svd(time, alone, np.ones(1), GRAM_PRECISION, resources, record=record, max_rank=_PATTERNS)
        return cls(time, variable, record, found.reduced / max(found.sigma[0], TINY**0.5))

    def predict(self, run: range) -> bool:
        """Tell whether the snapshots before or after the run give its near end to within half its distance."""
        length, lags, first, last = self.record.length, self._lags, run[0], run[-1]
        filters = np.zeros((4, length), self.rows.dtype)
        filters[:2, first] = filters[2:, last] = 1
        if first >= lags:
            filters[1, first - lags : first + 1] = self._error_filter(lags)
        if last + lags < length:
            filters[3, last : last + lags + 1] = self._reversed()._error_filter(lags)[::-1]
        filters[:, self.record.columns] -= filters.sum(axis=1, keepdims=True) / self.record.count
        energies = self.time.column_energies(np.array([self.variable]), filters.T)[0]
        return bool((energies[1::2] < energies[::2] / 4).any())

    def change_at(self, run: range) -> bool:
        """Tell whether the record is unpredictable around the run, whatever values are put in its place."""
        if not (lags := min(self._lags, run.start // 2)):
            return False
        weights, first = self._error_filter(lags), run.start - lags
        clear = _clear_windows(replace(self.record, outliers=np.setdiff1d(self.record.outliers, run)), lags)
        errors = self._windows(lags) @ weights * clear
        # The errors that the run enters, less what other values of it would take away.
        after = errors[:, first : run.stop]
        responses = sliding_window_view(np.pad(weights, len(run) - 1), len(run))[::-1][: after.shape[1]]
        responses = responses * clear[first : run.stop, None]
        after -= (responses @ np.linalg.lstsq(responses, after.T)[0]).T
        sizes, near = squared_norms(errors.T), np.arange(first - 1, first + after.shape[1])
        trace = sizes[near].max()
        elsewhere = np.delete(sizes * _clear_windows(self.record, lags), near).max(initial=0)
        return bool(trace > max(_TRACE**2 * elsewhere, _FAINTEST_TRACE**2 * squared_norms(self.rows.T).max()))

    @cached_property
    def _lags(self) -> int:
        longest = min(_MOST_LAGS, self.record.length // _SNAPSHOTS_PER_LAG)
        enough = (n for n in range(longest, 1, -1) if _clear_windows(self.record, n).sum() >= _WINDOWS_PER_LAG * n)
        return next(enough, 1)

    def _reversed(self) -> "_Dynamics":
        outliers = self.record.length - 1 - self.record.outliers[::-1]
        return replace(self, rows=self.rows[:, ::-1], record=replace(self.record, outliers=outliers))

    def _windows(self, lags: int) -> Array:
        return sliding_window_view(self.rows, lags + 1, axis=1)

    def _error_filter(self, lags: int) -> Array:
        """Return the weights that turn a window into the error of predicting its last snapshot from the rest."""
        clear = _clear_windows(self.record, lags)
        normal = np.sum([gram(windows[clear]) for windows in self._windows(lags)], axis=0)
        return np.append(-np.linalg.lstsq(normal[:-1, :-1], normal[:-1, -1])[0], 1)


def _clear_windows(record: Record, lags: int) -> Array:
    """Mark the runs of lags + 1 snapshots that hold none of the record's outliers."""
    return np.asarray(~sliding_window_view(np.isin(np.arange(record.length), record.outliers), lags + 1).any(axis=1))
