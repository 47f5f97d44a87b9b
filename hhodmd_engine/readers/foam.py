"""OpenFOAM cases, whole or decomposed, through VTK's reader."""

import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hhodmd_engine.errors import DataError, listing
from hhodmd_engine.readers.foam_files import check_case, field_unit, has_macros
from hhodmd_engine.readers.meshes import Snapshot, pyvista, read_snapshots, vtk_errors
from hhodmd_engine.readers.reading import Reading, chosen_fields
from hhodmd_engine.readers.source import Source
from hhodmd_engine.timeline import MIN_SNAPSHOTS

_TIME_NAME = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_CASE_FOLDER = re.compile(rf"constant|system|processors?\d+.*|{_TIME_NAME.pattern}(\.orig)?")


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name))


def find_cases(root: Path, files: list[Path]) -> set[Path]:
    """The folders with a mesh and enough times, which leaves out a case that kept only its probes."""
    meshes = {path.parent for path in files if path.parent.name == "polyMesh"}
    homes = {mesh.parent.parent for mesh in meshes if mesh.parent.name == "constant"}
    cases = {home.parent if home.name.startswith("processor") and home != root else home for home in homes}
    return {case for case in cases if case.is_relative_to(root) and len(_stored(case)[1]) >= MIN_SNAPSHOTS}


def is_part_of(cases: set[Path], path: Path) -> bool:
    return any(parent.parent in cases and _CASE_FOLDER.fullmatch(parent.name) for parent in path.parents)


def _stored(case: Path) -> tuple[bool, dict[float, Path]]:
    """Whether to read the decomposed case, which is when it has more times, and the folder of each time."""
    whole, decomposed = _time_folders(case), _time_folders(case / "processor0")
    for part in case.glob("processor[1-9]*"):
        decomposed = {time: decomposed[time] for time in decomposed.keys() & _time_folders(part).keys()}
    use_parts = len(decomposed) > len(whole) or not (case / "constant" / "polyMesh").is_dir()
    return use_parts, dict(sorted((decomposed if use_parts else whole).items()))


def _time_folders(home: Path) -> dict[float, Path]:
    return {float(path.name): path for path in home.glob("*") if is_time_name(path.name) and path.is_dir()}


def read(source: Source) -> Reading:
    source.refuse_options("an OpenFOAM case", "times_key")
    library = pyvista(source)
    check_case(source)
    decomposed, folders = _stored(source.path)
    units, folders, notes = _fields(source, folders)
    weights_key = source.description.weights_key
    fields = chosen_fields(source, [field for field in units if field != weights_key])

    selected = [*fields, *([weights_key] if weights_key else [])]
    start = min(folders)
    if any(map(has_macros, _field_files(folders[start]).values())):
        try:
            with vtk_errors(source, source.name):
                _select(_reader(source, decomposed), start, selected)
        except DataError:
            notes.append(f"Time {folders.pop(start).name} was left out, as VTK cannot expand the macros in its files.")
    reader = _reader(source, decomposed)

    def snapshots() -> Iterator[Snapshot]:
        for time, folder in folders.items():
            what = f"Time {folder.name} of {source.name}"
            with vtk_errors(source, what):
                _select(reader, time, selected)
            blocks = library.wrap(reader.GetOutput())
            if "internalMesh" not in blocks.keys():  # noqa: SIM118 - iterating over blocks gives meshes
                raise DataError(f"{what} has no mesh that VTK can read. Check that constant/polyMesh is whole.")
            if unread := set(selected) & set(units) - set(blocks["internalMesh"].cell_data):
                raise source.at(folder, what).truncated(f"{listing(sorted(unread))} cannot be read in full")
            yield Snapshot(what, blocks["internalMesh"])

    kind = "a decomposed OpenFOAM case" if decomposed else "an OpenFOAM case"
    notes = [f"Read {listing(fields)} from {kind}, in single precision, without boundary patches.", *notes]
    times = np.array(list(folders))
    reading = read_snapshots(source.described(key=",".join(fields)), snapshots(), len(times), times=times, notes=notes)
    names = reading.facts.names or ()
    facts = replace(
        reading.facts, units=[units.get(name, units.get(name.rpartition("_")[0], "")) for name in names], time_unit="s"
    )
    return replace(reading, facts=facts)


def _reader(source: Source, decomposed: bool) -> Any:
    reader = import_module("vtkmodules.vtkIOParallel").vtkPOpenFOAMReader()
    reader.SetFileName(str(source.path / "case.foam"))  # only its folder matters
    reader.SetCaseType(reader.DECOMPOSED_CASE if decomposed else reader.RECONSTRUCTED_CASE)
    reader.CreateCellToPointOff()
    reader.SkipZeroTimeOff()
    with vtk_errors(source, source.name):
        reader.UpdateInformation()
    return reader


def _select(reader: Any, time: float, fields: list[str]) -> None:
    """Without SetTimeValue, after which a decomposed case stays at its first time."""
    if reader.GetTimeValues().LookupValue(time) < 0:  # VTK would take the nearest time instead
        raise DataError(f"VTK does not find time {time:g} in the case. Check that its folder holds whole fields.")
    for index in range(reader.GetNumberOfCellArrays()):
        name = reader.GetCellArrayName(index)
        reader.SetCellArrayStatus(name, name in fields)
    reader.UpdateTimeStep(time)


def _fields(source: Source, folders: dict[float, Path]) -> tuple[dict[str, str], dict[float, Path], list[str]]:
    """The unit of each cell field that every time has, the times to read, and notes on what is left out."""
    held = {time: _field_files(folder) for time, folder in folders.items()}
    first, *between, last = folders
    examples = [item for time in (first, between[0], last) for item in held[time].items()]
    units = {name: unit for name, path in sorted(examples) if (unit := field_unit(path)) is not None}
    wanted = set(chosen_fields(source, list(units)))
    partial = {name for time in between for name in wanted - held[time].keys()}
    left_out = {
        "not every time has them": partial,
        "they are not fields of the cells": {name for name, _ in examples} - units.keys(),
    }
    notes = [f"Left out, as {reason}: {listing(sorted(names))}." for reason, names in left_out.items() if names]
    # The initial conditions lack what the solver derives, and a run that was stopped may lack its last fields.
    for time in (first, last):
        if lacking := sorted(wanted - partial - held[time].keys()):
            notes.append(f"Time {folders[time].name} was left out, as it lacks {listing(lacking)}.")
            del held[time]
    kept = {name: unit for name, unit in units.items() if name not in partial}
    return kept, {time: folders[time] for time in held}, notes


def _field_files(folder: Path) -> dict[str, Path]:
    """Without backups, nor the copies of earlier steps (U_0) that are kept for a restart."""
    files = {path.name.removesuffix(".gz"): path for path in folder.iterdir() if path.is_file()}
    return {name: path for name, path in files.items() if not name.endswith(("_0", "~", ".orig", ".bak", ".old"))}
