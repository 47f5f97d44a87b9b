"""Long records: how the time grows with the snapshots, beside a randomised SVD followed by DMD."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks.engine import time_analysis
from benchmarks.harness import Bench, Measurement, Row, isolated, measure

MEMORY_TARGET = 500 * 10**6
TONES, EDDIES, BASELINE_RANK = 5, 200, 20
# name: variables, points, noise, whether it is turbulent, and pairs of lengths
RECORDS = {
    "3 x 12,000 points with 5 % noise": (3, 12_000, 0.05, False, [(250, 2500), (1000, 10_000)]),
    "3 x 12,000 points, turbulent": (3, 12_000, 0.05, True, [(250, 2500), (1000, 10_000)]),
    "500 noisy probes of one variable": (1, 500, 0.5, False, [(500, 5000), (5000, 50_000)]),
    "500 noisy probes, each a variable": (500, 1, 0.5, False, [(500, 5000), (5000, 50_000)]),
}


def write_record(path: Path, shape: tuple[int, int, int], noise: float, turbulent: bool) -> None:
    """Tones of falling strength and white noise; if turbulent, also red noise in many patterns."""
    random, snapshots = np.random.default_rng(11), shape[-1]
    phases = 2 * np.pi * random.uniform(0.01, 0.3, (TONES, 1)) * np.arange(snapshots)
    dynamics = np.vstack([np.cos(phases), np.sin(phases)]) * np.tile(0.6 ** np.arange(TONES), 2)[:, None]
    if turbulent:
        eddies = lfilter([0.2], [1, -0.9], random.normal(size=(EDDIES, snapshots)))
        dynamics = np.vstack([dynamics, eddies / np.arange(1, EDDIES + 1)[:, None] ** 0.8])
    tensor = np.lib.format.open_memmap(path, "w+", float, shape)
    for rows in np.array_split(tensor.reshape(-1, snapshots), max(tensor.size // 2**22, 1)):
        rows[:] = 2 + random.normal(size=(len(rows), len(dynamics))) @ dynamics + noise * random.normal(size=rows.shape)
    tensor.flush()


def time_baseline(path: Path) -> Measurement:
    """Centring, scikit-learn's randomised SVD with its defaults, DMD, and the modes."""
    from sklearn.utils.extmath import randomized_svd

    tensor = np.load(path, mmap_mode="r")

    def work() -> object:
        flat = tensor.reshape(-1, tensor.shape[-1])
        left, sigma, right = randomized_svd(flat - flat.mean(axis=1, keepdims=True), BASELINE_RANK, random_state=0)
        reduced = sigma[:, None] * right
        eigenvalues, vectors = np.linalg.eig(reduced[:, 1:] @ np.linalg.pinv(reduced[:, :-1]))
        return eigenvalues, left @ vectors

    return measure(work, repeats=2)


def rows(bench: Bench) -> Iterator[Row]:
    path = bench.folder / "long.npy"
    for name, (variables, points, noise, turbulent, pairs) in RECORDS.items():
        for pair in pairs[: 1 if bench.quick else None]:
            taken = []
            for snapshots in pair:
                shape = (
                    (min(variables, 8), min(points, 300), snapshots // 3)
                    if bench.quick
                    else (variables, points, snapshots)
                )
                write_record(path, shape, noise, turbulent)
                taken.append(isolated(time_analysis, path, {}, None, 2))
            (short, long), work = taken, f"{name}, {pair[1]:,} snapshots"
            ratio = long.seconds / short.seconds
            yield Row("engine", work, ratio, f"x {pair[0]:,}", 12, long.seconds, long.memory, MEMORY_TARGET)
        theirs = isolated(time_baseline, path)
        work = f"the same, beside a randomised SVD and DMD ({theirs.seconds:.3g} s, {theirs.memory / 1e6:.0f} MB)"
        yield Row("engine", work, long.seconds / theirs.seconds, "x that", 1)
    path.unlink()
