"""Faults that users of DMD tools have met, each as a small input with its right answer."""

import numpy as np
import pytest

from hhodmd_engine import DataError, Resources, SpecError, analyze
from tests.engine.data import frequencies, relative_error
from tests.support import DT, wave

TIMES = DT * np.arange(200)
W = wave()


def only_mode(result):
    (cluster,) = result.summary().clusters
    (mode,) = cluster.modes
    return mode


def test_the_time_step_is_never_assumed():
    with pytest.raises(DataError, match="Give dt") as refusal:
        analyze(W)
    assert refusal.value.field == "dt"
    result = analyze(W, dt=DT)
    assert (only_mode(result).frequency, only_mode(result).omega) == pytest.approx((10, 20 * np.pi))
    assert result.summary().variables["v0"].amplitudes == pytest.approx([0.5])
    assert result.summary().warnings == []


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("rate", [-3, 40])
def test_growth_rates_are_per_unit_time(center, rate):
    result = analyze(np.exp(rate * TIMES) * W, dt=DT, center=center)
    assert only_mode(result).growth_rate == pytest.approx(rate)
    assert result.summary().variables["v0"].amplitudes == pytest.approx([0.5])


def test_reconstruction_is_at_absolute_times_also_between_snapshots():
    times = [1.025, 1.0304, 1.2]
    assert analyze(wave(1.025 + TIMES), dt=DT, t0=1.025).reconstruct("v0", times) == pytest.approx(
        wave(times), abs=1e-9
    )


def test_a_single_probe():
    t = np.linspace(0, 5, 2000)
    signal = 1.5 + np.sin(80 * np.pi * t) + 0.1 * np.sin(20 * np.pi * t)
    result = analyze(signal, times=t)
    assert result.reconstruct("v0") == pytest.approx(signal, abs=1e-8)
    assert frequencies(result) == pytest.approx([40, 10])
    plain = analyze(signal, times=t, center=False, scaling="none").summary()
    assert [mode.amplitude for mode in plain.clusters[0].modes] == pytest.approx([1.5, 0.5, 0.05])


def test_delays_do_not_show_in_the_modes():
    result = analyze(W, dt=DT, d=20)
    assert result.modes("v0").shape == (32, 1)
    assert result.reconstruct("v0").dtype == np.float64


def test_standing_waves_need_delays():
    x = np.linspace(0, 1, 32)[:, None]
    tone = lambda frequency: np.cos(2 * np.pi * frequency * TIMES)  # noqa: E731
    field = np.sin(np.pi * x) * (tone(13) + 0.7 * tone(31)) + np.sin(2 * np.pi * x) * tone(47)
    assert any("poor" in text and "raise d" in text for text in analyze(field, dt=DT, d=1).summary().warnings)
    assert sorted(frequencies(analyze(field, dt=DT))) == pytest.approx([13, 31, 47])


@pytest.mark.parametrize("options", [{}, {"d": 10, "svd_tol": 1e-3}])
def test_a_far_forecast_of_noisy_data_stays_bounded(options):
    noisy = W + 0.01 * np.random.default_rng(0).normal(size=W.shape)
    assert np.abs(analyze(noisy, dt=DT, **options).reconstruct("v0", 2 + TIMES)).max() < 1.2


def test_growth_beyond_the_data_is_held_unless_asked_for():
    result = analyze(np.exp(10 * TIMES) * W, dt=DT)
    assert result.reconstruct("v0", 0.5) == pytest.approx(np.exp(10 * TIMES[-1]) * wave([0.5]), abs=1e-6)
    assert result.reconstruct("v0", 0.5, grow=True) == pytest.approx(np.exp(5) * wave([0.5]), abs=1e-6)
    with pytest.raises(SpecError, match="nearer times"):
        result.reconstruct("v0", 1e6, grow=True)


def test_a_forecast_of_a_clean_wave_is_exact():
    assert analyze(W[:, :150], dt=DT).reconstruct("v0", TIMES[150:]) == pytest.approx(W[:, 150:], abs=1e-9)


def test_uneven_steps_are_resampled_and_the_result_says_so():
    times = np.r_[TIMES[:100], TIMES[99] + 2 * DT * np.arange(1, 101)]
    result = analyze(wave(times), times=times)
    assert only_mode(result).frequency == pytest.approx(10, rel=1e-5)
    assert any("resampled" in text for text in result.summary().warnings)


def test_too_many_delays_are_refused_with_the_valid_range():
    with pytest.raises(SpecError, match="from 1 to 3") as refusal:
        analyze(W[:, :4], dt=DT, d=5)
    assert refusal.value.field == "d"


@pytest.mark.parametrize("options", [{}, {"refine": False, "d": 4, "svd_tol": 0.01}])
@pytest.mark.parametrize(
    "stored",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda array: np.repeat(np.repeat(array, 2, axis=1), 3, axis=2)[:, ::2, ::3],
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.astype(">f8"),
        lambda array: array.astype(np.float32),
        lambda array: array.astype(np.int16),
    ],
)
def test_layout_and_type_do_not_change_the_result(stored, options):
    grid = np.zeros((3, 5, 200))
    grid[1, 3] = np.round(1000 * W[0])
    expected, found = (analyze(each, dt=DT, variable_axis="none", **options) for each in (grid, stored(grid)))
    assert np.argwhere(np.abs(found.modes("v0")[..., 0]) > 1e-6).tolist() == [[1, 3]]
    assert found.modes("v0") == pytest.approx(expected.modes("v0"), abs=1e-6)


