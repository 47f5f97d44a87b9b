"""zarr, HDF5's filters, workbooks, images and sound, each as its own library writes it."""

import json
import wave

import h5py
import hdf5plugin
import numpy as np
import openpyxl
import pytest
import xarray
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import wavfile

from hhodmd_engine import LimitError, read
from tests.readers.helpers import TIMES, cut_short, numbers, packed, refusal, upload

DATA = numbers(2, 3, 5, 12)
COUNTS = np.abs(9000 * DATA).astype("u2")


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_as_xarray_writes_it(tmp_path, version):
    expected = DATA.copy()
    expected[:, 1, 2] = np.nan
    fields = {name: (("y", "x", "time"), values, {"units": "K"}) for name, values in zip("Tp", expected, strict=True)}
    packing = {"dtype": "i2", "scale_factor": 1e-3, "add_offset": 1.0, "_FillValue": -9999, "chunks": (2, 5, 4)}
    dataset = xarray.Dataset(fields, {"time": TIMES, "y": [0, 2, 4], "x": np.arange(5.0)})
    dataset.to_zarr(path := tmp_path / "a.zarr", zarr_format=version, encoding={"T": packing}, consolidated=False)
    for found in (read(path), upload(packed(path, tmp_path))):
        assert (found.names, found.units["p"], found.geometry.labels, found.warnings) == (
            ["T", "p"],
            "K",
            ("y", "x"),
            (),
        )
        assert_allclose(found.values, expected, atol=6e-4)
        assert_array_equal(found.stamps, TIMES)


def test_a_bare_zarr_array_that_was_not_filled(tmp_path):
    zarr.create_array(path := tmp_path / "a.zarr", shape=(5, 20), chunks=(5, 4), dtype="f8")[:, :12] = DATA[0, 0]
    dataset = read(path, dt=1)
    assert_array_equal(dataset.values, DATA[:1, 0])
    assert all(text in " ".join(dataset.warnings) for text in ("2 of the 5 chunks", "last 8 of 20"))


def test_zarr_is_held_to_the_limits_and_loads_no_pickle(tmp_path):
    zarr.create_array(path := tmp_path / "a.zarr", shape=(10**5, 10**5), dtype="f8", zarr_format=2)
    assert isinstance(refusal(upload, packed(path, tmp_path), dt=1), LimitError)
    (path / ".zarray").write_text(
        json.dumps(json.loads((path / ".zarray").read_text()) | {"filters": [{"id": "pickle"}]})
    )
    assert "pickle codec" in str(refusal(read, path, dt=1))


@pytest.mark.parametrize("name", ["Zstd", "Blosc", "Blosc2", "LZ4", "Bitshuffle", "BZip2"])
def test_hdf5_filters(tmp_path, name):
    hdf5plugin.register(force=True)
    values = np.tile(DATA[0, 0], (40, 1))
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", data=values, **getattr(hdf5plugin, name)())
    assert_array_equal(upload(path, dt=1).field("u"), values)


def test_hdf5_valid_range_and_flags(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({"u": np.vstack([DATA[0, 0], np.full(12, 999)]), "quality": np.zeros((6, 12), "i1"), "t": TIMES})
        file["u"].attrs["valid_range"], file["quality"].attrs["flag_masks"] = [-50, 50], [1, 2]
    dataset = read(path)
    assert_array_equal(dataset.values, [[*DATA[0, 0], np.full(12, np.nan)]])
    assert dataset.warnings == ("Not read: quality.",)


def test_workbook_with_a_title_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Operator", "A. N. Other"])
    sheet = book.create_sheet("rig")
    for row in [
        ["Burner run 3"],
        [],
        [None, "Time [s]", "T [°C]", "p"],
        *([None, *row] for row in np.c_[TIMES, DATA[0, 0, :2].T].tolist()),
    ]:
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    dataset = upload(path)
    assert (dataset.names, dataset.units, len(dataset.warnings)) == (["T", "p"], {"T": "°C"}, 1)
    assert_allclose(dataset.values, DATA[0, 0, :2], rtol=1e-14)
    book.copy_worksheet(sheet)
    book.save(path)
    assert "Pick one of rig, rig Copy with key" in str(refusal(read, path))
    assert read(path, key="rig Copy").names == ["T", "p"]
    assert "truncated" in str(refusal(read, cut_short(path)))


@pytest.mark.parametrize(
    ("suffix", "dtype"), [("tif", "u2"), ("png", "u2"), ("bmp", "u1"), ("tif", "f4"), ("pgm", "u1")]
)
def test_an_image_for_each_step(tmp_path, suffix, dtype):
    (folder := tmp_path / "run").mkdir()
    for step in range(12):
        Image.fromarray(COUNTS[0, ..., step].astype(dtype)).save(folder / f"frame{step}.{suffix}")
    assert_array_equal(upload(packed(folder, tmp_path), dt=1).values, COUNTS[:1].astype(dtype))
    assert "truncated" in str(refusal(read, cut_short(folder / f"frame3.{suffix}", 0.6).parent, dt=1))


def test_a_stack_of_colour_pages_with_its_interval(tmp_path):
    colours = np.abs(50 * numbers(3, 4, 5, 12)).astype("u1")
    first, *rest = (Image.fromarray(frame) for frame in colours.transpose(3, 1, 2, 0))
    about = "ImageJ=1.54\nimages=12\nframes=12\nfinterval=0.25\n"
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest, description=about, compression="tiff_lzw")
    dataset = upload(path)
    assert (dataset.names, dataset.info().dt) == (["red", "green", "blue"], 0.25)
    assert_array_equal(dataset.values, colours)
    first.save(path, save_all=True, append_images=rest, description=about.replace("frames=12", "channels=2\nframes=6"))
    assert "channels or slices" in str(refusal(read, path))


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8"])
def test_wav_channels(tmp_path, dtype):
    samples = (3000 * numbers(2, 500)).astype(dtype)
    wavfile.write(path := tmp_path / "a.wav", 8000, samples.T)
    dataset = upload(path)
    assert (dataset.info().dt, dataset.time_unit) == (1 / 8000, "s")
    assert_array_equal(dataset.values, samples)
    assert "truncated" in str(refusal(read, cut_short(path)))


def test_wav_of_24_bits(tmp_path):
    samples = (3000 * numbers(500)).astype("<i4")
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 3, 48000, 0, "NONE", ""))
        file.writeframes(samples.view("u1").reshape(-1, 4)[:, :3].tobytes())
    assert_array_equal(read(path).values, [256 * samples])
