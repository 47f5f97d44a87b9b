"""Real files from other people's solvers, sent over HTTP with only the options that they need."""

import io
from importlib.util import find_spec

import numpy as np
import pytest

from hhodmd_engine import read
from tests.readers.helpers import packed, upload
from tests.server.running import server  # noqa: F401
from tests.support import require, shared


@pytest.fixture
def run(server, tmp_path):  # noqa: F811
    """Returns the dataset, the summary and the job's address. A folder goes as a zip."""

    def run(relative, **options):
        path = shared(relative)
        dataset = server.upload(packed(path, tmp_path) if path.is_dir() else path, **options)
        job = server.run(dataset["id"])
        assert job["status"] == "succeeded", job["error"]
        return dataset, server.http.get(f"/v1/jobs/{job['id']}/result").json(), f"/v1/jobs/{job['id']}"

    return run


@pytest.fixture
def vtk():
    require(find_spec("pyvista"), "pyvista")


def oscillating(summary, quantity):
    return [mode[quantity] for mode in summary["clusters"][0]["modes"] if mode["omega"] != 0]


def warns(summary, text):
    return any(text in warning for warning in summary["warnings"])


def test_cylinder_wake(run):
    dataset, summary, _ = run("modelflows_cylinder/DS_30_Tensor_cylinder_Re100.mat", dt=0.2, names="u,v")
    assert dataset["shape"] == [2, 7, 15, 151]
    first, *others = oscillating(summary, "omega")[:3]
    assert [first, *sorted(others)] == pytest.approx([1.0392, 2.0784, 3.1176], rel=1e-3)


def test_authors_toy_signal(run):
    _, summary, _ = run("leclainche_toy/V.mat", dt=0.008004)
    assert oscillating(summary, "omega")[:2] == pytest.approx([1, 2], rel=5e-3)


def test_combustor(run):
    names = "p,vx,vy,T,xi,CH4,O2,CO2,H2O"
    dataset, summary, _ = run("opinf_combustor/pre_example.npy", shape="9,535,100", names=names, dt=1)
    assert dataset["shape"] == [9, 535, 100]
    assert warns(summary, "forecast")


def test_stirred_reactor(run):
    options = {"time_axis": 0, "variable_axis": 2, "names": "t,T,P,H2,H,O,O2,OH,H2O,HO2,H2O2,AR,N2"}
    _, summary, _ = run("pyjac_h2_pasr/h2_pasr_output.npy", time_variable="t", **options)
    assert sorted(summary["constant_variables"]) == ["AR", "N2", "P"]  # N2 is inert in this mechanism
    assert warns(summary, "repeated time") and len(summary["warnings"]) > 1


def test_methanol_pool_fire(run):
    _, summary, _ = run("macfp_fds/NIST_Methanol_Prescribed_1cm_devc.csv")
    assert any(abs(mode["frequency"] - 2.5) <= 0.25 for mode in summary["clusters"][0]["modes"][:4])


def test_burner_probes(run):
    dataset, summary, _ = run("macfp_fds/FM_15cm_Burner_C2H4_20p9_2cm_devc.csv")
    assert (len(dataset["names"]), dataset["names"][0]) == (115, "T_r=0_z=0p5D")
    assert warns(summary, "resampled")


def test_battery_fire_probes(run):
    dataset, _, _ = run("batteryfire_probes")
    assert (dataset["shape"], dataset["dt"]) == ([9, 4, 40], 30)


def test_cavity(run, vtk):
    dataset, summary, _ = run("openfoam_cavity")
    assert (dataset["names"], dataset["shape"][1]) == (["U_x", "U_y", "U_z", "p"], 400)
    assert {mode["omega"] for cluster in summary["clusters"] for mode in cluster["modes"]} <= {0}


def test_wavy_surface(run, vtk):
    _, summary, _ = run("vtk_series", key="wavy.pvd")
    assert oscillating(summary, "omega") == pytest.approx([0.418879], rel=1e-6)


def test_one_hdf5_dataset_for_each_step(run):
    dataset, _, _ = run("vtk_series/dolfinx/no_checkpoint.h5", dt=1)
    assert dataset["shape"] == [1, 729, 5]


def test_sea_surface_temperature(run, server):  # noqa: F811
    _, summary, job = run("netcdf_sst/tos_O1_2001-2002.nc")
    assert oscillating(summary, "frequency")[0] == pytest.approx(1 / 360, rel=0.01)
    mean = np.load(io.BytesIO(server.http.get(f"{job}/mean", params={"variable": "tos"}).content))["values"]
    assert np.isnan(mean).sum() == 9510


def test_one_csv_for_each_snapshot(run):
    dataset, _, _ = run("pydmd_csv_series", dt=0.01)
    assert dataset["shape"] == [7, 7219, 20]


@pytest.mark.parametrize(
    ("relative", "options"),
    [("batteryfire_probes", {}), ("openfoam_cavity", {}), ("pydmd_csv_series", {"dt": 0.01}), ("netcdf_sst", {})],
)
def test_folder_and_its_tar_agree(tmp_path, vtk, relative, options):
    local, sent = read(shared(relative), **options), upload(packed(shared(relative), tmp_path, "tar"), **options)
    assert local.names == sent.names
    np.testing.assert_array_equal(local.values, sent.values)
