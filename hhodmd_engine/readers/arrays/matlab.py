"""MATLAB files up to v7, listed by SciPy. It can only load a variable whole, so arrays of numbers are streamed here."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, BinaryIO, Literal

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from hhodmd_engine.readers.arrays.entries import CELLS, Contents, Entry
from hhodmd_engine.readers.arrays.keyed import read_contents
from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.description import MAX_VARIABLES

_FILE_HEADER, _TAG = 128, 8
_COMPRESSED, _COMPLEX_FLAG = 15, 0x800
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_PARTS_BEFORE_NUMBERS = 3  # flags, shape and name
_NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


@dataclass(frozen=True)
class _Element:
    """What whosmat does not tell of a variable."""

    size: int  # unpacked
    is_complex: bool
    start: int  # in the file, of its compressed bytes or else of its tag
    is_compressed: bool
    byte_order: Literal["<", ">"]


class _Stream:
    """The parts of one variable, in order, unpacked as they are read."""

    def __init__(self, file: BinaryIO, element: _Element) -> None:
        file.seek(element.start)
        self._file, self._order, self._left = file, element.byte_order, element.size + _TAG
        self._unpacker = zlib.decompressobj() if element.is_compressed else None
        self._read(_TAG)
        for _ in range(_PARTS_BEFORE_NUMBERS):
            self.skip_part()

    def next_tag(self) -> tuple[int, int]:
        """The type and length of the next part. One of up to 4 bytes lies within its tag."""
        self._read(self._left % _TAG)  # the padding of the part before
        length, kind = divmod(struct.unpack(f"{self._order}I", self._read(4))[0], 2**16)
        return kind, length or struct.unpack(f"{self._order}I", self._read(4))[0]

    def skip_part(self) -> None:
        self._skip(self.next_tag()[1])

    def numbers(self, count: int, step: int) -> Iterator[Array]:
        """The next part. Whole numbers may be stored in a smaller type than the variable's."""
        kind, length = self.next_tag()
        dtype = np.dtype(self._order + _STORED_TYPES[kind])
        if length != count * dtype.itemsize:
            raise ValueError(f"a variable of {count} numbers has {length} bytes")
        for start in range(0, count, step):
            yield np.frombuffer(self._read(min(step, count - start) * dtype.itemsize), dtype)

    def finish(self) -> None:
        """zlib compares its checksum only at the end."""
        self._skip(self._left)
        while self._unpacker is not None and not self._unpacker.eof:
            if self._some(1):
                raise ValueError("a variable is longer than it states")

    def _skip(self, size: int) -> None:
        for start in range(0, size, BLOCK_BYTES):
            self._read(min(BLOCK_BYTES, size - start))

    def _read(self, size: int) -> bytes:
        if size > self._left:
            raise ValueError("a variable is longer than it states")
        self._left -= size
        pieces = []
        while size:
            pieces.append(self._some(size))
            size -= len(pieces[-1])
        return b"".join(pieces)

    def _some(self, most: int) -> bytes:
        if self._unpacker is None:
            data = unpacked = self._file.read(most)
        else:
            data = b"" if self._unpacker.eof else self._unpacker.unconsumed_tail or self._file.read(2**18)
            unpacked = self._unpacker.decompress(data, most)
        if not (data or unpacked):
            raise EOFError("a variable ends early")
        return unpacked


def read(source: Source) -> Reading:
    elements = list(_elements(source))
    contents = Contents(kind="a MATLAB file", entries={})
    try:
        for (name, shape, kind), element in zip(whosmat(source.path, appendmat=False), elements, strict=True):
            may_be_names = kind in ("char", "cell") and element.size <= BLOCK_BYTES and prod(shape) <= MAX_VARIABLES
            if kind in _NUMERIC:
                contents.entries[name] = _entry(source, name, shape, kind, element)
            elif may_be_names or (kind == "struct" and prod(shape) == 1):
                _add(source, contents, name, _load(source, name, element))
            elif kind in ("cell", "struct"):
                contents.unread[name] = CELLS
        return read_contents(source, contents)
    except MatReadError as error:
        raise ValueError(str(error)) from error


def _elements(source: Source) -> Iterator[_Element]:
    with source.path.open("rb") as file:
        order: Literal["<", ">"] = "<" if file.read(_FILE_HEADER).endswith(b"IM") else ">"
        count = 0
        while tag := file.read(_TAG):
            source.check_members(count := count + 1)
            kind, length = struct.unpack(f"{order}II", tag)
            source.check_length(end := file.tell() + length)
            is_compressed = kind == _COMPRESSED
            start = file.tell() if is_compressed else file.tell() - _TAG
            first = file.read(min(length, 1024))
            first = zlib.decompressobj().decompress(first, 32) if is_compressed else tag + first
            size, flags = struct.unpack_from(f"{order}4xI8xI", first)
            yield _Element(size, bool(flags & _COMPLEX_FLAG), start, is_compressed, order)
            file.seek(end)


def _entry(source: Source, name: str, shape: tuple[int, ...], kind: str, element: _Element) -> Entry:
    dtype = (
        np.result_type(kind, np.complex64) if element.is_complex else np.dtype(kind).newbyteorder(element.byte_order)
    )
    return Entry(
        key=name,
        shape=tuple(map(int, shape)),
        dtype=dtype,
        blocks=partial(_blocks, source, prod(shape), element),
        fortran_order=True,
        offset=_offset(source, prod(shape), dtype, element),
    )


def _offset(source: Source, count: int, dtype: np.dtype, element: _Element) -> int | None:
    if element.is_compressed or element.is_complex:
        return None
    with source.path.open("rb") as file:
        kind, length = _Stream(file, element).next_tag()
        is_plain = np.dtype(element.byte_order + _STORED_TYPES[kind]) == dtype and length == count * dtype.itemsize
        return file.tell() if is_plain else None


def _load(source: Source, name: str, element: _Element) -> Any:
    source.check_size(element.size)
    return loadmat(source.path, appendmat=False, variable_names=[name])[name]


def _blocks(source: Source, count: int, element: _Element) -> Iterator[Array]:
    """All the imaginary parts follow all the real ones, so a second stream runs ahead for them."""
    source.check_size(element.size)
    step = BLOCK_BYTES // np.dtype(float).itemsize
    with source.path.open("rb") as file, source.path.open("rb") as ahead:
        stream = _Stream(file, element)
        blocks = stream.numbers(count, step)
        if element.is_complex:
            stream = _Stream(ahead, element)
            stream.skip_part()
            blocks = (
                real + 1j * imaginary for real, imaginary in zip(blocks, stream.numbers(count, step), strict=True)
            )
        yield from blocks
        stream.finish()


def _add(source: Source, contents: Contents, key: str, value: Any) -> None:
    """Add a loaded variable: strings, a cell array of strings, or a struct with all its fields."""
    check_nesting(key.count("/"), source.name)
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            _add(source, contents, f"{key}/{field}", value.flat[0][field])
    elif value.dtype.kind in "iufc":
        contents.entries[key] = Entry.of(key, value)
    elif value.dtype.names and value.size:
        contents.unread[key] = CELLS
    elif value.dtype.kind in "UO":
        cells = [np.asarray(cell) for cell in value.flat]
        if all(cell.dtype.kind == "U" and cell.size == 1 for cell in cells):
            contents.texts[key.rpartition("/")[2]] = [cell.item().rstrip() for cell in cells]
        elif value.dtype.kind == "O":
            contents.unread[key] = CELLS
