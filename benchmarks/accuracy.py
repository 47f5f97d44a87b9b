"""Errors beside the paper's method and PyDMD's, at equal mode count, and how well the clusters hold."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy.io import loadmat

from benchmarks import peers
from benchmarks.harness import DT, GIVEN, Bench, Row
from hhodmd_engine import Result, analyze
from hhodmd_engine.runtime.arrays import Array
from tests.engine.data import mean_error, relative_error
from tests.scoring import adjusted_rand_index, labels_of
from tests.support import SHARED_DATA, wave

TABLE_3 = {"range": (10, 6e-4, 30), "pareto": (12, 2e-3, 6), "vast": (12, 4e-3, 6), "auto": (12, 4e-2, 1.4)}


def against_peers(name: str, tensor: Array, clean: Array | None = None, **settings: Any) -> Iterator[Row]:
    """The error of the scaled fluctuation; for noisy data, against the clean signal."""
    result = analyze(tensor, dt=DT, variable_axis=0, method="hodmd", **settings)
    summary, matrix = result.summary(), peers.snapshot_matrix(tensor)
    cluster, spec = summary.clusters[0], summary.spec
    varying = [result.names.index(variable) for variable in summary.variables]

    def scaled(values: Array) -> Array:
        data = tensor[varying].reshape(len(varying), -1, tensor.shape[-1])
        shifted = values.reshape(data.shape) - data.mean(axis=-1, keepdims=True)
        return np.asarray(shifted / np.ptp(data, axis=(1, 2), keepdims=True)).reshape(matrix.shape)

    truth = matrix if clean is None else scaled(clean)
    ours = relative_error(scaled(np.array([result.reconstruct(variable) for variable in summary.variables])), truth)
    theirs = {
        "HODMD": peers.hodmd(matrix, spec.d, cluster.ranks[0], cluster.mode_count).reconstructed_data.real,
        "BOPDMD": peers.bopdmd_reconstruction(matrix, cluster.mode_count),
    }
    errors = {method: relative_error(rebuilt, truth) for method, rebuilt in theirs.items()}
    figures = ", ".join(f"{method} {error:.2g}" for method, error in errors.items())
    work = f"error on {name}, {cluster.mode_count} modes: {ours:.2g} ({figures})"
    yield Row("engine", work, ours / np.nanmin(list(errors.values())), "x the better of PyDMD's", 0.5)
    if clean is None:
        sigma = np.linalg.svd(np.linalg.qr(matrix, mode="r"), compute_uv=False)
        floor = np.linalg.norm(sigma[cluster.mode_count :]) / np.linalg.norm(sigma)
        yield Row("engine", f"the same error on {name}", ours / floor, "x the best of that rank", 2)


def rows(bench: Bench) -> Iterator[Row]:
    def flame(nx: int = 48, ny: int = 48, **options: Any) -> Result:
        path, names = bench.flame(nx, ny)
        return analyze(np.load(path, mmap_mode="r"), dt=DT, names=names, **options)

    for scaling, (d, svd_tol, gain) in TABLE_3.items():
        ours, paper = (mean_error(flame(scaling=scaling, d=d, svd_tol=svd_tol, refine=on)) for on in (True, False))
        work = f"mean error on the 48 x 48 flame, {scaling} scaling: {ours:.2%} (the paper's {paper:.1%})"
        yield Row("engine", work, ours / paper, "x the paper's", round(1 / gain, 3))
    yield Row("engine", "mean error on that flame, calibrated", 100 * mean_error(flame()), "%", 0.2)

    tensor, early = np.load(bench.flame(48, 48)[0]), flame(snapshots=(0, 200), **GIVEN)
    later = [
        relative_error(early.reconstruct(name, DT * np.arange(200, 250)), tensor[early.names.index(name), ..., 200:])
        for name in early.summary().variables
    ]
    yield Row("engine", "mean error of its last 50 snapshots, forecast from the rest", 100 * np.mean(later), "%", 0.2)

    grids = [(32, 24), (48, 48), (64, 40), (96, 96), (150, 150)]
    results = [flame(*grid, **GIVEN) for grid in grids]
    pairs = {
        "five grids, 32 x 24 to 150 x 150": list(combinations(results, 2)),
        "the first 50 snapshots dropped, on those grids": [
            (result, flame(*grid, snapshots=(50, None), **GIVEN)) for grid, result in zip(grids, results, strict=True)
        ],
    }
    for name, compared in pairs.items():
        indices = [adjusted_rand_index(*map(labels_of, pair)) for pair in compared]
        work = f"clusters across {name}: adjusted Rand index {np.mean(indices):.2f} on average"
        yield Row("engine", work, 1 - min(indices), "below 1 at worst", 0.2)

    yield from against_peers("the 48 x 48 flame", tensor, **GIVEN)
    if (cylinder := SHARED_DATA / "modelflows_cylinder" / "DS_30_Tensor_cylinder_Re100.mat").exists():
        yield from against_peers("the cylinder", loadmat(cylinder)["Downsampled"], d=15, svd_tol=1e-3)
    times = DT * np.arange(500)
    for name, points in (("one probe", 1), ("32 points", 32)):
        clean = (wave(times, points, 37) + 0.4 * wave(times, points, 91.3)[::-1])[np.newaxis]
        noisy = clean + 0.05 * np.random.default_rng(0).normal(size=clean.shape)
        yield from against_peers(f"two tones under 5 % noise, {name}", noisy, clean)
