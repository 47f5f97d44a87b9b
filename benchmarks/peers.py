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


def bopdmd_reconstruction(matrix: Array, modes: int) -> Array:
    """With delays only where the data have too few rows for so many modes, as PyDMD's tutorials advise."""
    d = 1 if len(matrix) >= modes else 10 * modes
    columns = matrix.shape[1] - d + 1
    stacked = np.vstack([matrix[:, shift : shift + columns] for shift in range(d)])
    with warnings.catch_warnings(action="ignore"):
        fit = BOPDMD(svd_rank=modes).fit(stacked, np.arange(columns))
        return np.asarray(fit.forecast(np.arange(matrix.shape[1]))[: len(matrix)].real)


def time_hodmd(path: Path, d: int, components: int, modes: int, reconstruct: bool) -> Measurement:
    """One fit with its modes, and perhaps the reconstruction that an error needs."""

    def work() -> Array:
        fit = hodmd(snapshot_matrix(np.load(path, mmap_mode="r")), d, components, modes)
        return np.asarray(fit.reconstructed_data if reconstruct else fit.modes)

    return measure(work, repeats=1)
