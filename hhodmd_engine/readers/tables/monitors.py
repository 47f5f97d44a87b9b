"""An OpenFOAM function object's probes or forces: a table for each field, in a folder for each start."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhodmd_engine.data.dataset import Caution
from hhodmd_engine.readers.reading import Facts, Reading
from hhodmd_engine.readers.source import Source, chosen_fields
from hhodmd_engine.readers.tables import table
from hhodmd_engine.readers.tables.layout import NoRowsError
from hhodmd_engine.readers.values import BLOCK_BYTES, write_values
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.description import Description
from hhodmd_engine.schema.errors import DataError, listing

Run = dict[str, Path]  # the tables of one start of the solver, by field


def read(source: Source, files: list[Path]) -> Reading:
    source.refuse_options("OpenFOAM monitor output", "shape", "times_key", "weights_key")
    runs = _runs(files)
    everywhere = [field for field in runs[0] if all(field in run for run in runs)]
    fields = chosen_fields(source, everywhere)
    notes = [f"Read {listing(fields)} as OpenFOAM monitor output, from {len(runs)} start(s) of the solver."]
    if partial := sorted({field for run in runs for field in run} - set(everywhere)):
        notes.append(Caution(f"Left out, as not every start has them: {listing(partial)}."))
    tables = filter(None, (_read_run(source, {field: run[field] for field in fields}) for run in runs))
    first = next(tables, None)
    if first is None:
        raise DataError(f"The tables in {source.name} have no rows yet. Send them once the solver has written some.")
    facts, shape = _joined(first), next(iter(first.values())).values.array.shape[2:]
    times: list[Reals] = []

    def blocks() -> Iterator[Array]:
        run: dict[str, Reading] | None = first
        while run is not None:
            _check_same_columns(source, facts, run)
            times.append(_common_times(source, run, notes))
            arrays = [reading.values.array[: len(times[-1])] for reading in run.values()]
            step = max(1, BLOCK_BYTES // sum(array[0].nbytes for array in arrays))
            for start in range(0, len(times[-1]), step):
                yield np.concatenate([array[start : start + step] for array in arrays], axis=1)
            run = next(tables, None)

    values = write_values(source, blocks(), (-1, len(facts.names or ()), *shape), float)
    return Reading(values, replace(facts, notes=notes, times=np.concatenate(times)))


def _runs(files: list[Path]) -> list[Run]:
    """In order of start. A second run from one time writes force_0.5.dat beside 0.5/force.dat."""
    runs: dict[tuple[float, bool], Run] = defaultdict(dict)
    alone = len({path.parent for path in files}) == 1
    for path in sorted(files):
        stem, start = path.name.removesuffix(".dat"), path.parent.name
        field = stem.removesuffix(f"_{start}")
        runs[0 if alone else float(start), field != stem][field] = path
    return [runs[key] for key in sorted(runs)]


def _read_run(source: Source, run: Run) -> dict[str, Reading]:
    """Empty for a run that stopped before its first row."""
    plain = replace(source, description=Description(), progress=None)
    readings, size = {}, 0
    for count, (field, path) in enumerate(run.items()):
        try:
            readings[field] = table.read(plain.at(path, f"{path.parent.name}/{path.name}"), field)
        except NoRowsError:
            return {}
        source.check_size(size := size + readings[field].values.array.nbytes)
        source.report(count / len(run))
    return readings


def _joined(run: dict[str, Reading]) -> Facts:
    columns = [(field, name) for field, reading in run.items() for name in reading.facts.names or ()]
    clash = len({name for _, name in columns}) < len(columns)  # force.dat and moment.dat both have total_x
    names = [f"{field}_{name}" if clash else name for field, name in columns]
    return replace(next(iter(run.values())).facts, names=names, units=None, time_unit="s")


def _check_same_columns(source: Source, facts: Facts, run: dict[str, Reading]) -> None:
    points = [np.asarray(item.geometry.points).tolist() for item in (facts, *(r.facts for r in run.values()))]
    if not facts.names or _joined(run).names != facts.names or any(other != points[0] for other in points):
        raise DataError(
            f"The tables in {source.name} do not all have the same named columns or probe positions. "
            "Send one start's folder, or pick tables with key."
        )


def _common_times(source: Source, run: dict[str, Reading], notes: list[str]) -> Reals:
    """A solver that was stopped may have written some fields once more than others."""
    each = {field: np.asarray(reading.facts.times) for field, reading in run.items()}
    shortest = min(each.values(), key=len)
    if differing := [field for field, times in each.items() if not np.array_equal(times[: len(shortest)], shortest)]:
        raise DataError(
            f"In {source.name}, the times of {listing(differing)} differ from those of the other tables. "
            "Pick tables that share their times with key.",
            "key",
        )
    if any(len(times) > len(shortest) for times in each.values()):
        notes.append(
            Caution(f"Some tables stop at t = {shortest[-1]:g}, so the later rows of the others were left out.")
        )
    return shortest
