"""Units that follow from the unit of time, and figures as they are printed."""

from math import floor, log10

_SECONDS = ("s", "sec", "second", "seconds")


def rate_unit(time_unit: str | None) -> str | None:
    return time_unit and f"1/{time_unit}"


def frequency_unit(time_unit: str | None) -> str | None:
    return "Hz" if time_unit in _SECONDS else rate_unit(time_unit)


def time_text(time: float, step: float) -> str:
    """Format a time with enough digits to tell it from the next snapshot's, however late the record starts."""
    digits = floor(log10(max(abs(time) / step, 1))) + 3
    return f"{time:.{min(max(digits, 6), 16)}g}"


def with_error(value: float, std: float) -> str:
    """Format a value and its standard error to the error's second digit, but to no more than nine digits."""
    if value == std == 0:
        return "0"
    last = floor(log10(max(std, 1e-8 * abs(value)) or 1)) - 1
    if -9 <= last <= 3 or 1e-3 <= abs(value) < 1:  # so that like values are written alike, however exact
        decimals = max(-last, 0)
        return f"{round(value, -last) + 0.0:.{decimals}f} ± {max(round(std, -last), 10.0**last):.{decimals}f}"
    digits = max(floor(log10(abs(value) or std or 1)) - last, 0)
    return f"{value:.{digits}e} ± {std:.1e}"
