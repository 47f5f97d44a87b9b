"""XDMF 2 and 3, through VTK, which is given a copy whose every reference has been checked."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import h5py

from hhodmd_engine.readers.arrays.hdf5_files import open_file, walk
from hhodmd_engine.readers.folder_files import referred, sized
from hhodmd_engine.readers.meshes.fields import read_whole, reader_snapshots
from hhodmd_engine.readers.meshes.library import vtk_class
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.snapshots import Snapshot
from hhodmd_engine.readers.source import Source
from hhodmd_engine.runtime.index_files import heavy_data
from hhodmd_engine.schema.errors import DataError

_XINCLUDE = "http://www.w3.org/2001/XInclude"


def read(source: Source) -> Reading:
    copy = _checked_copy(source)[0]
    return read_whole(copy, reader_snapshots([copy], _reader), "an XDMF series")


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    """VTK knows no time for a file with one grid."""
    copies, times = zip(*map(_checked_copy, files), strict=True)
    stated = {copy.name: time for copy, time in zip(copies, times, strict=True) if time is not None}
    for snapshot in reader_snapshots(list(copies), _reader):
        yield replace(snapshot, time=stated.get(snapshot.name, snapshot.time))


def _reader(source: Source) -> Any:
    reader = vtk_class(source, "IOXdmf2", "XdmfReader")()
    reader.SetFileName(str(source.path))
    return reader


def _checked_copy(source: Source) -> tuple[Source, float | None]:
    """Without a DOCTYPE, and with its files linked beside it under plain names. Also its first time."""
    tree, folder = ElementTree.parse(source.path), source.new_folder()
    links: dict[Path, str] = {}
    datasets: dict[Path, dict[str, Any]] = {}
    for item in tree.iter():
        if item.get("href") or any(name.endswith("}base") for name in item.attrib):
            raise DataError(f"{source.name} includes another XML file. Write its grids out in one XDMF file.")
        name, key = heavy_data(item)
        if not name:
            _keep_inline(item)
            continue
        path = referred(source, source.path, name.removeprefix("FILE:"))
        if path not in links:
            source.check_members(len(links))
            links[path] = f"data{len(links)}"
            (folder / links[path]).symlink_to(path)
        file = source.at(path, name)
        if key:
            datasets[path] = datasets.get(path) or _datasets(file)
            _check_dataset(file, item, key, datasets[path])
        else:
            file.check_length(int(item.get("Seek", 0)) + _declared(item) * int(item.get("Precision", 4)))
        item.text = f"{links[path]}:{key}" if key else links[path]
    source = sized(source, list(links))
    source.check_size(max(map(_declared, tree.iter())))
    ElementTree.register_namespace("xi", _XINCLUDE)
    tree.write(copy := folder / "series.xdmf")
    time = next((item.get("Value") for item in tree.iter("Time")), None)
    return replace(source, path=copy), None if time is None else float(time)


def _keep_inline(item: ElementTree.Element) -> None:
    """An item that only points at others needs no format, with which VTK could open a file unchecked."""
    for name in [name for name in item.attrib if name.lower() == "format"]:
        item.set(name, "XML")
    if item.tag == "DataItem" and _is_real(item) and not len(item):
        item.set("Precision", "8")


def _is_real(item: ElementTree.Element) -> bool:
    return item.get("NumberType", item.get("DataType", "Float")).lower() == "float"


def _declared(item: ElementTree.Element) -> int:
    return prod(int(length) for length in item.get("Dimensions", "0").split())


def _datasets(source: Source) -> dict[str, Any]:
    """The count and type of the numbers in each."""
    with open_file(source) as file:
        nodes = walk(source, file).items()
        return {key: (node.size, node.dtype) for key, node in nodes if isinstance(node, h5py.Dataset)}


def _check_dataset(source: Source, item: ElementTree.Element, key: str, datasets: dict[str, Any]) -> None:
    """VTK carries on with whatever is in memory where a dataset is missing, and rounds unless told the precision."""
    if (found := datasets.get(key.strip("/"))) is None:
        raise DataError(f"{source.name} has no dataset {key}, which its XDMF file names. Copy or write it again.")
    size, dtype = found
    if _declared(item) > size:
        raise source.truncated(f"{key} has {size} of the {_declared(item)} numbers that its XDMF file states")
    if dtype.kind == "f" and _is_real(item):
        item.set("Precision", "8" if dtype.itemsize >= 8 else "4")
