"""From typed text to the value of a model's field, for a command, a query or a form. The model then checks it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel

from hhodmd_engine.schema.errors import unquoted

Schema = dict[str, Any]
_NOTHING = ("none", "null")
_BRACKETED = re.compile(r"^\s*[\[(](.*?),?[\])]\s*$")
_NEVER_TYPED = ("annotations", "signals")


@dataclass(frozen=True)
class Option:
    """An option holds what a field accepts, as its JSON schema says."""

    name: str
    schema: Schema
    types: frozenset[str]
    choices: tuple[str, ...]
    item: "Option | None"  # of its lists

    @classmethod
    def of(cls, name: str, schema: Schema) -> "Option":
        forms = list(_alternatives(schema))
        items = [form["items"] for form in forms if "items" in form]
        return cls(
            name,
            schema,
            frozenset(form.get("type", "object") for form in forms),
            tuple(str(choice) for form in forms for choice in form.get("enum", [form.get("const")]) if choice),
            cls.of(name, items[0]) if items else None,
        )

    @property
    def is_flag(self) -> bool:
        return "boolean" in self.types

    @property
    def is_slice(self) -> bool:
        return "object" in self.types

    @property
    def is_list(self) -> bool:
        return self.item is not None and not self.is_slice

    @property
    def is_text(self) -> bool:
        return "string" in self.types and not self.choices

    @property
    def holds_numbers(self) -> bool:
        return bool(self.types & {"number", "integer"}) or (self.item is not None and self.item.holds_numbers)

    def parse(self, texts: list[str], from_file: "Callable[[Option, str], list[Any]] | None" = None) -> Any:
        """Return the value of an option that was given once for each text. Only `from_file` can read an @file."""
        if self.is_slice:
            return None if texts[-1].lower() in _NOTHING else texts[-1]
        if self.item is None or (len(texts) == 1 and self._means_nothing(texts[0])):
            return self.single(texts[-1])
        if self.item.is_list:
            return [self.item.parse([text], from_file) for text in texts]
        values = []
        for text in texts:
            values += from_file(self.item, text[1:]) if from_file and text[:1] == "@" else self.item._several(text)
        return values[0] if len(values) == 1 and self.types - {"array", "null"} else values

    def single(self, text: str) -> Any:
        if self.is_text:
            return text
        if self._means_nothing(text):
            return None
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
        return next((choice for choice in self.choices if choice.lower() == text.lower()), text)

    def _several(self, text: str) -> list[Any]:
        if not self.is_text or text[1:2] in ("'", '"'):  # as a message shows a list; [OH] may be a name
            text = unquoted(_BRACKETED.sub(r"\1", text))
        if self.name != "units":  # the last variable may have none
            text = text.rstrip().removesuffix(",")
        return [self.single(part.strip()) for part in text.split(",")]

    def _means_nothing(self, text: str) -> bool:
        could_be_a_name = (self.item or self).is_text
        return "null" in self.types and text.lower() in set(_NOTHING) - set(self.choices) and not could_be_a_name


@cache
def options_of(model: type[BaseModel]) -> dict[str, Option]:
    schemas = model.model_json_schema()["properties"]
    return {name: Option.of(name, schema) for name, schema in schemas.items() if name not in _NEVER_TYPED}


def _alternatives(schema: Schema) -> Iterator[Schema]:
    for form in schema.get("anyOf", []):
        yield from _alternatives(form)
    if "anyOf" not in schema:
        yield schema
