"""Tensors for the engine's tests."""

from functools import cache
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from examples.flame.expand_flame import expand
from hhodmd_engine import analyze
from tests.support import DT, shared


@cache
def flame(nx, ny):
    library = shared("flame/flame_20hz.npz")
    with TemporaryDirectory() as folder:
        names = expand(library, Path(folder, "flame.npy"), nx, ny, "float64")
        return np.load(Path(folder, "flame.npy")), names


@cache
def analyze_flame(nx=48, ny=48, **options):
    tensor, names = flame(nx, ny)
    return analyze(tensor, dt=DT, names=names, **options)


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


def adjusted_rand_index(one, other):
    labels = np.array([[variable.cluster for variable in each.summary().variables.values()] for each in (one, other)])
    both, first, second = (
        sum(comb(size, 2) for size in np.unique(part, axis=1, return_counts=True)[1])
        for part in (labels, labels[:1], labels[1:])
    )
    by_chance = first * second / comb(labels.shape[1], 2)
    return (both - by_chance) / ((first + second) / 2 - by_chance)
