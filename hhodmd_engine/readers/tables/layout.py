"""Where a table's numbers are, judged from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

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
from hhodmd_engine.readers.tables.header import Header, find_header
from hhodmd_engine.readers.tables.programs import known_header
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
    text_columns: list[int]  # where those are
    late: frozenset[int]  # named columns that are empty so far; whatever is no number there is missing

    def note(self) -> str:
        marks = {None: "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
        separator = marks[self.dialect.delimiter] + ", with decimal commas" * self.dialect.decimal_comma
        return f"Read as a table separated by {separator}; the numbers start on line {self.first_line + 1}."


def open_text(source: Source) -> TextIO:
    return source.path.open(encoding="utf-8-sig", errors="replace")


def read_line(source: Source, file: TextIO) -> str:
    if len(line := file.readline(MAX_LINE)) == MAX_LINE:
        raise LimitError(
            f"{source.name} has a line of over {MAX_LINE} characters, which is the limit. Save it as .npy."
        )
    return line


def find_layout(source: Source, sample: dict[int, str] | None = None) -> Layout:
    sample = first_lines(source) if sample is None else sample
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
    header = known_header(lines, dialect, width)
    header = header or find_header(lines, dialect, full_row, columns, source.description.time_variable)
    if header is None:
        _check_untitled(source, rows.get(above[-1], []) if above else [], first, width)
    else:
        _check_encoding(source, header)
        # A faulty first row is no title: it belongs with the numbers, where its fault is reported.
        below = above[max(header.lines) + 1 :]
        first = next((number for number in below if any(map(is_number, rows.get(number, [])))), first)
    data = [cells for number, cells in rows.items() if number >= first]
    numbers = [cell for cells in data for cell in cells if ("," in cell or "." in cell)]
    if any("," in cell for cell in numbers):
        dialect = find_decimal_mark(dialect, [n for n in numbers if is_number(n) and not is_date(n)], source.name)
    unread = [i for i in sorted(set(range(width)) - set(columns)) if header and header.names[i]]
    late = frozenset(i for i in unread if all(map(is_missing, by_column[i])))
    columns, unread = sorted({*columns, *late}), [i for i in unread if i not in late]
    return Layout(
        dialect=dialect,
        preamble=[sample[number] for number in above if number < first],
        first_line=first,
        width=width,
        columns=columns,
        names=None if header is None else [header.names[column] for column in columns],
        units=[header.units[column] if header else "" for column in columns],
        dates=[is_date(by_column[column][0]) for column in columns],
        left_out={header.names[i]: by_column[i][0] for i in unread} if header else {},
        text_columns=unread,
        late=late,
    )


def holds_rows(source: Source) -> bool:
    """Whether a text is mostly numbers in a few of its lines at least, as a note is not."""
    words = (
        re.split(r"[\s,;|()]+", line[:1000].strip(' \t",;'))
        for line in first_lines(source).values()
        if not is_comment(line)
    )
    numeric = [[is_number(word.strip('"')) for word in line] for line in words]
    return sum(line[0] or 2 * sum(line) > len(line) for line in numeric) >= min(3, max(1, len(numeric) - 1))


def first_lines(source: Source, start: int = 0) -> dict[int, str]:
    """Those that are not blank, by number."""
    count = characters = skipped = 0
    sample = {}
    for number, line in islice(_lines(source), start, None):
        if is_blank(line) or is_comment(line):
            skipped += len(line) + _LINE_COST
        else:
            count, characters = count + 1, characters + len(line)
        if not is_blank(line):
            sample[number] = line
        enough = MAX_LINE if count < _FEWEST_LINES else _SAMPLE_CHARACTERS
        if count >= _SAMPLE_LINES or skipped > MAX_LINE or characters > enough:
            break
    return sample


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


def _check_encoding(source: Source, header: Header) -> None:
    """Bytes that are not UTF-8 do no harm in a comment, or in what the user's own names or units replace."""
    given = source.description
    cells = [*header.names * (given.names is None), *header.units * (given.units is None)]
    if garbled := [cell for cell in cells if "\ufffd" in cell]:
        raise DataError(
            f"{source.name} is not in the UTF-8 encoding, so {listing(garbled, most=4)} in its header cannot be read. "
            "Save it as UTF-8 (in Excel, as CSV UTF-8), or give names and units."
        )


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
