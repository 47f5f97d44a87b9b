"""A small file of each kind that rigs and solvers write, read and analysed. They are our own, in inputs.tar.xz."""

import shutil
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hhodmd.payload import from_path
from hhodmd_engine import analyze, read
from tests.readers.helpers import refusal, upload
from tests.support import require

DT = {"dt": 0.004}
ONE_FIELD = {"variable_axis": "none"}


@dataclass(frozen=True)
class Right:
    names: str
    shape: list[int]  # without the variables
    frequency: float | None = 12.5
    options: dict = field(default_factory=dict)
    warning: str | None = None


READ = {
    "hdf5_step_numbers/every100.h5": Right("T", [6, 5, 60], 5, {"dt": 0.01}),
    "hdf5_packed/t.he5": Right("T", [6, 5, 60], 5, ONE_FIELD),
    "hdf5_unwritten/t.h5": Right("T", [6, 5, 60], 5, ONE_FIELD | {"time_axis": 0}, "last 20 of 80"),
    "matlab_flat_weights/u.mat": Right("U", [6, 5, 60], 5, ONE_FIELD),
    "piv_frames_h5/piv.h5": Right("u v", [4, 6, 40], options=DT),
    "cantera_hdf5/r.h5": Right("T D H2 H O O2 OH H2O HO2 H2O2 AR N2", [80]),
    "netcdf_flags/t.nc": Right("T", [6, 5, 60], 0.05, warning="qc"),
    "foam_probe_not_found/probes": Right("U_x U_y U_z p", [2, 120], None, warning="probe 1"),
    "foam_sets_xy/sets": Right("T p", [6, 40]),
    "tecplot_elements": Right("U V", [20, 30], 5),
    "pvd_two_pieces/a.pvd": Right("T", [24, 30], 5),
    "vtk_ghost_cells": Right("T", [12, 10], 0.04775, {"dt": 1}),
    "vtk_renumbered": Right("T", [50, 60], 5, {"dt": 0.01}),
    "late_column/rig.csv": Right("a", [400], warning="Left out b"),
    "time_in_ms/rig.csv": Right("p_kPa", [200], 0.0125),
    "piv_openpiv_flags": Right("u v", [24, 40], options=DT, warning="flags, mask"),
    "piv_davis_txt": Right("u v", [24, 40], options=DT),
    "long_table/probes.csv": Right("u v", [24, 40]),
    "long_table_by_probe/probes.csv": Right("p", [3, 200]),
    "su2_history_inner/history.csv": Right("rms[Rho] CL", [120], options=DT, warning="last inner iteration"),
    "comsol_spreadsheet/field.txt": Right("u", [24, 40]),
    "tecplot_point_series": Right("U V", [24, 40]),
    "paraview_series": Right("u", [4, 6, 40]),
    "paraview_series/w.vtk.series": Right("u", [4, 6, 40]),
    "xdmf_times": Right("u", [4, 6, 40]),
    "hdf5_file_per_step": Right("u", [4, 6, 40]),
    "netcdf_file_per_step": Right("u", [24, 40]),
    "foam_rounded_times/probes": Right("p", [3, 600], 2500, {"dt": 2e-5}),
    "piv_stray_nan": Right("u v", [24, 40], options=DT, warning="48 missing values (2.5%)"),
    "piv_matlab_cells/piv.mat": Right("u_original v_original", [4, 6, 40], options=DT),
    "series_beside_note": Right("U V", [24, 40], options=DT, warning="Data.txt"),
    "foam_surfaces_raw/surfaces": Right("U_x U_y U_z p", [24, 40]),
    "fluent_monitor_folder": Right("cd cl", [200]),
    "foam_residuals_na/residuals": Right("p Ux Uy", [200], warning="first 1 of 201"),
    "foam_old_probes/p": Right("p", [2, 60], 5),
    "tecplot_zone_per_time/wake.dat": Right("U V", [24, 40]),
    "opensmoke_out/Output.out": Right("T P H2_x OH_x", [200]),
    "scope_two_row_header/scope.csv": Right("1 2", [200]),
    "converge_crank/thermo.out": Right("Pressure Spark_1_Energy Spark_1_Rate", [480], 1 / 720),
    "matlab_with_string/x.mat": Right("X", [5, 60], 5, warning="strings"),
    "zip_from_finder/run.zip": Right("run", [6, 5, 30], 5, {"dt": 0.01}),
    "zip_from_powershell/run.zip": Right("p", [1, 30], 4.775),
    "hdf5_zstd/u.h5": Right("u", [200, 60], 0.04775, {"dt": 1}),
    "netcdf_complex/q.nc": Right("q", [6, 5, 60], 0.05),
    "excel_xlsx/rig.xlsx": Right("p", [200]),
    "microphone_wav/mic.wav": Right("channel_1", [200]),
    "camera_tiff_series": Right("intensity", [4, 6, 40], options=DT),
    "zarr_store/wake.zarr": Right("u", [24, 40]),
    "ensight_case/w.case": Right("u", [24, 40]),
    "exodus_names/out.e": Right("u v", [24, 40]),
    "xdmf_times/w.xdmf": Right("u", [4, 6, 40]),
    "labview_lvm/rig.lvm": Right("p PMT", [200]),
    "scope_start_increment/wave.csv": Right("CH1", [200]),
}
REFUSED = {
    "hdf5_step_numbers/every100.h5": "give dt=0.01",
    "hdf5_step_numbers/gap.h5": "Step_37/T follows Step_29/T",
    "npy_appended/u.npy": "several arrays, appended",
    "octave_text/x.mat": "save -v7",
    "windows_1252/rig.csv": "Save it as UTF-8",
    "utf16_text/rig.txt": "UTF-16",
    "foam_no_mesh": "mesh is missing",
    "opensmoke_xml/Output.xml": "OpenSMOKE++'s XML",
    "cantera_yaml/r.yaml": "Cantera YAML",
    "labview_tdms/rig.tdms": "TDMS",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    require(find_spec("pyvista"), "pyvista")
    shutil.unpack_archive(Path(__file__).with_name("inputs.tar.xz"), folder := tmp_path_factory.mktemp("inputs"))
    return folder


def as_sent(path, folder):
    """The bytes that the client uploads for a path."""
    payload = from_path(path)
    (folder / payload.filename).write_bytes(b"".join(map(bytes, payload.blocks(0))))
    return folder / payload.filename


@pytest.mark.parametrize("name", READ)
def test_read_rightly_here_and_as_an_upload(inputs, tmp_path, name):
    right = READ[name]
    dataset, sent = read(inputs / name, **right.options), upload(as_sent(inputs / name, tmp_path), **right.options)
    assert (dataset.names, dataset.info().shape[1:]) == (right.names.split(), right.shape)
    assert (sent.names, sent.units, sent.time_unit) == (dataset.names, dataset.units, dataset.time_unit)
    assert_array_equal(sent.values, dataset.values)
    assert_array_equal(sent.stamps, dataset.stamps)
    assert right.warning in " ".join(sent.warnings) if right.warning else not sent.warnings
    if right.frequency is not None:
        leading = next(mode for mode in analyze(sent).summary().clusters[0].modes if mode.frequency)
        assert abs(leading.frequency) == pytest.approx(right.frequency, rel=2e-3)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_its_cause(inputs, tmp_path, name):
    assert REFUSED[name] in str(refusal(read, inputs / name))
    assert REFUSED[name] in str(refusal(upload, as_sent(inputs / name, tmp_path)))


def test_what_the_formats_say_of_their_numbers(inputs):
    packed = read(inputs / "hdf5_packed/t.he5", **ONE_FIELD).field("T")
    assert (np.isnan(packed).all(axis=-1).sum(), np.nanmean(packed)) == (5, pytest.approx(300, abs=0.5))
    weights = read(inputs / "matlab_flat_weights/u.mat", **ONE_FIELD).weights
    assert_array_equal(weights, np.broadcast_to(2 ** np.arange(6)[:, None], (6, 5)))
    globe = read(inputs / "netcdf_flags/t.nc")
    assert_allclose(globe.weights[:, 0], np.cos(np.radians(globe.geometry.axes[0])))
    assert read(inputs / "netcdf_complex/q.nc").values.dtype == complex


def test_units(inputs):
    units = {name: read(inputs / name) for name in ("time_in_ms", "converge_crank", "scope_two_row_header")}
    assert [dataset.time_unit for dataset in units.values()] == ["ms", "deg", "s"]
    assert units["converge_crank"].units["Spark_1_Rate"] == "J/DEG"
    assert units["scope_two_row_header"].units == {"1": "Volt", "2": "Volt"}


def test_a_second_run_is_named_with_how_to_pick_the_first(inputs, tmp_path):
    dataset = upload(as_sent(inputs / "rerun_appended/cl-history", tmp_path))
    assert "two runs" in (message := str(refusal(analyze, dataset))) and "snapshots 0:600" in message
    assert analyze(dataset, snapshots=(0, 600)).summary().clusters[0].modes[0].frequency == pytest.approx(12.5)


@pytest.mark.parametrize("name", ["tecplot_point_series", "paraview_series", "xdmf_times", "hdf5_file_per_step"])
@pytest.mark.parametrize("option", [{"times_key": "*"}, {"dt": 1e-3}])
def test_an_option_against_the_files_times_is_refused(inputs, name, option):
    assert refusal(read, inputs / name, **option).field in option
