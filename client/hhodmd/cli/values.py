"""From the text of an option to the value of a model's field. The model itself then checks the value."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hhodmd_engine.schema.errors import SpecError, unquoted

Schema = dict[str, Any]
_NOTHING = ("none", "null")
_BRACKETED = re.compile(r"^\s*[\[(](.*?),?[\])]\s*$")


@dataclass(frozen=True)
class Form:
    """What a field takes, as its JSON schema says."""

    field: str
    types: frozenset[str]
    choices: tuple[str, ...]
    item: "Form | None"  # of its lists

    @classmethod
    def of(cls, field: str, schema: Schema) -> "Form":
        options = list(_alternatives(schema))
        items = [option["items"] for option in options if "items" in option]
        return cls(
            field,
            frozenset(option.get("type", "object") for option in options),
            tuple(str(choice) for option in options for choice in option.get("enum", [option.get("const")]) if choice),
            cls.of(field, items[0]) if items else None,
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
    def metavar(self) -> str:
        if self.is_slice:
            return "START:STOP"
        if self.item is not None:
            return f"{self.item.metavar},.." if self.item.item is None else self.item.metavar
        single = {"integer": "N", "number": "X"}
        words = [word for kind, word in single.items() if kind in self.types]
        return "|".join([*words, *self.choices]) if len(self.choices) < 3 and (words or self.choices) else "TEXT"

    def parse(self, texts: list[str], folder: Path) -> Any:
        """`texts` has one entry for each time the option was given. An @file is relative to `folder`."""
        if self.is_slice:
            return None if texts[-1].lower() in _NOTHING else texts[-1]
        if self.item is None or (len(texts) == 1 and self._means_nothing(texts[0])):
            return self._single(texts[-1])
        if self.item.is_list:
            return [self.item.parse([text], folder) for text in texts]
        values = [value for text in texts for value in self.item._several(text, folder)]
        return values[0] if len(values) == 1 and self.types - {"array", "null"} else values

    def _means_nothing(self, text: str) -> bool:
        could_be_a_name = (self.item or self).is_text
        return "null" in self.types and text.lower() in set(_NOTHING) - set(self.choices) and not could_be_a_name

    def _single(self, text: str) -> Any:
        if self.is_text:
            return text
        if self._means_nothing(text):
            return None
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
        return next((choice for choice in self.choices if choice.lower() == text.lower()), text)

    def _several(self, text: str, folder: Path) -> list[Any]:
        if text.startswith("@"):
            return self._from_file(folder / Path(text[1:]).expanduser())
        if not self.is_text or text[1:2] in ("'", '"'):  # as a message shows a list; [OH] may be a name
            text = _BRACKETED.sub(r"\1", text)
            text = unquoted(text)
        return [self._single(part.strip()) for part in text.split(",")]

    def _from_file(self, path: Path) -> list[Any]:
        if path.suffix.lower() == ".npy":
            return _load_npy(path, self.field)
        lines = [line.strip() for line in read_text(path, self.field).splitlines() if line.strip()]
        if self.is_text:
            return [name.strip() for name in lines[0].split(",")] if len(lines) == 1 else list(lines)
        rows = [line.replace(",", " ").split() for line in lines if not line.startswith("#")]
        if len(rows) > 1 and any("," in line for line in lines if not line.startswith("#")):
            raise SpecError(
                f"{path.name} has commas within its lines, which may be decimal commas or columns. "
                "Give one number a line, with decimal points.",
                self.field,
            )
        return [self._single(word) for row in rows for word in row]


def _alternatives(schema: Schema) -> Iterator[Schema]:
    for option in schema.get("anyOf", []):
        yield from _alternatives(option)
    if "anyOf" not in schema:
        yield schema


def _load_npy(path: Path, field: str) -> list[Any]:
    import numpy as np

    try:
        with path.open("rb") as file:
            return list(np.lib.format.read_array(file, allow_pickle=False).ravel().tolist())
    except (OSError, ValueError) as error:
        raise _unreadable(path, error, "an .npy file of numbers", field) from None


def read_text(path: Path, field: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise _unreadable(path, error, "a UTF-8 text file", field) from None


def read_spec_file(path: Path) -> dict[str, Any]:
    text = read_text(path, "spec")
    try:
        options = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, error, "JSON, or TOML in a file that ends in .toml", "spec") from None
    if not isinstance(options, dict):
        raise SpecError(f'{path.name} holds no options. Give them by name, as in {{"d": 10}}.', "spec")
    return options


def _unreadable(path: Path, error: Exception, wanted: str, field: str) -> SpecError:
    return SpecError(f"{path} cannot be read ({getattr(error, 'strerror', error)}). Give {wanted}.", field)
