"""A few points of every variable, for what a covariance in time cannot tell: how variables relate point by point."""

import numpy as np

from hhodmd_engine.data.tensor import Tensor
from hhodmd_engine.runtime.arrays import Array, Indices, Reals

_MOST_POINTS = 256
_FEWEST_POINTS = 4
_MOST_ENTRIES = 2**22


def sampled_points(tensor: Tensor, activity: Array) -> Array:
    """(variable, point, time), in single precision: centred, with each variable on a scale of its own.

    Points are drawn where the variables move, and weighted so that sums over them estimate sums over all points.
    """
    variables, snapshots = np.arange(len(tensor.names)), tensor.snapshot_count
    count = int(np.clip(_MOST_ENTRIES // (len(variables) * snapshots), _FEWEST_POINTS, _MOST_POINTS))
    peaks = np.fmax.reduce(activity, axis=1)
    peaks[~np.isfinite(peaks)] = 0
    points, chances = _drawn(_importance(activity, peaks), count)
    sample = np.empty(
        (len(variables), len(points), snapshots), np.complex64 if tensor.dtype.kind == "c" else np.float32
    )
    scales = np.exp(-peaks, dtype=float)[:, None]
    for place, ((tile, block), chance) in enumerate(zip(tensor.at_points(variables, points), chances, strict=True)):
        means = tensor.means(block)
        centred = tensor.weighted(block - means[..., None], tile, np.isnan(means))
        np.multiply(centred[:, 0], scales / np.sqrt(chance), out=sample[:, place], casting="same_kind")
    return sample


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
