"""One text table: signals over time, OpenFOAM probes, or a bare matrix of snapshots."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePath

import numpy as np

from hhodmd_engine.data.dataset import settle_axes, shaped
from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.readers.reading import Facts, Mapped, Reading, component_names
from hhodmd_engine.readers.signatures import ends_its_last_line
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.tables.layout import Layout, find_layout
from hhodmd_engine.readers.tables.rows import Rows
from hhodmd_engine.readers.values import write_values
from hhodmd_engine.readers.vocabulary import is_counter, is_time
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import DataError, listing, unknown_variable

_PROBE = re.compile(r"#\s*Probe\s+\d+\s+\((\S+) (\S+) ([^\s)]+)\)")
_PROBE_OUTSIDE_MESH = -1e299  # OpenFOAM writes -1e300 for these
_ROWS_JUDGED = 200
_TIME_UNITS = {"s", "ms", "us", "µs", "sec", "seconds", "min", "h"}


def read(source: Source, field: str | None = None) -> Reading:
    """`field` is given for the tables of an OpenFOAM function object: what they measure."""
    source.refuse_options("a table, whose columns the variables option picks", "key", "weights_key")
    layout = find_layout(source)
    probes = [match.groups() for line in layout.preamble if (match := _PROBE.match(line))]
    if (probes or field) and not ends_its_last_line(source.path):
        raise source.truncated("its last line has no line end, which OpenFOAM always writes")
    if probes:
        return _read_probes(source, layout, np.array(probes, dtype=float), field or PurePath(source.name).name)
    if layout.names is None:
        return _read_unnamed(source, layout)
    source.refuse_options("a table with named columns", "shape")
    time = time_column(source, layout)
    if time is None and source.description.time_axis in (1, -1):
        raise DataError(
            f"{source.name} has a header, so each column is a variable and each row a snapshot. "
            "If each column is a snapshot, remove the header and any column of labels or positions.",
            "time_axis",
        )
    return _read_signals(source, layout, layout.names, time)


def time_column(source: Source, layout: Layout) -> int | None:
    """Which of the numeric columns is named as the time."""
    names, description = layout.names or [], source.description
    if (given := description.time_variable or description.times_key) is not None:
        for spelling in (str, str.lower):
            if spelling(given) in (spelled := [spelling(name) for name in names]):
                return spelled.index(spelling(given))
        raise unknown_variable(given, names, "time_variable")
    found = [index for index, name in enumerate(names) if is_time(name)]
    found = [index for index in found if names[index] != "t"] or found
    if len(found) > 1:
        raise DataError(
            f"The columns {listing(names[index] for index in found)} of {source.name} could each be the time. "
            "Pick one with time_variable.",
            "time_variable",
        )
    return found[0] if found else None


def _read_signals(source: Source, layout: Layout, names: list[str], time: int | None) -> Reading:
    description = source.description
    if time is None and layout.dates.count(True) == 1:
        time = layout.dates.index(True)
    # Under another name, such as Zeit, only steps of dt show that the first column is the time.
    given_a_name = len(description.names or ()) == len(names)
    could_be_clock = names[0] == "T" or not (description.dt is None or is_counter(names[0]) or given_a_name)
    if time is None and (
        layout.units[0].lower() in _TIME_UNITS or (could_be_clock and _starts_as_clock(source, layout))
    ):
        time = 0
    if time is None and description.dt is None and description.times is None:
        raise _no_time(source, layout, names)
    counters = [i for i, name in enumerate(names) if i != time and (is_counter(name) or layout.dates[i])]
    kept = sorted(set(range(len(names))) - {time, *counters})
    if not kept:
        raise DataError(f"{source.name} has no column of numbers beside {listing(names)}. Check its delimiters.")
    values, times = _convert(source, layout, time, kept)
    notes = layout.notes()
    if time is not None:
        notes.append(f"The times come from column {names[time]!r}.")
    if counters:
        notes.append(f"Columns that only keep count were left out: {listing(repr(names[i]) for i in counters)}.")
    as_points = description.variable_axis == "none"
    facts = Facts(
        notes=notes,
        axes=(0, None if as_points else 1),
        names=None if as_points or layout.names is None else [names[index] for index in kept],
        units=None if as_points else [layout.units[index] for index in kept],
        times=times,
        time_unit=None if time is None else "s" if layout.dates[time] else layout.units[time] or None,
        holds_time_variable=False,
    )
    return Reading(values, facts)


def _convert(
    source: Source, layout: Layout, time: int | None, kept: list[int], masked: float | None = None
) -> tuple[Mapped, Reals | None]:
    """The kept columns, with NaN for values below `masked`, and the times."""
    parts = []

    def blocks() -> Iterator[Reals]:
        for block in Rows(source, layout):
            if time is not None:
                parts.append(block[:, time].copy())
            if masked is not None:
                block[block < masked] = np.nan
            yield block.take(kept, axis=1)

    values = write_values(source, blocks(), (-1, len(kept)), float)
    if time is None:
        return values, None
    times = np.concatenate(parts)
    if not np.isfinite(times).all():
        row = np.flatnonzero(~np.isfinite(times))[0] + 1
        raise DataError(f"Row {row} of the numbers in {source.name} has no time. Fill it in, or remove the row.")
    if 2 * np.count_nonzero(np.diff(times)) < len(times) - 1 and source.description.dt is None:
        raise DataError(
            f"Most rows of {source.name} repeat the time of the row above. If the times are rounded, give dt. "
            "If each row is one point, send one table for each time, or one column for each point.",
            "dt",
        )
    return values, np.round(times - times[0], 6) if layout.dates[time] else times


def _starts_as_clock(source: Source, layout: Layout) -> bool:
    """Whether the first column rises as a time does, and in steps of dt if that is given."""
    if len(layout.columns) == 1 or source.description.times is not None:
        return False
    column = chain.from_iterable(block[:, 0].tolist() for block in Rows(source, layout))
    steps, dt = np.diff(list(islice(column, _ROWS_JUDGED))), source.description.dt
    if dt is not None:
        return bool(steps.size and np.allclose(steps, dt, rtol=0.1, atol=0))
    return bool(steps.size and (steps > 0).mean() > 0.9)


def _no_time(source: Source, layout: Layout, names: list[str]) -> DataError:
    for name, cell in layout.left_out.items():
        if is_time(name):
            return DataError(
                f"Column {name!r} of {source.name} holds {cell!r:.40}, which is neither a number nor a date such as "
                "2024-03-01 12:00:00.5. Write the times in one of these ways, or give dt.",
                "dt",
            )
    unnamed = "" if names[0] else ", name the first column time"  # pandas leaves an index without a name
    return DataError(
        f"No column of {source.name} is named as the time, and frequencies depend on it. "
        f"Give dt{unnamed}, or pick one of {listing(filter(None, names))} with time_variable.",
        "dt",
    )


def _read_unnamed(source: Source, layout: Layout) -> Reading:
    """Without a header, a row is a snapshot only if something shows it."""
    description, width = source.description, len(layout.columns)
    if description.shape is None and description.time_axis in (None, 0, -2) and description.time_variable is None:
        names = [f"column {column + 1}" for column in layout.columns]
        named_all = len(description.names or ()) == width
        if not named_all and _starts_as_clock(source, layout):
            return _read_signals(source, layout, names, 0)
        if description.time_axis is not None or named_all or width == 1:
            return _read_signals(source, layout, names, None)
        raise DataError(
            f"{source.name} has {width} columns, no header and no first column of times. With dt, give time_axis=0 "
            "if each row is a snapshot, or time_axis=1 if each column is.",
            "time_axis",
        )
    if description.time_variable is not None and description.shape is None and description.time_axis is None:
        source = source.described(time_axis=0, variable_axis=1)
    values = write_values(source, Rows(source, layout), (-1, width), float)
    array = shaped(values.array, description)
    return Reading(values.viewed(array), Facts(notes=layout.notes(), axes=settle_axes(array, source.description)))


def _read_probes(source: Source, layout: Layout, points: Reals, field: str) -> Reading:
    """(time, component, probe) of one field."""
    components, rest = divmod(len(layout.columns) - 1, len(points))
    if rest or not components:
        raise DataError(
            f"{source.name} lists {len(points)} probes, but has {len(layout.columns) - 1} columns beside the time. "
            "Send the file as OpenFOAM wrote it."
        )
    values, times = _convert(source, layout, 0, list(range(1, len(layout.columns))), masked=_PROBE_OUTSIDE_MESH)
    facts = Facts(
        notes=[f"Read as OpenFOAM probes at {len(points)} points."],
        axes=(0, 1),
        names=component_names(field, components),
        times=times,
        time_unit="s",
        geometry=Geometry(points=points, labels=("x [m]", "y [m]", "z [m]")),
    )
    return Reading(values.viewed(values.array.reshape(-1, len(points), components).swapaxes(1, 2)), facts)
