"""The engine's errors. Each message says what was given, why it fails and what to try; every interface shows it."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)


class HhodmdError(ValueError):
    """Input that cannot be used. `field` names the option at fault, or is "data"."""

    def __init__(self, message: str, field: str = "data") -> None:
        super().__init__(message)
        self.field = field


class DataError(HhodmdError):
    """A file or array that cannot be read as described."""


class SpecError(HhodmdError):
    """An option that is invalid, or that does not fit the data."""


class LimitError(HhodmdError):
    """Input past a stated limit of size, nesting or memory."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message, cut short when there are many."""
    shown = [str(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(given: str, known: Sequence[str]) -> str:
    """What to try instead of an unknown name."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(given.lower(), by_lower_case, n=1)
    guess = f"Did you mean {by_lower_case[close[0]]!r}? " if close else ""
    return f"{guess}Choose from {listing(known, most=30)}."


def unknown_variable(name: str, known: Sequence[str], field: str = "variable") -> SpecError:
    return SpecError(f"There is no variable {name!r}. {suggestion(name, known)}", field)


def validated(model: type[Model], options: Mapping[str, Any]) -> Model:
    """`options` as a model, with pydantic's first complaint put as a SpecError."""
    try:
        return model.model_validate(options)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), HhodmdError):
            raise cause from None
        field = str(problem["loc"][0]) if problem["loc"] else model.__name__.lower()
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            message = f"There is no option {field!r}. {suggestion(field, list(model.model_fields))}"
        else:
            message = f"{field}={problem['input']!r:.80} is not valid. {problem['msg']}."
        raise SpecError(message, field) from None
