"""Variable projection (Askham and Kutz, 2018): move the exponents to where the least-squares fit is best."""

from dataclasses import dataclass, replace

import numpy as np

from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.least_squares import SLOW
from hhodmd_engine.linalg import adjoint, gram, squared_norms
from hhodmd_engine.runtime.arrays import Array, Complexes

_MOST_STEPS = 30
_FIRST_DAMPING = 1e-2
_WORTHWHILE_GAIN = 0.01
_FASTEST_DECAY = -3.0  # per snapshot
_EXTRA_GROWTH = 1.0  # e-folds over the record, beyond what DMD-d found


@dataclass(frozen=True, eq=False)
class _Point:
    """The ridge fit at one set of exponents. Both members of each pair are columns, so all is holomorphic."""

    exponents: Exponents
    columns: Complexes  # (snapshot, mode), of unit norm; with an offset, less their means
    derivatives: Complexes
    normal_inverse: Array
    modes: Complexes  # (mode, component)
    cost: float


def ridge_for(error: float) -> float:
    """On unit-norm columns. Without it the search breeds near-duplicate exponents with huge cancelling amplitudes.

    It stays below the fit's relative error, or it would outweigh that.
    """
    return float(max(np.clip(error / 3, 1e-5, 1e-3), error / 30))


def optimise(start: Exponents, reduced: Array, *, offset: bool, ridge: float) -> Exponents:
    """Levenberg-Marquardt on the exponents, with Kaufman's Jacobian. It adds no modes."""
    targets = _centred(reduced, offset).T.astype(complex)
    point, damping = _evaluate(start, targets, offset, ridge), _FIRST_DAMPING
    curvature, slope = _linearise(point, targets)
    for _ in range(_MOST_STEPS):
        scale = np.maximum(curvature.diagonal().real, np.finfo(float).tiny ** 0.5)
        step = np.linalg.solve(curvature + np.diag(damping * scale), slope)[: len(start)]
        trial = _evaluate(_bounded(point.exponents.log_mu + step, start, offset), targets, offset, ridge)
        if not trial.cost < point.cost:
            damping *= 8
            continue
        settled = trial.cost > (1 - _WORTHWHILE_GAIN) * point.cost and damping <= _FIRST_DAMPING
        point, damping = trial, damping / 4
        if settled:
            break
        curvature, slope = _linearise(point, targets)
    return point.exponents


def _evaluate(exponents: Exponents, targets: Complexes, offset: bool, ridge: float) -> _Point:
    dynamics = exponents.dynamics()
    whole = np.vstack([dynamics, dynamics[exponents.paired].conj()])
    rows, slopes = _centred(whole, offset), _centred(whole * np.arange(exponents.snapshots), offset)
    lengths = np.maximum(np.sqrt(squared_norms(rows)), np.finfo(float).eps)
    columns: Array = rows.T / lengths
    derivatives: Array = slopes.T / lengths
    derivatives -= columns * np.vecdot(columns.T, derivatives.T)  # each column is kept at unit norm
    normal_inverse = np.linalg.inv(gram(columns) + ridge**2 * np.eye(len(rows)))
    modes = normal_inverse @ (adjoint(columns) @ targets)
    cost = squared_norms((targets - columns @ modes).ravel()) + ridge**2 * squared_norms(modes.ravel())
    return _Point(exponents, columns, derivatives, normal_inverse, modes, float(cost))


def _centred(rows: Array, offset: bool) -> Array:
    """This stands for a constant in the basis, on which the ridge would weigh: a slow drift must cancel against it."""
    return rows - rows.mean(axis=1, keepdims=True) if offset else rows


def _linearise(point: _Point, targets: Complexes) -> tuple[Complexes, Complexes]:
    """The Gauss-Newton system. Its matrix is an elementwise product, so the Jacobian is never formed."""
    derivatives, modes = point.derivatives, point.modes
    overlap = adjoint(derivatives) @ point.columns
    outside = gram(derivatives) - overlap @ point.normal_inverse @ adjoint(overlap)
    slope = np.vecdot(modes, adjoint(derivatives) @ targets - overlap @ modes)
    return outside * gram(modes.T), slope


def _bounded(log_mu: Complexes, start: Exponents, offset: bool) -> Exponents:
    """Keep pairs as pairs, growth near what DMD-d found, and every mode apart from the constant."""
    before, slowest = start.log_mu, SLOW / start.snapshots
    most_growth = np.maximum(before.real, 0) + _EXTRA_GROWTH / start.snapshots
    growth = np.clip(log_mu.real, np.minimum(before.real, _FASTEST_DECAY), most_growth)
    if start.real:
        # A pair that hardly turns in its lifetime has almost no sine part, and a huge amplitude to make up for it.
        margin = np.clip(SLOW * -growth, slowest, SLOW)
        inside = np.clip(log_mu.imag, np.minimum(before.imag, margin), np.maximum(before.imag, np.pi - margin))
        angle = np.where(start.paired, inside, before.imag)
    else:
        angle = np.angle(np.exp(1j * log_mu.imag))
    moved = growth + 1j * angle
    too_slow = offset & (np.abs(moved) < np.minimum(np.abs(before), slowest))
    return replace(start, log_mu=np.where(too_slow, before, moved))
