"""Oscillations that start, stop, sweep or settle within the record, or that share a frequency."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from hhodmd_engine import analyze
from tests.support import DT

TIMES = DT * np.arange(1000)


def tone(frequency):
    return np.cos(2 * np.pi * frequency * TIMES + 0.3)


def summary_of(signals, noise=0.01):
    signals = np.atleast_2d(signals)
    noisy = signals + noise * np.random.default_rng(7).normal(size=signals.shape)
    return analyze(noisy, dt=DT, variable_axis=0).summary()


def figures(oscillation):
    return oscillation.frequency, oscillation.growth_rate, max(oscillation.amplitudes.values())


@pytest.mark.parametrize("seconds", [1.0, 1.3])
def test_van_der_pol_saturates_late_at_its_linear_rate(seconds):
    def slope(_, state):
        return state[1], 20 * (1 - state[0] ** 2) * state[1] - (2 * np.pi * 50) ** 2 * state[0]

    signal = solve_ivp(slope, (0, seconds), [1e-3, 0], t_eval=np.arange(0, seconds, DT), rtol=1e-8, atol=1e-11).y[0]
    leading = summary_of(signal, 0).oscillations[0]
    assert leading.kind == "saturating"
    assert figures(leading) == pytest.approx((50, 10, 2), rel=0.01)


@pytest.mark.parametrize("delay", [0.005, 0.05, 0.2])
@pytest.mark.parametrize(("frequency", "growth"), [(50, -10), (200, -30)])
def test_a_ring_down_after_a_pre_trigger(delay, frequency, growth):
    since = np.maximum(TIMES - delay, 0)
    (only,) = summary_of(np.exp(growth * since) * np.sin(2 * np.pi * frequency * since)).oscillations
    assert only.kind == "decaying"
    assert figures(only) == pytest.approx((frequency, growth, 1), rel=0.06)


@pytest.mark.parametrize("moment", [0.5, 0.7, 0.8])
def test_a_hop_between_modes_gives_both_at_their_own_size(moment):
    found = summary_of(np.where(moment > TIMES, tone(50), tone(80)), 0.05).oscillations
    assert [each.kind for each in found] == ["intermittent"] * 2
    assert [each.linear_growth_rate for each in found] == [None] * 2
    assert np.array(sorted(map(figures, found)))[:, ::2] == pytest.approx(np.array([[50, 1], [80, 1]]), rel=0.06)


def test_a_tone_that_has_stopped_has_not_settled():
    assert summary_of((TIMES < 0.5) * tone(50)).settled_at is None


@pytest.mark.parametrize("sweep", [6, 20])
def test_a_sweep_is_one_steady_oscillation_that_never_settles(sweep):
    summary = summary_of(np.cos(2 * np.pi * (50 + sweep / 2 * TIMES) * TIMES))
    assert [each.kind for each in summary.oscillations] == ["steady"]
    assert summary.settled_at is None


@pytest.mark.parametrize(
    ("size", "moment"), [(1 + np.exp(-10 * TIMES), 0.46), ((1 + np.exp(-10 * TIMES)) ** -0.5, 0.39)]
)
def test_a_cycle_settles_when_its_size_is_within_one_per_cent(size, moment):
    assert summary_of(size * tone(50), 0.002).settled_at == pytest.approx(moment, abs=0.06)


@pytest.mark.parametrize("rates", [(0, -4), (0, -1), (4, -4)])
def test_two_variables_at_one_frequency_keep_their_own_growth(rates):
    summary = summary_of([np.exp(rate * TIMES) * tone(31) for rate in rates])
    assert sorted(each.growth_rate for each in summary.oscillations) == pytest.approx(sorted(rates), abs=0.06)
    assert max(each.rrmse_fluctuation for each in summary.variables.values()) < 0.05


@pytest.mark.parametrize("frequencies", [(120, 140), (120, 128)])
def test_resonances_of_two_variables_in_one_peak_are_told_apart(frequencies):
    forcing = np.random.default_rng(1).normal(size=(2, 6000, 2)) @ [1, 1j]
    poles = np.exp((2j * np.pi * np.array(frequencies) - 20) * DT)
    found = summary_of(
        [lfilter([1], [1, -pole], row)[2000:].real for pole, row in zip(poles, forcing, strict=True)]
    ).oscillations
    assert sorted(each.frequency for each in found) == pytest.approx(frequencies, abs=1.5)
    assert [each.growth_rate for each in found] == pytest.approx([-20, -20], abs=8)


def test_a_square_wave_is_no_harmonic_of_its_aliases():
    found = summary_of(np.sign(tone(13.3))).oscillations
    assert [each.harmonic_of for each in found[:3]] == [None, 0, 0]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("points", [1, 40])
def test_a_tone_whose_size_jitters_stays_a_tone(seed, points):
    random, times = np.random.default_rng(seed), DT * np.arange(1000)
    jitter = lfilter([0.01 * np.sqrt(1 - 0.98**2)], [1, -0.98], random.normal(size=len(times)))
    values = 2 * (1 + jitter) * np.cos(2 * np.pi * (91 * times - np.arange(points)[:, None] / points))
    summary = analyze((values + 0.002 * random.normal(size=values.shape))[None], dt=DT, variable_axis=0).summary()
    leading = summary.oscillations[0]
    assert (leading.kind, leading.frequency) == ("steady", pytest.approx(91, abs=0.01))
    assert leading.amplitudes["v0"] == pytest.approx(2, rel=0.02)
    assert summary.variables["v0"].rrmse_fluctuation < 0.02


@pytest.mark.parametrize("moment", [0.21, 0.34, 0.55])
def test_a_heavily_damped_blow_within_the_record_is_found(moment):
    since = np.maximum(TIMES - moment, 0)
    (only,) = summary_of(np.exp(-80 * since) * np.sin(2 * np.pi * 100 * since), 0.005).oscillations
    assert (only.kind, only.share > 0.9) == ("decaying", True)
    assert (only.frequency, only.growth_rate) == pytest.approx((100, -80), rel=0.1)
    assert only.linear_growth_rate == pytest.approx(-80, abs=2 * only.linear_growth_rate_std)


@pytest.mark.parametrize(("size", "rate"), [(0.3, 80), (0.1, 40)])
def test_a_second_mode_that_takes_off_late_is_listed_and_unsettles_the_run(size, rate):
    summary = summary_of(tone(100) + size * np.exp(rate * (TIMES - 1)) * tone(173), 0.02)
    _, late = summary.oscillations
    assert (late.kind, summary.settled_at) == ("growing", None)
    assert late.linear_growth_rate == pytest.approx(rate, abs=3 * late.linear_growth_rate_std)


def test_a_ringdown_and_a_weak_hum_beside_it_are_two():
    ringdown, hum = summary_of(np.exp(-10 * TIMES) * tone(102) + 0.05 * tone(100), 0.005).oscillations
    assert figures(ringdown) == pytest.approx((102, -10, 1), rel=0.02)
    assert (hum.kind, hum.amplitudes["v0"]) == ("steady", pytest.approx(0.05, rel=0.05))


@pytest.mark.parametrize("seed", range(4))
def test_a_tone_whose_frequency_wanders_is_one(seed):
    wander = lfilter([np.sqrt(1 - 0.995**2)], [1, -0.995], np.random.default_rng(seed).normal(size=2000))[1000:]
    (only,) = summary_of(np.cos(2 * np.pi * DT * np.cumsum(100 + 2 * wander))).oscillations
    assert (only.kind, only.share > 0.98, only.amplitudes["v0"]) == ("steady", True, pytest.approx(1, rel=0.02))


@pytest.mark.parametrize("larger", [1.5, 2])
def test_a_step_in_size_is_no_growth(larger):
    summary = summary_of(np.where(TIMES < 0.5, 1, larger) * tone(100))
    (only,) = summary.oscillations
    assert (only.kind, only.linear_growth_rate) == ("intermittent", None)
    assert only.amplitudes["v0"] == pytest.approx(larger, rel=0.03)
    assert not any("unstable" in warning for warning in summary.warnings)


def test_a_forced_run_settles_once_its_own_mode_has_died_away():
    assert summary_of(tone(110) + np.exp(-10 * TIMES) * tone(100), 0.002).settled_at == pytest.approx(0.46, abs=0.03)
    assert summary_of(tone(110) + np.exp(10 * (TIMES - 1)), 0.002).settled_at is None


def forced_mode(seed, count=8000):
    """A stable mode, a little off the frequency of a forcing whose speed wanders."""
    wander = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], np.random.default_rng(seed).normal(size=count + 1000))
    return lfilter([1], [1, -np.exp(-0.02 + 0.62j)], np.exp(1j * np.cumsum(0.6 + 0.004 * wander)))[1000:].real / 35


@pytest.mark.parametrize("seed", range(3))
def test_a_stable_mode_under_a_wandering_forcing_has_no_linear_rate(seed):
    (only,) = summary_of(forced_mode(seed)).oscillations
    assert (only.kind, only.linear_growth_rate) == ("steady", None)


def test_a_limit_cycle_whose_frequency_follows_its_size_keeps_its_linear_rate():
    sizes = [1 + 0j]
    for kick in 0.015 * np.random.default_rng(0).normal(size=(8000, 2)) @ [1, 1j]:
        sizes.append(sizes[-1] * np.exp(0.6j + 0.01 * (1 + 1.5j) * (1 - abs(sizes[-1]) ** 2)) + kick)
    (only,) = summary_of(np.real(sizes)).oscillations
    assert only.linear_growth_rate == pytest.approx(10, abs=2 * only.linear_growth_rate_std)


def test_a_frequency_that_follows_the_size_adds_no_damping():
    sizes = lfilter([0.1], [1, -np.exp(-0.01)], np.random.default_rng(2).normal(size=(8000, 2)) @ [1, 1j])
    linear, softening, hardening = (
        summary_of((sizes * np.exp(1j * np.cumsum(0.8 + shift * np.abs(sizes) ** 2))).real).oscillations[0]
        for shift in (0, -0.03, 0.03)
    )
    assert linear.linear_growth_rate == pytest.approx(-10, abs=3 * linear.linear_growth_rate_std)
    for each in (softening, hardening):
        assert each.linear_growth_rate == pytest.approx(linear.linear_growth_rate, rel=0.1)
