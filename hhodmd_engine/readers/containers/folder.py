"""A folder, or an unpacked archive: find the one dataset in it, or list those that `key` can pick."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from hhodmd_engine.readers.arrays import npz
from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.meshes import foam, foam_folders, vtk_series
from hhodmd_engine.readers.numbering import Family, families
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.signatures import detect, head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.tables import monitors, table_series
from hhodmd_engine.schema.errors import DataError, listing

Reader = Callable[[Source], Reading]

_TABLES = {".csv", ".tsv", ".txt", ".dat", ".out", ".xy", ".raw"}
_ARRAYS = {".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".he5", ".nc", ".nc4", ".cdf", ".bin"}
_ARCHIVES = {".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz"}
_NOT_DATA = re.compile(r"readme|licen[cs]e|copyright|copying|notice|notes|log\b", re.IGNORECASE)
_MONITOR_HEADER = re.compile(rb"^#\s*(Time|Probe)\b", re.MULTILINE)


@dataclass(frozen=True)
class _Candidate:
    name: str  # its path in the folder
    path: Path
    read: Reader
    incidental: bool = False  # it lies within a case or a series, and is read only when asked for


def read(source: Source) -> Reading:
    files = list(_files(source))
    if not source.unpacked:
        source = replace(source, size=sum(path.stat().st_size for path in files))
    candidate, key = _choose(source, _candidates(source, files))
    name = source.name if candidate.name == "." else candidate.name
    reading = candidate.read(source.at(candidate.path, name).described(key=key))
    if candidate.name == ".":
        return reading
    return replace(
        reading, facts=replace(reading.facts, notes=[f"Found {name} in {source.name}.", *reading.facts.notes])
    )


def _files(source: Source) -> Iterator[Path]:
    folders, count = [(source.path, 0)], 0
    while folders:
        folder, depth = folders.pop()
        check_nesting(depth, source.name)
        with os.scandir(folder) as entries:
            for entry in entries:
                source.check_members(count := count + 1)
                if entry.is_symlink():
                    source.check_inside(Path(entry.path), entry.name)
                if entry.name.startswith((".", "__MACOSX")):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append((Path(entry.path), depth + 1))
                elif entry.is_file():
                    yield Path(entry.path)


def _candidates(source: Source, files: list[Path]) -> list[_Candidate]:
    cases = foam_folders.find_cases(source.path, files)
    wholes = {*cases, *(path.with_suffix("") for path in files if path.suffix == ".vtm")}  # run_4.vtm lists run_4/

    def candidate(path: Path, read: Reader = Source.read, *, is_step: bool = False) -> _Candidate:
        within = not wholes.isdisjoint(path.parents)
        return _Candidate(_name(source, path), path, read, incidental=is_step or within)

    files = [path for path in files if not (_NOT_DATA.match(path.name) and path.suffix in ("", ".txt", ".md"))]
    files = [path for path in files if not foam_folders.is_part_of(cases, path)]
    groups = _monitor_groups(source, files)
    found = [
        replace(candidate(case, partial(foam.read, region=region)), name=_name(source, case / region.name))
        for case, regions in cases.items()
        for region in regions
    ]
    found += [candidate(folder, partial(monitors.read, files=tables)) for folder, tables in groups.items()]
    taken = {path for tables in groups.values() for path in tables}
    by_name = {_name(source, path): path for path in files if path not in taken}
    has_pvd = any(path.suffix.lower() == ".pvd" for path in files)
    for family in families(by_name):
        members = [by_name[name] for name in family.names]
        if taken.isdisjoint(members) and (reader := _series_reader(members[0], family, has_pvd)):
            found.append(replace(candidate(members[0], reader), name=family.pattern, path=source.path))
            found += [candidate(path, is_step=True) for path in members]
            taken.update(members)
    rest = [path for path in by_name.values() if path not in taken]
    known = [path for path in rest if path.suffix.lower() in {".pvd", *_TABLES, *_ARRAYS, *_ARCHIVES}]
    found += map(candidate, known or (rest if len(rest) == 1 and not found else []))
    return sorted(found, key=lambda item: (item.incidental, item.name))


def _name(source: Source, path: Path) -> str:
    return path.relative_to(source.path).as_posix()


def _series_reader(first: Path, family: Family, has_pvd: bool) -> Reader | None:
    suffix = first.suffix.lower()
    if suffix in vtk_series.SUFFIXES:
        return None if has_pvd else partial(vtk_series.read_numbered, family=family)
    if suffix == ".npy":
        return partial(npz.read_numbered, family=family)
    ends_in_step = not suffix.strip(".0123456789")  # as Fluent's exports do
    if (suffix in _TABLES or ends_in_step) and detect(first) == "table":
        return partial(table_series.read, family=family)
    return None


def _monitor_groups(source: Source, files: list[Path]) -> dict[Path, list[Path]]:
    """The tables of each function object, which lie in folders named after the start times."""
    groups = defaultdict(list)
    for path in files:
        started = foam_folders.is_time_name(path.parent.name)
        if path.suffix in ("", ".dat") or started:
            start = head(path)
            if start.startswith(b"# Probe") or (started and _MONITOR_HEADER.search(start)):
                groups[path.parent.parent if started and path.parent != source.path else path.parent].append(path)
    return groups


def _choose(source: Source, candidates: list[_Candidate]) -> tuple[_Candidate, str | None]:
    """The dataset, and what is left of the key: run.h5:T picks a file and then an array."""
    key = source.description.key
    if key is not None:
        part, _, rest = key.partition(":")
        parts = PurePosixPath(part).parts
        matching = [item for item in candidates if parts and PurePosixPath(item.name).parts[-len(parts) :] == parts]
        if len(exact := [item for item in candidates if item.name == part] or matching) == 1:
            return exact[0], rest or None
    main = [candidate for candidate in candidates if not candidate.incidental]
    if len(main) == 1:
        return main[0], key
    if not candidates:
        raise DataError(
            f"No data were found in {source.name}. It should hold an OpenFOAM case (with constant/polyMesh and three "
            "or more times) or its probes, a .pvd series, numbered tables, or one file of arrays."
        )
    raise DataError(
        f"{source.name} holds several datasets: {listing(candidate.name for candidate in candidates)}. "
        f'Pick one with key, as in key="{candidates[0].name}".',
        "key",
    )
