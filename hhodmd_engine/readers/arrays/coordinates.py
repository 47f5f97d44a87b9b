"""xarray's coordinates as plain data: dates and durations in seconds, and the others as lists."""

from datetime import timedelta

import numpy as np
import xarray as xr

from hhodmd_engine.schema.annotations import Clock, Coordinate
from hhodmd_engine.schema.errors import DataError


def holds_times(variable: xr.Variable) -> bool:
    """NumPy's dates and durations, or cftime's dates in another calendar."""
    if variable.dtype.kind == "O" and variable.ndim == 1 and variable.size:
        return hasattr(variable[0].to_numpy().item(), "calendar")
    return variable.dtype.kind in "mM"


def in_seconds(name: str, variable: xr.Variable) -> tuple[xr.Variable, Clock]:
    """Dates are counted from the first, since a float cannot hold nanoseconds since 1970."""
    if not isinstance(variable.dtype, np.dtype):  # with a time zone: as UTC
        variable = xr.Variable(variable.dims, variable.to_index().to_numpy("datetime64[ns]"))
    times = variable.to_numpy()
    if times.dtype.kind == "O":
        seconds = ((times - times[0]) / timedelta(seconds=1)).astype(float)
        clock = Clock(kind="date", start=times[0].isoformat(), calendar=times[0].calendar)
    elif np.isnat(times).any() or not times.size:
        raise DataError(f"{name} lacks some or all of its times (NaT). Drop those snapshots, or fill them in.", "times")
    elif times.dtype.kind == "M":
        seconds, clock = (times - times[0]) / np.timedelta64(1, "s"), Clock(kind="date", start=str(times[0]))
    else:
        seconds, clock = times / np.timedelta64(1, "s"), Clock(kind="duration")
    return xr.Variable(variable.dims, seconds, {"units": "s"}), clock


def as_coordinate(variable: xr.Variable, order: list[str]) -> Coordinate:
    dims = [dim for dim in order if dim in variable.dims]
    values = variable.compute().transpose(*dims).to_numpy().ravel()
    if values.dtype.kind in "mM":
        dtype, listed = values.dtype.name, values.astype(np.int64).tolist()
    elif values.dtype.kind in "biuf":
        dtype, listed = values.dtype.name, np.ma.masked_invalid(values).tolist()
    else:
        dtype, listed = "str", values.astype(str).tolist()
    return Coordinate(dims=dims, dtype=dtype, values=listed, unit=str(variable.attrs.get("units", "")))
