"""An xarray Dataset or DataArray, read by the rules for a NetCDF file. Its values stay where they are."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.values import Values, is_dask, stacked, transposed
from hhodmd_engine.readers.arrays.axes import VARIABLE_DIMENSIONS
from hhodmd_engine.readers.arrays.choice import Catalogue
from hhodmd_engine.readers.arrays.conventions import PACKING, Attributed, add_arrays, is_time_dimension
from hhodmd_engine.readers.arrays.coordinates import as_coordinate, holds_times, in_seconds
from hhodmd_engine.readers.arrays.entries import Contents, Entry
from hhodmd_engine.readers.arrays.keyed import facts_of
from hhodmd_engine.readers.formats import read_source
from hhodmd_engine.readers.limits import NO_LIMITS
from hhodmd_engine.readers.reading import Facts
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.timing import IGNORE_TIMES
from hhodmd_engine.readers.vocabulary import is_crank_angle, is_point_number, is_position, is_time, split_label
from hhodmd_engine.schema.annotations import Annotations, Clock
from hhodmd_engine.schema.description import Description
from hhodmd_engine.schema.errors import DataError

_NAMELESS = "data"
_SLASH = "\u2215"  # stands for the / in a name such as a/b, which in a key would make a group


def from_xarray(data: Any, description: Description, weights: ArrayLike | None) -> Dataset:
    name, labelled = f"The {type(data).__name__}", _as_dataset(data)
    time_dim, time_name = _find_time(labelled, description)
    source = Source(
        path=Path(),
        name=name,
        description=description.model_copy(update={"times_key": time_name}),
        scratch=Path(),
        limits=NO_LIMITS,
        size=1,
        root=None,
        reader=read_source,
    )
    source.refuse_options("labelled data", "shape", "order", "dtype")
    catalogue = Catalogue(source, _contents(labelled, f"an xarray {type(data).__name__}", time_dim))
    entries = catalogue.data()
    variables = [labelled.variables[entry.key] for entry in entries]
    in_dask = any(is_dask(variable._data) for variable in variables)
    parts = [
        _values(each.chunk() if in_dask and not each.chunks else each, entries[0].dimensions) for each in variables
    ]
    values = parts[0] if len(parts) == 1 else stacked(parts)

    annotated = _Annotated(labelled, entries[0].dimensions, time_name)
    facts = annotated.facts(catalogue, entries, values)
    if weights is not None:
        facts = replace(facts, weights=annotated.weights(weights, facts))
    return facts.dataset(values, description)


def _as_dataset(data: Any) -> xr.Dataset:
    if isinstance(data, xr.Variable):
        data = xr.DataArray(data)
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name=_NAMELESS if data.name is None or data.name in data.coords else data.name)
    if not isinstance(data, xr.Dataset):
        raise DataError(f"A {type(data).__name__} holds no single tensor. Give one Dataset or DataArray of it.")
    stacks = [dim for dim in data.dims if len(data.xindexes.get_all_coords(dim, errors="ignore")) > 1]
    labelled: xr.Dataset = data.reset_index(stacks) if stacks else data  # the levels become plain coordinates
    spelt = {key: str(key).replace("/", _SLASH) for key in (*labelled.variables, *labelled.dims)}
    labelled = labelled.rename({key: name for key, name in spelt.items() if key != name})
    if any(name in variable.attrs for variable in labelled.variables.values() for name in PACKING):
        return xr.decode_cf(labelled, decode_times=False, decode_timedelta=False, decode_coords=False)
    return labelled


def _find_time(labelled: xr.Dataset, description: Description) -> tuple[str | None, str | None]:
    """The dimension of time and the array that holds the times, where they show."""
    lists = {str(key): variable for key, variable in labelled.variables.items() if variable.ndim == 1}
    if (key := description.times_key) not in (None, IGNORE_TIMES):
        return (str(lists[key].dims[0]) if key in lists else None), key
    marks = {
        key: (is_time_dimension(key, each.attrs), each.dtype.kind != "m" and holds_times(each), holds_times(each))
        for key, each in lists.items()
        if (key in labelled.coords or is_time(key)) and (each.dtype.kind in "iuf" or holds_times(each))
    }
    named = next((str(dim) for dim in labelled.dims if is_time(str(dim))), None)
    fitting = [key for key, marked in marks.items() if any(marked) and named in (None, lists[key].dims[0])]
    if not fitting:
        return named or next((str(dim) for dim in labelled.dims if is_crank_angle(str(dim))), None), None
    best = max(fitting, key=lambda key: (lists[key].size > 1, *marks[key], key in labelled.dims))
    return str(lists[best].dims[0]), best


def _contents(labelled: xr.Dataset, kind: str, time_dim: str | None) -> Contents:
    contents = Contents(kind=kind, entries={}, siblings_are_variables=True)
    largest = max(labelled.data_vars.values(), key=lambda array: (array.ndim, array.size), default=labelled)
    order = [str(dim) for dim in dict.fromkeys([*largest.dims, *labelled.dims])]
    arrays = []
    for key, variable in ((str(key), variable) for key, variable in labelled.variables.items()):
        if holds_times(variable) and variable.ndim == 1:
            variable = in_seconds(key, variable)[0] if variable.dims == (time_dim,) else variable
        if variable.dtype.kind in "biufc":
            arrays.append(Attributed(_entry(key, variable, order), variable.attrs))
        elif _lists_variables(labelled, key):
            contents.texts[key] = variable.to_numpy().astype(str).tolist()
        elif key not in labelled.coords or not set(variable.dims) <= set(largest.dims) - {time_dim}:
            contents.unread[key] = "only numbers are analysed"
    add_arrays(contents, arrays, {"": {str(name): value for name, value in labelled.attrs.items()}})
    for key in (array.entry.key for array in arrays):
        entry = contents.entries[key]
        space = set(entry.dimensions) - {time_dim} - set(contents.texts) - VARIABLE_DIMENSIONS
        related = [str(name) for name, each in labelled.coords.items() if name not in labelled.dims and each.dims]
        contents.entries[key] = replace(
            entry,
            supporting=entry.supporting or key in labelled.coords,
            time_axis=entry.dimensions.index(time_dim) if time_dim in entry.dimensions else None,
            related=tuple(name for name in related if set(labelled[name].dims) == space),
        )
    return contents


def _lists_variables(labelled: xr.Dataset, key: str) -> bool:
    """Text along a dimension of variables. Other text, such as the names of probes, labels space."""
    variable = labelled.variables[key]
    if variable.ndim != 1 or variable.dtype.kind not in "SUOT" or holds_times(variable):
        return False
    is_alone = len(labelled.data_vars) == 1 and VARIABLE_DIMENSIONS.isdisjoint(labelled.dims)
    names_points = is_point_number(key.removesuffix("s")) or is_position(key) or is_time(key)
    return variable.dims[0] in VARIABLE_DIMENSIONS or (is_alone and key in labelled.dims and not names_points)


def _entry(key: str, variable: xr.Variable, order: list[str]) -> Entry:
    """With its dimensions in the order that all share."""
    dims = tuple(dim for dim in order if dim in variable.dims)
    if len(dims) < variable.ndim:
        raise DataError(f"{key} has the dimensions {variable.dims}, of which one repeats. Rename one of them.")
    return Entry(
        key=key,
        shape=tuple(variable.sizes[dim] for dim in dims),
        dtype=variable.dtype,
        blocks=lambda: [variable.compute().transpose(*dims).to_numpy()],
        dimensions=dims,
    )


class _Unread:
    """A variable that xarray reads from its file when it is sliced."""

    def __init__(self, variable: xr.Variable) -> None:
        self._variable, self.shape, self.dtype = variable, variable.shape, variable.dtype
        stored = variable.encoding.get("preferred_chunks", {})
        self.chunks = tuple(int(np.max(stored.get(dim, 1))) for dim in variable.dims)

    def __getitem__(self, box: tuple[slice, ...]) -> Any:
        return self._variable[box].to_numpy()


def _values(variable: xr.Variable, dims: tuple[str, ...]) -> Values:
    # xarray has no public way to tell whether `data` would read the file.
    is_at_hand = variable._in_memory or variable.chunks is not None
    return transposed(variable.data if is_at_hand else _Unread(variable), variable.get_axis_num(dims))


class _Annotated:
    """The facts, with the names and coordinates that a file's reader has no use for."""

    def __init__(self, labelled: xr.Dataset, dims: tuple[str, ...], time_name: str | None) -> None:
        self._labelled, self._dims, self._time_name = labelled, dims, time_name

    def facts(self, catalogue: Catalogue, entries: list[Entry], values: Values) -> Facts:
        labelled, time_name = self._labelled, self._time_name
        kept = {str(key) for key, each in labelled.coords.items() if set(each.dims) <= set(self._dims)}
        stand_in = np.broadcast_to(np.zeros((), values.dtype), values.shape)
        facts = facts_of(catalogue, entries, stand_in, kept=kept)
        found = facts.geometry.annotations or Annotations()
        held = {split_label(label)[0] for label in facts.geometry.labels}
        coordinates = {
            str(key): as_coordinate(each.variable, found.space_dims)
            for key, each in labelled.coords.items()
            if set(each.dims) <= set(found.space_dims) and key not in held
        }
        clock: Clock = found.clock
        if time_name is not None and holds_times(labelled.variables[time_name]):
            clock = in_seconds(time_name, labelled.variables[time_name])[1]
        update = {"coordinates": coordinates, "clock": clock, "time_name": time_name or found.time_name}
        return replace(
            facts,
            names=facts.names and [name.replace(_SLASH, "/") for name in facts.names],
            geometry=replace(facts.geometry, annotations=found.model_copy(update=update)),
        )

    def weights(self, given: Any, facts: Facts) -> Any:
        """Labelled ones are matched to the grid by their dimensions and coordinates."""
        if not isinstance(given, xr.DataArray):
            return given
        space = (facts.geometry.annotations or Annotations()).space_dims
        try:
            aligned = xr.align(given, self._labelled, join="exact", copy=False)[0]
            lacking = {dim: self._labelled.sizes[dim] for dim in space if dim not in given.dims}
            return aligned.expand_dims(lacking).transpose(*space).to_numpy()
        except ValueError:
            raise DataError(
                f"weights has the dimensions {given.dims}, and they or their coordinates differ from the data's "
                f"{tuple(space)}. Give weights on the same grid.",
                "weights",
            ) from None
