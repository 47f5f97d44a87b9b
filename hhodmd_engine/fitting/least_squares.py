"""Given the exponents, the best modes for each variable: its projection on their dynamics."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.arrays import Array, Indices, Reals
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.model import basis_of
from hhodmd_engine.linalg import adjoint, squared_norms
from hhodmd_engine.sketch.covariance import Covariance

SLOW = 0.3  # |ln mu| K below which a mode is nearly a constant, and would cancel against the mean
_SLOWEST_DRIFT = 0.01
_INSTANT = np.log(1e-4)  # a mode that loses this much in one step has no measurable frequency
_DEPENDENT = 1e-8


def inverse(basis: Array) -> tuple[Array, Array]:
    """The pseudo-inverse of a basis, and orthonormal rows with the same span."""
    if not len(basis):
        return adjoint(basis), basis
    lengths = np.sqrt(squared_norms(basis))
    u, sigma, vh = np.linalg.svd(adjoint(basis) / lengths, full_matrices=False)
    rank = int((sigma > _DEPENDENT * sigma[0]).sum())
    return u[:, :rank] / sigma[:rank] @ vh[:rank] / lengths, adjoint(u[:, :rank])


def fit_modes(time: Covariance, variables: Indices, exponents: Exponents, *, offset: bool) -> tuple[Array, Reals]:
    """The model's coefficients, and each variable's squared error."""
    coefficients, span = inverse(basis_of(exponents, offset=offset))
    return coefficients, time.squared_errors(variables, adjoint(span), span)


def without_ghosts(exponents: Exponents, reduced: Array, *, offset: bool) -> Exponents:
    """Give modes that die at once no frequency, and leave to the offset what is nearly constant."""
    log_mu = exponents.log_mu
    instant = log_mu.real < _INSTANT
    if instant.any():
        exponents = replace(exponents, log_mu=np.append(log_mu[~instant], log_mu.real[instant].max()))
    speeds = np.abs(exponents.log_mu) * exponents.snapshots
    if not offset or not (speeds < SLOW).any():
        return exponents
    brisk = exponents[speeds >= SLOW]
    # A true drift, such as a wall warming up, shows as a second slow exponent beside the constant's own.
    fastest = exponents.log_mu[np.where(speeds < SLOW, speeds, -1).argmax()]
    if abs(fastest) * exponents.snapshots < _SLOWEST_DRIFT:
        if exponents.mode_count - brisk.mode_count == 1:
            return brisk
        fastest = -_SLOWEST_DRIFT / exponents.snapshots
    drifting = replace(brisk, log_mu=np.append(brisk.log_mu, fastest))
    return drifting if _unexplained(reduced, drifting) < _unexplained(reduced, brisk) / 4 else brisk


def _unexplained(reduced: Array, exponents: Exponents) -> float:
    _, span = inverse(basis_of(exponents, offset=True))
    return float(squared_norms(reduced - reduced @ adjoint(span) @ span).sum())
