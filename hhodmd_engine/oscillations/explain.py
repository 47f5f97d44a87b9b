"""The oscillations of a dataset: how large each is in each variable, and what else the fluctuation holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.least_squares import fluctuations
from hhodmd_engine.dmd.model import Model
from hhodmd_engine.dmd.remainder import with_remainder
from hhodmd_engine.methods.method import Shared
from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.chirp_sizes import chirp_sizes
from hhodmd_engine.oscillations.estimate import FAINTEST, SIGNIFICANT, Estimate, courses_of, in_bins
from hhodmd_engine.oscillations.harmonics import with_harmonics
from hhodmd_engine.oscillations.history import History, histories
from hhodmd_engine.oscillations.regression import Regression
from hhodmd_engine.oscillations.search import oscillations_in
from hhodmd_engine.oscillations.settling import settled_from
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.linalg import EXACT, TINY
from hhodmd_engine.sketch.covariance import Covariance

_COHERENCE_BINS = 8  # the band over which coherence is judged, beyond a peak's own width
ColumnEnergies = Callable[[Indices, Array], Reals]


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """The oscillations, strongest first. Arrays are (variable, oscillation) unless they say otherwise."""

    variables: Indices
    estimates: list[Estimate]
    exponents: Complexes  # (oscillation,): the one that stands for each in a model
    norms: Reals  # over space, of its amplitude, less what noise adds to that
    shares: Reals  # of the variable's fluctuation
    trend_shares: Reals  # (variable,)
    coherent: Reals  # its share of what the variable does near its frequency
    present: Array  # it stands out from the variable's noise
    to_shapes: Complexes  # (snapshot, oscillation): takes a variable to its complex amplitude at each point
    fundamentals: list[int | None]
    histories: Callable[[], list[History]]
    settled: float | None  # the snapshot from which the run no longer changes

    def shared(self, mode_tol: float) -> Shared:
        """Return what the clusters' models must have in common."""
        centres, half_widths = in_bins(self.exponents, len(self.to_shapes))
        driven = np.array([each.kind == "noise-driven" for each in self.estimates], bool)
        return Shared(
            variables=self.variables,
            log_mu=self.exponents,
            present=self.present & (self.shares > mode_tol**2 * self.shares.max(axis=1, keepdims=True, initial=0)),
            exclusive=driven * np.minimum(FLANK + 16 * half_widths, np.abs(centres) / 2),
        )


def explain(time: Covariance, joint: Model, svd_tol: float, energies_of: ColumnEnergies | None = None) -> Explanation:
    """Explain the default fit of all the variables. `energies_of` measures the amplitudes in place of the sketch."""
    problem, variables = joint.problem, joint.variables
    assert problem is not None
    record = replace(problem.record, has_constant=True)
    energies = np.maximum(fluctuations(time, variables, record), EXACT**2 * time.energies()[variables] + TINY)
    # In the whitened rows, each variable's energy is about its fluctuation over its error.
    errors = np.maximum(joint.squared_errors / energies, svd_tol**2).clip(max=1)
    least_energy = min(svd_tol, FAINTEST) ** 2 * len(errors) / errors.mean()
    if problem.unseen > least_energy:
        problem = with_remainder(problem, time, variables, errors * energies)
    found = oscillations_in(problem, joint.exponents, least_energy)
    linked = with_harmonics(found.oscillations, record.length, real=time.real)

    courses = courses_of([each for each, _ in linked], record.length)
    fit = Regression.on(courses, found.transients, record, min(problem.ridge, FAINTEST))
    left = time.squared_errors(variables, fit.coefficients, fit.basis[:, record.columns], record.columns)
    centres, half_widths = in_bins(np.array([each.log_mu for each, _ in linked], complex), record.length)
    noise = np.outer(left / record.count, _relative_noise_power(Spectrum.of(fit.residual(found.rows)), centres))

    gathered = (energies_of or time.column_energies)(variables, fit.to_parts).reshape(len(variables), 1 + time.real, -1)
    by_chance = noise * fit.gains.reshape(1 + time.real, -1).sum(axis=0)
    squares = np.maximum(gathered.sum(axis=1) - by_chance, 0)
    own, regressed = squares * fit.energies, np.sqrt(squares)
    for place, (each, _) in enumerate(linked):
        if each.sweeps:
            squares[:, place], energy = chirp_sizes(time, variables, fit, place, each)
            missed = np.clip(energy - own[:, place], 0, left)
            left, own[:, place] = left - missed, own[:, place] + missed
    beside = noise * (1 + time.real) * (_COHERENCE_BINS + 4 * half_widths)
    # The parts overlap in a finite record, so they divide in proportion what they explain beyond their share of noise.
    trend, free = time.column_energies(variables, fit.to_trend).sum(axis=1), 1 - (len(fit.basis) - 1) / record.count
    scale = np.clip(1 - left / energies / max(free, 0.5), 0, 1) / np.maximum(own.sum(axis=1) + trend, TINY)
    shares = own * scale[:, None]

    # Each variable counts alike, so two that oscillate apart tie. The lower frequency then leads, not round-off.
    strengths = np.round(np.log(shares.mean(axis=0) + TINY) / FAINTEST)
    order = np.lexsort((np.abs(centres), -strengths))[: int(shares.any(axis=0).sum())]
    ranks: dict[int | None, int] = {place: rank for rank, place in enumerate(order.tolist())}
    estimates, norms, to_shapes = (
        [linked[place][0] for place in order],
        np.sqrt(squares)[:, order],
        fit.to_shapes[:, order],
    )
    return Explanation(
        variables=variables,
        estimates=estimates,
        exponents=np.array([_exponent(each, joint.exponents) for each in estimates], complex),
        norms=norms,
        shares=shares[:, order],
        trend_shares=trend * scale,
        coherent=(own / np.maximum(own + beside, TINY))[:, order],
        present=(squares > by_chance * SIGNIFICANT**2 / np.sqrt(time.rows))[:, order],
        to_shapes=to_shapes,
        fundamentals=[ranks.get(linked[place][1]) for place in order],
        histories=partial(histories, time, variables, fit, estimates, regressed[:, order], to_shapes),
        settled=settled_from(found.rows, estimates, found.rows @ to_shapes),
    )


def _relative_noise_power(residual: Spectrum, centres: Reals) -> Reals:
    """Return the residual's power near each frequency, over its mean. Each oscillation has taken a bin's worth."""
    power, levels = residual.total_power(), []
    for centre in centres:
        near = power[residual.around(centre, FLANK / 2)]
        levels.append(near.sum() / max(len(near) - (np.abs(centres - centre) <= FLANK / 2).sum(), len(near) / 2, 1))
    return np.asarray(np.array(levels) / max(power.mean(), TINY))


def _exponent(estimate: Estimate, fitted: Exponents) -> complex:
    """Return the exponent that stands for an oscillation in a model.

    One that is no exponential leaves the fit as it is, unless the fit only follows its noise.
    """
    steady = 1j * estimate.angle.value if estimate.kind != "decaying" else estimate.log_mu
    if estimate.course is None or estimate.kind == "noise-driven":
        return estimate.log_mu
    gaps = np.abs(fitted.log_mu - steady)
    return complex(fitted.log_mu[gaps.argmin()]) if (gaps < 2 * np.pi / estimate.window).any() else steady
