"""Columns of numbers with their names, whether they came from text, a sheet or a Tecplot zone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.reading import Mapped
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.tables.layout import Layout, find_layout
from hhodmd_engine.readers.tables.rows import Rows
from hhodmd_engine.readers.values import blocks_of, write_values
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.errors import listing


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    source: Source
    rows: Array  # (row, column)
    names: list[str]
    units: list[str]
    note: str  # on how it was read
    is_named: bool = True
    preamble: Sequence[str] = ()
    dates: frozenset[int] = frozenset()  # the columns that were dates, and are now seconds
    left_out: dict[str, str] = field(default_factory=dict)  # a cell of each column of text
    labels: dict[int, list[str]] = field(default_factory=dict)  # for columns of text that were numbered instead
    with_labels: Callable[[], "Table"] | None = None  # reads it again, with the columns of text numbered

    @classmethod
    def parse(cls, source: Source, layout: Layout, *, in_memory: bool = False) -> "Table":
        parser, width = Rows(source, layout), len(layout.columns)
        rows = np.concatenate(list(parser)) if in_memory else write_values(source, parser, (-1, width), float).array
        return cls._of(source, layout, rows, parser)

    @classmethod
    def start_of(cls, source: Source) -> "Table":
        """Its first block of rows."""
        parser = Rows(source, layout := find_layout(source))
        return cls._of(source, layout, next(iter(parser)), parser)

    @classmethod
    def _of(cls, source: Source, layout: Layout, rows: Array, parser: Rows) -> "Table":
        return cls(
            source=source,
            rows=rows,
            names=layout.names or [f"column {column + 1}" for column in layout.columns],
            units=layout.units,
            note=layout.note(),
            is_named=layout.names is not None,
            preamble=layout.preamble,
            dates=frozenset(np.flatnonzero(layout.dates).tolist()),
            left_out=layout.left_out,
            labels={layout.columns.index(column): list(found) for column, found in parser.labels.items()},
            with_labels=(lambda: cls.parse(source, _with_text(layout))) if layout.left_out else None,
        )

    def notes(self) -> list[str]:
        text = f"Columns that do not start with numbers were left out: {listing(self.left_out)}."
        return [self.note, *[Caution(text)] * bool(self.left_out)]

    def column(self, index: int) -> Array:
        return np.array(self.rows[:, index])

    def is_constant(self, index: int) -> bool:
        return bool((self.rows[:, index] == self.rows[0, index]).all())

    def written(self, columns: Sequence[int]) -> Mapped:
        blocks = (block.take(columns, axis=1) for block in blocks_of(self.rows))
        return write_values(self.source, blocks, (len(self.rows), len(columns)), float)


def _with_text(layout: Layout) -> Layout:
    described = dict(zip(layout.columns, zip(layout.names or (), layout.units, layout.dates, strict=True), strict=True))
    described |= {column: (name, "", False) for column, name in zip(layout.text_columns, layout.left_out, strict=True)}
    columns = sorted(described)
    names, units, dates = map(list, zip(*(described[column] for column in columns), strict=True))
    return replace(layout, columns=columns, names=names, units=units, dates=dates, left_out={})
