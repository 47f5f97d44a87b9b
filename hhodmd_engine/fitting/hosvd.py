"""The HOSVD of some variables (equation 5): its factors from the sketch, and its core from one pass."""

from math import prod

import numpy as np

from hhodmd_engine.arrays import Array, Indices, Reals
from hhodmd_engine.dataset import Dataset
from hhodmd_engine.description import Description
from hhodmd_engine.fitting.model import Projection
from hhodmd_engine.linalg import squared_norms, svd
from hhodmd_engine.resources import Resources
from hhodmd_engine.sketch.build import Sketch
from hhodmd_engine.tensor import Tensor, Tile
from hhodmd_engine.timeline import Timeline
from hhodmd_engine.workers import Workers


def truncate(sketch: Sketch, variables: Indices, scales: Reals, tol: float) -> tuple[Projection, list[int]]:
    """The projection, and the rank along the variable axis and each spatial axis."""
    ranks = [len(variables), *sketch.tensor.space]
    mixing, factors = np.eye(len(variables)), {}
    for axis, covariance in sketch.axes.items():
        if axis == 0:
            found = svd(covariance.factor(0)[:, variables] / scales, tol, precise=True)
        else:
            found = covariance.svd(variables, scales, tol)
        kept = found.by_ratio(tol).vh
        if len(kept) < ranks[axis]:
            ranks[axis] = len(kept)
            if axis == 0:
                mixing = scales[:, None] * (kept.T @ kept.conj()) / scales
            else:
                factors[axis - 1] = kept
    return Projection(sources=variables, mixing=mixing, factors=factors), ranks


def along(axis: int, matrix: Array, array: Array, resources: Resources) -> Array:
    """`matrix` applied to one axis of `array`."""
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    product = resources.zeros((prod(before), len(matrix), prod(after)), np.result_type(matrix, array))
    np.matmul(matrix, array.reshape(prod(before), array.shape[axis], prod(after)), out=product)
    return product.reshape(*before, len(matrix), *after)


def as_tensor(array: Array, *, center: bool) -> Tensor:
    """A (variable, space..., time) array that the engine made itself."""
    dataset = Dataset.from_array(array, Description(dt=1, variable_axis=0))
    return Tensor(dataset, dataset.names, Timeline.of(dataset.stamps), center=center)


def core(sketch: Sketch, projection: Projection, workers: Workers, resources: Resources) -> tuple[Tensor, Indices]:
    """The sources in the coordinates of the spatial factors, and their indices in that tensor."""
    tensor, factors = sketch.tensor, projection.factors
    if not factors:
        return tensor, projection.sources
    first, *others = sorted(factors, reverse=True)  # the fastest axis first, since tiles along it are contiguous
    shape = [len(factors[axis]) if axis in factors else length for axis, length in enumerate(tensor.space)]
    whole = resources.zeros((len(projection.sources), *shape, tensor.count), tensor.dtype)
    # Centring commutes with the projection, so plain data need no copy and are centred once they are small.
    plain = not sketch.masked_cells and tensor.weights(()) is None

    def project(group: Indices) -> None:
        space = [shape[first] if axis == first else length for axis, length in enumerate(tensor.space)]
        partial = resources.zeros((len(group), *space, tensor.count), tensor.dtype)
        for tile in filter(None, (sketch.crop(group, tile) for tile in tensor.tiles(len(group), whole_axis=first))):
            box = tensor.box(group, tile) if plain else tensor.prepared(tensor.box(group, tile), tile)
            target = partial[(slice(None), *tile[:first], slice(None), *tile[first + 1 :])]
            factor = factors[first][:, tile[first]].conj()
            np.matmul(factor, np.moveaxis(box, first + 1, -2), out=np.moveaxis(target, first + 1, -2))
        for axis in others:
            partial = along(axis + 1, factors[axis].conj(), partial, resources)
        whole[np.searchsorted(projection.sources, group)] = partial

    workers.run(project, tensor.groups(projection.sources))
    return as_tensor(whole, center=tensor.center), np.arange(len(whole))


def core_errors(
    core: Tensor, sources: Indices, mixing: Array, coefficients: Array, basis: Array, workers: Workers
) -> tuple[Reals, Reals, Reals]:
    """For each variable: its energy in the core, the model's squared error there, and its coefficients' energies."""

    def of_tile(tile: Tile) -> Reals:
        block = core.prepared(core.read(sources, tile), tile)
        modes = np.tensordot(mixing, np.tensordot(block, coefficients, 1), 1)
        energy = squared_norms(block).sum(axis=-1)
        block -= np.tensordot(modes, basis, 1)
        return np.column_stack([energy, squared_norms(block).sum(axis=-1), squared_norms(modes.mT)])

    totals = np.zeros((len(sources), 2 + len(basis)))
    for part in workers.map(of_tile, core.tiles(len(sources))):
        totals += part
    return totals[:, 0], totals[:, 1], totals[:, 2:]
