"""xarray objects, lazy arrays and small exports, through the client and the command."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy.io import loadmat

from hhodmd.lazy import from_lazy
from hhodmd_engine import HhodmdError, analyze
from tests.engine.test_lazy import OPTIONS, Counted, assert_same, waves
from tests.labelled import CLOCKS, assert_given_back, wake


@pytest.mark.parametrize(("clock", "chunks"), [("numbers", None), ("dates", {"time": 1}), ("calendar", {"y": 2})])
def test_a_dataset_comes_back_from_the_server(client, clock, chunks):
    data = wake(CLOCKS[clock][0])
    data = data.assign(cell_area=1 + data.x * data.y)
    job = client.submit(data.chunk(chunks) if chunks else data)
    result, local = client.job(job.id).wait(60), analyze(data)
    assert_given_back(result.to_xarray(), data)
    assert result.summary().warnings == local.summary().warnings
    assert result.summary().oscillations[0].amplitudes == pytest.approx(local.summary().oscillations[0].amplitudes)


def test_points_and_a_lone_probe(client):
    points = wake().u.stack(cell=("y", "x")).reset_index("cell").drop_vars("lon")
    for data in (points, points.isel(cell=9)):
        assert_given_back(client.analyze(data).to_xarray(), data.to_dataset(), ["u"])


def test_a_lazy_array_gives_the_result_of_its_values(client):
    assert_same(client.analyze(da.from_array(waves(), (60, 2, 5, 10)), **OPTIONS), analyze(waves(), **OPTIONS))
    with pytest.raises(HhodmdError, match="dt"):
        client.analyze(wake().drop_vars("time"))


@pytest.mark.parametrize("chunks", [(1, 3, 100, 90), (1, 1, 100, 90), (60, 1, 7, 90), (60, 3, 16, 16), (7, 2, 30, 30)])
def test_each_chunk_is_read_once_and_sending_can_resume(chunks, tmp_path):
    data = waves((60, 3, 100, 90))
    payload, options = from_lazy(store := Counted(data, chunks), OPTIONS)
    sent = b"".join(payload.blocks(0))
    assert store.reads.max() == 1
    assert b"".join(payload.blocks(5_000_003)) == sent[5_000_003:]
    (tmp_path / "a.npy").write_bytes(sent)
    axes = options["time_axis"], options["variable_axis"]
    assert np.array_equal(np.moveaxis(np.load(tmp_path / "a.npy"), axes, (0, 1)), data)


@pytest.mark.parametrize(
    "fault",
    [
        {"space_dims": ["x"]},
        {"clock": {"kind": "date", "start": "2020-13-01T00:00:00"}},
        {"coordinates": {"Re": {"dims": [], "dtype": "int64", "values": ["high"]}}},
        {"coordinates": {"z": {"dims": ["x"], "dtype": "int64", "values": [1]}}},
    ],
)
def test_annotations_that_do_not_fit_are_refused(client, fault):
    with pytest.raises(HhodmdError, match="annotations do not fit"):
        client.upload(waves(), annotations={"space_dims": ["y", "x"]} | fault, **OPTIONS)


def test_one_oscillation_can_be_mailed(client, hhodmd, tmp_path):
    np.save("waves.npy", waves())
    job = hhodmd(
        "submit", "waves.npy", "--dt=0.01", "--time-axis=0", "--variable-axis=1", "--max-error=0.1"
    ).out.strip()
    result = client.job(job).wait(60)
    assert result.summary().spec.max_error == 0.1
    frequency = result.summary().oscillations[1].frequency
    hhodmd("export", job, "result.nc", "--oscillations", "1", "--variables", "v2")
    result.job.export("result.mat", tmp_path, oscillations=[1])
    with xr.open_dataset("result.nc") as file:
        mat, (place,) = loadmat("result.mat", simplify_cells=True)["v2"], file.mode_0.values
        assert file.frequency_0.item() == mat["frequency"] == pytest.approx(frequency)
        assert (mat["index"], mat["oscillation"], mat["shape_of"], file.shape_of.item()) == (place + 1, 2, 2, 1)
        assert "v0_mean" not in file
        for modes in (mat["modes"], (file.v2_modes_real + 1j * file.v2_modes_imag)[0]):
            assert np.allclose(modes, result.modes("v2", int(place)), rtol=0, atol=1e-6)
        assert np.allclose(abs(mat["shapes"]), 2 * abs(mat["modes"]), atol=0.01)
