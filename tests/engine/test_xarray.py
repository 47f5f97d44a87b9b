"""xarray in and out."""

from itertools import permutations

import numpy as np
import pytest
import xarray as xr

from hhodmd_engine import HhodmdError, analyze, load, read
from hhodmd_engine.exports import export
from tests.labelled import CLOCKS, COUNT, SECONDS, assert_given_back, wake


def frequencies(result):
    return sorted(each.frequency for each in result.summary().oscillations)


@pytest.mark.parametrize("clock", CLOCKS)
def test_names_units_times_and_coordinates_come_back(clock, tmp_path):
    times, dt = CLOCKS[clock]
    data = wake(times)
    result = analyze(data)
    assert frequencies(result) == pytest.approx([0.07 / dt, 0.19 / dt], rel=1e-8)
    assert result.summary().time_unit == (None if clock == "numbers" else "s")
    assert result.names == ["u", "p/rho", "nu"]
    assert all(name in " ".join(result.summary().warnings) for name in ("depth", "remark"))
    result.save(tmp_path / "result.npz")
    if clock == "zoned":
        data["time"] = times.tz_convert(None)
    for each in (result, load(tmp_path / "result.npz")):
        assert_given_back(each.to_xarray(), data)
        assert each.to_xarray().u.dims == data.u.dims
    with xr.open_dataset(export(result, "result.nc", tmp_path), decode_times=clock != "days") as file:
        assert clock == "days" or file.time.variable.equals(data.time.variable)


@pytest.mark.parametrize("order", list(permutations(["time", "variable", "y", "x"])))
def test_a_data_array_in_any_order(order):
    data = wake()[["u", "p/rho"]]
    back = analyze(data.to_dataarray().transpose(*order), units=["m/s", "m2/s2"]).to_xarray()
    assert_given_back(back, data, ["u", "p/rho"])


@pytest.mark.parametrize("chunks", [None, {}, {"y": 2}])
@pytest.mark.parametrize("engine", ["netcdf4", "zarr"])
def test_a_file_that_xarray_opened_stays_unread(engine, chunks, tmp_path):
    data = wake(CLOCKS["dates"][0]).rename({"p/rho": "p"}).drop_vars(["remark", "station"])
    data.to_zarr(tmp_path / "a", consolidated=False) if engine == "zarr" else data.to_netcdf(tmp_path / "a")
    options = {"consolidated": False} if engine == "zarr" else {}
    with xr.open_dataset(tmp_path / "a", engine=engine, chunks=chunks, **options) as opened:
        assert_given_back(analyze(opened).to_xarray(), data, ["u", "p", "nu"])
        assert not opened.u.variable._in_memory


def test_a_netcdf_file_keeps_its_dimensions_and_dates(tmp_path):
    data = wake(CLOCKS["calendar"][0])[["u"]].drop_vars(["station", "lon", "Re"])
    data.to_netcdf(tmp_path / "a.nc")
    assert_given_back(xr.decode_cf(analyze(read(tmp_path / "a.nc")).to_xarray()), data, ["u"])


def test_probes_a_stacked_grid_and_a_time_that_is_no_index():
    u = wake().u
    probes = u.isel(y=2).swap_dims(x="station")
    assert_given_back(analyze(probes).to_xarray(), probes.to_dataset(), ["u"])
    assert analyze(probes.rename(station="quantity")).names == list("abcdef")
    assert_given_back(analyze(u.isel(x=1, y=2)).to_xarray(), u.isel(x=1, y=2).to_dataset(), ["u"])
    stacked = u.stack(cell=("y", "x"))
    assert_given_back(analyze(stacked).to_xarray(), stacked.reset_index("cell").to_dataset(), ["u"])
    counted = u.assign_coords(shot=("time", np.arange(COUNT))).swap_dims(time="shot")
    assert frequencies(analyze(counted)) == pytest.approx([7])
    assert analyze(counted).to_xarray().time.variable.equals(counted.time.variable)


def test_options_override_or_must_agree():
    data = wake(CLOCKS["dates"][0])
    assert frequencies(analyze(data.drop_vars("time"), dt=0.02)) == pytest.approx([3.5, 9.5])
    with pytest.raises(HhodmdError, match="disagrees"):
        analyze(data, dt=0.02)
    replaced = analyze(data, dt=0.02, times_key="none", key="u").to_xarray()
    assert np.allclose(replaced.time, 0.02 * np.arange(COUNT))
    part = analyze(data, snapshots=(10, 70, 2), variables=["u"]).to_xarray()
    assert_given_back(part, data.isel(time=slice(10, 70, 2)), ["u"])


def test_variables_may_be_named_after_coordinates(tmp_path):
    data = wake()
    result = analyze(data, names=["x", "time", "Re"])
    assert np.allclose(result.to_xarray()["x"], data.u)
    export(result, "result.nc", tmp_path)


def test_labelled_weights_follow_their_dimensions():
    data = wake()
    weights = (1 + data.x + 5 * data.y).transpose("x", "y")
    by_label, by_place = (analyze(data, weights=each).summary() for each in (weights, weights.values.T))
    assert by_label.oscillations == by_place.oscillations != analyze(data).summary().oscillations
    with pytest.raises(HhodmdError, match="same grid"):
        analyze(data, weights=weights.isel(x=slice(None, None, -1)))


def test_packed_values_are_unpacked_and_masked_points_stay_masked():
    u = wake().u.copy()
    u[:, 0, 0] = np.nan
    packed = (1000 * u).round().fillna(-1).astype(np.int16).assign_attrs(scale_factor=1e-3, _FillValue=-1)
    xr.testing.assert_allclose(analyze(packed).to_xarray().u.variable, u.variable, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda data: data.drop_vars("time"), "dt"),
        (lambda data: data.isel(time=0), "one snapshot"),
        (lambda data: data.assign(wall=data.u.isel(y=0, drop=True)), "Pick with key"),
        (lambda data: data.assign_coords(time=np.full(COUNT, "NaT", "M8[s]")), "NaT"),
        (lambda data: xr.Dataset(), "no array of numbers"),
        (lambda data: xr.DataTree(data[["u"]]), "Give one Dataset"),
    ],
)
def test_what_cannot_be_read_says_why(change, advice):
    with pytest.raises(HhodmdError, match=advice):
        analyze(change(wake()))


@pytest.mark.parametrize("complex_data", [False, True])
def test_a_plain_array_gets_names_and_its_fields_can_be_sliced(complex_data, tmp_path):
    values = wake().u.transpose(..., "time").values
    values = values + 1j * values[::-1] ** 2 if complex_data else values
    result = analyze(values, times=SECONDS, names=["time"], variable_axis="none")
    back = result.to_xarray()
    assert np.allclose(back["time"][1, ::-2, [3, -1]], values[1, ::-2][:, [3, -1]])
    assert np.allclose(back["time"][-1, -1, -1], values[-1, -1, -1])
    assert np.array_equal(back.time_modes.transpose(..., "mode_0"), result.modes("time"))
    assert np.array_equal(back.time_mean, result.mean("time"))
    back.copy(deep=True).chunk().load()
    with xr.open_dataset(export(result, "result.nc", tmp_path)) as file:
        assert np.allclose(file.time_modes_real + 1j * file.time_modes_imag, back.time_modes)
