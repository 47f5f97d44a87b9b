"""The files of a live run: snapshots end to end, and their times if each comes with one."""

import re
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.timeline import MIN_SNAPSHOTS
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.description import DatasetInfo, Description, Origin
from hhodmd_engine.schema.errors import DataError, SpecError
from hhodmd_store.files import SOURCE

TIME_TYPE = np.dtype("<f8")
_LAYOUT = "live.json"
_FOR_FILES = ("times", "time_axis", "time_variable", "key", "times_key", "weights_key", "shape")


class Layout(BaseModel):
    version: int = 1
    shape: list[int]
    description: Description


@dataclass(frozen=True)
class Recording:
    home: Path
    layout: Layout

    @classmethod
    def create(cls, home: Path, shape: list[int], description: Description) -> Self:
        _check(shape, description)
        recording = cls(home, Layout(shape=shape, description=description))
        (home / _LAYOUT).write_text(recording.layout.model_dump_json(exclude_none=True), encoding="utf-8")
        recording.values_file.touch()
        recording.times_file.touch()
        return recording

    @classmethod
    def load(cls, home: Path) -> Self:
        return cls(home, Layout.model_validate_json((home / _LAYOUT).read_bytes()))

    @property
    def values_file(self) -> Path:
        return self.home / SOURCE

    @property
    def times_file(self) -> Path:
        return self.home / "times"

    @property
    def timed(self) -> bool:
        """Whether each snapshot comes with its time."""
        return self.layout.description.dt is None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.layout.description.dtype or "<f8")

    @property
    def snapshot_bytes(self) -> int:
        return prod(self.layout.shape) * self.dtype.itemsize

    def dataset(self, count: int) -> Dataset:
        """The first `count` snapshots."""
        if count < MIN_SNAPSHOTS:
            raise DataError(
                f"The live run has {count} snapshot(s) so far, and DMD needs {MIN_SNAPSHOTS}. Send more.", "dataset"
            )
        shape, flat = self.layout.shape, np.memmap(self.values_file, self.dtype, "r", shape=count * self._numbers)
        if self.layout.description.order == "F":
            values = flat.reshape((*shape, count), order="F")
        else:
            values = np.moveaxis(flat.reshape((count, *shape)), 0, -1)
        return self._described(values, np.fromfile(self.times_file, TIME_TYPE, count) if self.timed else None)

    def outline(self, count: int) -> DatasetInfo:
        """How the run is read, from its layout alone. Where snapshots bring their times, dt is 0 until it is sealed."""
        blank = np.broadcast_to(np.zeros((), self.dtype), (*self.layout.shape, MIN_SNAPSHOTS))
        info = self._described(blank, np.arange(MIN_SNAPSHOTS, dtype=float) if self.timed else None).info()
        info.shape[-1] = info.source_shape[-1] = count
        return info.model_copy(update={"dt": 0.0}) if self.timed else info

    @property
    def _numbers(self) -> int:
        return prod(self.layout.shape)

    def _described(self, values: Array, times: Array | None) -> Dataset:
        axis = self.layout.description.variable_axis
        settled = {
            "times": None if times is None else times.tolist(),
            "variable_axis": axis % len(self.layout.shape) if isinstance(axis, int) else axis,
        }
        dataset = Dataset.from_array(values, self.layout.description.model_copy(update=settled))
        return replace(dataset, find_source=partial(Origin.of, self.layout.description))


def _check(shape: list[int], description: Description) -> None:
    for option in _FOR_FILES:
        if getattr(description, option) is not None:
            raise SpecError(f"{option} describes a file, and a live run has none. Leave it out.", option)
    if isinstance(axis := description.variable_axis, int) and not -len(shape) <= axis < len(shape):
        raise SpecError(f"variable_axis={axis} is not an axis of a snapshot of shape {tuple(shape)}.", "variable_axis")
    types = r"[<>=]?(f[248]|c8|c16|[iu][1248])|float(16|32|64)|complex(64|128)|u?int(8|16|32|64)"
    if description.dtype is not None and not re.fullmatch(types, description.dtype):
        raise SpecError(f"dtype={description.dtype!r:.80} is not a type of number. Try <f8, <f4 or <c16.", "dtype")
