"""MATLAB files up to v7, through SciPy, which loads one variable at a time."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Literal

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from hhodmd_engine.arrays import Array
from hhodmd_engine.description import MAX_VARIABLES
from hhodmd_engine.readers.entries import Contents, Entry
from hhodmd_engine.readers.keyed import read_contents
from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES

_FILE_HEADER, _TAG = 128, 8
_COMPRESSED, _COMPLEX_FLAG = 15, 0x800
_FLOAT_TAGS = {"single": 7, "double": 9}
_NUMERIC = {"double", "single", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


@dataclass(frozen=True)
class _Element:
    """What whosmat does not tell of a variable."""

    size: int  # unpacked
    is_complex: bool
    end: int | None  # where it ends in the file, unless it is compressed
    byte_order: Literal["<", ">"]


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
            start = file.read(min(length, 1024))
            start = zlib.decompressobj().decompress(start, 32) if kind == _COMPRESSED else tag + start
            size, flags = struct.unpack_from(f"{order}4xI8xI", start)
            yield _Element(size, bool(flags & _COMPLEX_FLAG), None if kind == _COMPRESSED else end, order)
            file.seek(end)


def _entry(source: Source, name: str, shape: tuple[int, ...], kind: str, element: _Element) -> Entry:
    dtype = (
        np.result_type(kind, np.complex64) if element.is_complex else np.dtype(kind).newbyteorder(element.byte_order)
    )
    return Entry(
        key=name,
        shape=tuple(map(int, shape)),
        dtype=dtype,
        blocks=partial(_blocks, source, name, element),
        fortran_order=True,
        offset=_offset(source, kind, prod(shape) * dtype.itemsize, element),
    )


def _offset(source: Source, kind: str, size: int, element: _Element) -> int | None:
    """The numbers end a variable, after a tag with their type: whole numbers may be stored in a smaller one."""
    if element.end is None or element.is_complex or kind not in _FLOAT_TAGS or not 0 < size < element.size:
        return None
    offset = element.end - size - -size % _TAG
    with source.path.open("rb") as file:
        file.seek(offset - _TAG)
        return (
            offset if struct.unpack(f"{element.byte_order}II", file.read(_TAG)) == (_FLOAT_TAGS[kind], size) else None
        )


def _load(source: Source, name: str, element: _Element) -> Any:
    source.check_size(element.size)
    return loadmat(source.path, appendmat=False, variable_names=[name])[name]


def _blocks(source: Source, name: str, element: _Element) -> Iterator[Array]:
    numbers = _load(source, name, element).reshape(-1, order="F")
    step = BLOCK_BYTES // numbers.itemsize
    return (numbers[start : start + step] for start in range(0, len(numbers), step))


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
    elif value.dtype.kind in "UO":
        cells = [np.asarray(cell) for cell in value.flat]
        if all(cell.dtype.kind == "U" and cell.size == 1 for cell in cells):
            contents.texts[key.rpartition("/")[2]] = [cell.item().rstrip() for cell in cells]
