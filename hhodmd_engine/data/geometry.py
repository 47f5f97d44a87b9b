"""Where the points are. The analysis does not need this; figures and exports do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.runtime.npz import MappedNpz
from hhodmd_engine.schema.errors import DataError


@dataclass(frozen=True, kw_only=True, eq=False)
class Geometry:
    axes: tuple[Reals, ...] = ()  # a rectilinear grid: the positions along each spatial axis
    points: Reals | None = None  # otherwise (space..., 2 or 3): the position of every point
    labels: tuple[str, ...] = ()  # one for each of the axes, or for each coordinate of the points, with its unit
    mesh: bytes | memoryview | None = None  # a .vtu file whose cells (or points) are the dataset's points, in order

    @property
    def known(self) -> bool:
        return bool(self.axes) or self.points is not None

    @classmethod
    def from_coordinates(cls, coordinates: Sequence[Sequence[float]], space: tuple[int, ...]) -> "Geometry":
        lengths = tuple(len(positions) for positions in coordinates)
        if lengths == space:
            return cls(axes=tuple(np.array(positions, dtype=float) for positions in coordinates))
        if len(lengths) in (2, 3) and set(lengths) == {prod(space)}:
            return cls(points=np.array(coordinates, dtype=float).T.reshape(*space, -1))
        raise DataError(
            f"coordinates has lists of lengths {lengths}, but the spatial shape is {space}. "
            "Give one list for each spatial axis, or x, y (and z) of every point.",
            "coordinates",
        )

    def members(self) -> Iterator[tuple[str, Array]]:
        """The npz members that `from_npz` reads back."""
        for index, positions in enumerate(self.axes):
            yield f"axis_{index}", positions
        if self.points is not None:
            yield "points", self.points
        if self.labels:
            yield "coordinate_labels", np.array(self.labels)
        if self.mesh is not None:
            yield "mesh_vtu", np.frombuffer(self.mesh, np.uint8)

    @classmethod
    def from_npz(cls, npz: MappedNpz) -> "Geometry":
        return cls(
            axes=tuple(npz[key] for key in npz.keys if key.startswith("axis_")),
            points=npz["points"] if "points" in npz.keys else None,
            labels=tuple(npz["coordinate_labels"].tolist()) if "coordinate_labels" in npz.keys else (),
            mesh=npz["mesh_vtu"].data if "mesh_vtu" in npz.keys else None,
        )
