"""Passes on a Dask cluster: each region is worked on where its chunk is, and only the outcome travels."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from hhodmd_engine.data.passes import Passes, Region, ThreadedPasses
from hhodmd_engine.data.tensor import Tensor, Tile
from hhodmd_engine.data.values import Box, edges_of, is_dask
from hhodmd_engine.runtime.arrays import Array, Indices
from hhodmd_engine.runtime.mapped import MappedView
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Outcome, Workers
from hhodmd_engine.schema.errors import DataError
from hhodmd_engine.version import __version__

_CONNECT_SECONDS = 10


def passes_over(tensor: Tensor, workers: Workers, resources: Resources) -> Passes:
    """A Dask array goes to the active cluster, if there is one. A mapped file goes only to one that is named."""
    reachable = is_dask(tensor.values) or MappedView.of(tensor.values) is not None
    if resources.dask_scheduler and reachable:
        return _DaskPasses(tensor, connected(resources.dask_scheduler))
    if is_dask(tensor.values) and (distributed := sys.modules.get("distributed")):
        with suppress(ValueError):  # there is no client
            return _DaskPasses(tensor, distributed.default_client())
    return ThreadedPasses(tensor, workers)


@cache
def connected(scheduler: str) -> Any:
    """Raises OSError if it does not answer."""
    from distributed import Client

    return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]


@dataclass(frozen=True, eq=False)
class _DaskPasses:
    tensor: Tensor
    client: Any

    def regions(self, variables: Indices) -> list[Region]:
        tensor = self.tensor
        if not is_dask(tensor.values):
            return ThreadedPasses(tensor, Workers()).regions(variables)
        sides = [[slice(*ends) for ends in pairwise(self._edges[1 + axis].tolist())] for axis in tensor.axis_order]
        chunks = np.searchsorted(self._edges[0], tensor.rows[variables], "right")
        groups = np.split(variables, np.flatnonzero(np.diff(chunks)) + 1)
        filled = [[side for side in along if side.stop > side.start] for along in sides]
        return [Region(tensor, group, box) for group in groups for box in product(*filled)]

    def map(self, work: Callable[..., Outcome], regions: list[Region], *given: Array) -> Iterator[Outcome]:
        from dask.delayed import delayed

        def once(value: object) -> Any:
            return delayed(value, traverse=False)

        @cache
        def given_to(variables: tuple[int, ...]) -> Any:
            return once([each[list(variables)] for each in given])

        job = once(_Job(work, self.tensor.over(np.zeros((2, 2))), __version__))
        tasks = [
            delayed(_run)(job, each.variables, each.box, *self._source(each), given_to(tuple(each.variables)))
            for each in regions
        ]
        futures = deque(self.client.compute(tasks))
        try:
            while futures:  # in order, so that sums do not depend on timing
                yield futures[0].result()
                futures.popleft()
        finally:
            self.client.cancel(list(futures))

    def _source(self, region: Region) -> tuple[Any, Box | None]:
        """What holds a region's values, and which box of them that is."""
        if not is_dask(self.tensor.values):
            return MappedView.of(self.tensor.values), None
        starts = [
            self.tensor.rows[region.variables[0]],
            *(region.box[at].start for at in np.argsort(self.tensor.axis_order)),
            0,
        ]
        chunk = [
            int(np.searchsorted(edges, start, "right")) - 1 for edges, start in zip(self._edges, starts, strict=True)
        ]
        origin = tuple(slice(*edges[at : at + 2].tolist()) for edges, at in zip(self._edges, chunk, strict=True))
        return self._chunks[tuple(chunk)], origin

    @cached_property
    def _array(self) -> Any:
        """With every snapshot of a point in one chunk. If it is not so already, Dask moves the values in each pass."""
        array: Any = self.tensor.values
        return array if array.numblocks[-1] == 1 else array.rechunk((array.chunks[0], *["auto"] * (array.ndim - 2), -1))

    @cached_property
    def _edges(self) -> list[Indices]:
        return edges_of(self._array)

    @cached_property
    def _chunks(self) -> Array:
        return self._array.to_delayed()  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class _Job:
    work: Callable[..., Any]
    tensor: Tensor  # without its values
    version: str


def _run(job: _Job, variables: Indices, box: Tile, source: Any, origin: Box | None, given: list[Array]) -> Any:
    if job.version != __version__:
        raise DataError(f"A Dask worker has hhodmd {__version__}, and the analysis {job.version}. Install one version.")
    array = source.opened() if isinstance(source, MappedView) else source
    return job.work(Region(job.tensor.over(array, origin), variables, box), *given)
