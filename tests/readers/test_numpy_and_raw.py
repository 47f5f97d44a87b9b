import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import FortranFile

from hhodmd_engine import DataError, Description, LimitError, read
from hhodmd_engine.readers import needs_conversion, open_prepared, prepare
from tests.readers.helpers import TIMES, cut_short, numbers, packed, refusal, upload

DATA = numbers(2, 3, 5, 12)


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2", ">i2", "u1", "c8", ">c16"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_any_type_and_order_under_any_name(tmp_path, dtype, order, save):
    array = np.abs(20 * DATA).astype(dtype, order=order)
    with (tmp_path / "wrong.csv").open("wb") as file:
        save(file, array)
    dataset = upload(tmp_path / "wrong.csv", dt=1, names=["a", "b"])
    assert_array_equal(dataset.values, array)
    assert needs_conversion(tmp_path / "wrong.csv", "wrong.csv") == (save is not np.save)


def test_npy_is_used_in_place(tmp_path):
    np.save(tmp_path / "a.npy", DATA)
    prepare(tmp_path / "a.npy", Description(dt=1, variable_axis=0), tmp_path / "out", filename="")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["arrays.npz", "manifest.json"]


@pytest.mark.parametrize("place", ["source", "output/source"])
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_prepared_folder_survives_a_move(tmp_path, place, save):
    (tmp_path / "old/output").mkdir(parents=True)
    with (tmp_path / "old" / place).open("wb") as file:
        save(file, DATA)
    prepare(tmp_path / "old" / place, Description(dt=1, variable_axis=0), tmp_path / "old/output", filename="")
    (tmp_path / "old").rename(tmp_path / "new")
    os.utime(tmp_path / "new" / place, (0, 0))
    assert_array_equal(open_prepared(tmp_path / "new/output").values, DATA)


def test_imported_file_stays_put_and_is_watched(tmp_path):
    np.save(source := tmp_path / "a.npy", DATA)
    prepare(source, Description(dt=1, variable_axis=0), tmp_path / "old/output", filename="a.npy")
    (tmp_path / "deep").mkdir()
    folder = (tmp_path / "old").rename(tmp_path / "deep/new") / "output"
    assert_array_equal(open_prepared(folder).values, DATA)
    os.utime(source, (0, 0))
    assert "has changed" in str(refusal(open_prepared, folder))
    source.unlink()
    assert "is gone" in str(refusal(open_prepared, folder))


def test_first_stored_format_opens_and_a_newer_one_is_named(tmp_path):
    np.save(tmp_path / "converted.npy", np.arange(6.0).reshape(3, 2))
    np.savez(tmp_path / "arrays.npz", stamps=[0.0, 1.0, 2.0])
    manifest = """{"version": 1, "file": "converted.npy", "size": 176, "modified_ns": null, "offset": 128,
        "dtype": "<f8", "shape": [2, 3], "strides": [8, 16], "rows": {"a": 0, "b": 1}, "source_shape": [3, 2],
        "axes": ["time", "variable"], "units": {}, "time_unit": null, "notes": []}"""
    (tmp_path / "manifest.json").write_text(manifest)
    assert_array_equal(open_prepared(tmp_path).field("b"), [1, 3, 5])
    (tmp_path / "manifest.json").write_text('{"version": 2}')
    assert "newer release" in str(refusal(open_prepared, tmp_path))


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("keep", [0.01, 0.5, 0.999])
def test_truncated_file_is_named_as_such(tmp_path, save, keep):
    with (path := tmp_path / "a").open("wb") as file:
        save(file, DATA)
    assert "a is truncated" in str(refusal(upload, cut_short(path, keep), dt=1, variable_axis=0))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("save", [np.save, np.savez, lambda file, array: pickle.dump(array, file, 4)])
def test_pickles_are_never_loaded(tmp_path, save):
    with (tmp_path / "a").open("wb") as file:
        save(file, np.array([Trap(tmp_path / "sprung")] * 3))
    assert "pickle" in str(refusal(upload, tmp_path / "a", dt=1))
    assert not (tmp_path / "sprung").exists()


def test_npz_supplies_names_times_units_weights_and_coordinates(tmp_path):
    extras = {"x": np.arange(5.0), "y": np.arange(3.0), "weights": np.abs(numbers(3, 5))}
    np.savez(path := tmp_path / "a.npz", data=DATA, t=TIMES, names=["T", "OH"], units=["K", ""], **extras)
    dataset = upload(path)
    assert (dataset.names, dataset.units, dataset.geometry.labels) == (["T", "OH"], {"T": "K"}, ("y", "x"))
    assert_array_equal(dataset.stamps, TIMES)
    assert_array_equal(dataset.weights, extras["weights"])
    mine = {"names": ["a", "b"], "units": ["m", "s"], "weights": [2] * 15, "coordinates": [[4, 5, 6], [1, 2, 3, 4, 5]]}
    dataset = upload(path, dt=2, times_key="none", **mine)
    assert (dataset.units, dataset.info().dt, dataset.weights.min()) == ({"a": "m", "b": "s"}, 2, 2)
    assert_array_equal(dataset.geometry.axes[0], [4, 5, 6])
    assert any("replaced the file's times" in note for note in dataset.notes)


