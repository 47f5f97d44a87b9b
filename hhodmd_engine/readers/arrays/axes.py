"""Which axis of a file's array is the time, and which lists the variables."""

import re
from math import prod

from hhodmd_engine.data.dataset import settle_axes
from hhodmd_engine.data.timeline import MIN_SNAPSHOTS
from hhodmd_engine.readers.arrays.choice import Catalogue
from hhodmd_engine.readers.arrays.companions import Companions
from hhodmd_engine.readers.arrays.entries import Contents, Entry
from hhodmd_engine.readers.reading import component_names
from hhodmd_engine.readers.vocabulary import coordinate_index
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.errors import DataError, listing

_SAYS_NOTHING = re.compile(r"|arr_\d+|data(set)?|array|tensor|values|snapshots|__xarray_\w+", re.IGNORECASE)
VARIABLE_DIMENSIONS = {"variable", "variables", "var", "species", "component", "components", "field", "fields"}
_NAMES_KEYS = ("names", "variables", "variable_names", "var_names", "varnames", "species", "species_names")
_SEND_ALL = "Send the files of every time together, as a folder, zip or tar."


def find_time_axis(
    catalogue: Catalogue, companions: Companions, entry: Entry, shape: tuple[int, ...], times: Reals | None
) -> int | None:
    """As given, or as the file shows; None where nothing shows it."""
    name, given = catalogue.source.name, catalogue.source.description.time_axis
    if (stated := entry.time_axis) is not None and entry.dimensions and shape[stated] < MIN_SNAPSHOTS:
        raise DataError(f"{name} holds {shape[stated]} snapshot(s), and DMD needs {MIN_SNAPSHOTS}. {_SEND_ALL}")
    if given is not None and stated is not None and times is not None and given % len(shape) != stated:
        raise DataError(
            f"time_axis={given} was given, but {name} has its times along axis {stated} of {entry.key} {shape}. "
            "Leave time_axis out.",
            "time_axis",
        )
    if given is not None or stated is not None:
        return stated if given is None else given
    if times is None:
        _check_not_contradicted(catalogue, companions, entry, shape)
    spatial = companions.spatial_axes(shape)
    fitting = [axis for axis, n in enumerate(shape) if (n == prod(shape) if times is None else n == len(times))]
    if not fitting and times is None and len(shape) - 1 in spatial:
        fitting = [axis for axis, n in enumerate(shape) if axis not in spatial and n >= MIN_SNAPSHOTS]
        if not fitting:
            raise DataError(f"Every axis of {entry.key} {shape} is a position, so {name} is one snapshot. {_SEND_ALL}")
    if len(fitting) > 1:
        raise DataError(
            f"Axes {listing(fitting)} of {entry.key} {shape} could each be the time. Pick one with time_axis.",
            "time_axis",
        )
    return fitting[0] if fitting else None


def _check_not_contradicted(catalogue: Catalogue, companions: Companions, entry: Entry, shape: tuple[int, ...]) -> None:
    name = catalogue.source.name
    if (listed := companions.misfit_times()) is not None and len(entry.extents) > 1:
        raise DataError(
            f"{name} has {listed.size} times in {listed.key}, but no axis of {entry.key} {shape} has that length. "
            "Correct the file, or give dt and time_axis.",
            "time_axis",
        )
    names = [other.name.rstrip("_0123456789") for other in catalogue.listed.values() if other.shape == entry.shape]
    if {0, 1, None} <= set(map(coordinate_index, names)):
        raise DataError(
            f"{name} has an x and a y for each value of {entry.key} {shape}, so that seems to be one snapshot. "
            f"{_SEND_ALL}",
            "time_axis",
        )
    # A MATLAB workspace or an .npz often keeps the last value of a loop's t, which says nothing.
    if catalogue.contents.siblings_are_variables and (time := companions.single_time()[0]) is not None:
        raise DataError(
            f"{name} states one time, {time:g}, so {entry.key} {shape} seems to be one snapshot. {_SEND_ALL}",
            "time_axis",
        )


def settle_lone_axes(
    catalogue: Catalogue, entry: Entry, array: Array, time_axis: int | None
) -> tuple[int, int | None, list[str] | None]:
    """The time axis, the variable axis and the file's names, for a lone array."""
    texts, is_series = catalogue.contents.texts, catalogue.is_step or bool(entry.steps)
    description = catalogue.source.description.model_copy(update={"time_axis": time_axis})
    listed = next((texts[key] for key in _NAMES_KEYS if key in texts), None)
    name = "" if _SAYS_NOTHING.fullmatch(entry.name) else entry.name
    named_axis = next(
        (axis for axis, key in enumerate(entry.dimensions) if key in texts or key in VARIABLE_DIMENSIONS), None
    )
    if named_axis is not None:
        listed = texts.get(entry.dimensions[named_axis], listed)
    elif is_series and name and array.ndim > 2 and array.shape[-1] in (2, 3) and not entry.dimensions:
        named_axis, listed = array.ndim - 1, component_names(name, array.shape[-1])
    if description.variable_axis is None:
        given, taken = description.names or listed or (), (-1 if time_axis is None else time_axis) % array.ndim
        fitting = [axis for axis, n in enumerate(array.shape) if n == len(given) and axis != taken]
        is_one_field = entry.dimensions or (is_series and (name or array.ndim <= 3))
        if named_axis is not None:
            description = description.model_copy(update={"variable_axis": named_axis})
        elif fitting and description.names is None:
            description = description.model_copy(update={"variable_axis": fitting[0] if len(fitting) == 1 else None})
            description = description.model_copy(update={"names": listed})
        elif is_one_field and len(description.names or ()) <= 1:
            description = description.model_copy(update={"variable_axis": "none"})
    time_axis, variable_axis = settle_axes(array, description)
    count = 1 if variable_axis is None else array.shape[variable_axis]
    if listed is not None and len(listed) == count:
        return time_axis, variable_axis, listed
    return time_axis, variable_axis, [name] if name and count == 1 else None


def units_of(contents: Contents, own: list[str]) -> list[str]:
    """The file's list of units if it has one for each variable, else each array's own."""
    listed = contents.texts.get("units", [])
    return listed if len(listed) == len(own) else own
