"""Zip and tar archives and compressed files, unpacked under the limits and never outside the scratch folder."""

import bz2
import gzip
import lzma
import os
import stat
import struct
import tarfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo, is_zipfile

from hhodmd_engine.readers.arrays.npz import read_npz
from hhodmd_engine.readers.limits import check_nesting
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.signatures import head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.schema.errors import DataError, LimitError

MAX_ARCHIVE_DEPTH = 2  # an .npz or a .csv.gz in a zip
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_ZIP_ENCRYPTED, _ZIP_ENTRY_BYTES, _MAX_LINK_BYTES = 0x1, 200, 4096
_TAR_MARK_END = 262


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]
    link: str | None = None  # relative to the member's folder


def read(source: Source) -> Reading:
    if source.unpacked >= MAX_ARCHIVE_DEPTH:
        raise LimitError(f"{source.name} is an archive within an archive within another. Pack the files only once.")
    start = head(source.path)
    is_plain_tar = start[:_TAR_MARK_END].endswith(b"ustar")
    if start.startswith(b"PK") and not is_plain_tar:
        return _read_zip(source)
    opener = nullcontext if is_plain_tar else _OPENERS[start[:2]]
    with source.path.open("rb") as packed, opener(packed) as file:
        is_tar = file.read(_TAR_MARK_END).endswith(b"ustar")
        file.seek(0)
        stream = _Metered(source, packed, file)
        if is_tar:
            unpacked = _unpack(source, _tar_members(source, stream))
            while stream.read(BLOCK_BYTES):  # the checksum comes last
                pass
        else:
            unpacked = source.new_folder() / Path(source.name).stem[:100].replace("\0", "").lstrip(".").ljust(1, "_")
            _copy(stream, unpacked)
    return _read_unpacked(source, unpacked)


def _read_unpacked(source: Source, path: Path) -> Reading:
    root = None if source.root is None else path
    return replace(source, path=path, root=root, unpacked=source.unpacked + 1).read()


class _Metered:
    """A stream that stops as soon as it has expanded past the limit, whatever the headers within it claim."""

    def __init__(self, source: Source, packed: IO[bytes], file: IO[bytes]) -> None:
        self._source, self._packed, self._file = source, packed, file
        self._size = source.path.stat().st_size

    def read(self, size: int) -> bytes:
        data, source = self._file.read(size), self._source
        share = self._packed.tell() / self._size
        source.limits.check_size(self._file.tell(), round(share * source.size), source.name)
        return data


def _read_zip(source: Source) -> Reading:
    if not is_zipfile(source.path):
        raise source.truncated("the list of members that ends a zip or .npz file is missing")
    _check_directory(source)
    with ZipFile(source.path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        source.check_members(len(archive.infolist()))
        source.check_size(sum(member.file_size for member in members))
        names = [member.filename for member in members]
        if "xl/workbook.xml" in names or {"mimetype", "content.xml"} <= set(names):
            raise DataError(f"{source.name} is a spreadsheet workbook. Save the sheet as CSV.")
        if any(member.flag_bits & _ZIP_ENCRYPTED for member in members):
            raise DataError(f"{source.name} is protected by a password. Pack it again without one.")
        # zipfile unpacks bzip2 and LZMA members with no bound on memory.
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise DataError(f"{source.name} uses a compression other than deflate. Pack it as a plain zip or a tar.")
        for name in names:
            _relative(source, name)
        if names and all(name.endswith(".npy") for name in names):
            return read_npz(source, archive, members)
        folder = _unpack(source, (_zip_member(archive, member) for member in members))
    return _read_unpacked(source, folder)


def _check_directory(source: Source) -> None:
    """ZipFile lists every member on opening, so the count is judged first from the size of that list."""
    with source.path.open("rb") as file:
        file.seek(max(0, source.path.stat().st_size - 2**17))
        tail = file.read()
    end, end_64 = tail.rfind(b"PK\x05\x06"), tail.rfind(b"PK\x06\x06")
    count, size = struct.unpack_from("<10xHI", tail, end)
    if end_64 >= 0 and tail[end - 20 : end - 16] == b"PK\x06\x07":
        count, size = struct.unpack_from("<32xQQ", tail, end_64)
    source.check_members(max(count, size // _ZIP_ENTRY_BYTES))


def _zip_member(archive: ZipFile, member: ZipInfo) -> _Member:
    link = None
    if stat.S_ISLNK(member.external_attr >> 16):
        with archive.open(member) as file:
            link = os.fsdecode(file.read(_MAX_LINK_BYTES))
    return _Member(member.filename, member.file_size, partial(archive.open, member), link)


def _tar_members(source: Source, stream: Any) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r|", bufsize=2**18) as archive:
        for count, member in enumerate(archive, 1):
            source.check_members(count)
            link = member.linkname if member.issym() else None
            if member.islnk():
                _relative(source, member.linkname)
                link = os.path.relpath(member.linkname, _relative(source, member.name).parent)
            if member.isfile() or link is not None:
                yield _Member(member.name, member.size, partial(archive.extractfile, member), link)
        # tarfile takes a stream that stops between members for a whole archive.
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise source.truncated("the end of the tar archive is missing")


def _relative(source: Source, name: str) -> PurePosixPath:
    path = PureWindowsPath(name)  # takes either kind of slash
    if path.anchor or ".." in path.parts:
        raise source.outside(name)
    check_nesting(len(path.parts), source.name)
    return PurePosixPath(*path.parts)


def _unpack(source: Source, members: Iterator[_Member]) -> Path:
    folder, links, total = source.new_folder(), [], 0
    for member in members:
        path = folder / _relative(source, member.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links.append((path, member.link))
            continue
        source.check_size(total := total + member.size)
        if (file := member.open()) is not None:
            with file:
                _copy(file, path)
    # Links come last, so that nothing is written through one, and are checked again once they can lead to each other.
    confined = replace(source, root=folder)
    for path, target in links:
        confined.check_inside(path.parent / target, target)
        path.symlink_to(target)
    for path, target in links:
        confined.check_inside(path, target)
    return folder


def _copy(file: IO[bytes] | _Metered, path: Path) -> None:
    with path.open("wb") as copy:
        while data := file.read(BLOCK_BYTES):
            copy.write(data)
