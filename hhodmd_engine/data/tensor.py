"""The one way to the data: cache-sized blocks of even float64 snapshots, whatever the array's layout and type."""

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from hhodmd_engine.data.chunks import ChunkReader
from hhodmd_engine.data.timeline import Timeline
from hhodmd_engine.data.values import Box, Values, is_resident, loaded, strides_of, whole
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.machine import usable_memory

Tile = tuple[slice, ...]  # a box of points

_BLOCK_ENTRIES = 2**19
_INTERLEAVED_BLOCK_ENTRIES = 2**23
_INTERLEAVED_VARIABLES = 64
_COPY_ENTRIES = 2**16
_NEARLY_A_RUN = 1.1


class Tensor:
    """Chosen variables and snapshots of a dataset.

    Its spatial axes are put in memory order, so that a tile is as contiguous as can be; `in_user_order` undoes that.
    """

    def __init__(
        self,
        values: Values,
        rows: dict[str, int],
        timeline: Timeline,
        weights: Reals | None = None,
        *,
        center: bool,
        memory_limit: int | None = None,
    ) -> None:
        """`rows` has the index in `values` of each chosen variable. Lazy values take a part of `memory_limit`."""
        self.names = list(rows)
        self.timeline = timeline
        self.center = center
        self.snapshot_count = timeline.count
        self._chunks = None if is_resident(values) else ChunkReader(values, memory_limit or usable_memory())
        strides = strides_of(values)
        self._swept = sorted(range(1, len(strides) - 1), key=lambda axis: -strides[axis])
        fastest = min(stride for stride, length in zip(strides, values.shape, strict=True) if length > 1)
        self._time_is_fastest = strides[-1] == fastest
        self._interleaved = values.shape[0] > 1 and strides[0] == fastest
        if chunks := self._chunks:
            self._interleaved = chunks.chunk(0) > 1
            together = min(len(rows), _INTERLEAVED_VARIABLES) if self._interleaved else 1
            self._swept = chunks.sweep_order(self._swept, together * prod(values.shape[1:]) * values.dtype.itemsize)
            self._time_is_fastest &= chunks.share(-1) == 1  # Dask's strides are a guess
        self.axis_order = [axis - 1 for axis in self._swept]
        self.space = tuple(values.shape[axis + 1] for axis in self.axis_order)
        self.stored_dtype = values.dtype
        self.dtype: np.dtype[Any] = np.dtype(complex if values.dtype.kind == "c" else float)
        self._values = values
        self._rows = np.array(list(rows.values()))
        self._weights = None if weights is None else (weights / weights.max()).transpose(self.axis_order)

    @property
    def points(self) -> int:
        return prod(self.space)

    def in_user_order(self, array: Array) -> Array:
        """A view of an array that ends in the spatial axes, with those in the dataset's order."""
        lead = array.ndim - len(self.space)
        return array.transpose(*range(lead), *(lead + np.argsort(self.axis_order)))

    def groups(self, variables: Indices) -> list[Indices]:
        """Variables that are best read together: those side by side in memory, or too small for a block each."""
        size = (
            _INTERLEAVED_VARIABLES
            if self._interleaved
            else _BLOCK_ENTRIES // (max(self.points, self.snapshot_count) * self.snapshot_count)
        )
        return np.array_split(variables, -(-len(variables) // max(size, 1))) if len(variables) else []

    def tiles(self, variable_count: int, *, whole_axis: int | None = None, min_points: int = 1) -> Iterator[Tile]:
        """Boxes that cover space, sized for so many variables. Without `whole_axis`, each is a run of points."""
        if self._chunks:
            self._chunks.forget()
        entries = _INTERLEAVED_BLOCK_ENTRIES if self._interleaved and not self._chunks else _BLOCK_ENTRIES
        capacity = max(entries // (variable_count * self.snapshot_count), min_points)
        steps = [1] * len(self.space)
        for axis in sorted(range(len(self.space)), key=lambda axis: (axis != whole_axis, -axis)):
            length = self.space[axis]
            pieces = 1 if axis == whole_axis else -(-length // max(capacity, 1))
            steps[axis] = -(-length // pieces)
            capacity = capacity // length
        return product(
            *(
                [slice(start, min(start + step, length)) for start in range(0, length, step)]
                for length, step in zip(self.space, steps, strict=True)
            )
        )

    def run_of(self, tile: Tile) -> slice:
        """The flat indices of a tile that is a run of points."""
        start = int(np.ravel_multi_index([side.start for side in tile], self.space)) if tile else 0
        return slice(start, start + prod(shape_of(tile)))

    def weights(self, tile: Tile) -> Reals | None:
        return None if self._weights is None else self._weights[(*tile, ...)].reshape(-1)

    def stored(self, variables: Indices, tile: Tile) -> Array:
        """(variable, tile..., snapshot), as stored; a view where that is possible."""
        rows, (times, among_times) = self._rows[variables], self._snapshots
        span, among_rows = _enclosing(rows)
        in_user_order = (tile[self.axis_order.index(axis)] for axis in range(len(tile)))
        wanted: Box = (span, *in_user_order, times)
        box = self._chunks.read(wanted, self._swept) if self._chunks else loaded(self._values, wanted)
        return box.transpose(0, *(axis + 1 for axis in self.axis_order), -1)[among_rows][..., among_times]

    def read(self, variables: Indices, tile: Tile) -> Array:
        """(variable, point, time), with NaN at masked points. It may be a view of the data: do not write to it."""
        return self.box(variables, tile).reshape(len(variables), -1, self.snapshot_count)

    def box(self, variables: Indices, tile: Tile) -> Array:
        """The same as (variable, tile..., time), which spares a copy where the tile is no run of points."""
        return self._as_analysed(self.stored(variables, tile))

    def at_points(self, variables: Indices, points: Indices) -> Iterator[tuple[Tile, Array]]:
        """Each of some points as a tile, with what `read` gives for it. Lazy values are gone through only once."""
        indices = np.unravel_index(points, self.space) if self.space else ()
        tiles = [tuple(slice(at[place], at[place] + 1) for at in indices) for place in range(len(points))]
        if not (self._chunks and self.space and len(points)):
            return ((tile, self.read(variables, tile)) for tile in tiles)
        (span, among_rows), (times, among_times) = _enclosing(self._rows[variables]), self._snapshots
        box = (span, *whole(self._values)[1:-1], times)
        stored = self._chunks.at(box, dict(zip(self._swept, indices, strict=True)))
        blocks = (self._as_analysed(each[among_rows][:, np.newaxis, among_times]) for each in stored)
        return zip(tiles, blocks, strict=True)

    def _as_analysed(self, block: Array) -> Array:
        if isinstance(block, np.ma.MaskedArray):
            block = np.ma.filled(block.astype(self.dtype), np.nan)
        if not self._time_is_fastest:
            block = _time_slowest(block, self.dtype)
        elif not (block.dtype == self.dtype and block.flags.aligned and block.strides[-1] == block.itemsize):
            block = block.astype(self.dtype, order="C")
        if self.timeline.uneven is None:
            return block
        neighbours, weights = self._interpolation
        with np.errstate(invalid="ignore"):
            return np.asarray(
                reduce(np.add, (block[..., at] * weight for at, weight in zip(neighbours, weights, strict=True)))
            )

    def blocks(self, variables: Indices, tile: Tile) -> Iterator[tuple[Indices, Array]]:
        """One read, handed out a cache-sized group of variables at a time."""
        block = self.read(variables, tile)
        size = max(1, _BLOCK_ENTRIES // block[0].size)
        for start in range(0, len(block), size):
            yield variables[start : start + size], block[start : start + size]

    def means(self, block: Array) -> Array:
        """(variable, point): NaN at masked points."""
        return np.asarray(block @ np.full(self.snapshot_count, 1 / self.snapshot_count))

    def centring(self, right: Array) -> Array:
        """The matrix that takes uncentred data to what `right` makes of them as the analysis sees them."""
        return right - right.mean(axis=0) if self.center else right

    def prepared(self, block: Array, tile: Tile) -> Array:
        """A block or box as the analysis sees it: centred, times the root of the weights, and zero at masked points."""
        means = self.means(block)
        block = block - means[..., None] if self.center else block.copy(order="K")
        return self.weighted(block, tile, np.isnan(means))

    def prepared_rows(self, matrix: Array, means: Array, chosen: Array, tile: Tile) -> Array:
        """The same for some points of one variable, whose means are known; a few more may come with them."""
        found, shifts = np.flatnonzero(chosen), means if self.center else np.zeros_like(means)
        rows: Indices | slice = found
        if len(found) and found[-1] - found[0] < _NEARLY_A_RUN * len(found):  # cheaper than picking them out
            rows = slice(found[0], found[-1] + 1)
            matrix = matrix[rows] - shifts[rows, None]
        else:
            matrix = matrix.take(found, axis=0) if self._time_is_fastest else matrix.T[:, found].T
            matrix -= shifts[found, None]
        return self.weighted(matrix[np.newaxis], tile, np.isnan(means[np.newaxis, rows]), rows).squeeze(0)

    def weighted(self, block: Array, tile: Tile, masked: Array, rows: Indices | slice = slice(None)) -> Array:
        """In place."""
        if masked.any():
            block[masked] = 0
        if (weights := self.weights(tile)) is not None:
            block *= np.sqrt(weights[rows]).reshape(*masked.shape[1:], 1)
        return block

    @cached_property
    def _snapshots(self) -> tuple[slice, slice | Indices]:
        return _enclosing(self.timeline.kept)

    @cached_property
    def _interpolation(self) -> tuple[Indices, Reals]:
        return self.timeline.interpolation()


def _time_slowest(box: Array, dtype: np.dtype[Any]) -> Array:
    """A copy in which each variable's snapshots stay whole: BLAS takes either order, and a transposition is dear."""
    source = np.moveaxis(box, -1, 0)
    copy = np.empty(source.shape, dtype)
    if source.strides[1] >= source.strides[-1]:
        copy[...] = source
    else:  # interleaved variables: read in the order of memory, and part them within the cache
        step = max(1, _COPY_ENTRIES // source[0].size)
        for start in range(0, len(source), step):
            copy[start : start + step] = source[start : start + step].copy(order="K")
    return np.moveaxis(copy, 0, -1)


def shape_of(tile: Tile) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in tile)


def _enclosing(indices: Indices) -> tuple[slice, slice | Indices]:
    """A slice that holds some rising indices, and their places in it: a slice too if they are evenly spaced."""
    first, last, steps = int(indices[0]), int(indices[-1]), np.diff(indices)
    if (steps == steps[:1]).all():
        return slice(first, last + 1, int(steps[0]) if len(steps) else 1), slice(None)
    return slice(first, last + 1), indices - first
