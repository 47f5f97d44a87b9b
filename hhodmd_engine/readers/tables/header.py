"""The names and units of a table's columns, from the lines above its numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hhodmd_engine.readers.reading import component_names
from hhodmd_engine.readers.tables.dialect import Dialect, is_comment, without_brackets
from hhodmd_engine.readers.vocabulary import is_time
from hhodmd_engine.schema.errors import DataError

_LINES_TRIED = 30
_MAX_NAME = 200
_PREFIX = re.compile(r"^\s*(?:[#%!]+|//)")
_WORD = re.compile(r'"([^"]*)"|([^\s"]+(?: [\[(][^\[\]()]*[\])](?!\S))?)')  # quoted, or with its unit: T [K]
_GROUP = re.compile(r"\(([^()]*)\)|[^\s()]+")
_FORCES = re.compile(r"\b(forces|moments?)\s*\(([\w ,]+)\)")
_NAME_AND_UNIT = re.compile(r"(.*\S)(?:\s*\[(?!\d+\])([^\[\]]*)\]|\s\(([^()]*)\))")
_TIME_AND_UNIT = re.compile(r"(\w+) ?[(/] ?(\w+)\)?")
_TECPLOT_VARIABLES = re.compile(r'^[ \t]*variables[ \t]*=(.*(?:\n[ \t]*[",].*)*)', re.IGNORECASE | re.MULTILINE)
_TECPLOT_NAME = re.compile(r'"([^"]*)"|([^\s,"]+(?: [\[(][^\[\]()]*[\])])?)')
_TECPLOT_ZONE = re.compile(r"^[ \t]*zone\b", re.IGNORECASE | re.MULTILINE)
_TECPLOT_BLOCKS = re.compile(r"\b(f|datapacking)\s*=\s*(fe)?block\b", re.IGNORECASE)
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[/^°%\ufffd].*|-|1|[mkµun]?(s|m|g|pa|w|j|n|v|a|hz|mol|bar)\d?|sec|seconds|min|h|k|c|deg.*|atm|ppm",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    lines: tuple[int, ...]  # which of the lines it took up


def find_header(
    lines: Sequence[str], dialect: Dialect, first_row: str, columns: Sequence[int], time_name: str | None
) -> Header | None:
    """The line with a cell for each column that names the time, or else the one nearest to the numbers."""
    width = len(dialect.cells(first_row))
    rows = {}
    for index in reversed(range(len(lines))[-_LINES_TRIED:]):
        for cells in _splits(lines[index], dialect, first_row):
            if max(columns) < len(cells) and not any(cells[width:]):
                rows[index] = (cells + [""] * width)[:width]
                break
    # A title that a spreadsheet padded with delimiters leaves most cells empty.
    full = [index for index, cells in rows.items() if all(cells[column] for column in columns[1:]) and any(cells)]
    if not full:
        return None

    def rank(index: int) -> tuple[bool, bool, bool]:
        timed = any(is_time(name_and_unit(cell)[0]) or cell == time_name for cell in rows[index])
        return timed, not _are_units(rows[index]), not is_comment(lines[index])

    chosen = max(full, key=rank)
    names, units = _names_and_units(rows[chosen])
    for index in (chosen + 1, chosen - 1):
        if index in rows and _are_units(rows[index]):
            return Header(names, [cell.strip("[]() ") for cell in rows[index]], (chosen, index))
    return Header(names, units, (chosen,))


def tecplot_header(lines: Sequence[str], width: int, name: str) -> Header | None:
    """Tecplot lists the columns after VARIABLES =, over any number of lines. The ZONE lines below name none."""
    text = "\n".join(lines)
    if (listed := _TECPLOT_VARIABLES.search(text)) is None:
        return None
    cells = [quoted or word for quoted, word in _TECPLOT_NAME.findall(listed[1])]
    if len(cells) != width and not _TECPLOT_ZONE.search(text):
        return None
    if len(cells) != width or _TECPLOT_BLOCKS.search(text):
        raise DataError(
            f"{name} is a Tecplot file whose lines do not each hold one point with its {len(cells)} variables. "
            "Export it with POINT packing and a line for each point, or as CSV."
        )
    names, units = _names_and_units(cells)
    return Header(names, units, tuple(range(text.count("\n", 0, listed.start()), len(lines))))


def _names_and_units(cells: list[str]) -> tuple[list[str], list[str]]:
    names, units = map(list, zip(*map(name_and_unit, cells), strict=True))
    if len(set(names)) < len(set(cells)):  # T (inlet) and T (outlet)
        uses = Counter(names)
        units = [unit if uses[name] == 1 else "" for name, unit in zip(names, units, strict=True)]
        names = [name if uses[name] == 1 else cell for name, cell in zip(names, cells, strict=True)]
    return _distinct(names), units


def name_and_unit(cell: str) -> tuple[str, str]:
    """T [K] and T (K) have a unit, but CH2(S) and U[0] are names."""
    cell = " ".join(cell.split())[:_MAX_NAME]
    if match := _NAME_AND_UNIT.fullmatch(cell):
        return match[1], (match[2] or match[3] or "").strip()
    if (match := _TIME_AND_UNIT.fullmatch(cell)) and is_time(match[1]):
        return match[1], match[2]
    return cell, ""


def _splits(line: str, dialect: Dialect, first_row: str) -> Iterator[list[str]]:
    """The ways to cut a header line: it often follows other rules than the numbers do."""
    text = _PREFIX.sub("", line).strip(" \n")
    if dialect.brackets:
        yield from _vector_names(text, first_row)
    if dialect.delimiter is not None:
        yield dialect.cells(text)
        if line.lstrip().startswith("#"):
            yield dialect.cells(line)  # a column called #
        if not is_comment(line) and dialect.delimiter != "\t":
            return
    text = text.strip()
    if text.startswith('("') and text.endswith('")'):  # Fluent
        text = text[1:-1]
    yield [cell.strip(' "') for cell in text.split("\t") if cell.strip()]
    yield Dialect(",").cells(text)
    yield [quoted or word for quoted, word in _WORD.findall(text)]
    yield text.split()
    yield re.split(r"\s\s+", text)


def _vector_names(text: str, first_row: str) -> Iterator[list[str]]:
    """OpenFOAM names each component, each vector, or each group of vectors as in forces(pressure viscous)."""
    sizes = [len(group.split()) or 1 for group in _GROUP.findall(first_row)]
    if groups := _FORCES.findall(text):
        labels = ["Time", *(f"{kind}_{part}" for kind, parts in groups for part in parts.replace(",", " ").split())]
    else:
        labels = text.split()
    if len(labels) == len(sizes):
        yield [name for label, size in zip(labels, sizes, strict=True) for name in component_names(label, size)]
    yield without_brackets(text).split()


def _are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell[:_MAX_NAME])) for cell in filled) > len(filled)


def _distinct(names: list[str]) -> list[str]:
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        uses[name] += 1
        result.append(name if uses[name] == 1 or not name else f"{name}_{uses[name]}")
    return result
