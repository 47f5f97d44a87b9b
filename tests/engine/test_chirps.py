"""Tones whose frequency sweeps over more than a band can hold."""

import numpy as np
import pytest
from scipy.signal import lfilter

from hhodmd_engine import analyze
from hhodmd_engine.oscillations.chirp import find_chirps
from tests import more_truth
from tests.support import DT

TIMES = DT * np.arange(2000)
RUN_UP = np.linspace(40, 200, len(TIMES))


def phase(frequencies):
    return 2 * np.pi * DT * np.cumsum(frequencies)


def result_of(signal, noise=0.03):
    return analyze(signal + noise * np.random.default_rng(3).normal(size=signal.shape), dt=DT)


@pytest.mark.parametrize(
    "frequencies",
    [RUN_UP, np.geomspace(400, 20, 1000), 60 + 150 * np.sin(np.linspace(0, 3, 2000)), np.linspace(3, 12, 8000)],
    ids=["run-up", "run-down", "up and down", "slow"],
)
def test_a_wide_sweep_is_listed_once_with_its_mean_and_spread(frequencies):
    result = result_of(np.cos(phase(frequencies)))
    (only,) = result.summary().oscillations
    assert (only.kind, only.linear_growth_rate) == ("steady", None)
    assert (only.frequency, only.frequency_std) == pytest.approx((frequencies.mean(), frequencies.std()), rel=0.02)
    assert (only.share, only.amplitudes["v0"]) == pytest.approx((1, 1), rel=0.02)
    assert result.summary().settled_at is None
    envelope = result.envelope(0)
    true = np.interp(envelope.times, DT * np.arange(len(frequencies)), frequencies)
    assert np.median(np.abs(envelope.frequency / true - 1)) < 0.01


@pytest.mark.parametrize("points", [1, 600], ids=["probes", "a convected wave"])
def test_each_variable_has_its_own_size_in_a_sweep_whose_pattern_changes(points):
    forcing = np.exp(1j * (phase(RUN_UP) - np.outer(np.linspace(0, 0.02, points), 2 * np.pi * RUN_UP)))
    response = forcing / (1 - (RUN_UP / 120) ** 2 + 0.25j * RUN_UP / 120)
    rig = np.array([forcing.real, response.real])
    summary = analyze(rig + 0.03 * np.random.default_rng(3).normal(size=rig.shape), dt=DT, names=["u", "q"]).summary()
    (only,) = summary.oscillations
    assert (only.amplitudes["u"], only.amplitudes["q"], only.share) == pytest.approx((1, 4, 1), rel=0.05)


def test_a_run_up_through_a_resonance_tells_no_eigenvalue():
    response = np.exp(1j * phase(RUN_UP)) / (1 - (RUN_UP / 120) ** 2 + 0.25j * RUN_UP / 120)
    (only,) = result_of(response.real).summary().oscillations
    assert (only.kind, only.linear_growth_rate, only.share > 0.98) == ("intermittent", None, True)
    assert only.amplitudes["v0"] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("hum", [48, 120])
def test_a_sweep_keeps_its_harmonic_and_leaves_a_tone_that_it_crosses_whole(hum):
    signal = np.cos(phase(RUN_UP)) + 0.4 * np.cos(2 * phase(RUN_UP) + 1) + 0.2 * np.cos(2 * np.pi * hum * TIMES)
    found = result_of(signal).summary().oscillations
    assert [(each.kind, each.harmonic_of) for each in found] == [("steady", None), ("steady", 0), ("steady", None)]
    assert [each.frequency for each in found] == pytest.approx([120, 240, hum], rel=0.02)
    assert [each.amplitudes["v0"] for each in found] == pytest.approx([1, 0.4, 0.2], rel=0.05)


@pytest.mark.parametrize("size", [0.6, 2])
def test_a_sweep_does_not_hide_a_mode_that_grows_in_its_band(size):
    growth = size * np.exp(2.5 * (TIMES - TIMES[-1])) * np.cos(2 * np.pi * 133.2 * TIMES)
    found = result_of(np.cos(phase(RUN_UP)) + growth).summary().oscillations
    assert [each.kind for each in found] == ["steady", "growing"]
    assert (found[1].frequency, found[1].growth_rate) == pytest.approx((133.2, 2.5), rel=0.2)


def test_complex_data_may_sweep_through_zero():
    (only,) = result_of(np.exp(1j * phase(RUN_UP - 150))).summary().oscillations
    assert (only.frequency, only.share) == pytest.approx((-30, 1), rel=0.02)


def test_an_onset_that_shifts_its_frequency_is_no_sweep():
    energy = 1 / (1 + 1e4 * np.exp(-8 * TIMES))
    assert not find_chirps((np.sqrt(energy) * np.cos(phase(100 + 45 * energy)))[None], 0)


def test_noise_drifts_and_steps_do_not_sweep():
    records = [more_truth.calm(family, seed)[0] for family in more_truth.CALM_FAMILIES for seed in range(10)]
    forcing = np.random.default_rng(4).normal(size=(40, 1, 2000))
    records += [lfilter([1], [1, -np.exp(0.4j - 0.005 * k)], row).real for k, row in enumerate(forcing, 1)]
    assert not any(find_chirps(rows, 0) for rows in records)
