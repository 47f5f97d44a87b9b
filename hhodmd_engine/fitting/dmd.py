"""DMD-d on the reduced snapshots (equations 6 and 7), without forming its two large matrices."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.arrays import Array, Complexes
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.linalg import Svd, adjoint, gram, squared_norms, svd, svd_from_gram, triangle

_DELAY_BLOCK_ENTRIES = 2**21
_NORMAL_EQUATIONS_CONDITION = 1e10
_SMALLEST_EIGENVALUE = 1e-300


@dataclass(frozen=True, eq=False)
class Expansion:
    """reduced snapshots = coefficients @ exponents.basis(), nearly."""

    exponents: Exponents
    coefficients: Array
    delay_rank: int


def dmd_d(reduced: Array, settings: Settings, *, precise: bool) -> Expansion:
    delayed = delay_svd(reduced, settings.d, settings.svd_tol, precise=precise, max_rank=settings.max_rank)
    return expand(reduced, delayed, settings)


def delay_svd(reduced: Array, d: int, tol: float, *, precise: bool, max_rank: int | None) -> Svd:
    """Of the matrix that stacks d shifted copies of the reduced snapshots."""
    rows, columns = d * len(reduced), reduced.shape[1] - d + 1
    copies = sliding_window_view(reduced, columns, axis=1)  # (component, delay, column)
    if precise:
        return svd(copies.reshape(rows, columns), tol, precise=True, max_rank=max_rank)
    if rows >= columns:
        products = gram(reduced)
        total = products[:columns, :columns].copy()
        for shift in range(1, d):
            total += products[shift : shift + columns, shift : shift + columns]
        return svd_from_gram(total, tol, max_rank)
    step = max(_DELAY_BLOCK_ENTRIES // rows, rows)
    blocks = [copies[..., start : start + step] for start in range(0, columns, step)]
    products = np.zeros((rows, rows), reduced.dtype)
    for block in blocks:
        products += gram(adjoint(np.ascontiguousarray(block).reshape(rows, -1)))
    left = svd_from_gram(products, tol, max_rank)
    states = np.hstack([left.vh @ np.ascontiguousarray(block).reshape(rows, -1) for block in blocks])
    return Svd(left.sigma, states / left.sigma[:, None], left.remainder)


def expand(reduced: Array, delayed: Svd, settings: Settings) -> Expansion:
    """The modes of the delay matrix, with amplitudes fitted to the reduced snapshots and the weak ones dropped."""
    delayed = delayed.first(delayed.energy_rank(settings.svd_tol))
    mu, vectors = np.linalg.eig(_shift_operator(delayed))
    log_mu = np.log(np.maximum(np.abs(mu), _SMALLEST_EIGENVALUE)) + 1j * np.angle(mu)
    shapes = reduced[:, settings.d - 1 :] @ adjoint(delayed.vh) @ vectors.astype(complex)
    shapes /= np.maximum(np.sqrt(squared_norms(shapes.T)), np.finfo(float).tiny)

    real, snapshots = not np.iscomplexobj(reduced), reduced.shape[1]
    dynamics = Exponents(log_mu, False, snapshots).dynamics()
    lengths = np.sqrt(squared_norms(dynamics))
    weights = _amplitudes(shapes, dynamics / lengths[:, None], reduced)

    size = np.abs(weights)  # proportional to each mode's RMS over the record
    kept = np.argsort(-size, kind="stable")[: int((size > settings.mode_tol * size.max()).sum())]
    if real:
        kept = kept[mu[kept].imag >= 0]
        log_mu = log_mu.real + 1j * np.abs(log_mu.imag)
    exponents = Exponents(log_mu, real, snapshots)
    if settings.max_modes is not None:
        kept = kept[np.cumsum(exponents.multiplicity[kept]) <= settings.max_modes]
    modes = (shapes * weights / lengths)[:, kept]
    return Expansion(exponents[kept], exponents[kept].to_coefficients(modes), len(delayed.sigma))


def _shift_operator(delayed: Svd) -> Array:
    """The least-squares map from each column of vh to the next: similar to the Koopman matrix, and better scaled."""
    before, after = delayed.vh[:, :-1], delayed.vh[:, 1:]
    if squared_norms(delayed.vh[:, -1]) < 1 - 1e-4:
        return adjoint(np.linalg.solve(gram(adjoint(before)), before @ adjoint(after)))
    # The last column is needed for the rank, so the map is not unique: take the one of least norm on the true states.
    return after @ np.linalg.pinv(delayed.sigma[:, None] * before) * delayed.sigma  # type: ignore[no-any-return]


def _amplitudes(shapes: Complexes, dynamics: Complexes, reduced: Array) -> Complexes:
    """The weights that make the sum of weight * outer(shape, dynamics) nearest to the reduced snapshots."""
    normal = gram(shapes) * gram(dynamics.T)

    def correlation(target: Array) -> Complexes:
        return np.vecdot(shapes, target @ adjoint(dynamics), axis=0)  # type: ignore[no-any-return]

    try:
        inverse = np.linalg.inv(normal)
    except np.linalg.LinAlgError:
        return _amplitudes_by_qr(shapes, dynamics, reduced)
    if not np.abs(inverse).max() < _NORMAL_EQUATIONS_CONDITION:  # the diagonal of `normal` is 1
        return _amplitudes_by_qr(shapes, dynamics, reduced)
    weights = inverse @ correlation(reduced)
    return weights + inverse @ correlation(reduced - (shapes * weights) @ dynamics)  # type: ignore[no-any-return]


def _amplitudes_by_qr(shapes: Complexes, dynamics: Complexes, reduced: Array) -> Complexes:
    """The same fit for nearly dependent modes. The design matrix is condensed a few rows at a time."""
    in_space, shapes_small = np.linalg.qr(shapes)
    in_time, dynamics_small = np.linalg.qr(dynamics.T)
    targets = adjoint(in_space) @ reduced @ in_time.conj()
    system = np.zeros((0, len(dynamics) + 1), complex)
    for shape_row, target in zip(shapes_small, targets, strict=True):
        system = triangle(np.vstack([system, np.column_stack([dynamics_small * shape_row, target])]))
    cutoff = np.finfo(float).eps * reduced.size
    return np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=cutoff)[0]  # type: ignore[return-value]
