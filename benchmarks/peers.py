"""PyDMD, given the same centred, range-scaled data and the same ranks as hhodmd."""

import warnings
from pathlib import Path

import numpy as np
from pydmd import BOPDMD, HODMD

from benchmarks.harness import Measurement, measure
from hhodmd_engine.runtime.arrays import Array


def snapshot_matrix(tensor: Array) -> Array:
    """(variable and point, time), without constant variables."""
    flat = tensor.reshape(len(tensor), -1, tensor.shape[-1])
    ranges = np.ptp(flat, axis=(1, 2))
    scaled = flat[ranges > 0].astype(float, copy=False)
    scaled -= scaled.mean(axis=-1, keepdims=True)
    scaled /= ranges[ranges > 0, None, None]
    return scaled.reshape(-1, tensor.shape[-1])


def hodmd(matrix: Array, d: int, components: int, modes: int) -> HODMD:
    with warnings.catch_warnings(action="ignore"):
        return HODMD(svd_rank=modes, svd_rank_extra=components, d=d, opt=True, exact=True).fit(matrix)


def _with_delays(matrix: Array, modes: int) -> Array:
    """Only where the data have too few rows for so many modes, as PyDMD's tutorials advise."""
    d = 1 if len(matrix) >= modes else 10 * modes
    return np.vstack([matrix[:, shift : matrix.shape[1] - d + 1 + shift] for shift in range(d)])


def bopdmd_reconstruction(matrix: Array, modes: int) -> Array:
    stacked = _with_delays(matrix, modes)
    columns = stacked.shape[1]
    with warnings.catch_warnings(action="ignore"):
        fit = BOPDMD(svd_rank=modes).fit(stacked, np.arange(columns))
        return np.asarray(fit.forecast(np.arange(matrix.shape[1]))[: len(matrix)].real)


def time_hodmd(path: Path, d: int, components: int, modes: int, reconstruct: bool) -> Measurement:
    """One fit with its modes, and perhaps the reconstruction that an error needs."""

    def work() -> Array:
        fit = hodmd(snapshot_matrix(np.load(path, mmap_mode="r")), d, components, modes)
        return np.asarray(fit.reconstructed_data if reconstruct else fit.modes)

    return measure(work, repeats=1)


def bagged_rates(matrix: Array, modes: int, dt: float) -> tuple[Array, Array]:
    """BOPDMD's continuous eigenvalues with bagging, and their standard deviations."""
    stacked = _with_delays(matrix, modes)
    with warnings.catch_warnings(action="ignore"):
        fit = BOPDMD(svd_rank=modes, num_trials=20, trial_size=0.8).fit(stacked, dt * np.arange(stacked.shape[1]))
    return np.asarray(fit.eigs), np.asarray(fit.eigenvalues_std)
