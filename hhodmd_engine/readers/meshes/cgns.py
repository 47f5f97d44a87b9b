"""CGNS, in HDF5 or ADF, through VTK."""

import mmap
from collections.abc import Iterator
from typing import Any

from hhodmd_engine.readers.arrays.hdf5_files import check_confined
from hhodmd_engine.readers.meshes.fields import read_whole, reader_snapshots
from hhodmd_engine.readers.meshes.library import vtk_class
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.snapshots import Snapshot
from hhodmd_engine.readers.source import Source

_ADF_LINK = b"LK" + b" " * 14  # how the data type of a link node starts


def read(source: Source) -> Reading:
    return read_whole(source, snapshots([source]), "a CGNS file")


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    return reader_snapshots(files, _reader)


def _reader(source: Source) -> Any:
    check_confined(source)
    with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if source.root is not None and content[4:7] == b"ADF" and content.find(_ADF_LINK) >= 0:
            raise source.outside("the target of a link node")
    reader = vtk_class(source, "IOCGNSReader", "CGNSReader")()
    reader.SetFileName(str(source.path))
    reader.UpdateInformation()
    reader.EnableAllBases()
    reader.EnableAllPointArrays()
    reader.EnableAllCellArrays()
    return reader
