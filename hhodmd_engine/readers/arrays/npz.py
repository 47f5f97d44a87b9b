"""NumPy's .npz, streamed member by member."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from zipfile import ZipFile, ZipInfo

import numpy as np

from hhodmd_engine.readers.arrays.entries import RECORDS, Contents, Entry
from hhodmd_engine.readers.arrays.keyed import readers_of
from hhodmd_engine.readers.arrays.npy import Header, pickled
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.readers.zip_files import opened_zip
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.description import MAX_VARIABLES


@contextmanager
def _opened(source: Source) -> Iterator[Contents]:
    with opened_zip(source) as (archive, members):
        yield _contents(source, archive, members)


def _contents(source: Source, archive: ZipFile, members: list[ZipInfo]) -> Contents:
    contents = Contents(kind="a NumPy .npz file", entries={})
    objects = []
    for member in members:
        key = member.filename.removesuffix(".npy")
        with archive.open(member) as file:
            header = Header.of(file)
        blocks, count = partial(_blocks, archive, member, header), prod(header.shape)
        if header.dtype.hasobject:
            objects.append(key)
        elif member.file_size < header.length + count * header.dtype.itemsize:
            raise source.truncated(f"{key} has too few bytes for its shape {header.shape}")
        elif header.dtype.kind in "biufc":
            contents.entries[key] = Entry(
                key=key, shape=header.shape, dtype=header.dtype, blocks=blocks, fortran_order=header.fortran_order
            )
        elif header.dtype.kind in "SU" and count <= MAX_VARIABLES and 0 < count * header.dtype.itemsize <= BLOCK_BYTES:
            contents.texts[key] = [text for block in blocks() for text in block.astype(str).tolist()]
        elif header.dtype.names:
            contents.unread[key] = RECORDS
    if objects and (source.description.key in objects or not contents.entries):
        raise pickled(source.name)
    contents.unread.update(dict.fromkeys(objects, "pickled objects are never loaded"))
    return contents


def _blocks(archive: ZipFile, member: ZipInfo, header: Header) -> Iterator[Array]:
    count, step = prod(header.shape), BLOCK_BYTES // header.dtype.itemsize
    with archive.open(member) as file:
        file.read(header.length)
        for start in range(0, count, step):
            yield np.frombuffer(file.read(min(step, count - start) * header.dtype.itemsize), header.dtype)


read, snapshots = readers_of(_opened)
