"""Data and guards that the whole suite shares."""

import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
SHARED_DATA = Path(os.environ.get("HHODMD_TEST_DATA", ROOT.parent / "shared" / "data"))
FLAME_LIBRARY = ROOT / "examples" / "flame" / "flame_20hz.npz"
DT = 1e-3


def shared(relative):
    """A public data set, which the project may read but not hold."""
    path = SHARED_DATA / relative
    require(path.exists(), f"The public data set {relative}, in the folder that HHODMD_TEST_DATA names,")
    return path


def require(found, what):
    """Skip a test whose program or data are missing, but never in CI."""
    if found:
        return found
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def wave(times=None, points=32, frequency=10.0):
    """cos 2 pi (x - 10 t) as (point, time): one pair at 10 Hz, no growth, amplitude 0.5."""
    times = DT * np.arange(200) if times is None else np.asarray(times)
    return np.cos(2 * np.pi * (np.arange(points)[:, None] / points - frequency * times))
