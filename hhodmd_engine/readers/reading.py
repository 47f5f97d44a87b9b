"""What every reader returns, and how the user's description overrides it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.description import Description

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
class Mapped:
    """An array that views a file from `offset` on, in any axis order."""

    path: Path
    offset: int
    array: Array

    @classmethod
    def of(
        cls, path: Path, offset: int, shape: Sequence[int], dtype: DTypeLike, order: Literal["C", "F"] = "C"
    ) -> "Mapped":
        return cls(path, offset, np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, order=order))

    def viewed(self, view: Array) -> "Mapped":
        """The same file under a view that starts at the same number: a transpose, a reshape or a leading part."""
        return Mapped(self.path, self.offset, view)


@dataclass(frozen=True, eq=False)
class Reading:
    values: Mapped
    facts: Facts

    def dataset(self, description: Description) -> Dataset:
        return self.facts.dataset(self.values.array, description)


def component_names(name: str, count: int) -> list[str]:
    """U_x, U_y, U_z; tensors are in OpenFOAM's order."""
    if count == 1:
        return [name]
    return [f"{name}_{part}" for part in (_COMPONENTS[count].split() if count in _COMPONENTS else range(count))]
