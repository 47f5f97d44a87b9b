"""The passes over the tensor that make its sketch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from hhodmd_engine.data.tensor import Tensor, Tile, shape_of
from hhodmd_engine.runtime.arrays import Array, Indices, Reals
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Outcome, Task, Workers
from hhodmd_engine.sketch.active import ActivePoints
from hhodmd_engine.sketch.covariance import Covariance, Grams, Rows, empty_covariance
from hhodmd_engine.sketch.sketch import NEGLIGIBLE, Sketch
from hhodmd_engine.sketch.statistics import Statistics, scan

LONGEST_TRUNCATED_AXIS = 2000

Report = Callable[[float], None]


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

    sketch = passes(0).over_time()
    sketch.statistics.varying(tensor)  # refuse unusable data before the other passes
    if axes:
        active = ActivePoints.of(sketch, tensor.space)
        for number, axis in enumerate(axes, 1):
            each = passes(number)
            sketch.axes[axis] = each.over_space(active, axis - 1) if axis else each.over_variables(active)
    return sketch


def block_sketch(
    tensor: Tensor, variables: Indices, tile: Tile, block: Array, form: Covariance, peaks: Reals
) -> Sketch:
    """Of one block. `peaks` are lower bounds on each variable's largest range, against which points are negligible."""
    statistics, means, sizes = scan(tensor, variables, tile, block)
    counted = (sizes > NEGLIGIBLE * np.maximum(sizes.max(axis=1), peaks)[:, None]) | (not isinstance(form, Grams))
    time = form.of([tensor.prepared_rows(*each, tile) for each in zip(block, means, counted, strict=True)])
    if tensor.center:
        statistics = replace(statistics, fluctuation=time.energies())
    with np.errstate(divide="ignore"):
        activity = np.where(np.isnan(means), np.nan, np.log(sizes)).astype(np.float32)
    return Sketch(statistics=statistics, time=time, activity=activity)


def _widened(part: Covariance, columns: Indices | slice, width: int) -> Covariance:
    """From the Gram matrices of some columns to those of them all, the others being zero."""
    if part.matrices.shape[2] == width:
        return part
    whole = np.zeros((len(part.matrices), width, width), part.matrices.dtype)
    whole[:, *((columns, columns) if isinstance(columns, slice) else np.ix_(columns, columns))] = part.matrices
    return replace(part, matrices=whole)


@dataclass(frozen=True)
class _Pass:
    tensor: Tensor
    workers: Workers
    resources: Resources
    precise: bool
    report: Report

    def over_time(self) -> Sketch:
        tensor, count = self.tensor, len(self.tensor.names)
        sketch = Sketch(
            statistics=Statistics.empty(count, tensor.dtype),
            time=self._covariance(count, tensor.points, tensor.snapshot_count),
            activity=self.resources.zeros((count, tensor.points), np.float32),
        )
        peaks = np.zeros(count)

        def work(task: tuple[Indices, Tile, Reals]) -> list[tuple[Sketch, Indices, slice]]:
            group, tile, known = task
            return [
                (block_sketch(tensor, some, tile, block, sketch.time, known[some]), some, tensor.run_of(tile))
                for some, block in tensor.blocks(group, tile)
            ]

        # A block with fewer rows than columns would cost more to add than to condense.
        tasks = self._tasks(min_points=1 if isinstance(sketch.time, Rows) else min(tensor.snapshot_count, 2048))
        # Each task gets the peaks as they stand when it is handed out, which does not depend on timing.
        for parts in self._run(work, ((*task, peaks.copy()) for task in tasks), len(tasks)):
            for part, variables, points in parts:
                sketch.merge(part, variables, points)
                peaks[variables] = np.fmax(peaks[variables], np.exp(np.fmax.reduce(part.activity, axis=1), dtype=float))
        return sketch

    def over_space(self, active: ActivePoints, axis: int) -> Covariance:
        tensor, length = self.tensor, self.tensor.space[axis]
        covariance = self._covariance(len(tensor.names), tensor.points // length * tensor.snapshot_count, length)

        def condense(task: tuple[Indices, Tile]) -> Covariance | None:
            variables, whole = task
            if (tile := active.crop(variables, whole) if isinstance(covariance, Grams) else whole) is None:
                return None
            boxes = tensor.prepared(tensor.box(variables, tile), tile)
            unfoldings = [np.moveaxis(box, axis, 0).reshape(box.shape[axis], -1).T for box in boxes]
            return _widened(covariance.of(unfoldings), tile[axis], length)

        tasks, filled = self._tasks(whole_axis=axis), np.zeros(len(tensor.names), int)
        for (variables, tile), part in zip(tasks, self._run(condense, tasks, len(tasks)), strict=True):
            if part:
                covariance.merge(part, variables, filled[variables[0]])
            filled[variables] += prod(shape_of(tile)) // length * tensor.snapshot_count
        return covariance

    def over_variables(self, active: ActivePoints) -> Covariance:
        tensor, count = self.tensor, len(self.tensor.names)
        covariance = self._covariance(1, tensor.points * tensor.snapshot_count, count)

        def condense(tile: Tile) -> Covariance | None:
            variables = active.variables(tile) if isinstance(covariance, Grams) else np.arange(count)
            if not len(variables):
                return None
            unfolding = tensor.prepared(tensor.box(variables, tile), tile).reshape(len(variables), -1).T
            return _widened(covariance.of([unfolding]), variables, count)

        tiles = list(tensor.tiles(count))
        for tile, part in zip(tiles, self._run(condense, tiles, len(tiles)), strict=True):
            if part:
                covariance.merge(part, np.array([0]), tensor.run_of(tile).start * tensor.snapshot_count)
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
