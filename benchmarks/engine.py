"""The engine on the paper-size flame, against G."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DT, GIVEN, Bench, Measurement, Row, gram_seconds, isolated, measure
from hhodmd_engine import Resources, analyze
from hhodmd_engine.arrays import Array

GIGABYTE = 10**9
PAPER_SVD = GIVEN | {"refine": False, "reduction": "svd"}
SWEEP = PAPER_SVD | {
    "scaling": ["range", "auto", "pareto", "vast"],
    "d": [6, 8, 10, 12, 15],
    "svd_tol": [4e-2, 5e-3, 2e-3, 1e-3, 6e-4],
}


def time_analysis(path: Path, options: dict[str, Any], save_as: Path | None = None, repeats: int = 3) -> Measurement:
    tensor = np.load(path, mmap_mode="r")

    def work() -> None:
        result = analyze(tensor, **{"dt": DT, "variable_axis": 0} | options)
        if save_as:
            result.save(save_as)

    return measure(work, repeats=repeats)


def store(path: Path, tensor: Array) -> None:
    np.save(path, tensor)
    os.sync()


def rows(bench: Bench) -> Iterator[Row]:
    (path, _), (small, _) = bench.flame(), bench.flame(32, 24)
    os.sync()  # or the rows would share the cores with the writing of these files
    cached = {"resources": Resources(cache_dir=bench.folder / "sketches")}
    result_file = bench.folder / "result.npz"

    grams = {each: gram_seconds(each) for each in (path, small)}
    yield Row("NumPy", "the yardstick, on the paper-size flame", 1, "G", seconds=grams[path])

    def row(work: str, options: dict[str, Any], target: float | None, data: Path = path, save: bool = False) -> Row:
        gram = grams.get(data, grams[path])
        ours = isolated(time_analysis, data, options, result_file if save else None)
        return Row("engine", work, ours.seconds / gram, "G", target, ours.seconds, ours.memory, GIGABYTE)

    yield row("default h-HODMD, d and tolerance given, with stability", GIVEN, 1.5)
    yield row("the same, calibrated", {}, 2.5)
    yield row("the same, d and tolerance given, from a cached sketch", GIVEN | cached, 0.6)
    yield row("the same, from the data to a file with all modes", GIVEN, None, save=True)
    yield row("the paper's h-HODMD, hosvd", GIVEN | {"refine": False}, 3.5)
    yield row("the paper's h-HODMD, svd", PAPER_SVD, 1.2)
    yield row("a sweep of 100 settings of that, from a cached sketch", SWEEP | cached, 4)
    yield row("default h-HODMD on a 32 x 24 flame", GIVEN, None, small)
    result_file.unlink()

    other = bench.folder / "other.npy"
    tensor = np.load(path, mmap_mode="r")
    # The sketch skips points that hardly move, and a flame has many. These rows show the cost where there are none.
    store(other, tensor + tensor.mean(axis=(1, 2), keepdims=True) * np.linspace(0.5, 1, tensor.shape[2])[:, None])
    yield row("default h-HODMD, on a flame with no quiet points", GIVEN, 1.5, other)
    yield row("the paper's h-HODMD, hosvd, with no quiet points", GIVEN | {"refine": False}, 3.5, other)

    layouts = {
        "float32": (lambda: tensor.astype(np.float32), {}),
        "Fortran order": (lambda: np.asfortranarray(tensor), {}),
        "time first": (lambda: np.ascontiguousarray(np.moveaxis(tensor, -1, 0)), {"time_axis": 0, "variable_axis": 1}),
    }
    for name, (stored, axes) in layouts.items():
        store(other, stored())
        usual, ours = isolated(time_analysis, path, GIVEN), isolated(time_analysis, other, GIVEN | axes)
        ratio = ours.seconds / usual.seconds
        yield Row(
            "engine", f"default h-HODMD, {name}", ratio, "x time-last float64", 1.3, ours.seconds, ours.memory, GIGABYTE
        )
    other.unlink()
