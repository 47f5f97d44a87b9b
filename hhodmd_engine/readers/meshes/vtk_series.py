"""A series of VTK files, listed in a .pvd or numbered in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.meshes.snapshots import Mesh, Snapshot, pyvista, read_snapshots, vtk_errors
from hhodmd_engine.readers.numbering import Family
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.signatures import ends_its_last_line, head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.schema.errors import DataError

_GRIDS = {"u": "UnstructuredGrid", "s": "StructuredGrid", "i": "ImageData", "r": "RectilinearGrid", "p": "PolyData"}
# The XML reader for each suffix; each refuses a file of another type. _LISTS name other files.
_LISTS = {".vtm": "MultiBlockData"} | {f".pvt{letter}": f"P{grid}" for letter, grid in _GRIDS.items()}
_XML_READERS = _LISTS | {f".vt{letter}": grid for letter, grid in _GRIDS.items()}
SUFFIXES = {".vtk", *_XML_READERS}
_MAX_LIST_BYTES = 64 * 2**20
_DECLARED = re.compile(rb'(NumberOf(?:Points|Cells)|Extent)\s*=\s*["\']([-\d\s]{1,120})["\']')


def read(source: Source) -> Reading:
    source.refuse_options("a .pvd series with its own times", "times_key")
    if not re.search(rb"type\s*=\s*[\"']Collection", head(source.path)):
        raise DataError(
            f"{source.name} is one VTK file, so one snapshot. Send the .pvd with its files, or the numbered files, "
            "as a folder, zip or tar."
        )
    parts = defaultdict(list)
    for index, item in enumerate(_xml(source, source.path).iter("DataSet")):
        source.check_members(index + 1)
        if "timestep" not in item.attrib:
            raise DataError(f"A DataSet in {source.name} has no timestep. Give each one, or send the files without it.")
        parts[float(item.attrib["timestep"])].append(
            (item.get("part"), item.get("group"), item.get("name"), item.attrib["file"])
        )
    if not parts:
        raise DataError(f"{source.name} lists no files. Check that the series was written.")
    times = sorted(parts)
    steps = [[_referred(source, source.path, name) for name in _latest(parts[time])] for time in times]
    source = _checked(source, steps)
    note = f"Read {len(steps)} VTK snapshots, at the times in {source.name}."
    return read_snapshots(source, _snapshots(source, steps), len(steps), times=np.array(times), notes=[note])


def _latest(parts: list[tuple[str | None, str | None, str | None, str]]) -> list[str]:
    """The files of one time. A restart may list a part again, and then the later file counts."""
    return list({part[:-1]: part[-1] for part in parts}.values())


def read_numbered(source: Source, family: Family) -> Reading:
    steps = [[source.path / name] for name in family.names]
    source = _checked(source, steps)
    stated = [_time_value(source, paths[0]) for paths in steps]
    times = np.array(stated) if None not in stated and source.description.times_key is None else family.times(source)
    note = f"Read {len(steps)} VTK files as one snapshot each, {family.names[0]} to {family.names[-1]}."
    return read_snapshots(source, _snapshots(source, steps), len(steps), times=times, notes=[note])


def _time_value(source: Source, path: Path) -> float | None:
    """The time that VTK's writers and foamToVTK put in an XML file."""
    if b"TimeValue" not in head(path):
        return None
    value = _load(source, path).field_data.get("TimeValue")
    return None if value is None else float(value[0])


def _xml(source: Source, path: Path) -> ElementTree.Element:
    if path.stat().st_size > _MAX_LIST_BYTES or b"<!ENTITY" in (text := path.read_bytes()):
        raise DataError(f"{source.name} has a list of files over 64 MiB or with XML entities. Write it as VTK does.")
    return ElementTree.fromstring(text)


def _referred(source: Source, listed_in: Path, name: str) -> Path:
    if source.root is not None and (":" in name[:2] or name.startswith("\\")):  # absolute to VTK, on any system
        raise source.outside(name)
    path = listed_in.parent / name
    if listed_in.suffix.lower() not in _LISTS:
        path = listed_in.parent / name.replace("\\", "/")
    source.check_inside(path, name)
    if not path.is_file():
        raise DataError(f"{source.name} names {name!r:.200}, which is missing. Keep a series with its files.")
    return path


def _checked(source: Source, steps: list[list[Path]]) -> Source:
    """Follow every reference before VTK does, and weigh the sizes that the files declare against their own."""
    files = set()
    pending, count, size = [(path, 0) for paths in steps for path in paths], 0, 0
    while pending:
        path, depth = pending.pop()
        check_nesting(depth, source.name)
        source.check_members(count := count + 1)
        if path.suffix.lower() not in SUFFIXES:
            raise DataError(f"{source.name} names {path.name}, which is not a VTK data file such as .vtu or .vts.")
        if path.suffix.lower() in _LISTS:
            names = [item.get(key) for item in _xml(source, path).iter() for key in ("file", "Source")]
            pending += [(_referred(source, path, name), depth + 1) for name in names if name]
        files.add(path.resolve())
        size += _declared_values(path)
    if not source.unpacked:
        source = replace(source, size=sum(path.stat().st_size for path in files))
    source.check_size(size)
    return source


def _declared_values(path: Path) -> int:
    counts = [0]
    for name, text in _DECLARED.findall(head(path)):
        numbers = [int(number) for number in text.split()]
        ranges = zip(numbers[::2], numbers[1::2], strict=False)
        counts.append(prod(high - low + 1 for low, high in ranges) if name == b"Extent" else sum(numbers))
    return max(counts)


def _snapshots(source: Source, steps: list[list[Path]]) -> Iterator[Snapshot]:
    for paths in steps:
        loaded = [_load(source, path) for path in paths]
        blocks = pyvista(source).MultiBlock(loaded) if len(loaded) > 1 else loaded[0]
        yield Snapshot(paths[0].name, _joined(blocks) if hasattr(blocks, "n_blocks") else blocks)


def _load(source: Source, path: Path) -> Mesh:
    """Not pyvista.read, which only logs a reader's errors."""
    library = pyvista(source)
    if (kind := _XML_READERS.get(path.suffix.lower())) is not None:
        reader = getattr(import_module("vtkmodules.vtkIOXML"), f"vtkXML{kind}Reader")()
    else:
        _check_last_line(source.at(path, path.name))
        reader = import_module("vtkmodules.vtkIOLegacy").vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
        reader.ReadAllTensorsOn()
        reader.ReadAllFieldsOn()
    reader.SetFileName(str(path))
    with vtk_errors(source, path.name):
        reader.Update()
    if (output := reader.GetOutputDataObject(0)) is None:
        raise source.at(path, path.name).truncated("it holds no mesh")
    return library.wrap(output)


def _check_last_line(source: Source) -> None:
    """VTK makes up the rest of an ASCII array that breaks off within a line."""
    if not ends_its_last_line(source.path) and re.search(rb"\nASCII\s", head(source.path), re.IGNORECASE):
        raise source.truncated("its last line is not finished")


def _joined(blocks: Mesh) -> Mesh:
    """The parts as one mesh; foamToVTK's boundary patches are left out."""
    if "internal" in blocks.keys():  # noqa: SIM118 - iterating over blocks gives meshes
        return blocks["internal"]
    return blocks.combine(merge_points=False)
