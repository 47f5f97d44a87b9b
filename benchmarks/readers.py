"""Each reader on a large file, beside the bare library call that loads the same file into memory."""

import shutil
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import h5py
import netCDF4
import numpy as np
import pyvista
from scipy.io import FortranFile, loadmat, savemat

from benchmarks.harness import Bench, Row, measure
from hhodmd_engine import read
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
    for samples, shape in groups.items():
        folder = Path(mkdtemp(dir=bench.folder))
        for sample in samples(folder, random.normal(size=shape)):
            # Summing touches every value, so a file that is only mapped gets no free ride.
            ours = measure(lambda sample=sample: read(sample.path, **sample.options).values.sum())
            ratio = ours.seconds / measure(sample.bare).seconds
            yield Row("engine", f"read {sample.work}", ratio, "x bare library call", TARGET, ours.seconds)
        shutil.rmtree(folder)
