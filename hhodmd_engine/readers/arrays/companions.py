"""The arrays that go with the data in a file: its times, cell volumes and coordinates."""

from collections.abc import Callable
from math import prod

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.readers.arrays.choice import Catalogue
from hhodmd_engine.readers.arrays.entries import Entry
from hhodmd_engine.readers.numbering import NUMBERS_AS_TIMES
from hhodmd_engine.readers.vocabulary import coordinate_index, is_time, is_weights, label
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.errors import DataError, listing

_POINTS_NAMES = {"points", "coordinates", "coords", "geometry", "nodes", "xyz"}
_EXACT_IN_A_FLOAT = 2**53


class Companions:
    def __init__(self, catalogue: Catalogue, data: Entry) -> None:
        self._catalogue, self._data, self._source = catalogue, data, catalogue.source
        self._used: dict[str, str] = {}
        self._origin: list[str] = []
        others = [entry for entry in catalogue.by_key.values() if entry.key != data.key]
        self._nearest_first = sorted(others, key=lambda entry: (entry.group != data.group, entry.key.count("/")))

    def notes(self, data: list[Entry]) -> list[str]:
        notes = [f"The {role} come from {key}." for role, key in self._used.items()] + self._origin
        read = {*", ".join(self._used.values()).split(", "), *(entry.key for entry in data)}
        if not self._data.steps and (unread := [key for key in self._catalogue.listed if key not in read]):
            notes.append(Caution(f"Not read: {listing(unread)}."))
        return notes

    def times(self, shape: tuple[int, ...]) -> tuple[Reals | None, str | None]:
        """The times and their unit."""
        data, key = self._data, self._source.description.times_key
        if key is not None and not (data.steps and key == NUMBERS_AS_TIMES):
            entry = self._catalogue.get(key, "times_key")
            if len(entry.extents) != 1:
                raise DataError(f"{key} has shape {entry.shape}. Pick a list of times with times_key.", "times_key")
        elif key is None and data.steps and all(step.time is not None for step in data.steps):
            self._used["times"] = "each step's attribute"
            return np.array([step.time for step in data.steps]), None
        elif key is not None or (found := self._stored_times(shape)) is None:
            return None, None
        else:
            entry = found
        times = self._load("times", entry).reshape(-1)
        if entry.dtype.kind in "iu" and times.max() > _EXACT_IN_A_FLOAT:  # as nanoseconds since 1970 are
            ticks = entry.load(self._source).reshape(-1)
            times = (ticks - ticks.min()).astype(float)
            self._origin = [f"The times are counted from {ticks.min()}."]
        return times, entry.unit.partition(" since ")[0] or None

    def _stored_times(self, shape: tuple[int, ...]) -> Entry | None:
        data = self._data
        if data.dimensions and data.time_axis is not None:
            coordinate = self._catalogue.by_key.get(data.dimensions[data.time_axis])
            if coordinate is not None and coordinate.shape == (shape[data.time_axis],):
                return coordinate
        lengths = shape[:1] if data.steps else shape
        return self._first(lambda entry: is_time(entry.name) and entry.extents in [(n,) for n in lengths])

    def times_from_step(self, count: int) -> Reals | None:
        """For a file with no list of times."""
        description = self._source.description
        step = self._first(lambda entry: entry.name.lower() in ("dt", "deltat", "delta_t") and entry.size == 1)
        if step is not None and description.times_key is None:
            start = self._first(lambda entry: entry.name == "t0" and entry.size == 1)
            t0 = 0.0 if start is None else float(start.load(self._source).real.item())
            times: Reals = t0 + self._load("times", step).item() * np.arange(count, dtype=float)
            return times
        if self._data.family is not None:
            return self._data.family.times(self._source)
        fitting = [entry.key for entry in self._nearest_first if entry.extents == (count,)]
        if fitting and description.dt is None and description.times is None and description.time_variable is None:
            raise DataError(
                f"No array of {self._source.name} is named as the time, and frequencies depend on it. "
                f"Give dt or times, or pick {listing(fitting)} with times_key.",
                "dt",
            )
        return None

    def weights(self, space: tuple[int, ...]) -> Array | None:
        if (key := self._source.description.weights_key) is not None:
            return self._load("weights", self._catalogue.get(key, "weights_key"))
        fitting = (tuple(length for length in space if length != 1), (prod(space),))
        entry = self._first(
            lambda entry: (entry.key == self._data.weights_key or is_weights(entry.name)) and entry.extents in fitting
        )
        return None if entry is None else self._load("weights", entry)

    def geometry(self, space: dict[int, int]) -> Geometry:
        """`space` has the length of each spatial axis, by its index in the data."""
        shape, by_key = tuple(space.values()), self._catalogue.by_key
        if not shape:
            return Geometry()
        named = [by_key.get(self._data.dimensions[axis]) for axis in space] if self._data.dimensions else []
        if _lengths([entry for entry in named if entry is not None]) == shape:
            return self._grid([entry for entry in named if entry is not None])
        found = [by_key[key] for key in self._data.related if key in by_key and by_key[key].size > 1]
        found = found or self._by_letter()
        if len(found) in (2, 3) and all(entry.extents == shape for entry in found):
            points = np.stack([self._load("coordinates", entry).reshape(shape) for entry in found], axis=-1)
            return Geometry(points=points, labels=_labels(found))
        # Where x and y have one length, nothing tells which axis is which.
        by_length = [[entry for entry in found if entry.extents == (length,)] for length in shape]
        if all(len(fitting) == 1 for fitting in by_length) and len(set(shape)) == len(shape):
            return self._grid([fitting[0] for fitting in by_length])
        listed = self._first(
            lambda entry: entry.name.lower() in _POINTS_NAMES and entry.shape in ((*shape, 2), (*shape, 3))
        )
        return Geometry() if listed is None else Geometry(points=self._load("coordinates", listed))

    def _by_letter(self) -> list[Entry]:
        found: dict[int, Entry] = {}
        for entry in self._nearest_first:
            index = 1 if entry.name == "r" else coordinate_index(entry.name)
            if index is not None and 1 < entry.size < self._data.size:
                found.setdefault(index, entry)
        return [found[index] for index in sorted(found)]

    def _grid(self, entries: list[Entry]) -> Geometry:
        axes = tuple(self._load("coordinates", entry).reshape(-1) for entry in entries)
        return Geometry(axes=axes, labels=_labels(entries))

    def _first(self, fits: Callable[[Entry], bool]) -> Entry | None:
        return next(filter(fits, self._nearest_first), None)

    def _load(self, role: str, entry: Entry) -> Reals:
        self._used[role] = f"{self._used[role]}, {entry.key}" if role in self._used else entry.key
        return np.array(entry.load(self._source).real, dtype=float)


def _lengths(entries: list[Entry]) -> tuple[int, ...]:
    return tuple(length for entry in entries for length in entry.shape)


def _labels(entries: list[Entry]) -> tuple[str, ...]:
    return tuple(label(entry.name, entry.unit) for entry in entries)
