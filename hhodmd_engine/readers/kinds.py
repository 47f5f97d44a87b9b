"""Which module reads a file. Each is imported only when it is needed, with its library.

A module has `read(source)` if one file can be a whole dataset, and `snapshots(files)` if files can be its steps.
"""

from importlib import import_module
from types import ModuleType

from hhodmd_engine.readers.signatures import detect, head
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.unsupported import refusal, unsupported
from hhodmd_engine.schema.errors import DataError

_MODULES = {
    "npy": "arrays.npy",
    "npz": "arrays.npz",
    "hdf5": "arrays.hdf5",
    "matlab": "arrays.matlab",
    "matlab73": "arrays.matlab73",
    "netcdf": "arrays.netcdf",
    "zarr": "arrays.zarr_store",
    "raw": "arrays.raw",
    "table": "tables.text",
    "tecplot": "tables.tecplot",
    "image": "media.images",
    "wav": "media.wav",
    "vtk": "meshes.vtk_files",
    "xdmf": "meshes.xdmf",
    "ensight": "meshes.ensight",
    "exodus": "meshes.exodus",
    "cgns": "meshes.cgns",
    "vtkhdf": "meshes.vtkhdf",
    "pvd": "containers.index",
    "file_list": "containers.index",
    "archive": "containers.archive",
    "folder": "containers.folder",
}


def module_of(kind: str) -> ModuleType:
    return import_module(f"{__package__}.{_MODULES[kind]}")


def kind_of(source: Source) -> str:
    kind = detect(source.path)
    if source.path.is_file() and source.path.stat().st_size == 0:
        raise DataError(f"{source.name} is empty. Check that it was written and sent in full.")
    if source.description.dtype is not None:
        if kind in ("raw", "table", "image"):  # bare numbers may start with any bytes
            return "raw"
        if kind not in ("archive", "folder"):
            source.refuse_options("a file that states its own type", "dtype")
    if kind in ("raw", "table") and (what := unsupported(head(source.path), source.name, is_text=kind == "table")):
        raise refusal(source, what)
    # Other formats are built on these two.
    for base in ("hdf5", "netcdf"):
        if kind == base:
            kind = module_of(base).variant(source)
    return kind