def test_constant_variables_are_set_aside_and_rebuilt_exactly():
    pressure = 101325 + 1e-10 * np.random.default_rng(0).normal(size=W.shape)
    result = analyze(np.array([W, 0 * W, pressure]), dt=DT, names=["W", "AR", "p"])
    assert result.summary().constant_variables == ["AR", "p"]
    assert "nan" not in str(result.summary().model_dump(include={"clusters", "iterations", "oscillations"}))
    assert (result.reconstruct("AR") == 0).all()
    assert result.reconstruct("p") == pytest.approx(pressure, rel=1e-14)
    assert result.modes("p").shape == (32, 0)


@pytest.mark.parametrize("options", [{}, {"refine": False, "d": 2, "svd_tol": 1e-3}])
@pytest.mark.parametrize(
    "marked", [lambda array: array, lambda array: np.ma.array(np.nan_to_num(array), mask=np.isnan(array))]
)
def test_a_cell_that_is_always_nan_is_masked(options, marked):
    field = W.copy()
    field[7] = np.nan
    result = analyze(marked(field), dt=DT, **options)
    assert only_mode(result).frequency == pytest.approx(10)
    assert result.summary().masked_cells == 1
    assert np.flatnonzero(np.isnan(result.modes("v0"))).tolist() == [7]
    assert result.reconstruct("v0") == pytest.approx(field, nan_ok=True, abs=1e-8)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_stray_value_is_refused_with_its_place(value, order):
    tensor = np.array([W, W], order=order).reshape(2, 4, 8, 200).copy(order)
    tensor[1, 3, 5, 17] = value
    with pytest.raises(DataError, match=r"'OH' is .* at point \(3, 5\), snapshot 17"):
        analyze(tensor, dt=DT, names=["T", "OH"])


@pytest.mark.parametrize("options", [{}, {"refine": False, "scaling": "auto", "d": 5, "svd_tol": 0.1}])
def test_splitting_a_cell_with_its_weight_changes_nothing(options):
    field = W * np.linspace(1, 2, 32)[:, None] + 0.05 * np.random.default_rng(0).normal(size=W.shape)
    split = np.vstack([np.repeat(field[:1], 10, axis=0), field[1:]])
    expected = analyze(field, dt=DT, **options)
    found = analyze(split, dt=DT, weights=np.r_[[0.1] * 10, [1] * 31], **options)
    one, other = (result.summary().variables["v0"] for result in (expected, found))
    assert [other.rrmse, *other.amplitudes] == pytest.approx([one.rrmse, *one.amplitudes])
    assert found.modes("v0")[9:] == pytest.approx(expected.modes("v0"))


def test_a_restart_replaces_the_overlap_and_the_result_says_so():
    times = np.r_[TIMES[:120], TIMES[100:]]
    field = wave(times)
    field[:, 100:120] = 99  # the run that crashed
    result = analyze(field, times=times)
    assert result.reconstruct("v0") == pytest.approx(W, abs=1e-8)
    assert any("restart" in text for text in result.summary().warnings)


def test_a_square_array_with_time_first():
    assert only_mode(analyze(wave(points=200).T, dt=DT, time_axis=0)).frequency == pytest.approx(10)


@pytest.mark.parametrize("options", [{}, {"refine": False, "d": 2, "svd_tol": 0.01}])
def test_a_mapped_tensor_with_everything_spilled_to_disk_gives_the_same_result(tmp_path, monkeypatch, options):
    tensor = np.array([wave(points=600), wave(points=600, frequency=25) ** 3]).reshape(2, 20, 30, 200)
    expected = analyze(tensor, dt=DT, variable_axis=0, **options).reconstruct("v1")
    np.save(tmp_path / "tensor.npy", tensor)
    monkeypatch.setattr("hhodmd_engine.runtime.resources.SPILL_BYTES", 1000)
    mapped = np.load(tmp_path / "tensor.npy", mmap_mode="r")
    found = analyze(mapped, dt=DT, variable_axis=0, resources=Resources(scratch_dir=tmp_path), **options)
    assert relative_error(found.reconstruct("v1"), expected) < 1e-10


def test_complex_snapshots_have_no_conjugate():
    field = np.exp(1j * (np.linspace(0, 6, 32)[:, None] - 5 * TIMES))
    result = analyze(field, dt=DT)
    assert only_mode(result).omega == pytest.approx(-5)
    assert result.summary().clusters[0].mode_count == 1
    assert result.reconstruct("v0") == pytest.approx(field)


def test_three_axes_without_names_are_refused_with_both_readings():
    with pytest.raises(DataError, match=r'variable_axis=0.*variable_axis="none"'):
        analyze(W.reshape(4, 8, 200), dt=DT)


def test_pure_noise_on_a_large_mean_is_not_called_a_good_fit():
    pressure = 101325 + 50 * np.random.default_rng(0).normal(size=W.shape)
    summary = analyze(np.array([W, pressure]), dt=DT, names=["W", "pressure"]).summary()
    assert summary.variables["pressure"].rrmse < 1e-3
    assert summary.variables["pressure"].rrmse_fluctuation > 0.95
    assert summary.variables["W"].rrmse < 1e-6
    assert any("pressure" in text and "poor" in text for text in summary.warnings)
