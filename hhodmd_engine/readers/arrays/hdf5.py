"""HDF5, and the two formats built on it: MATLAB v7.3 and NetCDF-4."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import h5py
import numpy as np

from hhodmd_engine.readers.arrays.entries import CELLS, RECORDS, Contents, Entry, slabs
from hhodmd_engine.readers.arrays.keyed import read_contents
from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.signatures import head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.readers.vocabulary import is_time
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.description import MAX_VARIABLES

_NETCDF_MARKS = {"_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates"}
_MAX_TEXT = 200 * MAX_VARIABLES


def read(source: Source) -> Reading:
    # Nothing is written, and a solver that still has the file open must not be locked out of it.
    with h5py.File(source.path, "r", locking=False) as file:
        datasets = _datasets(source, file)
        if head(source.path).startswith(b"MATLAB"):
            return read_contents(source, _matlab_contents(source, file, datasets))
        if all(_NETCDF_MARKS.isdisjoint(item.attrs) for item in (file, *datasets.values())):
            return read_contents(source, _contents(source, file, datasets))
    reading: Reading = import_module(f"{__package__}.netcdf").read(source)
    return reading


def _datasets(source: Source, file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every dataset by its path. For an upload, nothing may lead to another file."""
    found, seen, count = {}, {file.id}, 0
    groups = [("", file)]
    while groups:
        prefix, group = groups.pop()
        check_nesting(prefix.count("/"), source.name)
        source.check_members(count := count + len(group))
        for name in group:
            link = group.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink) and source.root is not None:
                raise source.outside(link.filename)
            if isinstance(link, h5py.SoftLink):  # a second name for what the walk finds anyway
                continue
            item = group[name]
            if isinstance(item, h5py.Dataset):
                _check_storage(source, item)
                found[prefix + name] = item
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                groups.append((f"{prefix}{name}/", item))
    return found


def _check_storage(source: Source, dataset: h5py.Dataset) -> None:
    if source.root is None:
        return
    if dataset.external:
        raise source.outside(dataset.external[0][0])
    if dataset.is_virtual and (others := {part.file_name for part in dataset.virtual_sources()} - {"."}):
        raise source.outside(others.pop())


def _contents(source: Source, file: h5py.File, datasets: dict[str, h5py.Dataset]) -> Contents:
    contents = Contents(kind="an HDF5 file", entries={}, siblings_are_variables=True)
    for key, dataset in datasets.items():
        if dataset.shape is None:
            continue
        if dataset.dtype.kind in "biufc":
            contents.entries[key] = _entry(source, key, dataset)
        elif h5py.check_string_dtype(dataset.dtype) and dataset.size <= MAX_VARIABLES and dataset.nbytes <= BLOCK_BYTES:
            contents.texts[key] = contents.texts[key.rpartition("/")[2]] = _texts(dataset[()])
        elif dataset.dtype.names:
            contents.unread[key] = RECORDS
    for name in ("dt", "t0", "names", "variables"):
        holders = [file] if name in file.attrs else [dataset for dataset in datasets.values() if name in dataset.attrs]
        values = [np.asarray(holder.attrs[name]) for holder in holders]
        if not values or not all(np.array_equal(value, values[0]) for value in values):
            continue
        if values[0].dtype.kind in "iuf":
            contents.entries.setdefault(name, Entry.of(name, values[0]))
        else:
            contents.texts.setdefault(name, _texts(values[0]))
    return contents


def _entry(source: Source, key: str, dataset: h5py.Dataset) -> Entry:
    attributes = dataset.attrs
    has_dimensions = "DIMENSION_LIST" in attributes or "DIMENSION_LABELS" in attributes
    unit = _texts(attributes.get("units", attributes.get("unit", "")))
    return Entry(
        key=key,
        shape=dataset.shape,
        dtype=dataset.dtype,
        blocks=partial(slabs, source, dataset, dataset.dtype, dataset.chunks),
        offset=_offset(source, dataset),
        unit=unit[0] if len(unit) == 1 else "",
        dimensions=tuple(axis[0].name[1:] if len(axis) else axis.label for axis in dataset.dims if has_dimensions),
        time=_time(attributes, dataset.parent.attrs),
        supporting=dataset.is_scale,
    )


def _offset(source: Source, dataset: h5py.Dataset) -> int | None:
    """Where a dataset lies in this file just as NumPy would hold it, if it does."""
    plain = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    written = dataset.id.get_storage_size() == dataset.nbytes
    offset: int | None = dataset.id.get_offset()
    return offset if plain and written and dataset.file.filename == str(source.path) else None


def _time(*attribute_sets: h5py.AttributeManager) -> float | None:
    for attributes in attribute_sets:
        for name in filter(is_time, attributes):
            if (value := np.asarray(attributes[name])).size == 1 and value.dtype.kind in "iuf":
                return float(value.item())
    return None


def _texts(value: Any) -> list[str]:
    items = np.ravel(value).tolist()
    return [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items]


def _matlab_contents(source: Source, file: h5py.File, datasets: dict[str, h5py.Dataset]) -> Contents:
    """MATLAB stores an array with its axes reversed, which is Fortran order."""
    contents = Contents(kind="a MATLAB v7.3 file", entries={})
    for key, dataset in datasets.items():
        if key.startswith("#") or "MATLAB_empty" in dataset.attrs or "MATLAB_sparse" in dataset.parent.attrs:
            continue
        if _is_characters(dataset):
            contents.texts[key] = _rows(dataset)
        elif h5py.check_ref_dtype(dataset.dtype):
            cells = [file[reference] for reference in dataset[()].flat] if dataset.size <= MAX_VARIABLES else []
            if cells and all(map(_is_characters, cells)) and sum(cell.size for cell in cells) <= _MAX_TEXT:
                contents.texts[key] = ["".join(_rows(cell)) for cell in cells]
            else:
                contents.unread[key] = CELLS
        elif dataset.dtype.names == ("real", "imag"):
            dtype = np.result_type(dataset.dtype["real"], np.complex64)
            blocks = partial(_complex_blocks, source, dataset)
            contents.entries[key] = Entry(
                key=key, shape=dataset.shape[::-1], dtype=dtype, blocks=blocks, fortran_order=True
            )
        elif dataset.dtype.kind in "biuf" and "MATLAB_object_decode" not in dataset.attrs:
            contents.entries[key] = replace(_entry(source, key, dataset), shape=dataset.shape[::-1], fortran_order=True)
    return contents


def _is_characters(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and _texts(item.attrs.get("MATLAB_class", "")) == ["char"]


def _rows(characters: h5py.Dataset) -> list[str]:
    if "MATLAB_empty" in characters.attrs or characters.size > _MAX_TEXT:
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip() for row in characters[()].T]


def _complex_blocks(source: Source, dataset: h5py.Dataset) -> Iterator[Array]:
    return (block["real"] + 1j * block["imag"] for block in slabs(source, dataset, dataset.dtype, dataset.chunks))
