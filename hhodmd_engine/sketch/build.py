"""The passes over the tensor that make its sketch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hhodmd_engine.data.tensor import Tensor, Tile
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Outcome, Task, Workers
from hhodmd_engine.sketch.covariance import Covariance, Grams, Rows, empty_covariance
from hhodmd_engine.sketch.statistics import Statistics, scan

LONGEST_TRUNCATED_AXIS = 2000
# A point this small beside the largest so far adds less than round-off to a Gram matrix. Most species are
# absent from most of a flame, so this skips much of the work.
_NEGLIGIBLE = 1e-8

Report = Callable[[float], None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sketch:
    """It depends on the centring, snapshots and weights, but not on the scaling, d, the tolerances or the cluster."""

    tensor: Tensor
    statistics: Statistics
    masked_cells: int
    time: Covariance
    # For HOSVD alone, by axis of the tensor (0 is the variable axis); an axis that is too long has none.
    axes: dict[int, Covariance]
    active: Array | None = None  # (variable, space...): the points that are not negligible; for HOSVD alone

    @property
    def has_holes(self) -> bool:
        """Points that do not count: masked, or of no weight."""
        weights = self.tensor.weights(())
        return bool(self.masked_cells or (weights is not None and not weights.all()))

    def crop(self, variables: Indices, tile: Tile) -> Tile | None:
        """The smallest box that holds the tile's active points, if it has any."""
        if self.active is None:
            return tile
        box = self.active[:, *tile][variables]
        found = [np.flatnonzero(box.any(axis=_all_but(axis, box.ndim))) for axis in range(1, box.ndim)]
        if not len(found[0]):
            return None
        return tuple(slice(side.start + at[0], side.start + at[-1] + 1) for side, at in zip(tile, found, strict=True))

    def active_variables(self, tile: Tile) -> Indices:
        if self.active is None:
            return np.arange(len(self.tensor.names))
        return np.flatnonzero(self.active[:, *tile].any(axis=_all_but(0, self.active.ndim)))


def _all_but(axis: int, count: int) -> tuple[int, ...]:
    return tuple(other for other in range(count) if other != axis)


def build_sketch(
    tensor: Tensor,
    workers: Workers,
    resources: Resources,
    *,
    precise: bool,
    hosvd: bool,
    report: Report = lambda _: None,
) -> Sketch:
    shape = (len(tensor.names), *tensor.space)
    axes = [axis for axis, length in enumerate(shape) if hosvd and length <= LONGEST_TRUNCATED_AXIS]

    def passes(number: int) -> _Pass:
        return _Pass(tensor, workers, resources, precise, lambda done: report((number + done) / (1 + len(axes))))

    sketch = passes(0).over_time(note_active=hosvd and not precise and bool(tensor.space))
    sketch.statistics.varying(tensor)  # refuse unusable data before the other passes
    covariances = {
        axis: passes(number).over_space(sketch, axis - 1) if axis else passes(number).over_variables(sketch)
        for number, axis in enumerate(axes, 1)
    }
    return replace(sketch, axes=covariances)


def _widened(part: Array, columns: Indices | slice, width: int) -> Array:
    """From the Gram matrix of some columns to that of them all, the others being zero."""
    if part.shape[1] == width:
        return part
    whole = np.zeros((width, width), part.dtype)
    whole[(columns, columns) if isinstance(columns, slice) else np.ix_(columns, columns)] = part
    return whole


class _Part(NamedTuple):
    """What one block adds to the pass over time."""

    variables: Indices
    statistics: Statistics
    condensed: list[Array]
    peaks: Reals
    active: Array
    masked: Array


