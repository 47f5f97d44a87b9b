"""NetCDF 3 and 4, with the CF conventions for time, coordinates, packing and missing values."""

import re
from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any

import netCDF4
import numpy as np

from hhodmd_engine.readers.arrays.entries import RECORDS, Contents, Entry, slabs
from hhodmd_engine.readers.arrays.keyed import read_contents
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.readers.vocabulary import is_time
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.description import MAX_VARIABLES

Variable = Any  # netCDF4.Variable, whose attributes are those of the file
_NAMES_SUPPORT = ("bounds", "coordinates", "cell_measures", "grid_mapping", "climatology")


def read(source: Source) -> Reading:
    with netCDF4.Dataset(source.path) as file:
        variables = list(_variables(file))
        source.check_members(len(variables))
        if file.data_model.startswith("NETCDF3"):
            source.check_length(_classic_length(file))
        named = {word for item in variables for name in _NAMES_SUPPORT for word in _attribute(item, name).split()}
        contents = Contents(kind="a NetCDF file", entries={}, siblings_are_variables=True)
        for variable in variables:
            key = _key(variable.group(), variable.name)
            if isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "iuf":
                contents.entries[key] = _entry(source, key, variable, variable.name in named)
            elif variable.dtype is str and variable.ndim == 1 and variable.size <= MAX_VARIABLES:
                contents.texts[key] = variable[:].tolist()
            elif variable.dtype == "S1" and variable.ndim == 2 and prod(variable.shape) <= BLOCK_BYTES:
                variable.set_auto_chartostring(False)
                contents.texts[key] = np.char.strip(netCDF4.chartostring(variable[:])).tolist()
            elif isinstance(variable.datatype, netCDF4.CompoundType):
                contents.unread[key] = RECORDS
        if "dt" in file.ncattrs() and (dt := np.asarray(file.getncattr("dt"))).dtype.kind in "iuf":
            contents.entries.setdefault("dt", Entry.of("dt", dt))
        return read_contents(source, contents)


def _variables(group: Any) -> Iterator[Variable]:
    yield from group.variables.values()
    for child in group.groups.values():
        yield from _variables(child)


def _key(group: Any, name: str) -> str:
    return f"{group.path}/{name}".lstrip("/")


def _attribute(variable: Variable, name: str) -> str:
    return str(variable.getncattr(name)) if name in variable.ncattrs() else ""


def _entry(source: Source, key: str, variable: Variable, is_named_by_others: bool) -> Entry:
    packing = [variable.getncattr(name) for name in ("scale_factor", "add_offset") if name in variable.ncattrs()]
    dtype = np.result_type(variable.dtype, np.float32, *packing)  # floating, so that masked cells can be NaN
    is_coordinate = variable.dimensions == (variable.name,)
    if is_coordinate and variable.dtype.itemsize == 8 and not packing:  # a float cannot hold every 64-bit time
        dtype = variable.dtype
    dimensions, measure = variable.get_dims(), re.search(r":\s*(\S+)", _attribute(variable, "cell_measures"))
    return Entry(
        key=key,
        shape=variable.shape,
        dtype=dtype,
        blocks=partial(_blocks, source, variable, dtype),
        unit=_attribute(variable, "units"),
        dimensions=tuple(_key(dimension.group(), dimension.name) for dimension in dimensions),
        time_axis=_time_axis(dimensions),
        supporting=is_named_by_others or is_coordinate,
        related=tuple(_key(variable.group(), name) for name in _attribute(variable, "coordinates").split()),
        weights_key=_key(variable.group(), measure[1]) if measure else None,
    )


def _time_axis(dimensions: tuple[Any, ...]) -> int | None:
    for axis, dimension in enumerate(dimensions):
        coordinate = dimension.group().variables.get(dimension.name)
        marks = [] if coordinate is None else [_attribute(coordinate, name) for name in ("axis", "standard_name")]
        dated = coordinate is not None and " since " in _attribute(coordinate, "units")
        if is_time(dimension.name) or "T" in marks or "time" in marks or dated:
            return axis
    unlimited = [axis for axis, dimension in enumerate(dimensions) if dimension.isunlimited()]
    return unlimited[0] if len(unlimited) == 1 else None


class _Filled:
    """A variable, unpacked by the library, whose slices have NaN for masked cells."""

    def __init__(self, variable: Variable, dtype: np.dtype) -> None:
        self.shape, self._variable, self._dtype = variable.shape, variable, dtype

    def __getitem__(self, index: Any) -> Array:
        block = self._variable[index]
        return np.asarray(block.astype(self._dtype).filled(np.nan) if np.ma.is_masked(block) else block, self._dtype)


def _blocks(source: Source, variable: Variable, dtype: np.dtype) -> Iterator[Array]:
    chunks = variable.chunking()
    return slabs(source, _Filled(variable, dtype), dtype, chunks if isinstance(chunks, list) else None)


def _classic_length(file: netCDF4.Dataset) -> int:
    """The least size of a whole NetCDF-3 file. The library silently reads zeros past the end of a shorter one."""
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8
    empty_list = 4 + count

    def counted(size: int) -> int:
        return count + size + -size % 4

    def attributes(item: Any) -> int:
        values = {name: item.getncattr(name, encoding="latin-1") for name in item.ncattrs()}
        sizes = {name: len(value) if isinstance(value, str | bytes) else value.nbytes for name, value in values.items()}
        return empty_list + sum(counted(len(name)) + 4 + counted(size) for name, size in sizes.items())

    unlimited = {name for name, dimension in file.dimensions.items() if dimension.isunlimited()}
    growing = {name for name, variable in file.variables.items() if unlimited.intersection(variable.dimensions)}
    length = 4 + count + 2 * empty_list + attributes(file) + sum(counted(len(name)) + count for name in file.dimensions)
    for name, variable in file.variables.items():
        length += counted(len(name)) + count * (2 + variable.ndim) + attributes(variable) + 4 + offset
        records = variable.shape[0] if name in growing else 1
        size = prod(variable.shape[name in growing :]) * variable.dtype.itemsize
        length += records * (size if growing == {name} else size + -size % 4)  # a lone record variable is not padded
    return length - 3  # nor need the very end be
