"""Each reader on a large file, beside the bare library call that loads the same file into memory."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import openpyxl
import pyvista
import xarray
import zarr
from PIL import Image
from scipy.io import FortranFile, loadmat, savemat, wavfile
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline

from benchmarks.harness import Bench, Row, measure
from hhodmd_engine import read
from tests.readers import mesh_files
from tests.readers.foam_case import write_case

TARGET = 2


@dataclass(frozen=True)
class Sample:
    work: str
    path: Path
    bare: Callable[[], object]
    options: dict = field(default_factory=dict)


def load_hdf5(path):
    arrays = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None)
    return arrays


def load_netcdf(path):
    with netCDF4.Dataset(path) as file:
        return [variable[:] for variable in file.variables.values()]


def load_records(path, count):
    with FortranFile(path) as file:
        return [file.read_reals() for _ in range(count)]


def arrays(folder: Path, tensor: np.ndarray) -> Iterator[Sample]:
    """`tensor` is (variable, point, time)."""
    told, steps = {"dt": 1, "variable_axis": 0}, np.ascontiguousarray(tensor.T)
    path = folder / "data"
    with path.open("wb") as file:
        np.save(file, tensor)
    yield Sample(".npy", path, lambda: np.load(path), told)
    for work, save, part in ((".npz", np.savez, tensor), (".npz, compressed", np.savez_compressed, tensor[:2])):
        with path.open("wb") as file:
            save(file, part)
        yield Sample(work, path, lambda: np.load(path)["arr_0"], told)
    for work, part in (("MATLAB v6", tensor), ("MATLAB v7", tensor[:2])):
        savemat(path, {"X": part}, appendmat=False, do_compression=work.endswith("7"))
        yield Sample(work, path, lambda: loadmat(path, appendmat=False), told)
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", data=steps[..., :2], compression=1)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    yield Sample("MATLAB v7.3", path, lambda: load_hdf5(path), told)
    layouts = {
        "one array": {"X": tensor},
        "an array for each variable": {f"{chr(97 + index)}_field": part for index, part in enumerate(tensor)},
        "an array for each step": {f"Step_{index}": part.T for index, part in enumerate(steps)},
    }
    for work, members in layouts.items():
        with h5py.File(path, "w") as file:
            file.update(members)
        yield Sample(f"HDF5, {work}", path, lambda: load_hdf5(path), told | {"variable_axis": int("step" in work)})
    for kind in ("NETCDF3_64BIT_OFFSET", "NETCDF4"):
        with netCDF4.Dataset(path, "w", format=kind) as file:
            file.createDimension("time", len(steps))
            file.createDimension("point", tensor.shape[1])
            for index, part in enumerate(tensor):
                file.createVariable(f"{chr(97 + index)}_field", "f8", ("time", "point"))[:] = part.T
        yield Sample(f"NetCDF {kind[6]}", path, lambda: load_netcdf(path), {"dt": 1})
    raw = told | {"dtype": "f8", "shape": tensor.shape, "order": "F"}
    steps.tofile(path)
    yield Sample("raw binary", path, lambda: np.fromfile(path), raw)
    with FortranFile(path, "w") as file:
        for step in steps:
            file.write_record(step)
    yield Sample("Fortran records", path, lambda: load_records(path, len(steps)), raw)


def tables(folder: Path, table: np.ndarray) -> Iterator[Sample]:
    """`table` is (row, 12)."""
    timed, path = np.column_stack([np.arange(len(table)) / 1000, table]), folder / "table"
    header = ",".join(["time", *"abcdefghijkl"])
    np.savetxt(path, timed, "%.7e", ",", header=header, comments="")
    yield Sample("CSV", path, lambda: np.loadtxt(path, delimiter=",", skiprows=1))
    commas = folder / "commas"
    commas.write_text(path.read_text().replace(",", ";").replace(".", ","))
    yield Sample("CSV, decimal commas", commas, lambda: np.loadtxt(path, delimiter=",", skiprows=1))
    (probes := folder / "probes" / "0").mkdir(parents=True)
    positions = "\n".join(f"Probe {index} ({index} 0 0)" for index in range(4))
    np.savetxt(probes / "U", timed, "%.7e" + " (%.7e %.7e %.7e)" * 4, header=f"{positions}\nTime 0 1 2 3")
    yield Sample("OpenFOAM probes", probes.parent, lambda: np.loadtxt(path, delimiter=",", skiprows=1))
    (series := folder / "series").mkdir()
    for index, part in enumerate(np.array_split(table, 20)):
        rows = np.column_stack([table[: len(part), :3], part[:, 3:]])
        np.savetxt(series / f"s{index}.csv", rows, "%.7e", ",", header="x,y,z,a,b,c,d,e,f,g,h,i", comments="")

    def load_series(folder=series):
        return [np.loadtxt(file, delimiter=",", skiprows=1) for file in folder.iterdir()]

    yield Sample("a CSV for each snapshot", series, load_series, {"dt": 1})
    archive = Path(shutil.make_archive(str(series), "gztar", series))

    def unpack_and_load():
        with tarfile.open(archive) as file:
            file.extractall(folder / "unpacked", filter="data")
        return load_series(folder / "unpacked")

    yield Sample("the same as .tar.gz", archive, unpack_and_load, {"dt": 1})


def stores(folder: Path, tensor: np.ndarray) -> Iterator[Sample]:
    """`tensor` is (time, row, column)."""
    path, told = folder / "data", {"dt": 1, "time_axis": 0, "variable_axis": "none"}
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=tensor.astype("f4"), chunks=(1, *tensor.shape[1:]), **hdf5plugin.Zstd())
    yield Sample("HDF5, zstd", path, lambda: load_hdf5(path), told)
    with h5py.File(path, "w") as file:
        file["u"] = (1000 * tensor).astype("i2")
        file["u"].attrs.update(packing := {"scale_factor": 1e-3, "add_offset": 1.0, "_FillValue": -32768})

    def unpack():
        return xarray.decode_cf(xarray.Dataset({"u": (("t", "y", "x"), load_hdf5(path)[0], packing)})).load()

    yield Sample("HDF5, packed", path, unpack, told)
    zarr.create_array(store := folder / "u.zarr", data=tensor, chunks=(8, *tensor.shape[1:]))
    yield Sample("zarr", store, lambda: zarr.open_array(store)[:], told)
    for kind, load in {"h5": load_hdf5, "tif": load_image, "png": load_image}.items():
        (series := folder / kind).mkdir()
        for index, frame in enumerate(tensor):
            if kind == "h5":
                with h5py.File(series / f"{index}.h5", "w") as file:
                    file["u"] = frame
            else:
                Image.fromarray(np.abs(9000 * frame).astype("u2")).save(series / f"{index}.{kind}", compress_level=1)
        bare = partial(load_each, load, series)
        yield Sample(f"a .{kind} for each snapshot", series, bare, {"dt": 1})
    wavfile.write(path, 48000, (1000 * tensor).astype("i2").reshape(-1, 4))
    yield Sample("WAV", path, lambda: wavfile.read(path))


def load_image(path):
    with Image.open(path) as image:
        return np.asarray(image)


def load_each(load, folder):
    return [load(path) for path in folder.iterdir()]


def exports(folder: Path, steps: np.ndarray) -> Iterator[Sample]:
    """`steps` is (time, point, 4)."""
    count, points = steps.shape[:2]
    path, grid = folder / "table", np.column_stack(np.divmod(np.arange(points), 100))
    long = np.column_stack([np.repeat(np.arange(count) / 8, points), np.tile(grid, (count, 1)), steps.reshape(-1, 4)])
    np.savetxt(path, long, "%.7e", ",", header="time,x,y,a,b,c,d", comments="")
    yield Sample("a long table", path, lambda: np.loadtxt(path, delimiter=",", skiprows=1))
    with (zones := folder / "zones.dat").open("w") as file:
        file.write('VARIABLES = "X" "Y" "a" "b" "c" "d"\n')
        for index, step in enumerate(steps):
            header = f'ZONE T="z", I={points}, F=BLOCK, SOLUTIONTIME={index}'
            np.savetxt(file, np.column_stack([grid, step]).T.reshape(-1, 5), "%.7e", header=header, comments="")
    yield Sample("Tecplot", zones, lambda: load_quietly(pyvista.TecplotReader(zones)))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [["time", *"abcd"], *np.column_stack([np.arange(points), steps[0]]).tolist()]:
        sheet.append(row)
    book.save(workbook := folder / "a.xlsx")
    yield Sample(".xlsx", workbook, lambda: list(openpyxl.load_workbook(workbook, read_only=True).active.values))


def load_quietly(reader):
    with pyvista.vtk_verbosity("off"):
        return reader.read()


def load_steps(reader):
    """With a bare VTK reader."""
    reader.UpdateInformation()
    for time in reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS()):
        reader.UpdateTimeStep(time)


def meshes(folder: Path, p: np.ndarray) -> Iterator[Sample]:
    """`p` is (cell, time)."""
    formats = {
        "XDMF": (mesh_files.write_xdmf, pyvista.XdmfReader),
        "EnSight": (mesh_files.write_ensight, pyvista.EnSightReader),
        "Exodus": (mesh_files.write_exodus, pyvista.ExodusIIReader),
        "CGNS": (mesh_files.write_cgns, pyvista.CGNSReader),
    }
    for work, (write, reader) in formats.items():
        path = write(folder, np.arange(len(p) + 1.0), np.arange(p.shape[1]) / 8, p)
        yield Sample(work, path, lambda path=path, reader=reader: load_steps(reader(path).reader))


def load_times(reader):
    for time in reader.time_values:
        reader.set_active_time_value(time)
        reader.read()


def load_case(case):
    reader = pyvista.OpenFOAMReader(case / "case.foam")
    reader.cell_to_point_creation, reader.skip_zero_time = False, False
    reader.disable_all_patch_arrays()
    reader.enable_patch_array("internalMesh")
    load_times(reader)


def cases(folder: Path, steps: np.ndarray) -> Iterator[Sample]:
    """`steps` is (time, cell, 4)."""
    edges, fields = np.arange(steps.shape[1] + 1.0), {"U": steps[..., :3], "p": steps[..., 3]}
    for kind in ("ASCII", "binary"):
        case = write_case(folder / kind, edges, range(len(steps)), fields, binary=kind == "binary")
        (case / "case.foam").touch()
        yield Sample(f"OpenFOAM case, {kind}", case, lambda case=case: load_case(case))
    mesh, items = pyvista.RectilinearGrid(edges, [0.0, 1], [0.0, 1]).cast_to_unstructured_grid(), []
    for index in range(len(steps)):
        mesh.cell_data.update({name: values[index] for name, values in fields.items()})
        mesh.save(folder / f"s{index}.vtu")
        items.append(f'<DataSet timestep="{index}" part="0" file="s{index}.vtu"/>')
    (path := folder / "s.pvd").write_text(
        f'<VTKFile type="Collection"><Collection>{"".join(items)}</Collection></VTKFile>'
    )
    yield Sample(".pvd series", path, lambda: load_times(pyvista.PVDReader(path)))


def rows(bench: Bench) -> Iterator[Row]:
    scale, random = 50 if bench.quick else 1, np.random.default_rng(0)
    groups = {arrays: (8, 20_000 // scale, 250), tables: (400_000 // scale, 12), cases: (50, 50_000 // scale, 4)}
    groups |= {stores: (200, 500 // scale, 500), exports: (20, 20_000 // scale, 4), meshes: (20_000 // scale, 250)}
    for samples, shape in groups.items():
        folder = Path(mkdtemp(dir=bench.folder))
        for sample in samples(folder, random.normal(size=shape)):
            # Summing touches every value, so a file that is only mapped gets no free ride.
            ours = measure(lambda sample=sample: read(sample.path, **sample.options).values.sum())
            ratio = ours.seconds / measure(sample.bare).seconds
            yield Row("engine", f"read {sample.work}", ratio, "x bare library call", TARGET, ours.seconds)
        shutil.rmtree(folder)
