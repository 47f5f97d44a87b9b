"""The summary as CSV tables. Clusters count from 1 and modes from 0, as in the figures."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hhodmd_engine.exports.catalogue import Source
from hhodmd_engine.schema.summary import Errors, Mode

# What a spreadsheet would take for a formula, an error, a truth value, a number or a date. 1/s and °C are none.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(
    rf"[\s\"]*([=+@#'\uff1d\uff0b\uff0d\uff20]|-(?!$))|[\t\r\n]|\s*(true|false)\s*$"
    rf"|(?=.*\d)([\W\d]|(?<=[\d.])(e|t(?=\d))|{_MONTH}|[ap]m$)*$",
    re.I,
)
_ERRORS = list(Errors.model_fields)


def modes(source: Source, path: Path) -> None:
    """One row for each mode of each variable, so that a filter or a pivot table gives any view of them."""
    summary = source.result.summary()
    rows = (
        [name, variable.cluster + 1, index, *dict(mode).values(), amplitude, variable.unit]
        for name, variable in summary.variables.items()
        for index, (mode, amplitude) in enumerate(
            zip(summary.clusters[variable.cluster].modes, variable.amplitudes, strict=True)
        )
    )
    of_mode = [f"cluster_{field}" if field in ("amplitude", "contribution") else field for field in Mode.model_fields]
    _write(path, ["variable", "cluster", "mode", *of_mode, "amplitude", "unit"], rows)


def variables(source: Source, path: Path) -> None:
    """A constant variable has no cluster and no errors."""
    summary, fields = source.result.summary(), ["unit", "rrmse", "rrmse_fluctuation", "rrmse_hodmd", "improvement"]
    rows = [[name, each.cluster + 1, *_values(each, fields)] for name, each in summary.variables.items()]
    constant = [[name, None, *[None] * len(fields)] for name in summary.constant_variables]
    _write(path, ["variable", "cluster", *fields], [*rows, *constant])


def clusters(source: Source, path: Path) -> None:
    fields = ["iteration", "representative", "mode_count", *_ERRORS, "stability", "tolerance", "within_tolerance"]
    rows = (
        [number, *_values(cluster, fields), ", ".join(cluster.variables)]
        for number, cluster in enumerate(source.result.summary().clusters, 1)
    )
    _write(path, ["cluster", *fields, "variables"], rows)


def iterations(source: Source, path: Path) -> None:
    fields = ["iteration", "variable_count", *_ERRORS]
    rows = (
        [*_values(iteration, fields), *[*iteration.leading_frequencies, None, None, None][:3]]
        for iteration in source.result.summary().iterations
    )
    _write(path, [*fields, "frequency_1", "frequency_2", "frequency_3"], rows)


def sweep(source: Source, path: Path) -> None:
    swept, fields = source.result.summary().sweep, ["scaling", "d", "svd_tol", "rrmse_mean", "forecast_error"]
    assert swept is not None
    rows = (
        [*_values(row, fields), len(row.clusters), sum(row.mode_counts), place == swept.best]
        for place, row in enumerate(swept.rows)
    )
    _write(path, [*fields, "cluster_count", "mode_count", "best"], rows)


def _values(record: object, fields: Sequence[str]) -> list[object]:
    return [getattr(record, field) for field in fields]


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """An apostrophe keeps a cell text. A spreadsheet set to split at ; or a tab starts a cell after those too."""
    guarded = re.sub(r"(?<=[;\t\r\n])(?=[\s\"]*[-=+@])", "'", cell)
    return f"'{guarded}" if _NOT_TEXT.match(cell) else guarded
