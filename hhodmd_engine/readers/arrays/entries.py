"""One view of the files that hold several named arrays: .npz, MATLAB, HDF5 and NetCDF."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.numbering import Family
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import tile_shape, tiles
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.errors import listing

RECORDS = "records and compound types are not read, so save each field as an array of its own"
MATLAB_OBJECTS = "strings, tables, sparse matrices and other objects are not read, so save their numbers as arrays"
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
    epoch: float = 0.0  # for times since a date: that date, in their unit since 1970
    calendar: str = ""
    supporting: bool = False  # the file marks it as coordinates, bounds or the like
    is_flag: bool = False  # the file marks it as saying something about another array's values
    unwritten: complex | None = None  # the value of whatever was reserved but never written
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
        return next((part for part in reversed(self.key.split("/")) if "*" not in part and "{" not in part), "")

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
        blocks = [block.reshape(-1) for block in self.blocks()]
        numbers = (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)).astype(self.dtype, copy=False)
        return numbers.reshape(self.shape, order="F" if self.fortran_order else "C")


@dataclass(frozen=True, kw_only=True)
class Contents:
    kind: str  # for messages, such as "an HDF5 file"
    entries: dict[str, Entry]
    texts: dict[str, list[str]] = field(default_factory=dict)  # arrays of strings, such as the variables' names
    unread: dict[str, str] = field(default_factory=dict)  # for what may be data but is not read: why, and the remedy
    siblings_are_variables: bool = False  # whether arrays of one shape are taken together unasked
    column_major: bool = False  # whether a flat list runs through a grid first index fastest, as in MATLAB

    def notes(self) -> list[str]:
        keys = defaultdict(list)
        for key, reason in self.unread.items():
            keys[reason].append(key)
        return [Caution(f"Left out {listing(keys[reason])}: {reason}.") for reason in keys]


def cell_key(key: str, index: int) -> str:
    """For the cells of a MATLAB cell array, and the fields of a struct array, counted from 1."""
    return f"{key}/{{{index + 1}}}"


def series(source: Source, family: Family, steps: Sequence[Entry]) -> Entry:
    """Arrays of one shape as one array, time first."""
    first = steps[0]
    return Entry(
        key=family.pattern,
        shape=(len(steps), *first.extents),
        dtype=np.result_type(*{step.dtype for step in steps}),
        blocks=lambda: (step.load(source) for step in steps),
        unit=first.unit,
        time_axis=0,
        is_flag=first.is_flag,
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
    tile = tile_shape(shape, chunks, dtype.itemsize)
    cut = next((axis for axis, length in enumerate(tile) if length > 1), len(shape) - 1)
    whole_rows = [*tile[: cut + 1], *shape[cut + 1 :]]
    if prod(whole_rows) * dtype.itemsize <= max(_MAX_SLAB_BYTES, prod(tile) * dtype.itemsize):
        yield from (array[index] for index in tiles(shape, whole_rows))
        return
    # The chunks run across the order wanted, as when each is a snapshot and time is last: sort them on disk.
    with TemporaryFile(dir=source.scratch) as file:
        staged = np.memmap(file, dtype, "w+", shape=shape)
        for index in tiles(shape, tile):
            staged[index] = array[index]
        yield from slabs(source, staged, dtype)
