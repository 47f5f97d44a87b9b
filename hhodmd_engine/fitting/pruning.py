"""Drops the modes that explain no more than they would of noise. Ghosts that cancel each other are among them."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.least_squares import inverse
from hhodmd_engine.fitting.model import basis_of
from hhodmd_engine.linalg import squared_norms
from hhodmd_engine.runtime.arrays import Array, Reals


def prune(exponents: Exponents, reduced: Array, residual: float, *, offset: bool) -> Exponents:
    """Backward elimination, down to one mode at most. `residual` is the energy that the fit leaves unexplained."""
    components, snapshots = reduced.shape
    variance, surprise = residual / (components * (snapshots - exponents.mode_count)), np.log(snapshots)
    while len(exponents) > 1:
        # What the best of that many frequencies gains on white noise: an upper tail of the chi-squared law.
        freedom = components * exponents.multiplicity
        by_chance = variance * (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise)
        merits = _own_energies(exponents, reduced, offset) / by_chance
        if merits.min() > 1:
            break
        exponents = exponents[np.arange(len(exponents)) != merits.argmin()]
    return exponents


def merge_closest(exponents: Exponents) -> Exponents | None:
    """With one for the two closest, if they are within half the record's resolution."""
    log_mu, paired = exponents.log_mu.copy(), exponents.paired
    gaps = np.abs(log_mu - log_mu[:, None]) * exponents.snapshots
    gaps[np.tri(len(log_mu), dtype=bool) | (paired != paired[:, None])] = np.inf
    if not (gaps < np.pi).any():
        return None
    kept, gone = np.unravel_index(gaps.argmin(), gaps.shape)
    log_mu[kept] = (log_mu[kept] + log_mu[gone]) / 2
    return replace(exponents, log_mu=np.delete(log_mu, gone))


def _own_energies(exponents: Exponents, reduced: Array, offset: bool) -> Reals:
    """What each mode explains that the others cannot: the energy along its vectors of the dual basis."""
    duals = inverse(basis_of(exponents, offset=offset))[0].T
    first, second = _unit(duals[: len(exponents)]), duals[len(exponents) : exponents.mode_count]
    partners = first[exponents.paired]
    second = _unit(second - np.vecdot(partners, second)[:, None] * partners)
    energies = squared_norms(first @ reduced.T)
    energies[exponents.paired] += squared_norms(second @ reduced.T)
    return energies


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.sqrt(squared_norms(rows)), np.finfo(float).tiny)[:, None])
