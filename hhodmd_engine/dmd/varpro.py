"""Variable projection (Askham and Kutz, 2018): move the exponents to where the least-squares fit is best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from hhodmd_engine.dmd.closed_form import combined, has_closed_form, products
from hhodmd_engine.dmd.exponents import Exponents
from hhodmd_engine.dmd.least_squares import inverse_root, normalised, prepared_basis, ridge_for
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.dmd.svd import Svd
from hhodmd_engine.runtime.arrays import Array, Complexes, Reals
from hhodmd_engine.runtime.blocked import Blocked, at, mixed, runs, sum_over_runs
from hhodmd_engine.runtime.linalg import GRAM_PRECISION, TINY, adjoint, gram, squared_norms

_SLOWEST = 0.01  # |ln mu| K of an exponential that is a straight line over the record, to a part in a thousand
_MOST_STEPS = 30
_MODES_PER_ROW = 16  # with more, forming their basis costs more than its product with the rows
_FIRST_DAMPING = 1e-2
_FASTEST_DECAY = float(np.log(1e-16))  # per snapshot: such a mode is gone by the second


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise |targets - modes @ basis|^2 + ridge^2 (the sum of each mode's squared norm over the record)."""

    targets: Array  # (component, snapshot), as the record prepares them
    record: Record
    ridge: float
    unseen: float = 0.0  # energy in components that were left out, which counts as residual
    floor: float = TINY  # a cost below this is as good as none

    @classmethod
    def of(cls, snapshots: Svd, record: Record, error: float) -> "Problem":
        """Set up the problem for a fit whose relative error is about `error`."""
        return cls(snapshots.reduced, record, ridge_for(error), snapshots.remainder)

    @cached_property
    def energy(self) -> float:
        return float(squared_norms(self.targets).sum())

    def at(self, exponents: Exponents) -> "Solution":
        basis = exponents.basis_with(False)
        prepared = cache(partial(prepared_basis, basis, self.record, self.ridge))
        if len(exponents) and has_closed_form(exponents, self.record):
            normal, along = products(exponents, self.record, self.targets)
        else:
            normal, along = gram(adjoint(prepared())), self.targets @ adjoint(prepared())
        lengths, normal = normalised(exponents, normal)
        root = inverse_root(normal + self.ridge**2 * np.eye(len(normal)))
        along = along / lengths.T @ adjoint(root)
        explained = float(squared_norms(along.ravel()))
        return Solution(self, exponents, basis, prepared, lengths, root, along @ root, explained)


