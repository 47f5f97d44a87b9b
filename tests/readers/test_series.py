"""A file for each step in any format, and the monitors or fields of one run, joined."""

import gzip

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from hhodmd_engine import read
from tests.readers.helpers import TIMES, numbers, packed, refusal, save_csv, upload

DATA = numbers(2, 3, 5, 12)
X, Y = (index.ravel() for index in np.indices((3, 5))[::-1])
FLAT = DATA.reshape(2, 15, 12)


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_netcdf(path, arrays, since="2020-01-01"):
    with netCDF4.Dataset(path, "w") as file:
        axes = [file.createDimension(*axis) for axis in {"time": None, "y": 3, "x": 5}.items()]
        for name, values in arrays.items():
            file.createVariable(name, "f8", axes[:1] if name == "time" else axes)[:] = np.reshape(
                values, (-1,) if name == "time" else (-1, 3, 5)
            )
        file["time"].units = f"seconds since {since}"


SAVERS = {"h5": save_hdf5, "nc": save_netcdf, "mat": savemat, "npz": lambda path, arrays: np.savez(path, **arrays)}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_file_of_arrays_for_each_step(tmp_path, folder, suffix):
    for step, time in enumerate(TIMES):
        SAVERS[suffix](
            folder / f"flow{step}.{suffix}", {"u": DATA[0, ..., step], "v": DATA[1, ..., step], "time": time}
        )
    dataset = upload(packed(folder, tmp_path))
    assert (dataset.names, dataset.warnings) == (["u", "v"], ())
    assert_array_equal(dataset.values, DATA)
    assert_array_equal(dataset.stamps, TIMES)
    assert_array_equal(read(folder, key="v").values, DATA[1:])


def test_files_that_each_hold_a_stretch_from_their_own_date(folder):
    for part in range(3):
        arrays = {"u": np.moveaxis(DATA[0, ..., 4 * part : 4 * part + 4], -1, 0), "time": np.arange(4)}
        save_netcdf(folder / f"out_{part:03}.nc", arrays, since=f"2020-01-01 00:00:{4 * part:02}")
    assert_array_equal(read(folder).values, DATA[:1])
    assert_array_equal(read(folder).stamps, np.arange(12))


def test_every_file_of_a_series_is_checked(tmp_path, folder):
    for step, time in enumerate(TIMES):
        save_netcdf(folder / f"flow{step}.nc", {"u": DATA[0, ..., step], "time": time})
    with h5py.File(folder / "flow7.nc", "a") as file:
        file["link"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "u")
    assert "outside the upload" in str(refusal(upload, packed(folder, tmp_path)))


@pytest.mark.parametrize("name", ["run{}.npz", "run_00{}.npz"])
def test_numbered_runs_are_not_steps(folder, name):
    for run in range(3):
        np.savez(folder / name.format(run), u=FLAT[0], t=TIMES)
    assert refusal(read, folder).field == "key"
    assert_array_equal(read(folder, key=name.format(1)).values, FLAT[:1])


def test_points_and_vectors_in_another_order_in_each_file(folder):
    for step in range(12):
        order = np.random.default_rng(step).permutation(15) if step else np.arange(15)
        arrays = {"x": X, "y": Y, "U": FLAT[..., step].T, "p": FLAT[0, :, step]}
        save_hdf5(folder / f"s{step}.h5", {name: array[order] for name, array in arrays.items()})
    dataset = read(folder, dt=1)
    assert dataset.names == ["U_x", "U_y", "p"]
    assert_array_equal(dataset.values, [*FLAT, FLAT[0]])


def test_a_series_for_each_field(folder):
    for step in range(12):
        for name, field in zip("uv", DATA, strict=True):
            np.save(folder / f"{name}_{step:03}.npy", field[..., step])
    assert (read(folder, dt=1).names, read(folder, dt=1, key="v").names) == (["u", "v"], ["v"])
    assert_array_equal(read(folder, dt=1).values, DATA)


def test_raw_and_compressed_steps(tmp_path, folder):
    for step in range(12):
        DATA[0, ..., step].tofile(folder / f"u{step}.bin")
    assert_array_equal(read(folder, dt=1, dtype="f8", shape=[-1, 3, 5]).values, DATA[:1])
    (folder := tmp_path / "packed").mkdir()
    for step in range(12):
        table = save_csv(tmp_path / "a.csv", {"x": X, "y": Y, "u": FLAT[0, :, step]})
        (folder / f"t={TIMES[step]:g}.csv.gz").write_bytes(gzip.compress(table.read_bytes()))
    dataset = upload(packed(folder, tmp_path))
    assert_array_equal(dataset.values, FLAT[:1])
    assert_allclose(dataset.stamps, TIMES)


def test_names_with_both_a_count_and_a_time(folder):
    for step, time in enumerate(TIMES):
        save_csv(folder / f"s{step}_t{time:g}.csv", {"x": X, "y": Y, "u": FLAT[0, :, step]})
    assert_array_equal(read(folder).values, FLAT[:1])
    assert_allclose(read(folder).stamps, TIMES)


