"""What every benchmark shares: the flame at any grid, the yardstick G, and the measuring of time and memory."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from examples.flame.expand_flame import expand
from tests.support import FLAME_LIBRARY

DT = 1e-3
GIVEN = {"d": 10, "svd_tol": 6e-4}  # the paper's settings for its Database 3


@dataclass(frozen=True)
class Row:
    """One line of the table. `value` is a ratio to `unit`, measured in the same run, and less is better."""

    interface: str  # engine, command, HTTP, client or web
    work: str
    value: float
    unit: str  # such as "G" or "x bare library call"
    target: float | None = None
    seconds: float | None = None
    memory: int | None = None  # peak private bytes
    memory_target: int | None = None


@dataclass(frozen=True)
class Measurement:
    seconds: float
    memory: int  # peak private bytes


class Bench:
    """`quick` shrinks every input, to check that the benchmarks run; its figures mean nothing."""

    def __init__(self, folder: Path, *, quick: bool) -> None:
        self.folder = folder  # for scratch files; removed after the run
        self.quick = quick

    def flame(self, nx: int = 150, ny: int = 150) -> tuple[Path, list[str]]:
        """The float64 flame, (54, nx, ny, 250), and its names. The default is the paper's size."""
        if self.quick:
            nx, ny = max(nx // 8, 8), max(ny // 8, 8)
        path = self.folder / f"flame_{nx}x{ny}.npy"
        if not path.exists():
            expand(FLAME_LIBRARY, path, nx, ny, "float64")
        return path, path.with_suffix(".names.txt").read_text().split()


def gram_seconds(path: Path) -> float:
    """G: one NumPy X.T @ X on the flattened tensor. The best of many, as a slow one would flatter every ratio."""
    tensor = np.load(path, mmap_mode="r")
    flat = tensor.reshape(-1, tensor.shape[-1])
    return measure(lambda: flat.T @ flat, repeats=10).seconds


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a module's function in a new process."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def private_memory(process: psutil.Process) -> int:
    """Resident memory that no file backs; mapped data, which the system may drop at will, do not count."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def measure(work: Callable[[], Any], *, repeats: int = 3, pid: int | None = None) -> Measurement:
    """The best time of some runs, and the peak private memory of this process, or of process `pid`."""
    process, peak, done = psutil.Process(pid), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        with suppress(psutil.NoSuchProcess):
            peak = private_memory(process)
            while not done.wait(0.01):
                peak = max(peak, private_memory(process))

    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds = []
    try:
        for _ in range(repeats):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
    finally:
        done.set()
        watcher.join()
    return Measurement(min(seconds), peak)
