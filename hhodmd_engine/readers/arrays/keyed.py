"""From a file's named arrays to a reading: the data, with the times, names and coordinates that lie beside them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from hhodmd_engine.data.dataset import settle_axes, shaped
from hhodmd_engine.readers.arrays.choice import Catalogue
from hhodmd_engine.readers.arrays.companions import Companions
from hhodmd_engine.readers.arrays.entries import Contents, Entry
from hhodmd_engine.readers.reading import Facts, Mapped, Reading, component_names
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import write_values
from hhodmd_engine.readers.vocabulary import is_time
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.errors import DataError, listing

_SAYS_NOTHING = re.compile(r"|arr_\d+|data(set)?|array|tensor|values|snapshots|__xarray_\w+", re.IGNORECASE)
_VARIABLE_DIMENSIONS = {"variable", "variables", "var", "species", "component", "components", "field", "fields"}
_NAMES_KEYS = ("names", "variables", "variable_names", "var_names", "varnames", "species", "species_names")


def read_contents(source: Source, contents: Contents) -> Reading:
    catalogue = Catalogue(source, contents)
    entries = catalogue.data()
    dtype = np.result_type(*{entry.dtype for entry in entries})
    source.check_size(len(entries) * entries[0].size * dtype.itemsize)
    # A stand-in of the same shape shows any fault in the description before the long conversion.
    stand_in = _view(source, np.broadcast_to(np.zeros((), dtype), (len(entries), *entries[0].shape)))
    facts = _facts(catalogue, entries, stand_in)
    facts.dataset(stand_in, source.description)
    values = _values(source, entries, dtype)
    return Reading(values.viewed(_view(source, values.array)), facts)


def _view(source: Source, stack: Array) -> Array:
    """(array, ...) with the user's shape applied to each array, and no leading axis for a lone one."""
    first = shaped(stack[0], source.description)
    if len(stack) == 1:
        return first
    return stack.reshape((len(stack), *first.shape), order=source.description.order or "C", copy=False)


def _values(source: Source, entries: list[Entry], dtype: np.dtype) -> Mapped:
    """(array, ...), in the order that the first is stored in."""
    first = entries[0]
    stored = first.shape[::-1] if first.fortran_order else first.shape
    if len(entries) == 1 and first.offset is not None and first.offset % dtype.alignment == 0:
        source.check_length(first.offset + first.size * dtype.itemsize)
        values = Mapped.of(source.path, first.offset, (1, *stored), first.dtype)
    else:
        values = write_values(source, _blocks(source, entries), (len(entries), *stored), dtype)
    return values.viewed(values.array.transpose(0, *range(len(stored), 0, -1))) if first.fortran_order else values


def _blocks(source: Source, entries: list[Entry]) -> Iterator[Array]:
    for entry in entries:
        if entry.fortran_order != entries[0].fortran_order:
            yield entry.load(source).T if entries[0].fortran_order else entry.load(source)
        else:
            yield from entry.blocks()


def _facts(catalogue: Catalogue, entries: list[Entry], array: Array) -> Facts:
    source, contents, first = catalogue.source, catalogue.contents, entries[0]
    one = array if len(entries) == 1 else array[0]
    if source.description.shape is not None:
        first = replace(first, dimensions=(), time_axis=0 if first.steps else None)
    companions = Companions(catalogue, first)
    times, time_unit = companions.times(one.shape)
    time_axis = _time_axis(source, first, one.shape, times)
    if len(entries) == 1:
        time_axis, variable_axis, names = _axes(source, contents, first, one, time_axis)
    else:
        lone = source.description.model_copy(update={"time_axis": time_axis, "variable_axis": "none"})
        time_axis, variable_axis = settle_axes(one, lone)[0], None
        distinct = len({entry.name for entry in entries}) == len(entries)
        names = [entry.name if distinct else entry.key for entry in entries]
    if times is None:
        times = companions.times_from_step(one.shape[time_axis])
    space = {axis: length for axis, length in enumerate(one.shape) if axis not in (time_axis, variable_axis)}
    count = array.size // (one.shape[time_axis] * prod(space.values()))
    units = contents.texts.get("units", [])
    if len(units) != count:
        units = [entry.unit for entry in entries] * (count // len(entries))
    weights, geometry = companions.weights(tuple(space.values())), companions.geometry(space)
    return Facts(
        notes=[_note(contents, entries), *contents.notes(), *companions.notes(entries)],
        axes=(time_axis, variable_axis) if len(entries) == 1 else (time_axis + 1, 0),
        names=names,
        units=units,
        times=times,
        time_unit=time_unit,
        weights=weights,
        geometry=geometry,
    )


def _time_axis(source: Source, entry: Entry, shape: tuple[int, ...], times: Reals | None) -> int:
    if entry.steps:
        return 0
    if source.description.time_axis is not None:
        return source.description.time_axis
    if entry.time_axis is not None:
        return entry.time_axis
    named = [axis for axis, name in enumerate(entry.dimensions) if is_time(name.rpartition("/")[2])]
    fitting = named or [
        axis for axis, n in enumerate(shape) if (n == prod(shape) if times is None else n == len(times))
    ]
    if len(fitting) > 1:
        raise DataError(
            f"Axes {listing(fitting)} of {entry.key} {shape} could each be the time. Pick one with time_axis.",
            "time_axis",
        )
    return fitting[-1] if fitting else -1


def _axes(
    source: Source, contents: Contents, entry: Entry, array: Array, time_axis: int
) -> tuple[int, int | None, list[str] | None]:
    """The time axis, the variable axis and the file's names, for a lone array."""
    description = source.description.model_copy(update={"time_axis": time_axis})
    listed = next((contents.texts[key] for key in _NAMES_KEYS if key in contents.texts), None)
    name = "" if _SAYS_NOTHING.fullmatch(entry.name) else entry.name
    named_axis = next(
        (axis for axis, key in enumerate(entry.dimensions) if key in contents.texts or key in _VARIABLE_DIMENSIONS),
        None,
    )
    is_vector = bool(entry.steps and name and array.ndim > 2 and array.shape[-1] in (2, 3))
    if named_axis is not None:
        listed = contents.texts.get(entry.dimensions[named_axis], listed)
    elif is_vector:
        named_axis, listed = array.ndim - 1, component_names(name, array.shape[-1])
    if description.variable_axis is None:
        given = description.names or listed or ()
        fitting = [axis for axis, n in enumerate(array.shape) if n == len(given) and axis != time_axis % array.ndim]
        if named_axis is not None:
            description = description.model_copy(update={"variable_axis": named_axis})
        elif fitting and description.names is None:
            description = description.model_copy(update={"variable_axis": fitting[0] if len(fitting) == 1 else None})
            description = description.model_copy(update={"names": listed})
        elif (entry.dimensions or (entry.steps and name)) and len(description.names or ()) <= 1:
            description = description.model_copy(update={"variable_axis": "none"})
    time_axis, variable_axis = settle_axes(array, description)
    count = 1 if variable_axis is None else array.shape[variable_axis]
    if listed is not None and len(listed) == count:
        return time_axis, variable_axis, listed
    return time_axis, variable_axis, [name] if name and count == 1 else None


def _note(contents: Contents, entries: list[Entry]) -> str:
    keys, first = listing(entry.key for entry in entries), entries[0]
    if first.steps:
        return f"Read {keys} from {contents.kind}, as {len(first.steps)} steps of shape {first.shape[1:]}."
    return f"Read {keys} {first.shape} from {contents.kind}{', as one variable each' if len(entries) > 1 else ''}."
