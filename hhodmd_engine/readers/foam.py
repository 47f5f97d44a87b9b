"""OpenFOAM cases, whole or decomposed, through VTK's reader."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hhodmd_engine.errors import DataError, listing
from hhodmd_engine.readers.foam_files import check_case, field_unit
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
    whole, decomposed = (
        {float(path.name): path for path in home.glob("*") if is_time_name(path.name) and path.is_dir()}
        for home in (case, case / "processor0")
    )
    use_parts = len(decomposed) > len(whole) or not (case / "constant" / "polyMesh").is_dir()
    return use_parts, dict(sorted((decomposed if use_parts else whole).items()))


def read(source: Source) -> Reading:
    source.refuse_options("an OpenFOAM case", "times_key")
    library = pyvista(source)
    check_case(source, [path for path in source.path.iterdir() if _CASE_FOLDER.fullmatch(path.name)])
    decomposed, folders = _stored(source.path)
    reader = _reader(source, decomposed)
    units, folders, notes = _fields(source, folders)
    weights_key = source.description.weights_key
    fields = chosen_fields(source, [field for field in units if field != weights_key])

    def snapshots() -> Iterator[Snapshot]:
        for time, folder in folders.items():
            what = f"Time {folder.name} of {source.name}"
            with vtk_errors(source, what):
                _select(reader, time, [*fields, *([weights_key] if weights_key else [])])
            blocks = library.wrap(reader.GetOutput())
            if "internalMesh" not in blocks.keys():  # noqa: SIM118 - iterating over blocks gives meshes
                raise DataError(f"{what} has no mesh that VTK can read. Check that constant/polyMesh is whole.")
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
    reader.SetTimeValue(time)
    reader.UpdateInformation()
    for index in range(reader.GetNumberOfCellArrays()):
        name = reader.GetCellArrayName(index)
        reader.SetCellArrayStatus(name, name in fields)
    reader.UpdateTimeStep(time)


def _fields(source: Source, folders: dict[float, Path]) -> tuple[dict[str, str], dict[float, Path], list[str]]:
    """The unit of each cell field that every time has, the times to read, and notes on what is left out."""
    held = {time: _field_files(folder) for time, folder in folders.items()}
    first, last = min(folders), max(folders)
    middle = list(folders)[len(folders) // 2]
    units = {name: unit for name, path in sorted(held[middle].items()) if (unit := field_unit(path)) is not None}
    wanted = set(chosen_fields(source, list(units)))
    notes = []
    # The initial conditions lack what the solver derives, and a run that was stopped may lack its last fields.
    for time in (first, last):
        if lacking := sorted(wanted - held[time].keys()):
            notes.append(f"Time {folders[time].name} was left out, as it lacks {listing(lacking)}.")
            del held[time]
    partial = defaultdict(list)
    for time, files in held.items():
        for name in wanted - files.keys():
            partial[name].append(time)
    if partial:
        notes.append(f"Left out, as not every time has them: {listing(sorted(partial))}.")
    if others := sorted(held[middle].keys() - units.keys()):
        notes.append(f"Left out, as they are not fields of the cells: {listing(others)}.")
    kept = {name: unit for name, unit in units.items() if name not in partial}
    return kept, {time: folders[time] for time in held}, notes


def _field_files(folder: Path) -> dict[str, Path]:
    """Without backups, nor the copies of earlier steps (U_0) that are kept for a restart."""
    files = {path.name.removesuffix(".gz"): path for path in folder.iterdir() if path.is_file()}
    return {name: path for name, path in files.items() if not name.endswith(("_0", "~", ".orig", ".bak", ".old"))}
