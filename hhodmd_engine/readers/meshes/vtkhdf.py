"""VTK's own HDF5 format."""

from collections.abc import Iterator
from typing import Any

from hhodmd_engine.readers.arrays.hdf5_files import check_confined
from hhodmd_engine.readers.meshes.fields import read_whole, reader_snapshots
from hhodmd_engine.readers.meshes.library import vtk_class
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.snapshots import Snapshot
from hhodmd_engine.readers.source import Source


def read(source: Source) -> Reading:
    return read_whole(source, snapshots([source]), "a VTKHDF file")


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    return reader_snapshots(files, _reader)


def _reader(source: Source) -> Any:
    check_confined(source)
    reader = vtk_class(source, "IOHDF", "HDFReader")()
    reader.SetFileName(str(source.path))
    return reader
