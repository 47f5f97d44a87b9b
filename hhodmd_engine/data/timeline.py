"""From time stamps as a solver wrote them to the even steps that DMD needs."""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from hhodmd_engine.runtime.arrays import Indices, Reals
from hhodmd_engine.schema.errors import DataError

MIN_SNAPSHOTS = 3
_GAP_IN_MEDIAN_STEPS = 20
_GAP_SHARE_OF_RECORD = 0.02
_SAME_TIME = 1e-6  # in steps
_MOST_RUNS = 10
_MOST_UPSAMPLING = 4
_MOST_AMPLIFICATION = 3
_NEGLIGIBLE_JITTER = 1e-3  # in steps
_NOTABLE_JITTER = 0.05
_STENCILS = (12, 8, 6, 4, 2)
_MOST_DROPPED = 0.4  # of the snapshots
_WHOLE_STEPS = 0.25  # how far from a whole number of steps a gap may be
_CHANGED_STEP = 8  # so many long steps in a row are a new time step


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """Even snapshots, made from the stored ones at `kept`; by filling and resampling where those are `uneven`."""

    t0: float
    dt: float
    count: int
    kept: Indices
    uneven: Reals | None
    notes: tuple[str, ...]
    slots: Indices | None = None  # the place of each stored snapshot, once those that were dropped are put back
    nodes: Reals | None = None  # the times of all these, if they must still be resampled
    fault: str | None = None  # why the record cannot be analysed whole

    @property
    def longest_step(self) -> float:
        return self.dt if self.nodes is None else float(np.diff(self.nodes).max())

    @property
    def times(self) -> Reals:
        return self.t0 + self.dt * np.arange(self.count)

    @classmethod
    def of(cls, stamps: Reals, window: slice = slice(None), most_dropped: float = 0.5) -> "Timeline":
        """Make even times from the stamps.

        A step back that would drop over `most_dropped` of the snapshots starts another run, and is no restart.
        """
        chosen = np.arange(len(stamps))[window]
        kept, notes = _latest_run(stamps, chosen)
        if len(kept) < (1 - most_dropped) * len(chosen) and (np.diff(stamps[chosen]) < 0).any():
            return cls._of_separate_runs(stamps, chosen)
        if len(kept) < MIN_SNAPSHOTS:
            raise DataError(
                f"Only {len(kept)} of {len(stamps)} snapshots are usable, and DMD needs {MIN_SNAPSHOTS} at distinct, "
                "increasing times. Check time_axis, the times and the snapshots option.",
                "time_axis" if window == slice(None) else "snapshots",
            )
        times = stamps[kept]
        even = cls._evened(times, last_digit(times), kept, notes)
        if even.nodes is None or (slots := _slots(times)) is None:
            return even
        note = (
            f"{slots[-1] + 1 - len(slots)} of {slots[-1] + 1} snapshots are missing between the times, and were "
            "filled in from the record's dynamics. Errors refer to the resampled data."
        )
        whole = np.interp(np.arange(slots[-1] + 1), slots, times)
        return replace(cls._evened(whole, last_digit(times), kept, [*notes, note]), uneven=times, slots=slots)

    @classmethod
    def _evened(cls, times: Reals, rounding: float, kept: Indices, notes: list[str]) -> "Timeline":
        notes, count = list(notes), len(times)
        dt = float(times[-1] - times[0]) / (len(times) - 1)
        if abs((short := float(f"{dt:.12g}")) - dt) < 1e-14 * dt:
            dt = short  # 0.001, not 0.0010000000000000002
        deviation = np.abs(times - times[0] - dt * np.arange(len(times))).max()
        if deviation <= _NEGLIGIBLE_JITTER * dt or deviation <= 1.01 * rounding <= dt / 2:
            if deviation > _NOTABLE_JITTER * dt:
                notes.append(
                    f"The times are up to {deviation / dt:.0%} of a step from even. They were taken as rounded, with "
                    f"dt = {dt:.6g}; if they are exact, some modes may be artefacts. Save at even steps."
                )
            return cls(t0=float(times[0]), dt=dt, count=count, kept=kept, uneven=None, notes=tuple(notes))
        steps = np.diff(times)
        # Where a solver took short steps for long, something fast went on, and the mean step would alias it.
        if (fine := np.quantile(steps, 0.25)) < 0.7 * dt:
            count = min(round(steps.sum() / fine) + 1, _MOST_UPSAMPLING * count)
            dt = float(steps.sum()) / (count - 1)
        notes.append(
            f"The time steps are uneven ({steps.min():.4g} to {steps.max():.4g}), so the data were resampled "
            f"to dt = {dt:.6g} by local polynomials. Errors refer to the resampled data."
        )
        return cls(t0=float(times[0]), dt=dt, count=count, kept=kept, uneven=times, nodes=times, notes=tuple(notes))

    @classmethod
    def _of_separate_runs(cls, stamps: Reals, chosen: Indices) -> "Timeline":
        """Take the longest of runs that overlap too far to be restarts, with a fault that asks for one."""
        runs = np.split(chosen, np.flatnonzero(np.diff(stamps[chosen]) < 0) + 1)
        wraps = ' If they are a counter that wraps, give dt with times_key="none".' * bool((stamps % 1 == 0).all())
        if len(longest := max(runs, key=len)) < MIN_SNAPSHOTS or len(runs) > _MOST_RUNS:
            raise DataError(
                f"The times step back {len(runs) - 1} times, first to {stamps[runs[1][0]]:.6g}. "
                f"Put the snapshots in order of time.{wraps}",
                "times",
            )
        choices = [f"{run[0]}:{run[-1] + 1}" for run in runs]
        fault = (
            f"The record holds {'two' if len(runs) == 2 else len(runs)} runs: the times step back to "
            f"{stamps[runs[1][0]]:.6g}, and taking that as a restart would discard most of it. Which is meant? Pick "
            f"snapshots {' or '.join(choices)}, as in --snapshots {choices[0]}, "
            f'snapshots="{choices[0]}" in Python, or "snapshots": "{choices[0]}" in a job\'s spec.{wraps}'
        )
        return replace(cls.of(stamps, slice(longest[0], longest[-1] + 1)), fault=fault)

    def interpolation(self) -> tuple[Indices, Reals]:
        """Return the nodes around each even time and their Lagrange weights, both as (neighbour, time).

        The stencil is the widest that does not amplify noise, as one does at an end or where stamps nearly coincide.
        """
        assert self.nodes is not None
        times, pending, widest = self.times, np.arange(self.count), min(_STENCILS[0], len(self.nodes))
        neighbours, weights = np.zeros((widest, self.count), np.intp), np.zeros((widest, self.count))
        for width in (min(each, widest) for each in _STENCILS):
            first = np.clip(np.searchsorted(self.nodes, times[pending]) - width // 2, 0, len(self.nodes) - width)
            around = first + np.arange(width)[:, None]
            offsets, found = self.nodes[around] - times[pending], np.ones(around.shape)
            for this, other in permutations(range(width), 2):
                found[this] *= offsets[other] / (offsets[other] - offsets[this])
            calm = np.abs(found).sum(axis=0) <= _MOST_AMPLIFICATION
            neighbours[:width, pending[calm]], weights[:width, pending[calm]] = around[:, calm], found[:, calm]
            pending = pending[~calm]
        return neighbours, weights

    def gap(self) -> str | None:
        """Describe a gap too long to interpolate across, or any other fault of the record."""
        if self.uneven is None or self.fault:
            return self.fault
        steps = np.diff(self.uneven)
        at = int(steps.argmax())
        if steps[at] <= max(_GAP_IN_MEDIAN_STEPS * np.median(steps), _GAP_SHARE_OF_RECORD * steps.sum()):
            return None
        return (
            f"The record has a gap from t = {self.uneven[at]:.6g} to {self.uneven[at + 1]:.6g}, too long to "
            f"interpolate. Analyse one side of it: snapshots up to stop={self.kept[at] + 1}, "
            f"or from start={self.kept[at + 1]}."
        )


def _slots(times: Reals) -> Indices | None:
    """Number the snapshots of an even record from which some were dropped. Return None for any other record."""
    steps = np.diff(times)
    lengths = steps / steps[steps < 1.5 * np.quantile(steps, 0.25)].mean()
    whole = np.maximum(np.round(lengths), 1)
    if np.abs(lengths - whole).max() > _WHOLE_STEPS or not 0 < 1 - len(steps) / whole.sum() <= _MOST_DROPPED:
        return None
    if np.convolve(whole > 1, np.ones(_CHANGED_STEP)).max() == _CHANGED_STEP:
        return None
    return np.cumulative_sum(whole, include_initial=True).astype(np.intp)


def _latest_run(stamps: Reals, chosen: Indices) -> tuple[Indices, list[str]]:
    """Drop each snapshot that a later one repeats or steps back over, as after a restart."""
    times = stamps[chosen]
    keep = np.ones(len(times), dtype=bool)
    steps = np.diff(times)
    same = _SAME_TIME * np.median(np.abs(steps)) if len(steps) else 0
    keep[:-1] = times[:-1] + same < np.minimum.accumulate(times[::-1])[::-1][1:]
    if keep.all():
        return chosen, []
    dropped = int((~keep).sum())
    if not (steps < -same).any():
        return chosen[keep], [f"{dropped} repeated time stamp(s) were merged: the later snapshot is used."]
    at = int(np.argmax(steps < -same)) + 1
    return chosen[keep], [
        f"The times restart at t = {times[at]:.6g}: the later run replaces the overlap ({dropped} snapshots). "
        f"To analyse the first run instead, pick snapshots {chosen[0]}:{chosen[at]}."
    ]


def last_digit(times: Reals) -> float:
    """Return the unit to which the largest stamps were rounded, as text or as float32, or else zero."""
    largest = np.abs(times).max()
    decade = 10.0 ** np.floor(np.log10(largest * (1 - 1e-9)))
    large = times[np.abs(times) >= decade / 10]
    # A fixed count of significant digits leaves the stamps of the decade below with one decimal more.
    for unit in decade / 10.0 ** np.arange(12):
        # A few stamps rule out most units.
        in_units = (some / np.where(np.abs(some) >= decade, unit, unit / 10) for some in (large[:64], large))
        if all(np.abs(each - np.round(each)).max() < 1e-3 for each in in_units):
            return float(unit)
    return float(np.spacing(np.float32(largest))) if (times == times.astype(np.float32)).all() else 0.0
