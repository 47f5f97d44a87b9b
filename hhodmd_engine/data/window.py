"""Which stored snapshots the snapshots option picks."""

import numpy as np

from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import SpecError
from hhodmd_engine.schema.spec import Window


def chosen_snapshots(window: Window | None, stamps: Reals) -> slice:
    if window is None:
        return slice(None)
    if window.start_time is None and window.stop_time is None:
        return slice(window.start, window.stop, window.step)
    low = -np.inf if window.start_time is None else window.start_time
    high = np.inf if window.stop_time is None else window.stop_time
    slack = 1e-3 * np.ptp(stamps) / len(stamps)  # a typed time and its stamp differ in their last digits
    inside = np.flatnonzero((stamps >= low - slack) & (stamps <= high + slack))
    if not len(inside):
        raise SpecError(
            f"No snapshot lies between the times {low:g} and {high:g}: the record runs from {stamps.min():g} to "
            f"{stamps.max():g}. Give times within it, or whole numbers with no decimal point to count snapshots.",
            "snapshots",
        )
    return slice(int(inside[0]), int(inside[-1]) + 1, window.step)
