"""The paper, equation by equation, on dense arrays. Slow, and independent of the engine."""

from dataclasses import dataclass
from itertools import count

import numpy as np


@dataclass
class DenseFit:
    ranks: list
    mode_count: int
    reconstruction: np.ndarray


def unfolding(tensor, axis):
    return np.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)


def leading_vectors(tensor, axis, tol):
    """Equation 4."""
    u, sigma, _ = np.linalg.svd(unfolding(tensor, axis), full_matrices=False)
    keep = sigma > tol * sigma[0]
    return u[:, keep], sigma[keep]


def dmd_d(reduced, d, svd_tol, mode_tol):
    """Equations 6 and 7."""
    n, snapshots = reduced.shape
    enlarged = np.concatenate([reduced[:, shift : snapshots - d + 1 + shift] for shift in range(d)])
    u, sigma, _ = np.linalg.svd(enlarged, full_matrices=False)
    rank = next(r for r in count(1) if np.linalg.norm(sigma[r:]) <= svd_tol * np.linalg.norm(sigma))
    states = u[:, :rank].conj().T @ enlarged
    mu, vectors = np.linalg.eig(states[:, 1:] @ np.linalg.pinv(states[:, :-1]))
    shapes = (u[:, :rank] @ vectors)[-n:]
    terms = np.array(
        [np.outer(shape, complex(m) ** np.arange(snapshots)) for shape, m in zip(shapes.T, mu, strict=True)]
    )
    terms /= np.linalg.norm(terms, axis=(1, 2), keepdims=True)
    amplitudes = np.linalg.lstsq(terms.reshape(rank, -1).T, reduced.ravel())[0]
    keep = np.abs(amplitudes) > mode_tol * np.abs(amplitudes).max()
    rebuilt = np.tensordot(amplitudes[keep], terms[keep], 1)
    return int(keep.sum()), rebuilt if np.iscomplexobj(reduced) else rebuilt.real


def hodmd_once(tensor, d, svd_tol, reduction):
    """Equations 3 and 5."""
    projected, ranks = tensor, []
    for axis in range(tensor.ndim - 1) if reduction == "hosvd" else ():
        u, _ = leading_vectors(tensor, axis, svd_tol)
        projected = np.moveaxis(np.tensordot(u @ u.conj().T, projected, (1, axis)), 0, axis)
        ranks.append(u.shape[1])
    temporal, sigma = leading_vectors(tensor, -1, svd_tol)
    mode_count, rebuilt = dmd_d((temporal * sigma).T, d, svd_tol, svd_tol)
    return DenseFit([*ranks, len(sigma)], mode_count, projected @ (temporal.conj() / sigma) @ rebuilt)


def hodmd(tensor, *, d, svd_tol, reduction="hosvd", iterative=False):
    fit = hodmd_once(tensor, d, svd_tol, reduction)
    while iterative:
        before, fit = fit, hodmd_once(fit.reconstruction, d, svd_tol, reduction)
        iterative = fit.ranks != before.ranks
    return fit


def scale_factor(variable, scaling):
    """Section II.2."""
    return {
        "none": 1.0,
        "range": max(np.ptp(variable.real), np.ptp(variable.imag)),
        "auto": variable.std(),
        "pareto": np.sqrt(variable.std()),
        "vast": variable.var() / abs(variable.mean()),
    }[scaling]


def h_hodmd(tensor, *, scaling, tolerance_step, center=True, **settings):
    """Section II.3: yields (iteration, fit, {variable: (error, reconstruction)}) for each cluster."""
    left = list(range(len(tensor)))
    for iteration in range(1, 5):
        if not left:
            return
        means = [tensor[j].mean(axis=-1, keepdims=True) * center for j in left]
        factors = [scale_factor(tensor[j], scaling) for j in left]
        fit = hodmd(np.array([(tensor[j] - m) / c for j, m, c in zip(left, means, factors, strict=True)]), **settings)
        members = {}
        for j, scaled, mean, factor in zip(left, fit.reconstruction, means, factors, strict=True):
            rebuilt = scaled * factor + mean
            error = np.linalg.norm(rebuilt - tensor[j]) / np.linalg.norm(tensor[j])
            if error < tolerance_step * iteration or iteration == 4:
                members[j] = error, rebuilt
        if members:
            yield iteration, fit, members
        left = [j for j in left if j not in members]
