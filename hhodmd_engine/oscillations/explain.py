"""The oscillations of a dataset: how large each is in each variable, and which are harmonics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hhodmd_engine.dmd.least_squares import fluctuations
from hhodmd_engine.dmd.model import Model
from hhodmd_engine.dmd.varpro import Problem
from hhodmd_engine.methods.method import Shared
from hhodmd_engine.oscillations.background import FLANK, Spectrum
from hhodmd_engine.oscillations.kinds import SIGNIFICANT, Estimate
from hhodmd_engine.oscillations.search import SAME_PEAK, Found, oscillations_in
from hhodmd_engine.oscillations.settling import settled_from
from hhodmd_engine.oscillations.tones import in_bins
from hhodmd_engine.runtime.arrays import Array, Complexes, Indices, Reals
from hhodmd_engine.runtime.linalg import EXACT, TINY, adjoint, gram, squared_norms
from hhodmd_engine.sketch.covariance import Covariance

_FAINTEST = 1e-3  # an oscillation this weak is sought, whatever svd_tol is
_COHERENCE_BINS = 8  # the band over which coherence is judged, beyond a peak's own width
_HARMONIC_TOLERANCE = 0.002
_FAINTEST_FUNDAMENTAL = 0.01  # in energy, beside its harmonic
ColumnEnergies = Callable[[Indices, Array], Reals]


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """Strongest first. Arrays are (variable, oscillation) unless they say otherwise."""

    variables: Indices
    estimates: list[Estimate]
    norms: Reals  # over space, of its amplitude, less what noise adds to that
    shares: Reals  # of the variable's fluctuation
    coherent: Reals  # its share of what the variable does near its frequency
    present: Array  # it stands out from the variable's noise
    to_shapes: Complexes  # (snapshot, oscillation): takes a variable to its complex amplitude at each point
    fundamentals: list[int | None]
    settled: float | None  # the snapshot from which the first no longer changes

    def shared(self, mode_tol: float) -> Shared:
        """What the clusters' models must have in common."""
        return Shared(
            variables=self.variables,
            log_mu=np.array([each.exponent for each in self.estimates], complex),
            present=self.present & (self.shares > mode_tol**2 * self.shares.max(axis=1, keepdims=True, initial=0)),
            exclusive=np.array([each.spread * (each.kind == "noise-driven") for each in self.estimates]),
        )


def explain(time: Covariance, joint: Model, svd_tol: float, energies_of: ColumnEnergies | None = None) -> Explanation:
    """From our method's fit of all the variables. `energies_of` measures the amplitudes in place of the sketch."""
    problem, variables = joint.problem, joint.variables
    assert problem is not None
    record = problem.record
    energies = np.maximum(fluctuations(time, variables, record), EXACT**2 * time.energies()[variables] + TINY)
    # In the whitened rows, each variable's energy is about its fluctuation over its error.
    errors = np.maximum(joint.squared_errors / energies, svd_tol**2).clip(max=1)
    found = oscillations_in(problem, joint.exponents, min(svd_tol, _FAINTEST) ** 2 * len(errors) / errors.mean())

    courses = np.array([_course(each, record.length, time.real) for each in found.estimates]).reshape(-1, record.length)
    to_shapes, coefficients, basis = _regression(problem, found, courses)
    left = time.squared_errors(variables, coefficients, basis[:, record.columns], record.columns)
    residual = Spectrum.of(record.prepared(problem.targets - problem.targets @ coefficients @ basis))
    centres, half_widths = in_bins(np.array([each.exponent for each in found.estimates], complex), record.length)
    colours = [
        _level_beside(residual, centre, np.append(centres, in_bins(found.others.log_mu, record.length)[0]))
        for centre in centres
    ]
    noise = np.outer(left / record.count, colours) / max(residual.power.mean(), TINY)

    parts = np.hstack([to_shapes.real, to_shapes.imag]) if time.real else to_shapes
    gathered = (
        (energies_of or time.column_energies)(variables, parts).reshape(len(variables), 1 + time.real, -1).sum(axis=1)
    )
    by_chance = noise * squared_norms(to_shapes.T)
    squares = np.maximum(gathered - by_chance, 0)
    own = squares * squared_norms(courses.real if time.real else courses)
    beside = noise * (1 + time.real) * (_COHERENCE_BINS + 4 * half_widths)
    # Oscillations overlap a little in a finite record, so their energies may add up to more than the whole.
    shares = own / np.maximum(energies, own.sum(axis=1))[:, None]

    order = np.argsort(-shares.mean(axis=0), kind="stable")
    estimates = [found.estimates[place] for place in order]
    return Explanation(
        variables=variables,
        estimates=estimates,
        norms=np.sqrt(squares)[:, order],
        shares=shares[:, order],
        coherent=(own / np.maximum(own + beside, TINY))[:, order],
        present=(squares > by_chance * SIGNIFICANT**2 / np.sqrt(time.rows))[:, order],
        to_shapes=to_shapes[:, order],
        fundamentals=_fundamentals(estimates, shares.mean(axis=0)[order]),
        settled=_settled(problem, estimates, to_shapes[:, order], courses[order]) if estimates else None,
    )


