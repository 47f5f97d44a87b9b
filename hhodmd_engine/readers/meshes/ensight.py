"""An EnSight case, through VTK."""

from collections.abc import Iterator
from typing import Any

from hhodmd_engine.readers.folder_files import sized
from hhodmd_engine.readers.meshes.fields import read_whole, reader_snapshots
from hhodmd_engine.readers.meshes.library import vtk_class
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.signatures import ends_its_last_line, is_text
from hhodmd_engine.readers.snapshots import Snapshot
from hhodmd_engine.readers.source import Source
from hhodmd_engine.runtime.index_files import ensight_files, ensight_words, index_bytes
from hhodmd_engine.schema.errors import DataError


def read(source: Source) -> Reading:
    source = _checked(source)
    return read_whole(source, reader_snapshots([source], _reader), "an EnSight case")


def snapshots(files: list[Source]) -> Iterator[Snapshot]:
    return reader_snapshots(list(map(_checked, files)), _reader)


def _checked(source: Source) -> Source:
    """Follow every reference before VTK does."""
    if b"master_server" in index_bytes(source.path).lower():
        raise DataError(f"{source.name} is an EnSight server-of-servers file. Export one case for the whole mesh.")
    words, files = ensight_words(source.path), []
    if source.root == source.path:
        raise source.outside(next((word for word in words if "." in word), "its geometry"))
    for word in words:
        source.check_inside(source.path.parent / word.replace("\\", "/"), word)
        files += ensight_files(source.path, word)
        source.check_members(len(files))
    for path in files:
        source.check_inside(path, path.name)
    # VTK makes up the rest of a text file that breaks off.
    ended = {path: ends_its_last_line(path) for path in files if path.is_file() and is_text(path)}
    if 0 < len(cut := [path for path in ended if not ended[path]]) < len(ended) / 2:
        raise source.at(cut[0], cut[0].name).truncated("unlike the other files, it has no end to its last line")
    return sized(source, files)


def _reader(source: Source) -> Any:
    reader = vtk_class(source, "IOEnSight", "GenericEnSightReader")()
    reader.SetCaseFileName(str(source.path))
    reader.ReadAllVariablesOn()
    return reader
