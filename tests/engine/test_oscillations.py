"""What oscillates, how fast it grows and how sure that is; gain and phase; change in time."""

from functools import cache

import numpy as np
import pytest

from hhodmd_engine import DataError, SpecError, analyze, load, read
from hhodmd_engine.schema.units import with_error
from tests import more_truth, truth
from tests.engine.data import analyze_flame, cfd_flame, run
from tests.scoring import false_alarms, signal_score
from tests.support import DT, shared, wave

TIMES = DT * np.arange(1000)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@cache
def score_of(family):
    return signal_score(family, range(500, 505))


@pytest.mark.parametrize("family", more_truth.SIGNAL_FAMILIES)
def test_each_family_has_its_kind_and_figures_and_nothing_else(family):
    score = score_of(family)
    assert all(score.right) and not any(score.extra)
    assert score.worst_median_error < 1
    assert sum(score.covered) >= 0.7 * len(score.covered)  # of so few, an honest 95 % misses this once in 1,000


def test_two_standard_errors_hold_the_truth_about_19_times_in_20():
    covered = [signal_score(family, range(600, 630)).covered for family in ("tones", "ringdown", "weak instability")]
    assert 0.9 <= np.concatenate(covered).mean() <= 0.99
    assert np.mean([each for family in more_truth.SIGNAL_FAMILIES for each in score_of(family).covered]) >= 0.88


def test_drifts_steps_ramps_and_convected_noise_hardly_ever_oscillate():
    assert np.mean([false_alarms(family, range(700, 708)) for family in more_truth.CALM_FAMILIES]) <= 0.02


@pytest.mark.parametrize(
    "result", [analyze_flame, lambda: analyze(cfd_flame("start")), lambda: analyze_flame(32, 24, refine=False)]
)
def test_a_flame_has_a_steady_20_hz_and_its_harmonics_and_no_start_up_among_them(result):
    summary = result().summary()
    first, *others = summary.oscillations
    assert (first.frequency, first.harmonic_of) == (pytest.approx(20, rel=1e-3), None)
    assert {each.kind for each in summary.oscillations} == {"steady"}
    assert len(others) > 3 and {each.harmonic_of for each in others} == {0}
    assert not any("unstable" in warning for warning in summary.warnings)


def test_clusters_share_the_exponent_of_an_oscillation_and_mark_the_rest_as_fit_only():
    summary = analyze_flame().summary()
    first = summary.oscillations[0]
    for cluster in summary.clusters:
        assert cluster.modes[0].oscillation == 0
        assert all(mode.oscillation is None for mode in cluster.modes if mode.growth_rate < -20)
        assert (cluster.modes[0].frequency, cluster.modes[0].growth_rate) == pytest.approx(
            (first.frequency, first.growth_rate), rel=1e-12
        )


@pytest.mark.parametrize(
    ("file", "options", "frequency"),
    [
        ("modelflows_cylinder/DS_30_Tensor_cylinder_Re100.mat", {"dt": 0.2, "names": ["u", "v"]}, 1.0392 / (2 * np.pi)),
        ("macfp_fds/NIST_Methanol_Prescribed_1cm_devc.csv", {}, 2.5),
        ("netcdf_sst/tos_O1_2001-2002.nc", {}, 1 / 360),
    ],
)
def test_public_sets_give_their_known_tone_first_and_its_harmonic_next(file, options, frequency):
    first, second = analyze(read(shared(file), **options)).summary().oscillations[:2]
    assert (first.frequency, second.harmonic_of) == (pytest.approx(frequency, rel=0.01), 0)


def test_the_modes_of_noise_driven_data_are_its_poles():
    summary = run(truth.signal("noise-driven", 1)[0]).summary()
    (oscillation,), (cluster,) = summary.oscillations, summary.clusters
    assert [mode.growth_rate for mode in cluster.modes] == pytest.approx([oscillation.growth_rate])
    assert not any("unstable" in warning for warning in summary.warnings)


def test_a_weak_instability_is_named_and_a_shift_of_the_mean_is_not():
    weak = wave(TIMES, frequency=40) + 0.003 * np.exp(6 * (TIMES - 1)) * wave(TIMES, frequency=93)
    (warning,) = analyze(weak + 1e-3 * noise(32, 1000), dt=DT).summary().warnings
    assert "unstable" in warning and ("93" in warning or "92.9" in warning)
    shifting = analyze(wave(TIMES, frequency=40) + np.exp(4 * TIMES) + 1e-3 * noise(32, 1000), dt=DT).summary()
    assert [each.kind for each in shifting.oscillations] == ["steady"]
    assert not any("grow" in warning for warning in shifting.warnings)


