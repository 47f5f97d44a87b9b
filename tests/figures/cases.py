"""Small analyses of every kind of space, with known answers."""

import csv
from functools import cache

import numpy as np
from matplotlib.text import Text

from hhodmd_engine import Dataset, Description, analyze
from tests.support import DT, wave

TIMES = DT * np.arange(80)
X, Y, Z = np.linspace(0, 2, 12), np.linspace(0, 1, 8), np.linspace(5, 6, 5)
LAGS = np.linspace(10, 170, 12)  # degrees
AWKWARD_NAMES = ["$\\frac{$", "_hidden", "<script>alert(1)</script>", "=1+1", "CH2(S)", 'a,"b"\nc']


def travelling(x, y=0.0, frequency=25.0):
    """(1 + y) cos 2 pi (x / 2 - f t), with time last."""
    return (1 + np.asarray(y))[..., None] * np.cos(2 * np.pi * (np.asarray(x)[..., None] / 2 - frequency * TIMES))


def plane():
    """T and OH on (y, x), at 25 Hz and 50 Hz, with OH the less exact."""
    y, x = np.meshgrid(Y, X, indexing="ij")
    noise = 1e-9 * np.random.default_rng(0).standard_normal((*x.shape, len(TIMES)))
    return np.stack(
        [300 + 10 * travelling(x, y) + travelling(2 * x, frequency=100), 1e-4 * travelling(x, y, 50) + noise]
    )


def combustor():
    """On (y, x) at 100 Hz: p of 2000 Pa, and Q of 50 W with LAGS along x. In the first row Q is only noise."""
    angles, noise = 2 * np.pi * 100 * DT * np.arange(300), np.random.default_rng(0).standard_normal((2, 8, 12, 300))
    heat = 50 * (Y > 0)[:, None, None] * np.cos(angles - np.radians(LAGS)[:, None])
    return np.stack([101_325 + 2000 * np.cos(angles) + 4 * noise[0], 1000 + heat + 0.1 * noise[1]])


def volume():
    z, y, x = np.meshgrid(Z, Y, X, indexing="ij")
    return z[..., None] * travelling(x, y)


def ring():
    """Points (n, 2) of a disc with a hole of radius 0.5."""
    points = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), axis=-1).reshape(-1, 2)
    return points[(np.hypot(*points.T) > 0.5) & (np.hypot(*points.T) <= 1)]


def cloud():
    return np.random.default_rng(1).uniform(size=(4000, 3)) * [2, 1, 0.8]


def analysed(values, spec=None, **description):
    dataset = Dataset.from_array(values, Description(**{"dt": DT} | description))
    return analyze(dataset, **{"d": 2, "svd_tol": 1e-4} | (spec or {})), dataset


def _masked():
    values = plane()
    values[:, 2, 3] = np.nan
    return analysed(values, names=["T", "OH"])


CASES = {
    "plane": lambda: analysed(plane(), names=["T", "OH"], units=["K", ""], time_unit="s", coordinates=[Y, X]),
    "bands": lambda: analysed(plane(), {"clustering": "error"}, names=["T", "OH"]),
    "combustor": lambda: analysed(
        combustor(), {"d": None, "svd_tol": None}, names=["p", "Q"], units=["Pa", "W"], time_unit="s"
    ),
    "line": lambda: analysed(wave()),
    "volume": lambda: analysed(volume(), variable_axis="none", coordinates=[Z, Y, X]),
    "ring": lambda: analysed(travelling(*ring().T), coordinates=list(ring().T)),
    "cloud": lambda: analysed(cloud()[:, 2:] * travelling(0 * cloud()[:, 0]), coordinates=list(cloud().T)),
    "probe": lambda: analysed(1 + wave()[0], {"d": 10}),
    "masked": _masked,
    "complex": lambda: analysed(np.exp(1j * (X[:, None] - 200 * TIMES))),
    "constant": lambda: analysed(np.ones((4, 20))),
    "sweep": lambda: analysed(plane(), {"d": [2, 4], "scaling": ["auto", "range"]}, names=["T", "OH"]),
    "awkward": lambda: analysed(
        np.stack([wave(frequency=10.0 * (1 + row)) for row in range(6)]),
        names=AWKWARD_NAMES,
        units=["$^{$"] * 6,
        time_unit="$_$",
    ),
}


@cache
def case(name):
    """A result and its dataset."""
    return CASES[name]()


def pictures(figure):
    return [image for axes in figure.axes for image in axes.images]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def table(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))
