"""The monitors of one run, joined: a table for each field, and another set of them for each start of the solver."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.reading import Facts, Reading
from hhodmd_engine.readers.signatures import detect
from hhodmd_engine.readers.source import Source, chosen_fields
from hhodmd_engine.readers.tables import text
from hhodmd_engine.readers.tables.clock import find_clock
from hhodmd_engine.readers.tables.layout import NoRowsError
from hhodmd_engine.readers.tables.table import Table
from hhodmd_engine.readers.values import BLOCK_BYTES, write_values
from hhodmd_engine.readers.vocabulary import is_step_counter
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.description import Description
from hhodmd_engine.schema.errors import DataError, listing

Run = dict[str, Path]  # the tables of one start of the solver, by field


def foam_runs(files: list[Path]) -> list[Run]:
    """In order of start. A second run from one time writes force_0.5.dat beside 0.5/force.dat."""
    runs: dict[tuple[float, bool], Run] = defaultdict(dict)
    alone = len({path.parent for path in files}) == 1
    for path in sorted(files):
        stem, start = path.name.removesuffix(".dat"), path.parent.name
        field = stem.removesuffix(f"_{start}")
        runs[0 if alone else float(start), field != stem][field] = path
    return [runs[key] for key in sorted(runs)]


def outline(source: Source) -> tuple[tuple[str, ...], float] | None:
    """The names and the first time of a table whose rows follow in time; None for any other file."""
    with suppress(DataError):
        if source.path.is_file() and detect(source.path) == "table":
            table = Table.start_of(replace(source, description=Description(), progress=None))
            counters = [index for index, name in enumerate(table.names) if is_step_counter(name)]
            clock = find_clock(table) if table.is_named else None
            ticks = counters[0] if clock is None and counters else clock
            if ticks is not None and not table.is_constant(ticks):
                return tuple(table.names), float(table.rows[0, ticks])
    return None


def plain_runs(files: list[Source], is_asked: bool) -> list[Run]:
    """Tables with the same columns are one monitor's starts, or on request a monitor each. Empty if neither."""
    starts: dict[tuple[str, ...], list[tuple[float, Path]]] = defaultdict(list)
    for file in files:
        if (found := outline(file)) is None:
            return []
        starts[found[0]].append((found[1], file.path))
    if any(len({start for start, _ in each}) < len(each) for each in starts.values()):
        stems = {file.path.stem: file.path for file in files}
        return [stems] if is_asked and len(stems) == len(files) else []
    fields = {min(each)[1].stem: [path for _, path in sorted(each)] for each in starts.values()}
    if len(fields) < len(starts) or len(set(map(len, fields.values()))) > 1:
        return []
    return [dict(zip(fields, paths, strict=True)) for paths in zip(*fields.values(), strict=True)]


