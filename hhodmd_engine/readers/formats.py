"""Which reader a file needs, judged by its first bytes, since an upload's name may be missing or wrong."""

import csv
import errno
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from hhodmd_engine.errors import DataError, HhodmdError, LimitError
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.source import Source

_HEAD_BYTES = 4096
_HDF5 = rb"\x89HDF\r\n\x1a\n"
# Each format is the module that reads it. The first match wins.
_SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "hdf5": rb"(.{512}|.{1024}|.{2048})?" + _HDF5,  # also NetCDF-4 and MATLAB v7.3
    "matlab": rb"MATLAB.{118}(\x00\x01IM|\x01\x00MI)",
    "netcdf": rb"CDF[\x01\x02\x05]",
    "archive": rb"PK\x03\x04|PK\x05\x06|\x1f\x8b\x08|BZh\d1AY&SY|\xfd7zXZ\x00|.{257}ustar",
    "vtk_series": rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<VTKFile|# vtk DataFile",
}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")
_DAMAGE = (
    *(ValueError, TypeError, LookupError, OverflowError, EOFError, OSError, RuntimeError, SyntaxError, struct.error),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, csv.Error),
)
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.EROFS)


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def ends_its_last_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        return file.read() in (b"\n", b"\r")


def detect(path: Path) -> str:
    if path.is_dir():
        return "folder"
    start = head(path)
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    return "raw" if _BINARY.search(start) else "table"


def needs_conversion(source: Path, filename: str) -> bool:
    """False for an .npy file, whatever its name: preparing one reads a short header and maps the rest."""
    return detect(source) != "npy"


def read_source(source: Source) -> Reading:
    with _library_errors(source):
        name = detect(source.path)
        if name != "folder" and source.path.stat().st_size == 0:
            raise DataError(f"{source.name} is empty. Check that it was written and sent in full.")
        if name == "table" and source.description.dtype is not None:
            name = "raw"
        elif name not in ("raw", "archive", "folder"):
            source.refuse_options("a file that states its own type", "dtype")
        reading: Reading = import_module(f"{__package__}.{name}").read(source)
    return reading


@contextmanager
def _library_errors(source: Source) -> Iterator[None]:
    """Each library reports a bad file in its own way, and some name the server's paths."""
    try:
        yield
    except HhodmdError:
        raise
    except MemoryError as error:
        raise LimitError(f"{source.name} needs more memory to read than is allowed. Save it as .npy.") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
            raise
        cause = str(error).replace(str(source.path), source.name).replace(str(source.scratch), "")
        if isinstance(error, PermissionError):
            raise DataError(f"{source.name} cannot be opened ({cause:.200}). Check its permissions.") from error
        raise DataError(f"{source.name} is truncated or damaged ({cause:.200}). Copy or write it again.") from error
