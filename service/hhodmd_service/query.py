"""Lists and descriptions, as a URL's query spells them."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from pydantic import BeforeValidator, FiniteFloat
from starlette.datastructures import QueryParams

from hhodmd_engine.schema.description import Description, option_schemas
from hhodmd_engine.schema.errors import SpecError, suggestion, validated


def split_commas(values: list[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",")]


# Both times=1,2 and times=1&times=2.
Numbers = Annotated[list[FiniteFloat] | None, BeforeValidator(split_commas)]
Integers = Annotated[list[int] | None, BeforeValidator(split_commas)]

_SCHEMAS = option_schemas(Description)
_FORMS = {name: [form for form in schema["anyOf"] if form["type"] != "null"] for name, schema in _SCHEMAS.items()}
_LISTS = {name for name, forms in _FORMS.items() if forms[0]["type"] == "array"}
_EXAMPLES = {"dt": 0.001, "names": ["T", "OH"]}


async def _refuse_unknown(request: Request) -> None:
    """A misspelt parameter would otherwise be ignored, and the answer be to another question."""
    known = list(_parameter_names(request.scope["route"].dependant))
    for given in request.query_params.keys() - known:
        advice = suggestion(given, known) if known else "This route takes none."
        raise SpecError(f"There is no parameter {given!r:.80}. {advice}", given)


def _parameter_names(dependant: Dependant) -> Iterator[str]:
    for parameter in dependant.query_params:
        yield from getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])
    for dependency in dependant.dependencies:
        yield from _parameter_names(dependency)


EXACT_QUERY = [Depends(_refuse_unknown)]


def description_from(query: QueryParams, *, ignoring: set[str]) -> Description:
    options: dict[str, Any] = {}
    for option in [option for option in query if option not in ignoring]:
        values = query.getlist(option)
        if option == "coordinates":
            options[option] = [split_commas([value]) for value in values]
        elif option in _LISTS:
            options[option] = split_commas(values)
        elif option != "name":
            if len(set(values)) > 1:
                raise SpecError(f"{option} was given {len(values)} times. Give it once.", option)
            options[option] = values[0]
    if "name" in query:
        if "names" in options:
            raise SpecError("Both names and name were given. Give one list, or a name for each variable.", "names")
        options["names"] = query.getlist("name")
    return validated(Description, options)


def description_parameters() -> list[dict[str, Any]]:
    """The same, for the contract."""
    parameters = [_parameter(name, forms[0] if len(forms) == 1 else {"anyOf": forms}) for name, forms in _FORMS.items()]
    name = "A variable's name, repeated for each in place of names. It may hold commas."
    return [*parameters, {"name": "name", "in": "query", "description": name, "schema": _FORMS["names"][0]}]


def _parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    parameter = {"name": name, "in": "query", "description": _SCHEMAS[name]["description"], "schema": schema}
    if name == "coordinates":
        parameter["schema"] = {"type": "array", "items": {"type": "string", "examples": ["0,0.5,1"]}}
    elif name in _LISTS:
        parameter["explode"] = False
    return parameter | ({"example": _EXAMPLES[name]} if name in _EXAMPLES else {})
