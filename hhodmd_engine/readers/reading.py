"""What every reader returns, and how the user's description overrides it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hhodmd_engine.arrays import Array, Reals
from hhodmd_engine.dataset import Dataset
from hhodmd_engine.description import Description
from hhodmd_engine.errors import DataError, unknown_variable
from hhodmd_engine.geometry import Geometry
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import Mapped

_COMPONENTS = {2: "x y", 3: "x y z", 6: "xx xy xz yy yz zz", 9: "xx xy xz yx yy yz zx zy zz"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Facts:
    """What a file says about its numbers."""

    notes: Sequence[str]
    axes: tuple[int, int | None] | None = None  # of time and of the variables; None leaves them to the description
    names: Sequence[str] | None = None
    units: Sequence[str] | None = None
    times: Reals | None = None
    time_unit: str | None = None
    weights: Array | None = None
    geometry: Geometry = field(default_factory=Geometry)
    holds_time_variable: bool = True  # False where the reader has taken that column out, as `times`

    def dataset(self, array: Array, description: Description) -> Dataset:
        retimed = self.times is not None and (description.dt is not None or description.times is not None)
        said = {"names": self.names, "units": self.units, "time_unit": None if retimed else self.time_unit}
        update: dict[str, Any] = {name: value for name, value in said.items() if getattr(description, name) is None}
        if self.axes is not None:
            time_axis, variable_axis = self.axes
            update |= {"time_axis": time_axis, "variable_axis": "none" if variable_axis is None else variable_axis}
            update["shape"] = None  # the reader has applied it
        if not self.holds_time_variable:
            update["time_variable"] = None
        return Dataset.from_array(
            array,
            description.model_copy(update=update),
            times=self.times,
            weights=self.weights,
            geometry=self.geometry,
            notes=(*self.notes, *self._override_notes(description, retimed)),
        )

    def _override_notes(self, description: Description, retimed: bool) -> list[str]:
        notes = []
        if retimed and self.times is not None:
            option = "times" if description.dt is None else f"dt = {description.dt:g}"
            back = ", which step back as after a restart" if (np.diff(self.times) < 0).any() else ""
            notes.append(
                f"The given {option} replaced the file's times ({self.times[0]:g} to {self.times[-1]:g}{back})."
            )
        if self.names is not None and description.names not in (None, list(self.names)):
            notes.append("The given names replaced the file's, in order.")
        return notes


@dataclass(frozen=True, eq=False)
class Reading:
    values: Mapped
    facts: Facts

    def dataset(self, description: Description) -> Dataset:
        return self.facts.dataset(self.values.array, description)


def chosen_fields(source: Source, available: list[str]) -> list[str]:
    """The fields that `key` lists, or all."""
    if not available:
        raise DataError(f"{source.name} has no field that every snapshot holds. Check what was written.")
    if (key := source.description.key) is None:
        return available
    chosen = [key] if key in available else [name.strip() for name in key.split(",")]
    for name in chosen:
        if name not in available:
            raise unknown_variable(name, available, "key")
    return chosen


def component_names(name: str, count: int) -> list[str]:
    """U_x, U_y, U_z; tensors are in OpenFOAM's order."""
    if count == 1:
        return [name]
    return [f"{name}_{part}" for part in (_COMPONENTS[count].split() if count in _COMPONENTS else range(count))]
