"""Small data for the tests of every interface."""

import numpy as np

from tests.support import DT, wave

OPTIONS = {"dt": DT, "names": ["T", "OH"], "d": 5, "svd_tol": 1e-6}
FLAGS = ["--dt", "0.001", "--names", "T,OH", "--d", "5", "--svd-tol", "1e-6"]


def flame(points=32):
    """(2, 4, points / 4, 200): T at 10 Hz, and OH at 10 and 30 Hz."""
    fields = [1200 + 400 * wave(points=points), wave(points=points) + 0.3 * wave(points=points, frequency=30) ** 3]
    return np.stack(fields).reshape(2, 4, -1, 200)


def leading_frequency(summary):
    return summary["clusters"][summary["variables"]["T"]["cluster"]]["modes"][0]["frequency"]
