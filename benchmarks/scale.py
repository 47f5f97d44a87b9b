"""Ten times the paper's size, from disk, under a cap on private memory. It needs 25 GB of free disk."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from benchmarks.engine import GIGABYTE, time_analysis
from benchmarks.harness import GIVEN, Bench, Measurement, Row, isolated, measure


def forget(path: Path) -> None:
    """Drop a file from the page cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_through(path: Path) -> None:
    buffer = bytearray(2**22)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def time_capped(path: Path) -> Measurement:
    resource.setrlimit(resource.RLIMIT_DATA, (2 * GIGABYTE, 2 * GIGABYTE))
    return time_analysis(path, GIVEN, repeats=1)


def rows(bench: Bench) -> Iterator[Row]:
    usual = isolated(time_analysis, bench.flame()[0], GIVEN)
    path, _ = bench.flame(474, 475)
    forget(path)
    reading = measure(lambda: read_through(path), repeats=1)
    forget(path)
    ours = isolated(time_capped, path)
    path.unlink()
    ratio = ours.seconds / (12 * usual.seconds + reading.seconds)
    work = "default h-HODMD of ten times the flame, from disk, capped at 2 GB"
    yield Row("engine", work, ratio, "x (12 paper-size runs + one read)", 1, ours.seconds, ours.memory, 2 * GIGABYTE)
