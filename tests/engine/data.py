"""Tensors for the engine's tests."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from examples.flame.expand_flame import expand
from hhodmd_engine import Dataset, Description, analyze
from tests.support import DT, FLAME_LIBRARY


@cache
def flame(nx, ny):
    with TemporaryDirectory() as folder:
        names = expand(FLAME_LIBRARY, Path(folder, "flame.npy"), nx, ny, "float64")
        return np.load(Path(folder, "flame.npy")), names


@cache
def analyze_flame(nx=48, ny=48, **options):
    tensor, names = flame(nx, ny)
    return analyze(tensor, dt=DT, names=names, **options)


@cache
def cfd_flame(part):
    """Table 4's variables in the paper's third simulation, as OpenFOAM computes it.

    "start" is 1 to 250 ms on the whole grid, and "periodic" 251 to 400 ms on every second grid line. To keep the file
    small, it holds the second differences in time of each fluctuation, rounded to 16 bits.
    """
    with np.load(Path(__file__).with_name("flame_cfd.npz")) as file:
        values = file[f"{part}_mean"] + file[f"{part}_quantum"] * file[f"{part}_steps"].cumsum(axis=-1).cumsum(axis=-1)
        return Dataset.from_array(values, Description(dt=DT, names=file["names"]), weights=file[f"{part}_volumes"])


def mixture(seed, shape, *, tones=4, noise=0.0, complex_data=False):
    """Damped tones of falling strength with separable shapes, on a mean, in very different units for each variable."""
    random = np.random.default_rng(seed)
    steps = np.arange(shape[-1])
    tensor = np.zeros(shape, complex)
    for tone, omega in enumerate(np.linspace(0.3, 2.6, tones) + random.uniform(-0.1, 0.1, tones)):
        term = np.exp((random.uniform(-1.5, 0.5) / len(steps) + 1j * omega) * steps) * 0.3**tone
        for length in reversed(shape[:-1]):
            term = np.multiply.outer(random.normal(size=length) + 1j * random.normal(size=length), term)
        tensor += term
    tensor = (tensor if complex_data else tensor.real) + noise * random.normal(size=shape) + 3
    return tensor * (10.0 ** random.uniform(-1, 1, shape[0])).reshape(-1, *[1] * (len(shape) - 1))


def run(tensor, **options):
    """A (variable, space..., time) tensor, whose variables are then v0, v1, ..."""
    return analyze(tensor, variable_axis=0, **{"dt": DT} | options)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def mean_error(result):
    return np.mean([variable.rrmse for variable in result.summary().variables.values()])


def frequencies(result, cluster=0):
    return [mode.frequency for mode in result.summary().clusters[cluster].modes]
