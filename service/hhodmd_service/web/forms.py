"""The fields of the two forms, made from the engine's own models. The server checks what is typed."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from hhodmd_engine.schema.description import Description, option_schemas
from hhodmd_engine.schema.spec import Spec

Shape = Literal["text", "list", "rows", "sweep", "window", "limit", "switch", "choice", "flag"]  # forms.js reads each

_SPECIAL: dict[str, tuple[Shape, str]] = {
    "names": ("list", " Separate them by commas, or put one on each line."),
    "coordinates": ("rows", " One line for each list."),
    "scaling": ("sweep", " One of range, auto, pareto, vast and none."),
    "d": ("sweep", ""),
    "svd_tol": ("sweep", ""),
    "snapshots": ("window", " For example 50:250 or ::2, or in time 0.1:0.25."),
    "max_iterations": ("limit", " Giving it selects the paper's bands of error."),
    "track": ("switch", " Type yes, or a number."),
}
_FIRST_FOR_READING = ("dt", "names", "time_axis", "variable_axis")
_FIRST_FOR_ANALYSIS = ("scaling", "d", "svd_tol", "method")


@dataclass(frozen=True, kw_only=True)
class Input:
    name: str
    help: str
    shape: Shape
    numeric: bool
    choices: list[str]
    default: Any
    value: str


@dataclass(frozen=True)
class Form:
    first: list[Input]
    more: list[Input]


def reading(description: Description | None = None) -> Form:
    return _form(description or Description(), _FIRST_FOR_READING)


def analysis() -> Form:
    return _form(Spec(), _FIRST_FOR_ANALYSIS)


def _form(filled: BaseModel, first: tuple[str, ...]) -> Form:
    given = filled.model_dump(exclude_defaults=True, exclude_unset=True)
    schemas = option_schemas(type(filled))
    inputs = {name: _input(name, schema, given.get(name)) for name, schema in schemas.items()}
    return Form([inputs.pop(name) for name in first], list(inputs.values()))


def _input(name: str, schema: dict[str, Any], value: Any) -> Input:
    form = schema.get("anyOf", [schema])[0]
    by_type: dict[str, Shape] = {"boolean": "flag", "array": "list"}
    shape, hint = _SPECIAL.get(name, ("choice" if "enum" in form else by_type.get(form.get("type"), "text"), ""))
    return Input(
        name=name,
        help=schema["description"] + hint,
        shape=shape,
        numeric=_holds_numbers(schema),
        choices=form.get("enum", []),
        default=schema.get("default"),
        value=_typed(value),
    )


def _holds_numbers(schema: dict[str, Any]) -> bool:
    within = [*schema.get("anyOf", []), *([schema["items"]] if "items" in schema else [])]
    return schema.get("type") in ("number", "integer") or any(map(_holds_numbers, within))


def _typed(value: Any) -> str:
    if not isinstance(value, list):
        return "" if value is None else str(value)
    items = [_typed(item) for item in value]
    return "\n".join(items) if any("," in item for item in items) else ", ".join(items)
