"""NumPy's .npy, which is mapped in place."""

from dataclasses import dataclass
from io import BytesIO
from math import prod
from tokenize import TokenError
from typing import IO

import numpy as np

from hhodmd_engine.readers.reading import Facts, Mapped, Reading
from hhodmd_engine.readers.source import Source
from hhodmd_engine.schema.errors import DataError

_MAX_HEADER_BYTES = 2**16


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    length: int

    @classmethod
    def of(cls, file: IO[bytes]) -> "Header":
        # NumPy reads as long a header as the file claims before it checks that length, so it gets only the start.
        start = BytesIO(file.read(_MAX_HEADER_BYTES))
        first_version = np.lib.format.read_magic(start) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        try:
            shape, fortran_order, dtype = read_header(start)
        except TokenError as error:
            raise ValueError("its header cannot be parsed") from error
        if any(length < 0 for length in shape):
            raise ValueError(f"its header gives the shape {shape}")
        return cls(shape, fortran_order, dtype, start.tell())


def read(source: Source) -> Reading:
    source.refuse_options("an .npy file with one array", "key", "times_key", "weights_key")
    return Reading(map_npy(source), Facts(notes=["Read as a NumPy array."]))


def map_npy(source: Source) -> Mapped:
    with source.path.open("rb") as file:
        header = Header.of(file)
    if header.dtype.hasobject:
        raise pickled(source.name)
    source.check_length(header.length + prod(header.shape) * header.dtype.itemsize)
    return Mapped.of(source.path, header.length, header.shape, header.dtype, "F" if header.fortran_order else "C")


def pickled(name: str) -> DataError:
    return DataError(
        f"{name} holds pickled Python objects, which are never loaded because they can run code. "
        "Save a plain array of numbers with numpy.save."
    )
