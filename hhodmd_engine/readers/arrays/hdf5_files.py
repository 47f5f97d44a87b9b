"""Opening an HDF5 file of any format built on it, with no way out of an upload."""

from importlib import import_module
from typing import Any

import h5py

from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.source import Source

Node = Any  # an h5py.Dataset or h5py.Group
_FIRST_PLUGIN = 256  # filters with lower numbers are part of HDF5

# netCDF4 points every HDF5 in the process at plugins that were built for its own copy of the library.
for _index in reversed(range(h5py.h5pl.size())):
    if b"netCDF4" in h5py.h5pl.get(_index):
        h5py.h5pl.remove(_index)


def open_file(source: Source) -> h5py.File:
    # Nothing is written, and a solver that still has the file open must not be locked out of it.
    return h5py.File(source.path, "r", locking=False)


def walk(source: Source, file: h5py.File) -> dict[str, Node]:
    """Every dataset and group by its path. For an upload, nothing may lead to another file."""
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
                found[prefix + name] = item
                groups.append((f"{prefix}{name}/", item))
    return found


def check_confined(source: Source) -> None:
    """Before another library opens the file."""
    if source.root is not None and h5py.is_hdf5(source.path):
        with open_file(source) as file:
            walk(source, file)


def _check_storage(source: Source, dataset: h5py.Dataset) -> None:
    if source.root is None:
        return
    if dataset.external:
        raise source.outside(dataset.external[0][0])
    if dataset.is_virtual and (others := {part.file_name for part in dataset.virtual_sources()} - {"."}):
        raise source.outside(others.pop())


def load_filters(dataset: h5py.Dataset) -> None:
    """zstd, blosc, lz4 and others come as plugins."""
    properties = dataset.id.get_create_plist()
    if any(properties.get_filter(index)[0] >= _FIRST_PLUGIN for index in range(properties.get_nfilters())):
        import_module("hdf5plugin")


def offset_in_file(source: Source, dataset: h5py.Dataset) -> int | None:
    """Where a dataset lies in this file just as NumPy would hold it, if it does."""
    plain = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    written = dataset.id.get_storage_size() == dataset.nbytes
    offset: int | None = dataset.id.get_offset()
    return offset if plain and written and dataset.file.filename == str(source.path) else None
