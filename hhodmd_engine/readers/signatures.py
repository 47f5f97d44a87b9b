"""A file's format, judged by its first bytes, since an upload's name may be missing or wrong."""

import re
from pathlib import Path

_HEAD_BYTES = 4096
_HDF5 = rb"\x89HDF\r\n\x1a\n"
# The first match wins.
_SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "hdf5": rb"(.{512}|.{1024}|.{2048})?" + _HDF5,  # also NetCDF-4 and MATLAB v7.3
    "matlab": rb"MATLAB.{118}(\x00\x01IM|\x01\x00MI)",
    "netcdf": rb"CDF[\x01\x02\x05]",
    "archive": rb"PK\x03\x04|PK\x05\x06|\x1f\x8b\x08|BZh\d1AY&SY|\xfd7zXZ\x00|.{257}ustar",
    "vtk_series": rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--[^>]*>\s*)*<VTKFile|# vtk DataFile",
}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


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
