"""A few points of every variable, for what a covariance in time cannot tell: how variables relate point by point."""

from functools import partial

import numpy as np

from hhodmd_engine.data.passes import Passes, Region
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.linalg import single

_MOST_POINTS = 256
_FEWEST_POINTS = 4
_MOST_ENTRIES = 2**22


def sampled_points(passes: Passes, activity: Array) -> Array:
    """(variable, point, time), in single precision: centred, with each variable on a scale of its own.

    Points are drawn where the variables move, and weighted so that sums over them estimate sums over all points.
    """
    tensor = passes.tensor
    variables, snapshots = np.arange(len(tensor.names)), tensor.snapshot_count
    count = int(np.clip(_MOST_ENTRIES // (len(variables) * snapshots), _FEWEST_POINTS, _MOST_POINTS))
    peaks = np.fmax.reduce(activity, axis=1)
    peaks[~np.isfinite(peaks)] = 0
    points, chances = _drawn(_importance(activity, peaks), count)
    places = np.column_stack(np.unravel_index(points, tensor.space or 1))[:, : len(tensor.space)]
    sample = np.empty((len(variables), len(points), snapshots), single(tensor.dtype))
    regions = [region for region in passes.regions(variables) if len(_inside(region, places))]
    histories = passes.map(partial(_histories, places=places, chances=chances), regions, np.exp(-peaks, dtype=float))
    for region, part in zip(regions, histories, strict=True):
        sample[region.variables[:, None], _inside(region, places)] = part
    return sample


def _inside(region: Region, places: Indices) -> Indices:
    starts, stops = np.array([[side.start, side.stop] for side in region.box]).reshape(-1, 2).T
    return np.flatnonzero(((starts <= places) & (places < stops)).all(axis=1))


def _histories(region: Region, factors: Reals, places: Indices, chances: Reals) -> Array:
    tensor, inside = region.tensor, _inside(region, places)
    block = tensor.at(region.variables, region.box, places[inside])
    means, weights = tensor.means(block), tensor.weights_at(places[inside])
    centred = np.where(np.isnan(means[..., None]), 0, block - means[..., None])
    centred *= factors[:, None, None] * np.sqrt(weights / chances[inside])[:, None]
    return centred.astype(single(tensor.dtype))


def _importance(activity: Array, peaks: Array) -> Reals:
    """Each point's share of each variable's motion, summed: a thin flame front counts as much as a wide plume."""
    total = np.zeros(activity.shape[1])
    for logarithms, peak in zip(activity, peaks, strict=True):
        squares = np.fmax(np.exp(2 * (logarithms - peak)), 0)
        total += squares / max(squares.sum(), 1)
    return total


def _drawn(importance: Reals, count: int) -> tuple[Indices, Reals]:
    """Systematic sampling in proportion to importance: the points, and the chance that each had of being drawn."""
    if (moving := np.flatnonzero(importance)).size <= count:
        return moving, np.ones(len(moving))
    # The most important points are certain; the others share the draws that are left.
    falling = np.sort(importance)[::-1]
    chances = np.minimum(importance * ((count - np.arange(count)) / np.cumsum(falling[::-1])[::-1][:count]).max(), 1)
    order = np.random.default_rng(0).permutation(len(chances))  # or the draws would line up with the grid
    points = np.sort(order[np.searchsorted(np.cumsum(chances[order]), np.arange(count) + 0.5)])
    return points, chances[points]
