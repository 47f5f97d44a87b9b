"""What is known of one oscillation. Times are in snapshots, and frequencies in radians per snapshot."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hhodmd_engine.dmd.exponents import powers_over
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.blocked import blocked
from hhodmd_engine.schema.summary import Kind
from hhodmd_engine.sketch.spectra import FALSE_ALARM

SIGNIFICANT = NormalDist().inv_cdf(1 - FALSE_ALARM / 10)  # standard errors
FAINTEST = 1e-3  # of an amplitude: an oscillation this weak is sought, whatever svd_tol is
NEGLIGIBLE_CHANGE = 0.05  # e-folds over the record
Course = Callable[[Array], Complexes]  # its values at some snapshots, which do not fall


class Figure(NamedTuple):
    value: float
    std: float

    def times(self, factor: float) -> "Figure":
        return Figure(self.value * factor, self.std * abs(factor))

    def exceeds(self, least: float = 0.0) -> bool:
        """Tell whether the value's magnitude is above `least`, and beyond chance."""
        return abs(self.value) > max(SIGNIFICANT * self.std, least)


@dataclass(frozen=True, eq=False)
class Estimate:
    kind: Kind
    angle: Figure
    growth: Figure
    linear_growth: Figure | None = None
    stretch: tuple[float, float] | None = None  # of the record, from which the growth was read
    # Its complex course in time, of modulus 1 where its amplitude is quoted. None stands for the exponential.
    course: Course | None = None
    window: int = 0  # the length of the filter that gave the course
    follows: bool = False  # as a harmonic does its fundamental
    # For a chirp: gives the envelopes of some rows along its phase, with that raised by some part of the fundamental's.
    demodulated: Callable[[Array, float], Complexes] | None = None

    @property
    def sweeps(self) -> bool:
        """Tell whether it is a chirp, whose angle is the mean and the spread of its frequency."""
        return self.demodulated is not None

    @property
    def log_mu(self) -> complex:
        return complex(self.growth.value, self.angle.value)

    def origin(self, snapshots: int) -> float:
        """Return where an exponential is quoted: where it is largest, or midway if it is steady."""
        return (snapshots - 1) * (0.5 if self.kind == "steady" else self.growth.value > 0)

    def has_no_phase(self, snapshots: int) -> bool:
        """Tell whether the oscillation lies at the Nyquist limit."""
        return abs(np.pi - self.angle.value) * snapshots < np.pi

    def in_time(self, snapshots: int, steps: Array | None = None) -> Complexes:
        """Return the oscillation's complex values at these steps, or at every snapshot."""
        steps = np.arange(snapshots) if steps is None else steps
        if self.course is not None:
            return self.course(steps)
        origin = self.origin(snapshots)
        if self.has_no_phase(snapshots):
            return np.asarray(np.exp(self.growth.value * (steps - origin)) * (-1.0) ** steps, complex)
        return np.asarray(np.exp(self.log_mu * (steps - origin)))


def courses_of(estimates: list[Estimate], snapshots: int) -> Complexes:
    """Return each oscillation's complex values in time, as (oscillation, snapshot)."""
    plain = np.array([each.course is None and not each.has_no_phase(snapshots) for each in estimates], bool)
    log_mu = np.array([each.log_mu for each in estimates], complex)[plain]
    origins = np.array([each.origin(snapshots) for each in estimates])[plain]

    def form(part: slice) -> Complexes:
        steps = np.arange(part.start, part.stop)
        courses = np.empty((len(estimates), len(steps)), complex)
        courses[plain] = powers_over(log_mu, origins, part)
        for place in np.flatnonzero(~plain):
            courses[place] = estimates[place].in_time(snapshots, steps)
        return courses

    return blocked(form, (len(estimates), snapshots))


def kind_of_growth(growth: Figure, snapshots: int, among: int = 1) -> Kind:
    """Judge one `among` so many lines, which must not raise the chance that any seems to change."""
    by_chance = -NormalDist().inv_cdf(FALSE_ALARM / 2 / among) * growth.std
    if not growth.exceeds(max(NEGLIGIBLE_CHANGE / snapshots, by_chance)):
        return "steady"
    return "growing" if growth.value > 0 else "decaying"


def in_bins(log_mu: Complexes, snapshots: int) -> tuple[Reals, Reals]:
    """Return each mode's frequency and the half width of its peak, in cycles per record."""
    return log_mu.imag * snapshots / (2 * np.pi), np.abs(log_mu.real) * snapshots / (2 * np.pi)
