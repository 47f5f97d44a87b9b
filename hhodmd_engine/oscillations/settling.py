"""From when a run no longer changes."""

from itertools import compress

import numpy as np

from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.band import along
from hhodmd_engine.oscillations.envelope import CYCLES, Envelope
from hhodmd_engine.oscillations.estimate import FAINTEST, Estimate, Figure, courses_of, in_bins
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.blocked import mixed, stacked
from hhodmd_engine.runtime.linalg import TINY, adjoint, squared_norms

_SETTLED = 0.01  # of a cycle's final size, in size and shape; of a cycle in each period; of a motion's largest
_FEWEST_PERIODS = 3  # for which a cycle must have stayed so, as well as for a quarter of the record
_CREEP = 1e-3  # e-folds over the last half of the record: growth beyond this must be seen to end
_BANDWIDTH = 1.5  # of a Hann window, in bins
_BLOCKS = 16
_BEYOND_NOISE = 4  # standard deviations


def settled_from(rows: Array, estimates: list[Estimate], shapes: Complexes) -> float | None:
    """Return the snapshot from which the run is periodic or at rest, or None, as while anything grows or sweeps."""
    if any(each.sweeps or _still_grows(each, rows.shape[1]) for each in estimates):
        return None
    if estimates and estimates[0].kind in ("steady", "saturating"):
        return _periodic_from(rows, estimates, shapes)
    if estimates and estimates[0].kind == "intermittent":  # it may come again
        return None
    return _at_rest_from(rows, rings_down=any(each.kind == "decaying" for each in estimates))


