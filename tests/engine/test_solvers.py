"""Oscillations in what solvers and rigs write: records with known eigenvalues, and imitations of public ones."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hhodmd_engine import analyze, read
from tests.physics import Rijke
from tests.scoring import SOLVER_FAMILIES, solver_score
from tests.solvers import run_wake, wake_step
from tests.support import shared

RECORDS = Path(__file__).parents[1] / "records"
LONG = ("rumble", "noisy cycle", "reactor noisy cycle")
NOISY = [
    family for family in SOLVER_FAMILIES if any(word in family for word in ("nois", "rumble", "threshold", "just"))
]


@cache
def score_of(family):
    return solver_score(family, range(800, 803 if family in LONG else 805))


@pytest.mark.parametrize("family", SOLVER_FAMILIES)
def test_the_least_damped_mode_is_listed_once_with_its_kind_and_rate(family):
    score = score_of(family)
    assert all(score.once) and all(score.settled)
    assert score.kind.count(False) <= 0.2 * len(score.kind)
    assert np.median(score.errors) < 1
    assert max(score.unstable) == (family in ("growth", "forced"))


def test_two_standard_errors_hold_the_rate_in_noise():
    assert np.mean([each for family in NOISY for each in score_of(family).covered]) >= 0.88


@pytest.mark.parametrize("start", [0.001, 0.04])
def test_the_bar_holds_the_linear_rate_of_a_decay_too_short_to_show_its_bend(start):
    tube, rate = Rijke(0).with_growth(-0.0017), -0.0017
    clean, misses = tube.run(1500, start), []
    for seed in range(5):
        noise = 0.02 * clean.std() * np.random.default_rng(seed).normal(size=clean.shape)
        found = analyze(clean + noise, dt=tube.delay, variable_axis=0).summary().oscillations[0]
        assert found.linear_growth_rate_std < -rate * (0.01 if start == 0.001 else 0.1)
        misses.append(abs(found.linear_growth_rate - rate) / found.linear_growth_rate_std)
    assert np.median(misses) < 2


@pytest.mark.parametrize(("bend", "noise"), [(0.005, 1e-4), (0.03, 0.003)])
def test_the_bar_holds_the_linear_rate_of_a_growth_that_has_barely_begun_to_saturate(bend, noise):
    rate, times, misses = 0.005, np.arange(1500.0), []
    energy = np.exp(2 * rate * (times - times[-1]))
    size = np.sqrt(energy / (1 + bend * energy))  # solves the Stuart-Landau equation
    for seed in range(8):
        rng = np.random.default_rng(seed)
        clean = size * np.cos(rng.uniform(0.3, 0.9) * times + rng.uniform(0, 6) + np.arange(3)[:, None])
        found = analyze(clean + noise * rng.normal(size=clean.shape), dt=1, variable_axis=0).summary().oscillations[0]
        misses.append(abs(found.linear_growth_rate - rate) / found.linear_growth_rate_std)
    assert np.median(misses) < 2 and max(misses) < 4


def test_the_jitter_of_a_wake_usually_tells_its_linear_rate():
    step, rates = wake_step(0.8, 1.2, 0.02, 0.5)[0], []
    for seed in range(3):
        forcing = 1e-3 * np.random.default_rng(seed).standard_normal((9000, 2)) @ [1, 1j]
        probes = run_wake(step, 0.5, 0.1, forcing)[:, 36:61:8, 1000:]
        rates.append(analyze(probes, dt=0.5, variable_axis=0).summary().oscillations[0].linear_growth_rate)
    assert rates.count(None) <= 1  # about one record in 15 looks too much like a forced one
    assert all(rate == pytest.approx(0.02, rel=0.25) for rate in rates if rate is not None)


@cache
def summary_of(name):
    return analyze(read(next(RECORDS.glob(f"{name}.*")))).summary()


def near(name, frequency, rel=0.01):
    (only,) = [each for each in summary_of(name).oscillations if each.frequency == pytest.approx(frequency, rel=rel)]
    return only


@pytest.mark.parametrize("name", sorted(path.stem for path in RECORDS.iterdir()))
def test_the_budget_adds_up_and_no_row_is_empty(name):
    summary = summary_of(name)
    budget = summary.budget
    assert budget.oscillations + budget.trend + budget.broadband == pytest.approx(1)
    assert budget.oscillations == pytest.approx(sum(each.share for each in summary.oscillations))
    assert min(budget.trend, budget.broadband) >= 0
    assert all(each.share > 0 and each.frequency_std < abs(each.frequency) / 4 for each in summary.oscillations)


def test_a_burst_on_a_drift_is_one_oscillation():
    (only,) = summary_of("burst_on_drift").oscillations
    assert (only.kind, only.linear_growth_rate) == ("intermittent", None)
    assert (only.frequency, only.amplitudes["v1"]) == (pytest.approx(0.9, rel=0.005), pytest.approx(0.6, rel=0.1))


def test_ten_damped_modes_are_all_listed():
    found = sorted(summary_of("damped_modes_unlisted").oscillations, key=lambda each: each.frequency)
    assert {each.kind for each in found} == {"decaying"}
    assert [each.frequency for each in found] == pytest.approx([5, *range(9, 50, 5)])
    assert [each.growth_rate for each in found] == pytest.approx([-5, -0.1, -9, -12, -8, -10, -2, -11, -4.5, -9])


@pytest.mark.parametrize(
    ("name", "frequency", "slowest", "fastest", "amplitude"),
    [
        ("fast_decay_called_steady", 31, -3.45, -3.55, None),
        ("fast_decay_called_steady", 185, -53, -57, None),
        ("hammer_beam_crash", 9.05, -0.18, -0.42, 1.4),
        ("hammer_beam_crash", 57, -3.2, -3.4, None),
        ("hammer_beam_first_mode", 9.05, -0.4, -0.6, 1.6),
        ("hammer_beam_first_mode", 57, -3.2, -3.4, 3),
        ("hammer_beam_first_mode", 160, -13, -15, None),
    ],
)
def test_a_struck_beam_rings_down(name, frequency, slowest, fastest, amplitude):
    mode = near(name, frequency)
    assert fastest <= mode.growth_rate <= slowest
    assert amplitude is None or mode.amplitudes["acc"] == pytest.approx(amplitude, rel=0.15)
    assert {each.kind for each in summary_of(name).oscillations} == {"decaying"}
    assert summary_of(name).oscillations[-1].frequency < 0.49 / summary_of(name).spec.dt


@pytest.mark.parametrize(
    ("name", "low", "high", "amplitude"),
    [("onset_growth_too_slow", 135.7, 136.5, 78), ("onset_main_tone_lost", 139, 139.6, 73)],
)
def test_a_tube_that_goes_unstable_saturates_at_its_linear_rate(name, low, high, amplitude):
    first, harmonic = summary_of(name).oscillations
    assert (first.kind, low < first.frequency < high, first.share > 0.9) == ("saturating", True, True)
    assert (first.linear_growth_rate, first.amplitudes["p"]) == pytest.approx((7, amplitude), rel=0.05)
    assert (harmonic.harmonic_of, harmonic.linear_growth_rate) == (0, None)


def test_repeated_impacts_give_the_rates_of_their_free_decays():
    first, second = summary_of("repeated_impacts").oscillations[:2]
    assert (first.kind, second.kind) == ("intermittent", "intermittent")
    assert (first.frequency, second.frequency) == pytest.approx((15, 52), rel=0.02)
    assert (first.linear_growth_rate, second.growth_rate) == pytest.approx((-3, -25), rel=0.1)


def test_a_packet_of_eight_cycles():
    (only,) = summary_of("shedding_packet").oscillations
    assert (only.kind, 2.3 < only.frequency < 2.8) == ("intermittent", True)
    assert only.amplitudes["lift"] == pytest.approx(0.5, rel=0.1)


def test_small_tones_after_a_start_up():
    found = summary_of("small_tones_after_startup").oscillations
    assert [each.frequency for each in found[:3]] == pytest.approx([15, 30, 45], rel=0.05)
    assert [each.harmonic_of for each in found[:3]] == [None, 0, 0]


def test_tidal_lines_beside_stronger_ones():
    lines = {1.93227: 177, 1.00274: 147, 0.92954: 83, 2: 54, 0.99726: 44, 1.89598: 34, 2.00548: 16, 0.89324: 13}
    for frequency, amplitude in lines.items():
        line = near("tide_neighbour_missed", frequency, rel=3e-4)
        assert (line.kind, line.amplitudes["level"]) == ("steady", pytest.approx(amplitude, rel=0.05))


def test_two_cycles_of_an_engine():
    first, *others = summary_of("two_engine_cycles").oscillations
    assert first.frequency == pytest.approx(1 / 720, rel=0.005)
    assert len(others) > 3 and {each.harmonic_of for each in others} == {0}


@pytest.mark.parametrize(
    ("run", "rate", "settled"), [(0, -0.06, True), (1, -0.0054, None), (2, 0.017, False), (3, 0.059, True)]
)
def test_a_wake_from_an_impulsive_start_gives_its_eigenvalue(run, rate, settled):
    with np.load(shared("wake_lbm/onsets.npz")) as file:
        summary = analyze(file["data"][run], dt=float(file["dt"]), variable_axis=0).summary()
    (mode,) = [each for each in summary.oscillations if 0.13 < each.frequency < 0.17]
    assert (mode.kind, mode.linear_growth_rate) == (
        "saturating" if rate > 0 else "decaying",
        pytest.approx(rate, rel=0.03),
    )
    assert settled in (None, summary.settled_at is not None)