@dataclass(frozen=True, eq=False)
class Solution:
    """A solution holds the best modes for one set of exponents."""

    problem: Problem
    exponents: Exponents
    _basis: Array
    _prepared: Callable[[], Array]
    _lengths: Reals  # (row, 1)
    root: Array  # its Gram matrix is the inverse of the normal matrix
    modes: Array  # (component, row)
    explained: float  # the targets' energy less the cost

    @property
    def basis(self) -> Array:
        """Return the basis (row, snapshot), scaled as `rows` is."""
        return np.divide(self._basis, self._lengths)

    @cached_property
    def rows(self) -> Array:
        """Return the basis as the record prepares it, with rows of unit norm."""
        return np.divide(self._prepared(), self._lengths)

    @cached_property
    def residual(self) -> Array:
        return np.subtract(self.problem.targets, self.drawn(np.ones(len(self.exponents), bool)))

    def drawn(self, chosen: Array) -> Array:
        """Return what the modes in this mask add to the fit."""
        weights, record = self.modes * chosen[self.exponents.mode_of_row] / self._lengths.T, self.problem.record
        if has_closed_form(self.exponents, record) and len(self.exponents) > _MODES_PER_ROW * len(weights):
            return combined(self.exponents, record, weights)
        return mixed(weights, self._prepared())

    @cached_property
    def inverse(self) -> Array:
        return gram(self.root)

    @cached_property
    def misfit(self) -> float:
        targets, fitted = self.problem.energy, float(squared_norms(self.modes.ravel()))
        left = targets - self.explained - self.problem.ridge**2 * fitted
        # That difference spares a pass over a long record, but it has the round-off of its larger terms.
        is_long = isinstance(self._basis, Blocked) or has_closed_form(self.exponents, self.problem.record)
        is_sure = is_long and left > GRAM_PRECISION**0.5 * (targets + fitted)
        return (left if is_sure else float(squared_norms(self.residual).sum())) + self.problem.unseen

    @cached_property
    def cost(self) -> float:
        return max(self.misfit + self.problem.ridge**2 * float(squared_norms(self.modes.ravel())), TINY)

    def sizes(self) -> Reals:
        """Return each mode's norm over the record."""
        return np.sqrt(self.exponents.per_mode(squared_norms(self.modes.T)))

    def pattern(self, mode: int) -> Complexes:
        """Return a mode's amplitude in each component, scaled as the height of its peak in a spectrum."""
        return np.asarray(self.exponents.to_modes(self.modes)[:, mode] * np.sqrt(self.exponents.multiplicity[mode]))

    @cached_property
    def linearised(self) -> tuple[Array, Array]:
        """Return the Gauss-Newton matrix, with Kaufman's Jacobian, and minus half the gradient of the cost.

        For real data the unknowns are each mode's growth and then each pair's angle; otherwise they are ln mu.
        The matrix is a sum of elementwise products, so the Jacobian is never formed.
        """
        exponents, owner, (inner, overlap, along) = self.exponents, self.exponents.mode_of_row, self._slope_products()
        # Unknown p changes the fit by outer(own[p], slopes[p]) + outer(other[p], slopes[partner[p]]).
        partner, signs = np.arange(len(owner)), np.zeros(len(owner))
        first, second = np.flatnonzero(exponents.paired), np.arange(len(exponents), len(owner))
        partner[first], partner[second], signs[first], signs[second] = second, first, 1, -1
        own = self.modes.T[owner]
        other = self.modes.T[np.maximum(np.arange(len(owner)), partner)] * signs[:, None]

        outside = (inner - gram(self.root @ adjoint(overlap))).conj()
        crossed = outside[:, partner] * (own.conj() @ other.T)
        matrix = outside * gram(own.T) + crossed + crossed.T + outside[np.ix_(partner, partner)] * gram(other.T)

        slope = np.vecdot(own, along.conj()) + np.vecdot(other, along[partner].conj())
        # A change of exponent also changes the mode's length, and with it the penalty.
        stretch = overlap.diagonal().conj().copy()
        stretch[second] = overlap[second, first] - overlap[first, second]
        stretch[first] = overlap[first, first] + overlap[second, second]
        shares = (self.sizes() ** 2 / exponents.multiplicity)[owner]
        return matrix, slope - self.problem.ridge**2 * shares * stretch

    def _slope_products(self) -> list[Array]:
        """Return the products of the rows' slopes with themselves, with the rows and with the residual."""
        exponents, problem, count = self.exponents, self.problem, len(self.root)
        if has_closed_form(exponents, problem.record):
            normal, along = products(exponents, problem.record, problem.targets, slopes=True)
            overlap, inner = (each / self._lengths / self._lengths.T for each in np.hsplit(normal[count:], 2))
            return [inner, overlap, adjoint(along[:, count:]) / self._lengths - overlap @ adjoint(self.modes)]
        slopes = prepared_basis(self.basis * np.arange(exponents.snapshots), problem.record, problem.ridge)
        if exponents.trend.any():
            slopes *= ~exponents.trend[exponents.mode_of_row, None]  # its exponents are no unknowns

        def of_run(part: slice) -> Array:
            block = at(slopes, part)
            return np.hstack([block @ adjoint(each) for each in (block, at(self.rows, part), at(self.residual, part))])

        return np.hsplit(sum_over_runs(of_run, runs(slopes)), [count, 2 * count])

    def covariance(self) -> Array:
        """Return the covariance of the unknowns, for a residual of unit variance."""
        matrix = self.linearised[0]
        scale = np.sqrt(np.maximum(matrix.diagonal().real, TINY**0.5))
        regular = matrix / scale / scale[:, None] + GRAM_PRECISION**2 * np.eye(len(matrix))
        return np.asarray(np.linalg.inv(regular) / scale / scale[:, None])

    def change(self, unknowns: Array) -> Complexes:
        """Convert a step in the unknowns to the step in ln mu."""
        return self.exponents.to_modes(unknowns) * self.exponents.multiplicity


def optimised(start: Solution, least_gain: float, fixed: Array | None = None, steps: int = _MOST_STEPS) -> Solution:
    """Run Levenberg-Marquardt until a step gains less than `least_gain` of the cost. `fixed` marks modes that stay."""
    best, damping = start, _FIRST_DAMPING
    free = ~(start.exponents.trend | (False if fixed is None else fixed))[start.exponents.mode_of_row]
    if not free.any():
        return start
    matrix, slope = best.linearised
    for _ in range(steps):
        step, curvature = np.zeros_like(slope), matrix[np.ix_(free, free)]
        # A mode that hardly changes the cost is damped too, or round-off would send it anywhere.
        scale = np.maximum(curvature.diagonal().real, 0) + best.cost
        step[free] = np.linalg.solve(curvature + np.diag(damping * scale), slope[free])
        moved = replace(best.exponents, log_mu=best.exponents.log_mu + best.change(step))
        trial = start.problem.at(admissible(moved, best.exponents.paired, start.problem.record))
        # What the step should have gained tells a minimum from a step that was too long.
        expected = max(float(np.vdot(slope, step).real), best.cost - trial.cost)
        settled = expected < least_gain * best.cost and (damping <= _FIRST_DAMPING or trial.cost >= best.cost)
        if trial.cost < best.cost:
            best, damping = trial, damping / 4
            if not settled:
                matrix, slope = best.linearised
        else:
            damping *= 8
        if settled:
            break
    return best


def admissible(exponents: Exponents, paired: Array, record: Record) -> Exponents:
    """Return the nearest exponents that keep each pair a pair. Those that are nearly constant join the trend."""
    slowest = _SLOWEST / exponents.snapshots
    growth, angle = np.clip(exponents.log_mu.real, _FASTEST_DECAY, -_FASTEST_DECAY), exponents.log_mu.imag
    if exponents.real:
        angle = np.where(paired, np.clip(angle, slowest, np.pi - slowest), angle)
    else:
        angle = np.where(np.abs(angle) > np.pi, np.angle(np.exp(1j * angle)), angle)
    log_mu = growth + 1j * angle
    log_mu[record.has_constant & ~paired & (np.abs(log_mu) < slowest)] = 0
    return replace(exponents, log_mu=log_mu, centred=record.has_constant)