PIV_HEADERS = {
    "insight.vec": ('TITLE="a" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", DATASETAUXDATA Application="PIV" '
                    "ZONE I=5, J=3, F=POINT", ", ", (1, -1)),
    "pivlab.txt": ("PIVlab, ASCII chart output\nFRAME: 1, filenames: A: a.png & B: b.png\n"
                   "x [m],y [m],u [m/s],v [m/s],Vector type [-]", ",", (1, 0)),
    "openpiv.txt": ("# x\ty\tu\tv\tflags", "\t", (0, 1)),
    "headerless.txt": ("", " ", (0, 0)),
    "davis.dat": ('TITLE = "B"\nVARIABLES = "x", "y", "Vx", "Vy", "isValid"\nZONE T="Frame 0", I=5, J=3', " ", (1, 0)),
}  # fmt: skip


@pytest.mark.parametrize("name", PIV_HEADERS)
def test_piv_exports_and_their_rejected_vectors(folder, name):
    header, delimiter, (good, bad) = PIV_HEADERS[name]
    ramps = FLAT[..., :1] + np.arange(12)
    for step in range(12):
        table = np.column_stack([X, Y, *ramps[..., step], np.full(15, good)])
        if step == 4 and good != bad:
            table[7, 2:] = 99, 99, bad
        np.savetxt(
            folder / f"Run{step:04}.T000.D000.P000.H001.{name}", table, delimiter=delimiter, header=header, comments=""
        )
    (folder / "Thumbs.db").write_bytes(bytes(9))
    assert_allclose(read(folder, dt=1).values, ramps)


@pytest.mark.parametrize(
    ("name", "positions", "fields"),
    [("line_1_U", 3, "U_x U_y U_z"), ("wake_p_rgh_T_U", 1, "p_rgh T U_x U_y U_z"), ("axis_CH4_O2_T", 1, "CH4 O2 T")],
)
def test_openfoam_sets_are_named_by_their_file(folder, name, positions, fields):
    values = numbers(len(fields.split()), 15, 4)
    for step, time in enumerate([-1, 0, 1, 2]):
        (folder / str(time)).mkdir()
        np.savetxt(folder / f"{time}/{name}.xy", np.column_stack([*[X + Y / 9] * positions, *values[..., step]]))
    dataset = read(folder)
    assert (dataset.names, dataset.stamps.tolist()) == (fields.split(), [-1, 0, 1, 2])
    assert_array_equal(dataset.values, values)


def test_two_surfaces_are_two_datasets(folder):
    for step, time in enumerate(TIMES):
        (folder / f"{time:g}").mkdir()
        for name, x in {"p_cut": X, "T_cut": X, "p_wall": X + 1}.items():
            table = np.column_stack([x, Y, Y, FLAT[0, :, step]])
            np.savetxt(folder / f"{time:g}/{name}.raw", table, header=f"x y z {name[0]}")
    assert "*/p_wall.raw" in str(refusal(read, folder))
    assert read(folder, key="*_cut.raw").names == ["T", "p"]


def test_monitors_with_a_restart_and_a_late_start(folder):
    for name, values in zip(("cd", "cl"), FLAT[:, 0], strict=True):
        for suffix, rows in {"": slice(2 * (name == "cl"), 9), "_8_1": slice(8, 12)}.items():
            save_csv(folder / f"{name}-rfile{suffix}.out", {f"{name} [N]": values[rows], "flow-time": TIMES[rows]})
    dataset = read(folder)
    assert (dataset.units, dataset.info().shape) == ({"cd": "N", "cl": "N"}, [2, 11])
    assert_array_equal(dataset.values, FLAT[:, 0, [*range(2, 9), *range(8, 12)]])
    assert "other rows" in dataset.warnings[0]


def test_monitors_that_only_count_steps(folder):
    for name, values in zip(("cd", "cl"), FLAT[:, 0], strict=True):
        save_csv(folder / f"{name}.out", {"Time Step": np.arange(1, 13), name: values})
    assert refusal(read, folder).field == "dt"
    assert_array_equal(read(folder, dt=0.5).values, FLAT[:, 0])


def test_a_log_in_numbered_parts(folder):
    for part in range(3):
        rows = slice(4 * part, 4 * part + 4)
        save_csv(folder / f"log_{part}.csv", {"time": TIMES[rows], "p": FLAT[0, 0, rows]})
    assert_array_equal(read(folder).values, FLAT[:1, 0])


@pytest.mark.parametrize(
    ("name", "start", "advice"),
    [("B1.vc7", bytes(9), "DaVis"), ("a.plt", b"#!TDV112\0", "ASCII"), ("a.sim", b"\0\1", "STAR-CCM+"),
     ("a0.f00001", b"#std 4 8 8\0", "Nek5000"), ("a.avi", b"RIFF\0\0\0\0AVI ", "video"), ("a", b'{"t": [1]}', "JSON"),
     ("a.cas", b'(0 "fluent")\n(2 3)\n', "Fluent"), ("restart.dat", b"\xec\x2b\x08\0", "SU2")],
)  # fmt: skip
def test_formats_that_are_not_read_are_named(folder, name, start, advice):
    (folder / name).write_bytes(start)
    assert advice in str(refusal(upload, folder / name))
    assert advice in str(refusal(read, folder))
