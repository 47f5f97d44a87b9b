"""Which oscillations are harmonics of others."""

from dataclasses import replace
from functools import partial

import numpy as np

from hhodmd_engine.oscillations.envelope import OVERLAP
from hhodmd_engine.oscillations.estimate import SIGNIFICANT, Estimate, Figure
from hhodmd_engine.oscillations.peaks import Peak
from hhodmd_engine.runtime.arrays import Array, Complexes
from hhodmd_engine.runtime.linalg import unit_rows

_TOLERANCE = 0.002  # of the frequency, beyond its error
# Standard errors. A mode of its own falls within that tolerance only by chance, so its growth needs more evidence.
_OWN_GROWTH = np.sqrt(SIGNIFICANT**2 - 2 * np.log(_TOLERANCE))
_FAINTEST_FUNDAMENTAL = 0.01  # in energy, beside its harmonic
_LOCKED = (0.5, 0.9)  # the squared cosine with the fundamental's power; and where that decays, and so matches easily
_HIGHEST_ORDER = 12  # of a harmonic of a rise, which needs no nearer one
_COMPARED = 1024  # snapshots, at the least
_RISING = ("growing", "saturating")


def with_harmonics(
    found: list[tuple[Peak, Estimate]], snapshots: int, *, real: bool
) -> list[tuple[Estimate, int | None]]:
    """Return each estimate with the index of its fundamental, which a harmonic follows."""
    linked: list[tuple[Estimate, int | None]] = [(estimate, None) for _, estimate in found]
    energies, by_frequency = (
        [peak.energy for peak, _ in found],
        np.argsort([abs(each.angle.value) for each, _ in linked]),
    )
    for base in sorted(by_frequency.tolist(), key=lambda place: -energies[place]):
        (fundamental, its_base), reached = linked[base], 1
        for place in by_frequency[by_frequency != base] if its_base is None else []:
            own, order = linked[place][0], round(linked[place][0].angle.value / fundamental.angle.value)
            # Some multiple of a slow tone lies close to any frequency, so a far one counts only after nearer ones.
            near = abs(order) <= reached + 2 or np.isclose(own.angle.value, order * fundamental.angle.value, 1e-9, 0)
            near = near and abs(order) >= 2 and energies[base] > _FAINTEST_FUNDAMENTAL * energies[place]
            far = fundamental.kind in _RISING and energies[place] < energies[base]
            orders = ([order] if near else []) + ([*range(2, _HIGHEST_ORDER + 1)] if far else [])
            harmonic = _as_harmonic(own, fundamental, orders, snapshots, real)
            if not harmonic and (near or (far and own.kind in _RISING and order in orders)):
                harmonic = _in_tune(own, fundamental, order)
            if harmonic:
                linked = [(each, base if theirs == place else theirs) for each, theirs in linked]
                linked[place], reached = (harmonic, base), max(reached, abs(order) * near)
    return linked


def _as_harmonic(own: Estimate, base: Estimate, orders: list[int], snapshots: int, real: bool) -> Estimate | None:
    """Return an estimate as a power of the fundamental's course or as its alias, or None if it is neither."""
    for order in orders if own.window or base.window else []:
        angle = float(np.angle(np.exp(1j * order * base.angle.value)))
        mirrored, angle = (angle < 0, abs(angle)) if real else (order < 0, angle)
        if abs(angle - own.angle.value) > abs(base.angle.value) / 2:
            continue
        raised = partial(_raised, base, abs(order), mirrored, snapshots)
        # Envelopes change slowly, so one snapshot drawn from each of many short runs tells the cosine.
        hop = max(min(snapshots // _COMPARED, *(each.window // OVERLAP for each in (own, base) if each.window)), 1)
        steps = np.arange(0, snapshots - hop + 1, hop) + np.random.default_rng(0).integers(hop, size=snapshots // hop)
        power = raised(steps)
        cosine = np.vdot(unit_rows(power), unit_rows(own.in_time(snapshots, steps) * (np.abs(power) > 0.01)))
        if abs(cosine) ** 2 > _LOCKED[base.kind == "decaying"]:
            course = None if base.course is None else own.course if own.kind == base.kind and own.window else raised
            figures = Figure(angle, abs(order) * base.angle.std), base.growth.times(abs(order)), None
            return Estimate(base.kind, *figures, base.stretch, course, own.window or base.window, True, own.demodulated)
    return None


def _raised(base: Estimate, order: int, mirrored: bool, snapshots: int, steps: Array) -> Complexes:
    course = base.in_time(snapshots, steps)
    return np.asarray((course.conj() if mirrored else course) ** order)


def _in_tune(own: Estimate, base: Estimate, order: int) -> Estimate | None:
    if own.sweeps or base.sweeps:  # mean frequencies may be in tune by chance, so only a chirp's own orders count
        return own if own.sweeps and own.follows and base.sweeps else None
    angle = base.angle.times(order)
    allowed = SIGNIFICANT * np.hypot(own.angle.std, angle.std) + _TOLERANCE * abs(angle.value)
    if abs(own.angle.value - angle.value) > min(allowed, abs(base.angle.value) / 10):
        return None
    if base.kind == "steady" and own.kind == "growing" and own.growth.value < _OWN_GROWTH * own.growth.std:
        own = replace(own, kind="steady")
    # What a harmonic does is no eigenvalue, unless it grows on its own or its fundamental is a resonance too.
    driven = base.kind in _RISING or (base.kind == "steady" and own.kind != "growing")
    return replace(own, linear_growth=None, follows=True) if driven else own
