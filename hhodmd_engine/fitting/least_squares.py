"""Given the exponents, the best modes for each variable: its projection on their dynamics."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.fitting.decimation import at_full_rate
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.model import Model, basis_of
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import adjoint, gram, squared_norms
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.sketch.covariance import Covariance

SLOW = 0.3  # |ln mu| K below which a mode is nearly a constant, and would cancel against the mean
_SLOWEST_DRIFT = 0.01
_INSTANT = np.log(1e-4)  # a mode that loses this much in one step has no measurable frequency
_GONE = np.log(1e-16)
_DEPENDENT = 1e-8
_TRIAL_RIDGE = 1e-10


def inverse(basis: Array) -> tuple[Array, Array]:
    """The pseudo-inverse of a basis, and orthonormal rows with the same span."""
    if not len(basis):
        return adjoint(basis), basis
    lengths = np.sqrt(squared_norms(basis))
    u, sigma, vh = np.linalg.svd(adjoint(basis) / lengths, full_matrices=False)
    rank = int((sigma > _DEPENDENT * sigma[0]).sum())
    return u[:, :rank] / sigma[:rank] @ vh[:rank] / lengths, adjoint(u[:, :rank])


def ridge_inverse(exponents: Exponents, ridge: float, *, offset: bool) -> Array:
    """The same with a penalty on each mode's norm, so that modes cannot grow large by cancelling each other."""
    basis, penalties = basis_of(exponents, offset=offset), ridge**2 * np.append(exponents.row_energies(), [0] * offset)
    return adjoint(np.linalg.solve(gram(adjoint(basis)) + np.diag(penalties), basis))


def fit_modes(
    time: Covariance, variables: Indices, exponents: Exponents, *, offset: bool, ridge: float = 0
) -> tuple[Array, Reals]:
    """The model's coefficients, and each variable's squared error."""
    basis = basis_of(exponents, offset=offset)
    coefficients, span = inverse(basis)
    if not ridge:
        return coefficients, time.squared_errors(variables, adjoint(span), span)
    coefficients = ridge_inverse(exponents, ridge, offset=offset)
    return coefficients, time.squared_errors(variables, coefficients @ (basis @ adjoint(span)), span)


def refitted(time: Covariance, model: Model, exponents: Exponents, ridge: float = 0) -> Model:
    """The model of the same variables on other exponents."""
    coefficients, errors = fit_modes(time, model.variables, exponents, offset=model.has_offset, ridge=ridge)
    return replace(model, exponents=exponents, coefficients=coefficients, squared_errors=errors)


def select(exponents: Exponents, reduced: Array, settings: Settings, *, offset: bool) -> Exponents:
    """Of the decimated record's exponents, those worth fitting: no ghosts, and no weak modes (equation 7)."""
    exponents = _without_instants(at_full_rate(exponents, settings.stride, reduced.shape[1]))
    if offset:
        exponents = _without_constants(exponents, reduced)
    sizes, _ = _trial_fit(reduced, exponents, offset=offset)
    # Modes that cancel each other can be far larger than the data, and must not set the scale.
    scale = min(sizes.max(initial=0), float(np.linalg.norm(reduced)))
    return exponents[exponents.strongest(sizes, settings.mode_tol * scale, settings.max_modes)]


def _without_instants(exponents: Exponents) -> Exponents:
    """Modes that die at once all fit the first snapshot alone: keep one, with no frequency."""
    log_mu = exponents.log_mu
    instant = log_mu.real < _INSTANT
    return replace(exponents, log_mu=np.append(log_mu[~instant], _GONE)) if instant.any() else exponents


def _without_constants(exponents: Exponents, reduced: Array) -> Exponents:
    """Leave to the offset what is nearly constant, unless it is a true drift, such as a wall warming up."""
    speeds = np.abs(exponents.log_mu) * exponents.snapshots
    if not (speeds < SLOW).any():
        return exponents
    brisk = exponents[speeds >= SLOW]
    fastest = exponents.log_mu[np.where(speeds < SLOW, speeds, -1).argmax()]
    if abs(fastest) * exponents.snapshots < _SLOWEST_DRIFT:
        fastest = -_SLOWEST_DRIFT / exponents.snapshots
    drifting = replace(brisk, log_mu=np.append(brisk.log_mu, fastest))
    with_drift, without = (_trial_fit(reduced, each, offset=True)[1] for each in (drifting, brisk))
    return drifting if with_drift < without / 4 else brisk


def _trial_fit(reduced: Array, exponents: Exponents, *, offset: bool) -> tuple[Reals, float]:
    """Each mode's norm over the record, and the energy left unexplained, quickly: by the normal equations."""
    basis = basis_of(exponents, offset=offset)
    normal, correlation = gram(adjoint(basis)), basis @ adjoint(reduced)
    energies = normal.diagonal().real
    coefficients = np.linalg.solve(normal + np.diag(_TRIAL_RIDGE * energies + np.finfo(float).tiny), correlation)
    unexplained = squared_norms(reduced).sum() - np.vdot(correlation, coefficients).real
    lengths = exponents.mode_norms(energies) * exponents.multiplicity
    return exponents.mode_norms(squared_norms(coefficients)) * lengths, float(unexplained)
