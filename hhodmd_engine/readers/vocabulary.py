"""What solvers and people call the time, the coordinates and the cell volumes."""

import re

_TIME = re.compile(
    r"t|(?i:((flow|physical|sim|simulation|solution|elapsed|run)[-_ ]?)?"
    r"time(s|_?stamps?|[-_ ]([mun]?s|secs?|seconds))?|tspan)"
)
_WEIGHTS = re.compile(r"weights?|cell[-_ ]?(volume|area)s?|volumes", re.IGNORECASE)
_COUNTER = re.compile(
    r"|#|no\.|(?-i:No)|index|unnamed: 0|(time[-_ ]?)?step|iter(ation)?s?|delta[-_ ]?t(ime)?|sample|row"
    r"|(node|cell|point)[-_ ]?(number|id)|vtk.*|block name",
    re.IGNORECASE,
)
_COORDINATE = re.compile(
    r"(?:points|coord(?:inate)?s?|cell[-_ ]?cent(?:er|re)s?)[-_: ]?([012xyz])|([xyz])(?:[-_ ]?coord(?:inate)?)?",
    re.IGNORECASE,
)


def is_time(name: str) -> bool:
    """A capital T is a temperature."""
    return bool(_TIME.fullmatch(name))


def is_weights(name: str) -> bool:
    return bool(_WEIGHTS.fullmatch(name))


def is_counter(name: str) -> bool:
    """A column that only keeps count; pandas leaves its index without a name. NO is a species."""
    return bool(_COUNTER.fullmatch(name))


def coordinate_index(name: str) -> int | None:
    """0 for x, Points:0 or x-coordinate, and so on."""
    match = _COORDINATE.fullmatch(name)
    return None if match is None else "012xyz".index((match[1] or match[2]).lower()) % 3


def label(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name
