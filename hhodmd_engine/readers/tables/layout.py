"""Where a table's numbers are, judged from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.tables.dialect import (
    Dialect,
    find_decimal_mark,
    find_delimiter,
    is_blank,
    is_comment,
    is_date,
    is_missing,
    is_number,
)
from hhodmd_engine.readers.tables.header import find_header, name_and_unit, tecplot_header
from hhodmd_engine.readers.vocabulary import is_time
from hhodmd_engine.schema.errors import DataError, LimitError, listing

MAX_LINE = 2**23  # characters, in a line and in all the lines above the numbers
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _FEWEST_LINES, _ROWS_JUDGED = 200, 30_000, 8, 16
_LINE_COST = 16  # so that a file of empty lines reaches the limit quickly too
_AMOUNT = re.compile(r"[($€£]? ?[-+]?[\d.,]+([eE][-+]?\d+)? ?[^\d\s]{0,8}")


class NoRowsError(DataError):
    """Text without a row of numbers."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    dialect: Dialect
    preamble: list[str]  # the lines above the numbers, without the blank ones
    first_line: int  # of the numbers, counting from 0
    width: int
    columns: list[int]  # those that hold numbers; the fields below count only these
    names: list[str] | None
    units: list[str]
    dates: list[bool]
    left_out: dict[str, str]  # a cell of each named column that holds no numbers

    def notes(self) -> list[str]:
        separator = {None: "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}[
            self.dialect.delimiter
        ]
        commas = ", with decimal commas" if self.dialect.decimal_comma else ""
        notes = [f"Read as a table separated by {separator}{commas}; the numbers start on line {self.first_line + 1}."]
        if self.left_out:
            notes.append(Caution(f"Columns that do not start with numbers were left out: {listing(self.left_out)}."))
        return notes


def open_text(source: Source) -> TextIO:
    return source.path.open(encoding="utf-8-sig", errors="replace")


def read_line(source: Source, file: TextIO) -> str:
    if len(line := file.readline(MAX_LINE)) == MAX_LINE:
        raise LimitError(
            f"{source.name} has a line of over {MAX_LINE} characters, which is the limit. Save it as .npy."
        )
    return line


def find_layout(source: Source) -> Layout:
    sample = dict(_sample(source))
    content = {number: line for number, line in sample.items() if not is_comment(line)}
    with_digits = [line for line in content.values() if any(map(str.isdigit, line))]
    last_lines = with_digits[len(with_digits) // 2 :][-_ROWS_JUDGED:]
    if not last_lines:
        raise _no_rows(source)
    dialect = find_delimiter(last_lines)
    last_rows = [dialect.cells(line) for line in last_lines]
    width = Counter(map(len, last_rows)).most_common(1)[0][0]
    by_column = list(zip(*(cells for cells in last_rows if len(cells) == width), strict=True))
    columns = [index for index, cells in enumerate(by_column) if _holds_numbers(cells)]
    if not columns:
        raise _no_rows(source, last_lines[0])
    rows = {number: dialect.cells(line) for number, line in content.items()}
    first = next((number for number, cells in rows.items() if _is_data(cells, columns)), None)
    if first is None:
        raise _no_rows(source, last_lines[0])
    above = [number for number in sample if number < first]
    full_row = next(line for line, cells in zip(last_lines, last_rows, strict=True) if len(cells) == width)
    lines = [sample[number] for number in above]
    header = tecplot_header(lines, width, source.name)
    header = header or find_header(lines, dialect, full_row, columns, source.description.time_variable)
    if header is None:
        _check_upright(source, rows[first])
        _check_untitled(source, rows.get(above[-1], []) if above else [], first, width)
    else:
        # A faulty first row is no title: it belongs with the numbers, where its fault is reported.
        below = above[max(header.lines) + 1 :]
        first = next((number for number in below if any(map(is_number, rows.get(number, [])))), first)
    data = [cells for number, cells in rows.items() if number >= first]
    numbers = [cell for cells in data for cell in cells if ("," in cell or "." in cell)]
    if any("," in cell for cell in numbers):
        dialect = find_decimal_mark(dialect, [n for n in numbers if is_number(n) and not is_date(n)], source.name)
    unread = set(range(width)) - set(columns)
    return Layout(
        dialect=dialect,
        preamble=[sample[number] for number in above if number < first],
        first_line=first,
        width=width,
        columns=columns,
        names=None if header is None else [header.names[column] for column in columns],
        units=[header.units[column] if header else "" for column in columns],
        dates=[is_date(by_column[column][0]) for column in columns],
        left_out={header.names[i]: by_column[i][0] for i in sorted(unread) if header.names[i]} if header else {},
    )


def _sample(source: Source) -> Iterator[tuple[int, str]]:
    """The first lines that are not blank, by number."""
    count = characters = skipped = 0
    for number, line in _lines(source):
        if is_blank(line) or is_comment(line):
            skipped += len(line) + _LINE_COST
        else:
            count, characters = count + 1, characters + len(line)
        if not is_blank(line):
            yield number, line
        enough = MAX_LINE if count < _FEWEST_LINES else _SAMPLE_CHARACTERS
        if count >= _SAMPLE_LINES or skipped > MAX_LINE or characters > enough:
            return


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """A spreadsheet keeps the line breaks of a wrapped header cell, within quotes: those lines count as one."""
    number = 0
    with open_text(source) as file:
        while line := read_line(source, file):
            parts = [line.rstrip("\n")]
            is_open = line.count('"') % 2 == 1 and not is_comment(line) and f"\t{line}".rpartition('"')[0][-1] in ",;\t"
            while is_open and len(parts) < _SAMPLE_LINES and (line := file.readline(_SAMPLE_CHARACTERS)):
                parts.append(line.rstrip("\n"))
                is_open = line.count('"') % 2 == 0
            yield number, " ".join(parts)
            number += len(parts)


def _holds_numbers(cells: tuple[str, ...]) -> bool:
    """12 K, 5% and (1.5) count too: such a column must be reported, not dropped as a label."""
    filled = [cell for cell in cells if not is_missing(cell)]
    numbers = sum(is_number(cell) or bool(_AMOUNT.fullmatch(cell)) for cell in filled)
    return bool(filled) and 2 * numbers >= len(filled)


def _is_data(cells: list[str], columns: list[int]) -> bool:
    numeric = [column < len(cells) and is_number(cells[column]) for column in columns]
    return numeric[0] and 2 * sum(numeric) > len(numeric)


def _check_upright(source: Source, first_row: list[str]) -> None:
    if is_time(name_and_unit(first_row[0])[0]):
        raise DataError(f"{source.name} has its times along a row. Transpose it, so that each row is a snapshot.")


def _check_untitled(source: Source, line_above: list[str], first: int, width: int) -> None:
    """A line that was meant as the header must not pass for a title."""
    filled = [cell for cell in line_above if cell]
    if (len(filled) > 1 or (filled and width == 2)) and source.description.names is None:
        raise DataError(
            f"{source.name} has {width} columns from line {first + 1} on, but the line above has {len(filled)} "
            f"name(s): {listing(filled, most=6):.200}. Name every column, quote names with spaces and numbers with "
            "decimal commas, or start a title with #."
        )


def _no_rows(source: Source, line: str = "") -> NoRowsError:
    example = f" (it has lines such as {line!r:.80})" if line else ""
    return NoRowsError(
        f"{source.name} is text, but no rows of numbers were found{example}. Send a table whose columns are separated "
        "by commas, semicolons, tabs or spaces, or a zip or tar of a whole OpenFOAM case."
    )
