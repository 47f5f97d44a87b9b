"""A table's numbers, block by block: by NumPy's parser where the lines are regular, and cell by cell where not."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.tables.dialect import is_blank, is_comment, is_missing, is_number, without_brackets
from hhodmd_engine.readers.tables.layout import Layout, open_text, read_line
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import DataError

_BLOCK_CHARACTERS = 2**18
_ROWS_COMPARED = 12


class Rows:
    """Iterates over blocks of (row, column), for the layout's columns. Any of text among them are numbered."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self.labels: dict[int, dict[str, int]] = {
            column: {} for column in layout.text_columns if column in layout.columns
        }
        self._preamble = set(layout.preamble)  # a restarted solver writes it again
        self._footer: tuple[int, str] | None = None  # a line of text, which is a fault if more numbers follow

    def __iter__(self) -> Iterator[Reals]:
        source, number = self._source, self._layout.first_line + 1
        size, done = source.path.stat().st_size, 0
        with open_text(source) as file:
            for _ in range(self._layout.first_line):
                file.readline()
            while text := file.read(_BLOCK_CHARACTERS):
                text += read_line(source, file)
                if not text.endswith("\n"):
                    self._refuse_cut_number(text)
                block = self._regular(text) if self._footer is None else None
                yield self._cell_by_cell(text, number) if block is None else block
                number, done = number + text.count("\n"), done + len(text)
                source.report(done / size)

    def _refuse_cut_number(self, text: str) -> None:
        """9.98e-06 cut to 9.98 is still a number, but it lacks what all those above it end with."""
        rows = [self._layout.dialect.cells(line) for line in text.rsplit("\n", _ROWS_COMPARED)[1:] if line.strip()]
        if len(rows) < _ROWS_COMPARED or not all(cells and is_number(cells[-1]) for cells in rows):
            return
        *above, last = (
            re.sub(r"\d", "0", cells[-1].strip().lstrip("+-0123456789")).replace("+", "-") for cells in rows
        )
        lacks_digits = len(set(above)) == 1 and above[0] != last and above[0].startswith(last)
        lacks_exponent = all("e" in ending.lower() for ending in above) and "e" not in last.lower()
        if last and (lacks_digits or lacks_exponent):
            raise self._source.truncated(f"it ends in {rows[-1][-1]!r} with no line end, unlike {rows[-2][-1]!r} above")

    def _regular(self, text: str) -> Reals | None:
        dialect = self._layout.dialect
        if dialect.decimal_comma:
            if "." in text or dialect.delimiter == ",":
                return None
            text = text.replace(",", ".")
        lines = (without_brackets(text) if dialect.brackets else text).split("\n")
        with suppress(ValueError):
            return self._load(lines)
        with suppress(ValueError):
            return self._load([self._with_nan(line) for line in lines if not (is_blank(line) or is_comment(line))])
        return None

    def _with_nan(self, line: str) -> str:
        """In its empty cells, which NumPy refuses."""
        if (mark := self._layout.dialect.delimiter) is None or '"' in line:
            return line
        return f"{mark}{line}{mark}".replace(2 * mark, f"{mark}nan{mark}").replace(2 * mark, f"{mark}nan{mark}")[1:-1]

    def _label_number(self, column: int, cell: str) -> int:
        return self.labels[column].setdefault(cell.strip(), len(self.labels[column]))

    def _load(self, lines: list[str]) -> Reals:
        layout, delimiter = self._layout, self._layout.dialect.delimiter
        if not any(line.strip() for line in lines):
            return np.empty((0, len(layout.columns)))
        some = layout.columns if len(layout.columns) < layout.width else None
        labels: Any = {column: partial(self._label_number, column) for column in self.labels} or None
        block = np.loadtxt(
            lines, delimiter=delimiter, usecols=some, converters=labels, comments=None, quotechar='"', ndmin=2
        )
        # With usecols, NumPy does not notice a row whose extra cell shifts the others.
        widths = {len(line.split(delimiter)) for line in lines if line} if some else {block.shape[1]}
        if widths != {layout.width}:
            raise ValueError("rows of other widths")
        return block

    def _cell_by_cell(self, text: str, first_number: int) -> Reals:
        lines, rows = text.split("\n"), []
        for index, line in enumerate(lines):
            if is_blank(line) or is_comment(line) or line in self._preamble:
                continue
            cells = self._layout.dialect.cells(line)
            if not any(map(is_number, cells)):
                self._footer = self._footer or (first_number + index, line)
            elif self._footer is not None:
                raise self._fault(self._footer[0], f"is text among the numbers: {self._footer[1]!r:.80}")
            else:
                rows.append(self._row(cells, first_number + index, is_unfinished=index == len(lines) - 1))
        return np.array(rows, dtype=float).reshape(len(rows), len(self._layout.columns))

    def _row(self, cells: list[str], number: int, is_unfinished: bool) -> list[float]:
        layout = self._layout
        lacks_only_late = layout.late.issuperset(column for column in layout.columns if column >= len(cells))
        # OpenFOAM starts its residuals with one N/A for each field, though a vector has several columns.
        if not is_unfinished and (lacks_only_late or (cells[1:] and all(map(is_missing, cells[1:])))):
            cells = cells + [""] * (layout.width - len(cells))
        if len(cells) <= layout.columns[-1] or any(cells[layout.width :]):
            evidence = f"has {len(cells)} cell(s), and the other rows have {layout.width}"
            if is_unfinished and len(cells) < layout.width:
                raise self._source.truncated(f"its last line, {number}, {evidence}")
            raise self._fault(number, evidence)
        row: list[float] = []
        for position, column in enumerate(layout.columns):
            try:
                is_label = column in self.labels
                row.append(
                    self._label_number(column, cells[column]) if is_label else layout.dialect.number(cells[column])
                )
            except ValueError:
                if column in layout.late:
                    row.append(np.nan)
                    continue
                name = repr(layout.names[position]) if layout.names else column + 1
                evidence = f"has {cells[column]!r:.40} in column {name}, which is not a number"
                if is_unfinished and column == len(cells) - 1:
                    raise self._source.truncated(f"its last line, {number}, {evidence}") from None
                raise self._fault(number, evidence) from None
        return row

    def _fault(self, number: int, what: str) -> DataError:
        return DataError(f"Line {number} of {self._source.name} {what}. Correct the line, or start it with #.")
