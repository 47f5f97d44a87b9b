"""xarray objects with known answers, for the engine and the client alike."""

import numpy as np
import pandas as pd
import xarray as xr

COUNT = 80
SECONDS = 0.3 + np.linspace(0, 0.79, COUNT)
CLOCKS = {
    "numbers": (SECONDS, 0.01),
    "dates": (np.datetime64("2031-05-06T07:08:09.123456789") + np.arange(COUNT) * np.timedelta64(10, "ms"), 0.01),
    "days": (np.datetime64("1500-01-01") + 7 * np.arange(COUNT), 7 * 86400),
    "zoned": (pd.date_range("2020-01-01", periods=COUNT, freq="h", tz="UTC"), 3600),
    "durations": (np.arange(5, 5 + COUNT) * np.timedelta64(250, "us"), 250e-6),
    "calendar": (xr.date_range("2001-02-20", periods=COUNT, calendar="360_day", use_cftime=True), 86400),
}


def wake(times=SECONDS):
    """Square, so that a transposition would go unseen by shapes. u makes 0.07 cycles a snapshot, and p/rho 0.19."""
    step, y, x = np.ogrid[:COUNT, 0:1:6j, 0:2:6j]
    u = 3 + (1 + y) * np.cos(2 * np.pi * 0.07 * step - x)
    p = 1e5 + 20 * y * np.sin(2 * np.pi * 0.19 * step + 2 * x)
    return xr.Dataset(
        {
            "u": (("time", "y", "x"), u, {"units": "m/s"}),
            "p/rho": (("x", "time", "y"), p.transpose(2, 0, 1), {"units": "m2/s2"}),
            "nu": (("time", "y", "x"), np.full(u.shape, 1e-5), {"units": "m2/s"}),
            "depth": (("y", "x"), y[0] + x[0]),
            "remark": ("time", ["fine"] * COUNT),
        },
        {
            "time": times,
            "y": ("y", y.ravel(), {"units": "m"}),
            "x": ("x", x.ravel(), {"units": "mm"}),
            "station": ("x", list("abcdef")),
            "lon": (("x", "y"), (x + 10 * y)[0].T),
            "Re": 66,
        },
    )


def assert_given_back(back, data, names=("u", "p/rho", "nu")):
    for name in names:
        assert back[name].attrs["units"] == data[name].attrs["units"]
        difference = back[name] - data[name]  # aligned by labels, so a changed one would lose points
        assert difference.size == data[name].size
        assert float(abs(difference).max()) < 1e-5 * float(data[name].std()) + 1e-12
    for name in data.coords:
        assert back[name].variable.transpose(*data[name].dims).equals(data[name].variable), name
        assert back[name].attrs.get("units") == data[name].attrs.get("units")
