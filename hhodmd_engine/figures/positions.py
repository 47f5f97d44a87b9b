"""From a point's indices to its physical position, and back."""

from collections.abc import Sequence

import numpy as np

from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.schema.errors import SpecError, listing

_POINTS_AT_ONCE = 2**18


def coordinate_labels(geometry: Geometry) -> tuple[str, ...]:
    """One for each number of a position; none without coordinates."""
    if geometry.points is not None:
        return (geometry.labels or ("x", "y", "z"))[: geometry.points.shape[-1]]
    return tuple(geometry.labels[axis] if geometry.labels else f"Axis {axis}" for axis in range(len(geometry.axes)))


def position_of(geometry: Geometry, point: Sequence[int]) -> list[float]:
    """Empty where it is not known."""
    if geometry.points is not None:
        position = geometry.points[tuple(point)].tolist()
    else:
        position = [float(along[index]) for along, index in zip(geometry.axes, point, strict=False)]
    return position if np.isfinite(position).all() else []


def place_text(geometry: Geometry, point: Sequence[int]) -> str:
    if position := position_of(geometry, point):
        return ", ".join(f"{label} = {at:.6g}" for label, at in zip(coordinate_labels(geometry), position, strict=True))
    return f"point ({', '.join(map(str, point))})"


def nearest_point(geometry: Geometry, position: Sequence[float]) -> list[int]:
    labels = coordinate_labels(geometry)
    if not labels:
        raise SpecError("These data have no coordinates. Give the point's indices instead.", "position")
    if len(position) != len(labels):
        raise SpecError(f"A position here is {listing(labels)}. Give one number for each.", "position")
    if geometry.points is None:
        gaps = (np.abs(along - at) for along, at in zip(geometry.axes, position, strict=True))
        return [int(np.nan_to_num(gap, nan=np.inf).argmin()) for gap in gaps]
    points, best = geometry.points.reshape(-1, len(labels)), (np.inf, 0)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        squares = np.nan_to_num(np.square(points[start : start + _POINTS_AT_ONCE] - position).sum(1), nan=np.inf)
        best = min(best, (squares.min(), start + int(squares.argmin())))
    return [int(index) for index in np.unravel_index(best[1], geometry.points.shape[:-1])]
