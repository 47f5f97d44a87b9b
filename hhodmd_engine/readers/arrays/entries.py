"""One view of the files that hold several named arrays: .npz, MATLAB, HDF5 and NetCDF."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from math import prod
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.numbering import Family
from hhodmd_engine.readers.reading import component_names
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.errors import listing

RECORDS = "records and compound types are not read, so save each field as an array of its own"
CELLS = "cell and struct arrays are not read, so stack them in MATLAB, as with cat(3, c{:}) or cat(3, s.u)"
_MAX_SLAB_BYTES = 128 * 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """An array of numbers that has not been read yet."""

    key: str  # with / between groups
    shape: tuple[int, ...]
    dtype: np.dtype
    blocks: Callable[[], Iterable[Array]]  # all its numbers, in the order that they are stored
    fortran_order: bool = False
    offset: int | None = None  # where they start in the file, if they lie there as plain numbers
    unit: str = ""
    dimensions: tuple[str, ...] = ()  # the name of each axis
    time_axis: int | None = None
    time: float | None = None  # of a single snapshot
    supporting: bool = False  # the file marks it as coordinates, bounds or the like
    related: tuple[str, ...] = ()  # the keys that the file gives for the positions of its points
    weights_key: str | None = None
    family: Family | None = None  # set, with steps, where each snapshot is an array of its own
    steps: tuple["Entry", ...] = ()

    @classmethod
    def of(cls, key: str, array: Array) -> "Entry":
        """For numbers that are in memory already, in Fortran order or any other."""
        return cls(key=key, shape=array.shape, dtype=array.dtype, blocks=lambda: [array.T], fortran_order=True)

    @property
    def name(self) -> str:
        """The last part of the key that is not a step's number; empty if there is none."""
        return next((part for part in reversed(self.key.split("/")) if "*" not in part), "")

    @property
    def group(self) -> str:
        return self.key.rpartition("/")[0]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def extents(self) -> tuple[int, ...]:
        """The shape without axes of length one, which MATLAB gives every vector."""
        return tuple(length for length in self.shape if length != 1)

    def load(self, source: Source) -> Array:
        source.check_size(self.size * self.dtype.itemsize)
        numbers = np.concatenate([block.reshape(-1) for block in self.blocks()])
        return numbers.reshape(self.shape, order="F" if self.fortran_order else "C")

    def as_vector_components(self) -> list["Entry"]:
        """A series of (point, component) snapshots as one series for each component."""
        return [
            replace(self, key=key, shape=self.shape[:-1], blocks=partial(self._component, index))
            for index, key in enumerate(component_names(self.key, self.shape[-1]))
        ]

    def _component(self, index: int) -> Iterator[Array]:
        return (snapshot[..., index] for snapshot in self.blocks())


@dataclass(frozen=True, kw_only=True)
class Contents:
    kind: str  # for messages, such as "an HDF5 file"
    entries: dict[str, Entry]
    texts: dict[str, list[str]] = field(default_factory=dict)  # arrays of strings, such as the variables' names
    unread: dict[str, str] = field(default_factory=dict)  # for what may be data but is not read: why, and the remedy
    siblings_are_variables: bool = False  # whether arrays of one shape are taken together unasked

    def notes(self) -> list[str]:
        keys = defaultdict(list)
        for key, reason in self.unread.items():
            keys[reason].append(key)
        return [Caution(f"Left out {listing(keys[reason])}: {reason}.") for reason in keys]


def series(source: Source, family: Family, steps: Sequence[Entry]) -> Entry:
    """Arrays of one shape as one array, time first."""
    first = steps[0]
    shape = first.shape[:-1] if first.shape[-1:] == (1,) else first.shape
    return Entry(
        key=family.pattern,
        shape=(len(steps), *shape),
        dtype=np.result_type(*{step.dtype for step in steps}),
        blocks=lambda: (step.load(source) for step in steps),
        unit=first.unit,
        time_axis=0,
        family=family,
        steps=tuple(steps),
    )


def slabs(source: Source, array: Any, dtype: np.dtype, chunks: Sequence[int] | None = None) -> Iterator[Array]:
    """Whatever slices like an array, in C order and bounded memory, with each compressed chunk unpacked once."""
    shape = tuple(array.shape)
    if not shape:
        yield np.asarray(array[...])
        return
    chunks = chunks or [1] * len(shape)
    source.check_size(prod(chunks) * dtype.itemsize)
    tile = _tile(shape, chunks, dtype.itemsize)
    cut = next((axis for axis, length in enumerate(tile) if length > 1), len(shape) - 1)
    whole_rows = [*tile[: cut + 1], *shape[cut + 1 :]]
    if prod(whole_rows) * dtype.itemsize <= max(_MAX_SLAB_BYTES, prod(tile) * dtype.itemsize):
        yield from (array[index] for index in _indices(shape, whole_rows))
        return
    # The chunks run across the order wanted, as when each is a snapshot and time is last: sort them on disk.
    with TemporaryFile(dir=source.scratch) as file:
        staged = np.memmap(file, dtype, "w+", shape=shape)
        for index in _indices(shape, tile):
            staged[index] = array[index]
        yield from slabs(source, staged, dtype)


def _tile(shape: Sequence[int], chunks: Sequence[int], itemsize: int) -> list[int]:
    """Whole chunks, added along the last axes first until they fill a block."""
    tile = [min(chunk, length) for chunk, length in zip(chunks, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        tile[axis] = min(shape[axis], tile[axis] * max(1, BLOCK_BYTES // (prod(tile) * itemsize)))
    return tile


def _indices(shape: Sequence[int], tile: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    for starts in product(*(range(0, length, step) for length, step in zip(shape, tile, strict=True))):
        yield tuple(slice(start, start + step) for start, step in zip(starts, tile, strict=True))