def _still_grows(estimate: Estimate, snapshots: int) -> bool:
    """Tell whether an oscillation grows through the last half, and at that pace would go on beyond the tolerance."""
    if estimate.kind not in ("steady", "saturating"):
        return estimate.kind == "growing"
    if estimate.course is None:
        return estimate.growth.value > 0 and estimate.growth.exceeds(2 * _CREEP / snapshots) and not estimate.follows
    inside = np.abs(estimate.course(np.arange(snapshots // 2, snapshots - estimate.window // 2))) + TINY
    if estimate.follows or len(inside) < _BLOCKS:
        return False
    sizes = np.log([block.mean() for block in np.array_split(inside, _BLOCKS)]).reshape(4, -1)
    _, earlier, later = np.diff(sizes.mean(axis=1))
    scatter = np.sqrt(np.mean(np.diff(sizes[2:].ravel(), 2) ** 2))
    to_come = later**2 / (earlier - later) if earlier > later else np.inf  # the sum of a geometric series
    return later > 0 and Figure(later, scatter).exceeds(_CREEP / 4) and to_come > _SETTLED


def _at_rest_from(rows: Array, *, rings_down: bool) -> float | None:
    """Return when the motion has died away. A run that lay still and then jumped may do so again."""
    count = rows.shape[1]
    if count < 2 * _BLOCKS:
        return None
    rows = rows - rows[:, -count // 4 :].mean(axis=1, keepdims=True)
    squares, noise = squared_norms(rows.T), np.median(Spectrum.of(rows[:, -count // 4 :]).total_power()) / np.log(2)
    # Noise may hide a few times the tolerance, and no more.
    hidden = _BEYOND_NOISE * min(np.sqrt(noise / (squares.max() + TINY)), _SETTLED)
    moving = np.flatnonzero(squares > (_SETTLED + hidden) ** 2 * squares.max())
    start = int(moving.max(initial=0)) + 1
    moved_at_once = start > 2 and squared_norms((rows[:, : start // 4 + 2] - rows[:, :1]).T).max() > squares.max() / 100
    # A start-up may dwarf a young instability, so the end must lie far inside the tolerance, or in the noise.
    quiet = squares[-count // 4 :].mean() < FAINTEST**2 * squares.max() + 2 * noise
    return start if len(moving) and start <= 3 * count / 4 and quiet and (rings_down or moved_at_once) else None


def _periodic_from(rows: Array, estimates: list[Estimate], shapes: Complexes) -> float | None:
    count, angle = rows.shape[1], estimates[0].angle.value

    def drawn(some: slice) -> Array:
        courses, own = courses_of(estimates[some], count), shapes[:, some]
        if np.iscomplexobj(rows):
            return mixed(own, courses)
        return mixed(np.hstack([own.real, -own.imag]), stacked([courses.real, courses.imag]))

    alone = np.asarray(rows - drawn(slice(1, None)))
    rest = np.asarray((alone - drawn(slice(1)))[:, count // 2 :])
    alone -= (shift := rest.mean(axis=1, keepdims=True))
    rest -= shift
    # Its own pattern first, then the others, in which a change of its shape would show.
    patterns = adjoint(np.linalg.qr(np.column_stack([shapes[:, 0], np.eye(len(rows))])).Q)
    # The end of the record tells the noise, since a start-up would pass for more of it.
    late = Spectrum.of(rest)
    (centre,), _ = in_bins(np.array([1j * angle]), count - count // 2)
    beside = late.around(centre, max(FLANK, 2 * CYCLES * count / max(estimates[0].window, count / FLANK)))
    noise = np.median(np.abs(patterns @ late.values[:, beside]) ** 2, axis=1) / np.log(2)
    start, size = _unchanged_from(alone, patterns, angle, noise), np.linalg.norm(shapes[:, 0])
    # Other oscillations must have died away too, and the mean must not drift ever faster.
    dying = np.array([each.kind == "decaying" for each in estimates])
    sizes = np.abs(courses_of(list(compress(estimates, dying)), count))
    left = np.flatnonzero(np.linalg.norm(shapes[:, dying], axis=0) @ sizes > _SETTLED * size)
    means = np.array([part.mean(axis=1) for part in np.array_split(rest, 3, axis=1)])
    earlier, later = np.linalg.norm(np.diff(means, axis=0), axis=1)
    diverges = later > 2 * earlier + _BEYOND_NOISE * _SETTLED * size
    if start is None or diverges or left.max(initial=0) > 3 * count / 4:
        return None
    return max(start, float(left.max(initial=0)))


def _unchanged_from(rows: Array, patterns: Complexes, angle: float, noise: Reals) -> float | None:
    """Return the snapshot from which size, shape and frequency stay as they end, given each pattern's noise."""
    period, count = 2 * np.pi / abs(angle), rows.shape[1]
    size = Envelope.of(along(patterns[0], rows[:, -count // 4 :]), angle, 2 * period, cycles=2).sizes.mean()
    # Whole periods blind the window to the mean and the harmonics. More of them average the noise down.
    wanted = min(_BANDWIDTH * noise[0] / (size * _SETTLED / 4) ** 2, count / 8)
    envelope = Envelope.of(rows, angle, period * max(2, round(wanted / period)), cycles=2)
    if len(envelope) < 3:
        return None
    values, last = patterns @ envelope.values, slice(-max(len(envelope) // 8, 1), None)
    phases = np.unwrap(np.angle(values[0]))
    values = values * np.exp(-1j * phases)
    changes = (values - values[:, last].mean(axis=1, keepdims=True)) / size
    rates = np.gradient(phases, envelope.steps) * period / (2 * np.pi)
    scatter = np.sqrt(_BANDWIDTH * noise / envelope.window) / size
    changed = np.abs(changes[0]) > _SETTLED + _BEYOND_NOISE * scatter[0]
    changed |= np.abs(rates - rates[last].mean()) > _SETTLED + _BEYOND_NOISE * scatter[0] * period / envelope.window
    changed |= np.sqrt(squared_norms(changes[1:].T)) > _SETTLED + _BEYOND_NOISE * np.linalg.norm(scatter[1:])
    start = float(envelope.steps[changed][-1]) if changed.any() else 0.0
    return start if count - start >= max(_FEWEST_PERIODS * period - 1, count / 4) else None
