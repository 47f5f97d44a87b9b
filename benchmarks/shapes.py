"""Every shape of data, against PyDMD doing the same work: one HODMD with all its modes."""

from collections import deque
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from benchmarks.engine import GIGABYTE
from benchmarks.harness import DT, GIVEN, Bench, Measurement, Row, gram_seconds, isolated, measure
from hhodmd_engine import analyze

# name: shape, noise, d
SHAPES = {
    "83 variables x 150 x 150 x 250": ((83, 150, 150, 250), 0, 6),
    "5 x 96 x 96 x 96 x 100": ((5, 96, 96, 96, 100), 0, 10),
    "4 x a million cells x 100": ((4, 1_000_000, 100), 0, 10),
    "10 x 5,000 points x 4,000 snapshots": ((10, 5000, 4000), 0, 10),
    "one probe of 60,000 snapshots": ((1, 1, 60_000), 0, 100),
    "400 species x 2,000 points x 200": ((400, 2000, 200), 0, 10),
    "noisy and of full rank, 10 x 20,000 x 300": ((10, 20_000, 300), 0.3, 10),
}
TONES = 8


def write_tones(path: Path, shape: tuple[int, ...], noise: float) -> None:
    random = np.random.default_rng(0)
    phases = np.linspace(0.2, 2.5, TONES)[:, None] * np.arange(shape[-1])
    dynamics = np.vstack([np.cos(phases), np.sin(phases)]) * np.tile(0.6 ** np.arange(TONES), 2)[:, None]
    tensor = np.lib.format.open_memmap(path, "w+", float, shape)
    for variable in tensor.reshape(shape[0], -1, shape[-1]):
        variable[:] = 2 + random.normal(size=(prod(shape[1:-1]), len(dynamics))) @ dynamics
        if noise:
            variable += noise * random.normal(size=variable.shape)
    tensor.flush()


def time_hodmd(path: Path, d: int) -> tuple[Measurement, int, int]:
    """With the rank and the mode count, for PyDMD to match."""
    tensor, found = np.load(path, mmap_mode="r"), []

    def work() -> None:
        result = analyze(tensor, dt=DT, variable_axis=0, method="hodmd", d=d, svd_tol=GIVEN["svd_tol"])
        deque(result.source.all_fields(), maxlen=0)
        found.append(result.summary().clusters[0])

    return measure(work, repeats=2), found[0].ranks[0], found[0].mode_count


def rows(bench: Bench) -> Iterator[Row]:
    from benchmarks import peers

    path, _ = bench.flame()
    _, components, modes = isolated(time_hodmd, path, GIVEN["d"])
    theirs = isolated(peers.time_hodmd, path, GIVEN["d"], components, modes, True)
    work = "for scale: one HODMD of the flame, with its reconstruction"
    yield Row("PyDMD", work, theirs.seconds / gram_seconds(path), "G", None, theirs.seconds, theirs.memory)

    path = bench.folder / "shape.npy"
    for name, (shape, noise, d) in SHAPES.items():
        write_tones(path, (*(min(n, 8) for n in shape[:-1]), min(shape[-1], 400)) if bench.quick else shape, noise)
        ours, components, modes = isolated(time_hodmd, path, d)
        theirs = isolated(peers.time_hodmd, path, d, components, modes, False)
        yield Row("engine", name, ours.seconds / theirs.seconds, "x PyDMD", 0.5, ours.seconds, ours.memory, GIGABYTE)
    path.unlink()
