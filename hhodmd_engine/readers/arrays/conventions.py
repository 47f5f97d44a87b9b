"""What attributes say of an array, by the CF conventions and by custom, in HDF5, NetCDF and zarr alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from hhodmd_engine.readers.arrays.entries import Contents, Entry
from hhodmd_engine.readers.vocabulary import is_sampling_rate, is_time, is_time_step
from hhodmd_engine.runtime.arrays import Array

Attributes = Mapping[str, Any]
PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_NAMES_SUPPORT = ("bounds", "coordinates", "cell_measures", "grid_mapping", "climatology")
_FLAG_MARKS = {"flag_values", "flag_masks", "flag_meanings"}


@dataclass(frozen=True)
class Attributed:
    entry: Entry
    attributes: Attributes


def texts(value: Any) -> list[str]:
    items = np.ravel(value).tolist()
    return [item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items]


def text(attributes: Attributes, name: str) -> str:
    found = texts(attributes.get(name, []))
    return found[0] if len(found) == 1 else ""


def add_arrays(contents: Contents, arrays: Sequence[Attributed], groups: Mapping[str, Attributes]) -> None:
    """`groups` has the attributes of each group by its key, which is empty for the file itself."""
    by_key = {array.entry.key: array.attributes for array in arrays}
    supporting = {key for array in arrays for name in _NAMES_SUPPORT for key in _keys_in(array, name)}
    ancillary = {key for array in arrays for key in _keys_in(array, "ancillary_variables")}
    for array in arrays:
        entry, attributes = array.entry, array.attributes
        timed = [axis for axis, key in enumerate(entry.dimensions) if is_time_dimension(key, by_key.get(key, {}))]
        unit = text(attributes, "units") or text(attributes, "unit")
        contents.entries[entry.key] = replace(
            entry,
            unit=unit,
            time_axis=timed[0] if timed else entry.time_axis,
            time=_time(attributes, groups.get(entry.group, {})),
            epoch=_epoch(unit, text(attributes, "calendar")),
            calendar=text(attributes, "calendar"),
            supporting=entry.supporting or entry.key in supporting or entry.dimensions == (entry.key,),
            is_flag=entry.key in ancillary or not _FLAG_MARKS.isdisjoint(attributes),
            related=tuple(_keys_in(array, "coordinates")),
            weights_key=next(iter(_keys_in(array, "cell_measures")), None),
        )
    _add_shared_attributes(contents, groups.get("", {}), [*groups.values(), *by_key.values()])


def _keys_in(array: Attributed, name: str) -> list[str]:
    """The arrays that an attribute names, as in "lat lon" or "area: cell_area"."""
    if name not in array.attributes:
        return []
    words = re.sub(r"\S+:", " ", text(array.attributes, name)).split()
    return [f"{array.entry.group}/{word}".lstrip("/") for word in words]


def is_time_dimension(key: str, coordinate: Attributes) -> bool:
    is_marked = text(coordinate, "axis") == "T" or text(coordinate, "standard_name") == "time"
    return is_time(key.rpartition("/")[2]) or is_marked or " since " in text(coordinate, "units")


def _time(*attribute_sets: Attributes) -> float | None:
    for attributes in attribute_sets:
        for name in filter(is_time, attributes):
            if (value := np.asarray(attributes[name])).size == 1:
                with suppress(ValueError, TypeError):
                    return float(texts(value)[0] if value.dtype.kind != "f" else str(value.flat[0]))
    return None


def _epoch(unit: str, calendar: str) -> float:
    if " since " in unit:
        cftime, calendar = import_module("cftime"), calendar or "standard"
        with suppress(ValueError):  # months have no fixed length
            start = cftime.num2date(0, unit, calendar)
            return float(cftime.date2num(start, f"{unit.split()[0]} since 1970-01-01", calendar))
    return 0.0


def _add_shared_attributes(contents: Contents, own: Attributes, holders: list[Attributes]) -> None:
    """The time step, the times or the names, where the file or all that state them agree."""
    for name in {name for holder in holders for name in holder}:
        if not (name in ("t0", "names", "variables") or is_time(name) or is_time_step(name) or is_sampling_rate(name)):
            continue
        values = [np.asarray(holder[name]) for holder in ([own] if name in own else holders) if name in holder]
        if not all(np.array_equal(value, values[0]) for value in values):
            continue
        if values[0].dtype.kind in "iuf":
            contents.entries.setdefault(name, Entry.of(name, values[0]))
        else:
            contents.texts.setdefault(name, texts(values[0]))


def unpacked(entry: Entry, attributes: Attributes) -> Entry:
    """With its scale and offset applied, and NaN for its missing values. netCDF4 does this itself."""
    packing = {name: np.squeeze(attributes[name])[()] for name in PACKING if name in attributes}
    packing = {name: value for name, value in packing.items() if np.all(value == value)}  # NaN needs no replacing
    bounds = attributes.get("valid_range", [attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)])
    low, high = (float(np.squeeze(bound)) for bound in bounds)
    if not packing and (low, high) == (-np.inf, np.inf):
        return entry
    decode = partial(_decode, packing, low, high)
    blank = decode(np.array([entry.unwritten or 0]).real.astype(entry.dtype))

    def blocks() -> Iterator[Array]:
        return map(decode, entry.blocks())

    return replace(entry, dtype=blank.dtype, blocks=blocks, offset=None, unwritten=blank[0])


def _decode(packing: dict[str, Any], low: float, high: float, block: Array) -> Array:
    xarray, flat = import_module("xarray"), block.reshape(-1)
    values: Array = xarray.decode_cf(xarray.Dataset({"values": ("index", flat, packing)}))["values"].to_numpy()
    if (low, high) != (-np.inf, np.inf):  # which xarray leaves to its users
        values = np.where((flat < low) | (flat > high), np.float32(np.nan), values)
    return values.reshape(block.shape)
