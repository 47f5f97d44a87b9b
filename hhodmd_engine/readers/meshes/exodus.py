"""Exodus II, through VTK."""

from collections.abc import Iterator
from typing import Any

from hhodmd_engine.readers.meshes.fields import read_whole, reader_snapshots
from hhodmd_engine.readers.meshes.library import vtk_class
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.snapshots import Snapshot
from hhodmd_engine.readers.source import Source


def read(source: Source) -> Reading:
    reading = read_whole(source, snapshots([source]), "an Exodus file")
    return reading.noting(after=["Global variables, side sets and node sets are not read."])


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    return reader_snapshots(files, _reader)


def _reader(source: Source) -> Any:
    # VTK would also open an .xml or .dart file that lies beside the one it is given.
    (alone := source.new_folder() / "results.e").symlink_to(source.path)
    reader = vtk_class(source, "IOExodus", "ExodusIIReader")()
    reader.SetFileName(str(alone))
    reader.UpdateInformation()
    reader.ApplyDisplacementsOff()
    for place in (reader.NODAL, reader.ELEM_BLOCK):
        reader.SetAllArrayStatus(place, 1)
    return reader