def test_a_tone_at_the_nyquist_limit_has_its_true_amplitude():
    field = wave() + 0.3 * (-1.0) ** np.arange(200) + 1e-3 * noise(32, 200)
    found = analyze(field, dt=DT).summary().oscillations
    assert [each.amplitudes["v0"] for each in found] == pytest.approx([1, 0.3], rel=0.01)


@pytest.mark.parametrize("options", [{}, {"refine": False, "d": 10, "svd_tol": 0.01}, {"clusters": 3}])
def test_gain_and_phase_hold_across_clusters_and_in_a_file(options, tmp_path):
    p = 101325 + 2000 * (wave(TIMES, frequency=50) + 0.2 * wave(TIMES, frequency=100))
    q = 300 * (
        wave(TIMES - 1 / 600, frequency=50) + wave(TIMES + 1 / 800, frequency=100) + 2 * wave(TIMES, frequency=31)
    )
    tensor = np.array([p, q, 0 * p]) + noise(3, 32, 1000)
    run(tensor, names=["p", "q", "other"], **options).save(tmp_path / "result.npz")
    result = load(tmp_path / "result.npz")
    for frequency, gain, phase in ((50, 0.15, -30), (99, 0.75, 45)):
        for point in (None, 3):
            found = result.transfer("q", reference="p", frequency=frequency, point=point)
            assert (found.gain, found.phase, found.coherence) == pytest.approx((gain, phase, 1), rel=0.01)
    assert result.transfer("other", reference="p", frequency=50).coherence < 0.1


def test_gain_and_phase_weigh_the_cells():
    p = wave(points=2)
    result = run(np.array([p, p * [[1], [-1]]]), weights=[3, 1])
    assert (result.transfer("v1", "v0").gain, result.transfer("v1", "v0").coherence) == pytest.approx((0.5, 0.25))


def test_a_phase_where_nothing_oscillates_is_refused():
    result = run(np.array([wave(), wave(), 0 * wave()]))
    with pytest.raises(SpecError, match=r"Nothing oscillates at frequency 200.*Choose from 10"):
        result.transfer("v1", "v0", 200)
    with pytest.raises(SpecError, match="constant"):
        result.transfer("v2", "v0")
    with pytest.raises(DataError, match="no oscillation"):
        run(noise(2, 5, 300)).transfer("v1", "v0")


@pytest.mark.parametrize("track", [True, 250])
def test_a_track_follows_frequency_and_amplitude(track):
    times = DT * np.arange(2000)
    signal = (1 + times) * np.cos(2 * np.pi * (80 * times + 5 * times**2)) + 0.01 * noise(2000)
    windows = analyze(signal, dt=DT, t0=3, track=track).summary().track
    assert (windows[0].start, windows[-1].stop, len(windows) > 10) == (3, pytest.approx(4.999), True)
    for window in windows:
        middle, leading = (window.start + window.stop) / 2 - 3, window.oscillations[0]
        assert leading.frequency == pytest.approx(80 + 10 * middle, abs=0.3)
        assert leading.growth_rate == pytest.approx(1 / (1 + middle), abs=0.15)
        assert leading.amplitudes["v0"] == pytest.approx(1 + middle, rel=0.15)


def test_a_run_has_settled_only_once_its_growth_has_ended():
    times = DT * np.arange(1500)
    field = wave(times, frequency=50) / np.sqrt(1 + 1e4 * np.exp(-30 * times)) + 1e-3 * noise(32, 1500)
    assert analyze(field, dt=DT).summary().settled_at == pytest.approx(0.44, abs=0.04)
    for stop in (250, 400, 500):
        assert analyze(field, dt=DT, snapshots=(0, stop)).summary().settled_at is None
    assert analyze(field, dt=DT, snapshots=(1000, None)).summary().settled_at == 1


@pytest.mark.parametrize("snapshots", [(0.05, 0.15), slice(0.05, 0.15), {"start_time": 0.05, "stop_time": 0.15}])
def test_snapshots_can_be_times(snapshots):
    assert analyze(wave(), dt=DT, snapshots=snapshots).times == pytest.approx(DT * np.arange(50, 151))


def test_times_outside_the_record_are_refused_with_its_range():
    with pytest.raises(SpecError, match=r"runs from 0 to 0\.199.*whole numbers"):
        analyze(wave(), dt=DT, snapshots=(100.0, 150.0))


@pytest.mark.parametrize(
    ("value", "std", "text"),
    [
        (20.00012, 0.0034, "20.0001 ± 0.0034"),
        (-1e-5, 0.2, "0.00 ± 0.20"),
        (1234.5, 210, "1230 ± 210"),
        (0.125, 4e-9, "0.1250000000 ± 0.0000000040"),
    ],
)
def test_a_figure_is_printed_to_its_error(value, std, text):
    assert with_error(value, std) == text