def _level_beside(residual: Spectrum, centre: float, fitted: Reals) -> float:
    """Each of the `fitted` frequencies nearby has taken a bin's worth of the noise."""
    near = residual.flanks(centre, -FLANK / 8)
    bins = residual.bins[near]
    taken = ((bins[0] <= fitted) & (fitted <= bins[-1])).sum()
    return float(residual.power[near].sum() / max(len(bins) - taken, len(bins) / 2))


def _course(estimate: Estimate, snapshots: int, real: bool) -> Complexes:
    """In time, of modulus 1 where the amplitude is quoted: where it is largest, or midway for a steady one."""
    if estimate.signal is not None:
        return estimate.signal
    origin = (snapshots - 1) * {"steady": 0.5, "growing": 1, "decaying": 0}[estimate.kind]
    steps = np.arange(snapshots)
    if real and (np.pi - estimate.log_mu.imag) * snapshots < np.pi:  # at the Nyquist limit there is no phase to tell
        return np.asarray(np.exp(estimate.log_mu.real * (steps - origin)) * (-1.0) ** steps, complex)
    return np.exp(estimate.log_mu * (steps - origin))


def _regression(problem: Problem, found: Found, courses: Complexes) -> tuple[Complexes, Array, Array]:
    """On the oscillations, the other modes and a constant: the maps to the shapes and to all; and the basis."""
    record, count, real = problem.record, len(courses), found.others.real
    own = np.vstack([courses.real, -courses.imag]) if real else courses
    basis = np.vstack([own, found.others.basis()])
    rows = record.prepared(basis)
    lengths = np.maximum(np.sqrt(squared_norms(rows)), EXACT)[:, None]
    rows = rows / lengths
    normal = gram(adjoint(rows)) + problem.ridge**2 * np.eye(len(rows))
    coefficients = adjoint(np.linalg.solve(normal, rows) / lengths)
    to_shapes = coefficients[:, :count] + (1j * coefficients[:, count : 2 * count] if real else 0)
    if record.has_constant:
        to_mean = np.isin(np.arange(record.length), record.outliers, invert=True) / record.count
        coefficients = np.column_stack([coefficients, to_mean - coefficients @ (basis @ to_mean)])
        basis = np.vstack([basis, np.ones(record.length)])
    return to_shapes, coefficients, basis


def _fundamentals(estimates: list[Estimate], shares: Reals) -> list[int | None]:
    """For each, the strongest oscillation of which it is a harmonic. Far multiples count only after nearer ones."""
    fundamentals: list[int | None] = [None] * len(estimates)
    highest: dict[int, int] = {}
    for place in sorted(range(len(estimates)), key=lambda place: abs(estimates[place].log_mu.imag)):
        each = estimates[place]
        for slower, reached in sorted(highest.items()):
            if shares[slower] < _FAINTEST_FUNDAMENTAL * shares[place]:
                continue
            base = estimates[slower]
            order = round(each.log_mu.imag / base.log_mu.imag)
            allowed = SIGNIFICANT * np.hypot(each.angle_std, order * base.angle_std) + _HARMONIC_TOLERANCE * abs(
                each.log_mu.imag
            )
            if 2 <= abs(order) <= reached + 2 and abs(each.log_mu.imag - order * base.log_mu.imag) < min(
                allowed, abs(base.log_mu.imag) / 10
            ):
                fundamentals[place], highest[slower] = slower, abs(order)
                break
        else:
            highest[place] = 1
    return fundamentals


def _settled(problem: Problem, estimates: list[Estimate], to_shapes: Complexes, courses: Complexes) -> float | None:
    leading, rows, record = estimates[0], problem.targets, problem.record
    if leading.kind not in ("steady", "saturating") or not courses[0, -1]:
        return None
    shapes = rows @ to_shapes

    def rebuilt(chosen: Array) -> Array:
        parts = shapes[:, chosen] @ courses[chosen]
        return parts if np.iscomplexobj(rows) else parts.real

    # What lies on its peak is a change of it.
    centres, half_widths = in_bins(np.array([each.exponent for each in estimates]), record.length)
    on_peak = np.abs(centres - centres[0]) < SAME_PEAK + half_widths
    # Its own pattern first, then the others, in which a change of its shape would show.
    own, alone = rebuilt(on_peak), rows - record.prepared(rebuilt(~on_peak))
    alone -= alone[:, record.columns].mean(axis=1, keepdims=True) * (not record.has_constant)  # or it would leak in
    alone[:, record.outliers] = own[:, record.outliers]
    patterns = adjoint(np.linalg.qr(np.column_stack([shapes[:, 0], np.eye(len(rows))])).Q)
    # The end of the record tells the noise, since a start-up would pass for more of it.
    late = Spectrum.of((alone - own)[:, record.length // 2 :])
    near = (
        patterns
        @ late.values[:, late.flanks(leading.log_mu.imag * (record.length - record.length // 2) / (2 * np.pi), 0)]
    )
    noise = np.median(np.abs(near) ** 2, axis=1) / np.log(2) if near.size else np.zeros(len(rows))
    return settled_from(alone, patterns, leading.log_mu.imag, noise)