def test_times_show_which_axis_is_time(tmp_path):
    np.savez(tmp_path / "a.npz", u=DATA[0, 0].T, time=TIMES)
    assert_array_equal(read(tmp_path / "a.npz").field("u"), DATA[0, 0])


def test_several_arrays_are_listed_and_picked(tmp_path):
    np.savez(path := tmp_path / "a.npz", T=DATA[0], OH=np.asfortranarray(DATA[1]), clock=TIMES, vol=np.ones(15))
    error = refusal(read, path, dt=1)
    assert error.field == "key"
    assert all(text in str(error) for text in ("T (3, 5, 12)", "OH (3, 5, 12)", 'key="T,OH"'))
    assert_array_equal(read(path, key="T,OH", times_key="clock", weights_key="vol").values, DATA)
    assert_array_equal(read(path, names=["OH", "T"], dt=1).values, DATA[::-1])
    assert "pick clock with times_key" in str(refusal(read, path, key="T,OH"))
    assert "Did you mean 'OH'" in str(refusal(read, path, key="oh", dt=1))


def test_numbered_arrays_may_be_variables_or_snapshots(tmp_path):
    np.savez(path := tmp_path / "a.npz", **{f"Y{k}": DATA[0, k] for k in range(3)})
    assert 'key="Y*" for one snapshot each' in str(refusal(read, path, dt=1))
    assert read(path, key="Y0,Y1,Y2", dt=1).info().shape == [3, 5, 12]
    assert read(path, key="Y*", dt=1, variable_axis="none").info().shape == [1, 5, 12, 3]


def test_shape_follows_the_order_given(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=np.asfortranarray(DATA[0]).reshape(15, 12, order="F"))
    assert_array_equal(read(path, shape=[3, 5, -1], order="F", variable_axis="none", dt=1).field("X"), DATA[0])


def test_header_that_claims_a_huge_array_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    for name in ("a.npy", "a.npz"):
        assert "truncated" in str(refusal(upload, tmp_path / name, dt=1))


def test_too_many_axes(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((1,) * 8 + (5,)))
    assert isinstance(refusal(upload, tmp_path / "a.npy", dt=1), LimitError)


def test_missing_empty_and_needless(tmp_path):
    assert "no file or folder" in str(refusal(read, tmp_path / "a.npy"))
    (tmp_path / "a.npy").touch()
    assert "is empty" in str(refusal(read, tmp_path / "a.npy"))
    np.save(tmp_path / "a.npy", DATA)
    assert refusal(read, tmp_path / "a.npy", key="T").field == "key"
    assert refusal(read, tmp_path / "a.npy", dtype="f4").field == "dtype"


@pytest.mark.parametrize(("dtype", "order"), [("<f8", "C"), (">f4", "F"), ("<c16", "F")])
def test_raw_stream(tmp_path, dtype, order):
    (path := tmp_path / "a.dat").write_bytes(DATA.astype(dtype).tobytes(order))
    dataset = upload(path, dtype=dtype, shape=[2, 3, 5, -1], order=order, variable_axis=0, dt=1)
    assert_allclose(dataset.values, DATA, rtol=1e-6)


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("records", [1, 12])
@pytest.mark.parametrize("count", [12, -1])
def test_fortran_records(tmp_path, endian, records, count):
    with FortranFile(path := tmp_path / "fort.10", "w", f"{endian}u4") as file:
        for record in DATA.ravel("F").astype(f"{endian}f8").reshape(records, -1):
            file.write_record(record)
    options = {"dtype": f"{endian}f8", "shape": [2, 3, 5, count], "order": "F", "variable_axis": 0, "dt": 1}
    assert_array_equal(upload(path, **options).values, DATA)
    assert "truncated" in str(refusal(upload, cut_short(path, 0.71), **options))


def test_raw_says_what_is_wrong(tmp_path):
    DATA.tofile(path := tmp_path / "a.bin")
    assert refusal(read, path, dt=1).field == "dtype"
    assert refusal(read, path, dt=1, dtype="O", shape=[30, 12]).field == "dtype"
    assert refusal(read, path, dt=1, dtype="f4", shape=[30, 12]).field == "shape"
    with pytest.raises(DataError, match="truncated"):
        read(path, dt=1, dtype="f8", shape=[30, 13])


def test_one_npy_for_each_snapshot(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for step in range(12):
        np.save(folder / f"step_{step}.npy", np.asfortranarray(DATA[..., step]))
    for path in (folder, packed(folder, tmp_path), packed(folder, tmp_path, "tar")):
        assert_array_equal(read(path, dt=1, names=["a", "b"]).values, DATA)