def read(source: Source, runs: list[Run], *, is_foam: bool = False) -> Reading:
    source.refuse_options("a set of monitors", "shape", "times_key", "weights_key")
    everywhere = [field for field in runs[0] if all(field in run for run in runs)]
    fields = chosen_fields(source, everywhere)
    notes = [f"Joined the monitors {listing(fields)}, from {len(runs)} start(s) of the solver."]
    if partial_fields := sorted({field for run in runs for field in run} - set(everywhere)):
        notes.append(Caution(f"Left out, as not every start has them: {listing(partial_fields)}."))
    read_run = partial(_read_run, source, is_foam, notes.append)
    tables = filter(None, (read_run({field: run[field] for field in fields}) for run in runs))
    first = next(tables, None)
    if first is None:
        raise DataError(f"The tables in {source.name} have no rows yet. Send them once the solver has written some.")
    facts, shape = _joined(first), next(iter(first.values())).values.array.shape[2:]
    ticks: list[Reals] = []

    def blocks() -> Iterator[Array]:
        run: dict[str, Reading] | None = first
        while run is not None:
            _check_same_columns(source, facts, run)
            common, arrays = _shared_rows(source, run, notes)
            if ticks and not is_foam:
                _check_continues(source, ticks[-1], common)
            ticks.append(common)
            step = max(1, BLOCK_BYTES // sum(array[0].nbytes for array in arrays))
            for start in range(0, len(common), step):
                yield np.concatenate([array[start : start + step] for array in arrays], axis=1)
            run = next(tables, None)

    values = write_values(source, blocks(), (-1, len(facts.names or ()), *shape), float)
    joined, unit = np.concatenate(ticks), "s" if is_foam else facts.time_unit
    times = None if facts.times is None else joined
    return Reading(values, replace(facts, notes=list(dict.fromkeys(notes)), times=times, counts=joined, time_unit=unit))


def _read_run(source: Source, is_foam: bool, note: Callable[[str], None], run: Run) -> dict[str, Reading]:
    """Empty for a run that stopped before its first row."""
    timed = source.description.model_dump(include={"dt", "times", "time_variable"})
    plain = replace(source, description=Description(**timed), progress=None)
    readings, size = {}, 0
    for field, path in source.each(list(run.items())):
        file = plain.at(path, f"{path.parent.name}/{path.name}" if is_foam else path.name)
        try:
            readings[field] = text.read(file, field if is_foam else None)
        except NoRowsError:
            note(Caution(f"Left out the start with {file.name}, which has no rows."))
            return {}
        source.check_size(size := size + readings[field].values.array.nbytes)
        for each in readings[field].facts.notes[1:]:
            note(each)
    return readings


def _joined(run: dict[str, Reading]) -> Facts:
    each = [reading.facts for reading in run.values()]
    columns = [(field, name) for field, facts in zip(run, each, strict=True) for name in facts.names or ()]
    clash = len({name for _, name in columns}) < len(columns)  # force.dat and moment.dat both have total_x
    names = [f"{field}_{name}" if clash else name for field, name in columns]
    units = [unit for facts in each for unit in facts.units or [""] * len(facts.names or ())]
    return replace(each[0], names=names, units=units)


def _check_same_columns(source: Source, facts: Facts, run: dict[str, Reading]) -> None:
    each = [facts, *(reading.facts for reading in run.values())]
    kinds = [(np.asarray(item.geometry.points).tolist(), item.time_unit, item.times is None) for item in each]
    spaces = {reading.values.array.shape[2:] for reading in run.values()}
    if not facts.names or _joined(run).names != facts.names or len(spaces) > 1 or kinds.count(kinds[0]) < len(kinds):
        raise DataError(
            f"The tables in {source.name} do not all have the same named columns, probe positions or unit of time. "
            "Send one start's folder, or pick tables with key."
        )


def _ticks(reading: Reading) -> Reals:
    stated = reading.facts.counts if reading.facts.times is None else reading.facts.times
    return np.arange(len(reading.values.array), dtype=float) if stated is None else stated


def _shared_rows(source: Source, run: dict[str, Reading], notes: list[str]) -> tuple[Reals, list[Array]]:
    """A monitor may have been added later, and a solver that was stopped may have written some once more."""
    each = {field: _ticks(reading) for field, reading in run.items()}
    start = max(ticks[0] for ticks in each.values())
    firsts = {field: int(np.argmax(ticks >= start)) for field, ticks in each.items()}
    rest = {field: ticks[firsts[field] :] for field, ticks in each.items()}
    common = min(rest.values(), key=len)
    if differing := [field for field, ticks in rest.items() if not np.array_equal(ticks[: len(common)], common)]:
        raise DataError(
            f"In {source.name}, the times of {listing(differing)} differ from those of the other tables. "
            "Pick tables that share their times with key.",
            "key",
        )
    if any(len(ticks) > len(common) for ticks in each.values()):
        span = f"from t = {common[0]:g} to {common[-1]:g}"
        notes.append(Caution(f"Some tables run only {span}, so the other rows of the rest were left out."))
    return common, [run[field].values.array[first : first + len(common)] for field, first in firsts.items()]


def _check_continues(source: Source, earlier: Reals, later: Reals) -> None:
    if later[0] <= (earlier[0] + earlier[-1]) / 2:
        raise DataError(
            f"Tables in {source.name} have the same columns over much the same times, so they may be separate runs. "
            "Pick one with key.",
            "key",
        )