@dataclass(frozen=True)
class _Pass:
    tensor: Tensor
    workers: Workers
    resources: Resources
    precise: bool
    report: Report

    def over_time(self, *, note_active: bool) -> Sketch:
        tensor, count = self.tensor, len(self.tensor.names)
        covariance = self._covariance(count, tensor.points, tensor.count)
        statistics = Statistics.empty(count, tensor.dtype)
        masked = np.zeros(tensor.points, dtype=bool)
        active = self.resources.zeros((count, *tensor.space), bool) if note_active else None

        peaks = np.zeros(count)

        def condense(variables: Indices, tile: Tile, block: Array, known_peaks: Reals) -> _Part:
            found, means, sizes = scan(tensor, variables, tile, block)
            new_peaks = np.maximum(sizes.max(axis=1), known_peaks[variables])
            matter = sizes > _NEGLIGIBLE * new_peaks[:, None]
            rows = matter | (not isinstance(covariance, Grams))
            matrices = (tensor.prepared_rows(*each, tile) for each in zip(block, means, rows, strict=True))
            condensed = [covariance.condense(matrix) for matrix in matrices]
            return _Part(variables, found, condensed, new_peaks, matter, np.isnan(means.sum(axis=0)))

        def work(task: tuple[Indices, Tile, Reals]) -> tuple[slice, list[_Part]]:
            group, tile, known_peaks = task
            return tensor.run_of(tile), [
                condense(some, tile, block, known_peaks) for some, block in tensor.blocks(group, tile)
            ]

        # A block with fewer rows than columns would cost more to add than to condense.
        tasks = self._tasks(min_points=1 if isinstance(covariance, Rows) else min(tensor.count, 2048))
        # Each task gets the peaks as they stand when it is handed out, which does not depend on timing.
        for run, parts in self._run(work, ((*task, peaks.copy()) for task in tasks), len(tasks)):
            for part in parts:
                statistics.add(part.variables, part.statistics)
                peaks[part.variables] = np.maximum(peaks[part.variables], part.peaks)
                masked[run] |= part.masked
                if active is not None:
                    active.reshape(count, -1)[part.variables, run] = part.active
                for variable, condensed in zip(part.variables, part.condensed, strict=True):
                    covariance.add(variable, condensed)
        if tensor.center:
            statistics = replace(statistics, fluctuation=covariance.energies())
        return Sketch(
            tensor=tensor,
            statistics=statistics,
            masked_cells=int(masked.sum()),
            time=covariance,
            axes={},
            active=active,
        )

    def over_space(self, sketch: Sketch, axis: int) -> Covariance:
        tensor, length = self.tensor, self.tensor.space[axis]
        covariance = self._covariance(len(tensor.names), tensor.points // length * tensor.count, length)

        def condense(task: tuple[Indices, Tile]) -> list[tuple[int, Array]]:
            variables, whole = task
            if (tile := sketch.crop(variables, whole) if isinstance(covariance, Grams) else whole) is None:
                return []
            boxes = tensor.prepared(tensor.box(variables, tile), tile)
            unfoldings = (np.moveaxis(box, axis, 0).reshape(box.shape[axis], -1).T for box in boxes)
            parts = (_widened(covariance.condense(each), tile[axis], length) for each in unfoldings)
            return list(zip(variables, parts, strict=True))

        tasks = self._tasks(whole_axis=axis)
        for parts in self._run(condense, tasks, len(tasks)):
            for variable, part in parts:
                covariance.add(variable, part)
        return covariance

    def over_variables(self, sketch: Sketch) -> Covariance:
        tensor, count = self.tensor, len(self.tensor.names)
        covariance = self._covariance(1, tensor.points * tensor.count, count)

        def condense(tile: Tile) -> Array:
            variables = sketch.active_variables(tile) if isinstance(covariance, Grams) else np.arange(count)
            if not len(variables):
                return np.zeros((count, count))
            unfolding = tensor.prepared(tensor.box(variables, tile), tile).reshape(len(variables), -1).T
            return _widened(covariance.condense(unfolding), variables, count)

        tiles = list(tensor.tiles(count))
        for part in self._run(condense, tiles, len(tiles)):
            covariance.add(0, part)
        return covariance

    def _covariance(self, count: int, rows: int, columns: int) -> Covariance:
        return empty_covariance(count, rows, columns, self.tensor.dtype, self.resources, precise=self.precise)

    def _tasks(self, whole_axis: int | None = None, min_points: int = 1) -> list[tuple[Indices, Tile]]:
        return [
            (group, tile)
            for group in self.tensor.groups(np.arange(len(self.tensor.names)))
            for tile in self.tensor.tiles(len(group), whole_axis=whole_axis, min_points=min_points)
        ]

    def _run(self, work: Callable[[Task], Outcome], tasks: Iterable[Task], count: int) -> Iterator[Outcome]:
        for done, outcome in enumerate(self.workers.map(work, tasks), 1):
            yield outcome
            self.report(done / count)
