"""Snapshots that VTK has read, as one array with their mesh. VTK is an optional extra."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.readers.reading import Facts, Reading, component_names
from hhodmd_engine.readers.source import Source, chosen_fields
from hhodmd_engine.readers.values import write_values
from hhodmd_engine.readers.vocabulary import is_counter
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_engine.schema.errors import DataError, listing, unknown_variable

Mesh = Any  # a pyvista.DataSet
_VTK_SYMMETRIC = ("xx", "yy", "zz", "xy", "yz", "xz")
# The reader of legacy .vtk files only warns of missing data.
_FAULT = re.compile(r"ERROR: [^\n]*\n(?:\w+ \(\w+\): )?(.+?)(?:\n\n|$)|(Error reading [^\n]*)", re.DOTALL)
_BOOKKEEPING = {"cellID", "patchID", "pointID", "procID"}  # from foamToVTK


def pyvista(source: Source) -> Any:
    try:
        return import_module("pyvista")
    except ImportError:
        raise DataError(
            f"Reading {source.name} needs VTK, which is not installed. Install it with: pip install 'hhodmd[vtk]'"
        ) from None


@contextmanager
def vtk_errors(source: Source, what: str) -> Iterator[None]:
    """VTK reports a bad file in its log, and carries on with whatever it has."""
    core = import_module("vtkmodules.vtkCommonCore")
    log, window, verbosity = (
        core.vtkStringOutputWindow(),
        core.vtkOutputWindow.GetInstance(),
        pyvista(source).vtk_verbosity,
    )
    core.vtkOutputWindow.SetInstance(log)
    try:
        with verbosity("off"):
            yield
    finally:
        core.vtkOutputWindow.SetInstance(window)
        if fault := _FAULT.search(log.GetOutput()):
            cause = " ".join((fault[1] or fault[2]).split())
            cause = cause.replace(f"{source.path if source.path.is_dir() else source.path.parent}/", "")
            raise DataError(f"{what} is truncated or damaged ({cause:.300}). Copy or write it again.")


@dataclass(frozen=True)
class Snapshot:
    name: str
    mesh: Mesh


def read_snapshots(
    source: Source, snapshots: Iterator[Snapshot], count: int, *, times: Reals | None, notes: Sequence[str]
) -> Reading:
    """(time, variable, space...). A structured grid keeps its axes, slowest first: z, y, x."""
    source.refuse_options("a series of meshes", "shape")
    first = next(snapshots)
    mesh, on_cells = first.mesh.copy(deep=False), _is_on_cells(source, first.mesh)
    weights_key = source.description.weights_key
    available = [name for name in _fields(mesh, on_cells) if name != weights_key]
    whole = source.description.key in ("cells", "points")
    fields = chosen_fields(source.described(key=None) if whole else source, available)
    arrays = _arrays(first, fields, on_cells, None)
    space = _space(mesh, on_cells)
    names = [name for field, array in zip(fields, arrays, strict=True) for name in _names(field, len(array))]
    weights, geometry = _weights(source, mesh, on_cells), _geometry(source, mesh, on_cells, space)
    notes = [*notes, f"The fields lie on {prod(space)} {'cells' if on_cells else 'points'}."]
    corners = np.array(mesh.points) if hasattr(mesh, "SetPoints") else None

    def blocks() -> Iterator[Array]:
        yield from arrays
        moves = False
        for snapshot in snapshots:
            yield from _arrays(snapshot, fields, on_cells, [array.shape for array in arrays])
            moves = moves or (corners is not None and not np.array_equal(corners, snapshot.mesh.points))
        if moves:
            notes.append("The mesh moves: values follow their cells or points, and the first snapshot's mesh is kept.")

    values = write_values(source, blocks(), (count, len(names), *space), np.result_type(*arrays))
    if weights is not None:
        notes.append(f"The weights are {weights_key or 'the sizes of the cells'}.")
    return Reading(
        values, Facts(notes=notes, axes=(0, 1), names=names, times=times, weights=weights, geometry=geometry)
    )


def _data(mesh: Mesh, on_cells: bool) -> Any:
    return mesh.GetCellData() if on_cells else mesh.GetPointData()


def _fields(mesh: Mesh, on_cells: bool) -> list[str]:
    data = _data(mesh, on_cells)
    numeric = [data.GetArrayName(index) for index in range(data.GetNumberOfArrays()) if data.GetArray(index)]
    return [name for name in numeric if name and not is_counter(name) and name not in _BOOKKEEPING]


def _is_on_cells(source: Source, mesh: Mesh) -> bool:
    cells, points, key = _fields(mesh, True), _fields(mesh, False), source.description.key
    if key is not None:
        return key == "cells" or (key != "points" and (not points or key.split(",")[0].strip() in cells))
    if cells and not set(points) <= set(cells):
        raise DataError(
            f"{source.name} has fields on its cells ({listing(cells)}) and on its points ({listing(points)}). "
            'Pick with key="cells" or key="points", or list fields of one kind.',
            "key",
        )
    return bool(cells)


def _arrays(snapshot: Snapshot, fields: list[str], on_cells: bool, shapes: list[tuple[int, ...]] | None) -> list[Array]:
    """(component, point) for each field."""
    to_numpy, arrays = import_module("vtkmodules.util.numpy_support").vtk_to_numpy, []
    for field in fields:
        if (array := _data(snapshot.mesh, on_cells).GetArray(field)) is None:
            raise DataError(
                f"{snapshot.name} has no field {field}. Pick fields that every snapshot has with key.", "key"
            )
        arrays.append(to_numpy(array).reshape(array.GetNumberOfTuples(), array.GetNumberOfComponents()).T)
    if shapes is not None and [array.shape for array in arrays] != shapes:
        raise DataError(
            f"The fields of {snapshot.name} have other sizes than the first snapshot's ({arrays[0].shape[1]} values "
            f"against {shapes[0][1]}), and DMD needs one mesh. Resample the snapshots onto a fixed mesh."
        )
    return arrays


def _names(field: str, components: int) -> list[str]:
    if components == len(_VTK_SYMMETRIC):
        return [f"{field}_{part}" for part in _VTK_SYMMETRIC]
    return component_names(field, components)


def _space(mesh: Mesh, on_cells: bool) -> tuple[int, ...]:
    if not hasattr(mesh, "dimensions"):
        return (mesh.n_cells if on_cells else mesh.n_points,)
    return tuple(length for n in mesh.dimensions[::-1] if (length := n - on_cells) > 1) or (1,)


def _weights(source: Source, mesh: Mesh, on_cells: bool) -> Array | None:
    if (key := source.description.weights_key) is not None:
        if key not in _fields(mesh, on_cells):
            raise unknown_variable(key, _fields(mesh, on_cells), "weights_key")
        return np.array((mesh.cell_data if on_cells else mesh.point_data)[key])
    if not on_cells or source.description.weights is not None:
        return None
    sizes = _bare(mesh).compute_cell_sizes().cell_data
    return next((np.abs(sizes[name]) for name in ("Volume", "Area", "Length") if sizes[name].any()), None)


def _bare(mesh: Mesh) -> Mesh:
    bare = mesh.copy(deep=False)
    bare.clear_data()
    return bare


def _geometry(source: Source, mesh: Mesh, on_cells: bool, space: tuple[int, ...]) -> Geometry:
    bare = _bare(mesh)
    points = np.array((bare.cell_centers() if on_cells else bare).points, dtype=float).reshape(*space, 3)
    path = source.new_folder() / "mesh.vtu"
    writer = import_module("vtkmodules.vtkIOXML").vtkXMLUnstructuredGridWriter()
    writer.SetFileName(str(path))
    writer.SetInputData(bare.cast_to_unstructured_grid())
    writer.SetCompressionLevel(1)
    writer.SetDataModeToBinary()
    writer.Write()
    return Geometry(points=points, labels=("x", "y", "z"), mesh=path.read_bytes())
