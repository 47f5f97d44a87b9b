"""With refine off, the engine gives the figures of the method's authors and of the dense equations."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

from hhodmd_engine import analyze
from tests.engine import dense
from tests.engine.data import flame, mixture, relative_error, run
from tests.support import DT, shared

CASES = json.loads(Path(__file__).with_name("expected.json").read_text())["cases"]


def summary_of(case):
    if case["data"] == "flame":
        tensor, names = flame(32, 24)
    else:
        contents = loadmat(shared(case["data"]))
        tensor, names = (contents["V"], None) if "V" in contents else (contents["Downsampled"], ["u", "v"])
    return analyze(tensor, dt=case["dt"], names=names, refine=False, **case["spec"]).summary()


@pytest.mark.parametrize("case", [case for case in CASES if "clusters" not in case])
def test_one_hodmd_matches_the_authors_programs(case):
    (cluster,) = summary_of(case).clusters
    assert cluster.mode_count == case["mode_count"]
    assert cluster.ranks == case.get("ranks", [1])
    assert cluster.rrmse_scaled == pytest.approx(case["rrmse_scaled"], rel=1e-3)
    for index, (omega, growth) in enumerate(zip(case["leading_omega"], case["leading_growth_rate"], strict=True)):
        nearest = min(cluster.modes, key=lambda mode: np.hypot(mode.omega - omega, mode.growth_rate - growth))
        assert (nearest.omega, nearest.growth_rate) == pytest.approx((omega, growth), abs=1e-5 / case["dt"])
        if "leading_amplitude" in case:
            assert nearest.amplitude == pytest.approx(case["leading_amplitude"][index], rel=1e-3)


@pytest.mark.parametrize("case", [case for case in CASES if "clusters" in case])
def test_the_flames_clusters_match_the_reference(case):
    summary = summary_of(case)
    assert summary.constant_variables == ["AR"]
    for found, expected in zip(summary.clusters, case["clusters"], strict=True):
        assert found.model_dump(include={"iteration", "ranks", "mode_count"}).items() <= expected.items()
        errors = {name: summary.variables[name].rrmse for name in found.variables}
        assert errors == pytest.approx(expected["rrmse"], rel=1e-5)


def assert_matches_dense(tensor, **settings):
    result = run(tensor, refine=False, **settings)
    summary = result.summary()
    for cluster, (iteration, fit, members) in zip(summary.clusters, dense.h_hodmd(tensor, **settings), strict=True):
        assert (cluster.iteration, cluster.ranks, cluster.mode_count) == (iteration, fit.ranks, fit.mode_count)
        assert cluster.variables == [f"v{j}" for j in members]
        for j, (error, rebuilt) in members.items():
            assert summary.variables[f"v{j}"].rrmse == pytest.approx(error, rel=1e-4, abs=1e-10)
            assert relative_error(result.reconstruct(f"v{j}"), rebuilt) < 1e-6


@given(
    seed=st.integers(0, 10**6),
    variables=st.integers(1, 5),
    space=st.lists(st.integers(1, 9), max_size=3),
    snapshots=st.integers(45, 80),
    scaling=st.sampled_from(["range", "auto", "pareto", "vast", "none"]),
    svd_tol=st.sampled_from([0.1, 0.02, 1e-3, 1e-5, 1e-8, 1e-11]),
    d=st.integers(10, 16),
    reduction=st.sampled_from(["hosvd", "svd"]),
    center=st.booleans(),
    complex_data=st.booleans(),
)
def test_random_tensors_match_the_dense_equations(seed, variables, space, snapshots, complex_data, **settings):
    tensor = mixture(seed, (variables, *space, snapshots), noise=settings["svd_tol"] / 1000, complex_data=complex_data)
    assert_matches_dense(tensor, tolerance_step=0.005, **settings)


@pytest.mark.parametrize("reduction", ["hosvd", "svd"])
@pytest.mark.parametrize("complex_data", [False, True])
@pytest.mark.parametrize("svd_tol", [0.02, 1e-8])
def test_tensors_of_many_blocks_match_the_dense_equations(monkeypatch, reduction, complex_data, svd_tol):
    monkeypatch.setattr("hhodmd_engine.data.tensor._BLOCK_ENTRIES", 900)
    tensor = mixture(3, (4, 7, 9, 6, 40), noise=svd_tol / 100, complex_data=complex_data)
    assert_matches_dense(tensor, tolerance_step=0.005, scaling="range", d=3, svd_tol=svd_tol, reduction=reduction)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("complex_data", [False, True])
def test_variables_that_move_in_a_small_region_match_the_dense_equations(monkeypatch, order, complex_data):
    monkeypatch.setattr("hhodmd_engine.data.tensor._BLOCK_ENTRIES", 1500)
    monkeypatch.setattr("hhodmd_engine.data.tensor._INTERLEAVED_BLOCK_ENTRIES", 8000)
    region = np.zeros((3, 14, 12, 13, 1))
    region[0, 1:12, 2:, :9] = region[1, 4:13, :10, 3:] = region[2, 2:9, 1:11, 2:11] = 1
    tensor = np.asarray(1 + region * mixture(3, (3, 14, 12, 13, 40), complex_data=complex_data), order=order)
    assert_matches_dense(tensor, tolerance_step=0.005, scaling="range", d=3, svd_tol=0.1, reduction="hosvd")


@pytest.mark.parametrize("reduction", ["hosvd", "svd"])
def test_the_iterative_form_matches_the_dense_equations(reduction):
    tensor = mixture(1, (3, 12, 10, 80), noise=1.0)
    settings = {"scaling": "auto", "d": 12, "svd_tol": 0.1, "reduction": reduction, "tolerance_step": 1.0}
    assert_matches_dense(tensor, iterative=True, **settings)
    once, settled = (run(tensor, refine=False, iterative=flag, **settings).summary().clusters[0] for flag in (0, 1))
    assert settled.ranks[-1] < once.ranks[-1]


@pytest.mark.parametrize("weighted", [False, True])
def test_hosvd_counts_no_error_inside_a_solid_body(weighted):
    x, y = np.meshgrid(np.linspace(0, 1, 40), np.linspace(0, 1, 30))
    field = np.cos(2 * np.pi * ((x + y)[..., None] - 23 * DT * np.arange(100)))
    fluid = np.hypot(x - 0.4, y - 0.5) > 0.2
    given, weights = (field, fluid) if weighted else (np.where(fluid[..., None], field, np.nan), None)
    result = run(given[np.newaxis], weights=weights, refine=False, d=5, svd_tol=0.1)
    true_error = relative_error(result.reconstruct("v0")[fluid], field[fluid])
    assert result.summary().variables["v0"].rrmse == pytest.approx(true_error)


def test_a_full_rank_delay_matrix_matches_the_dense_equations():
    tensor = np.random.default_rng(0).normal(size=(1, 30, 12)) + 3
    assert_matches_dense(tensor, tolerance_step=1.0, scaling="none", d=2, svd_tol=1e-3, reduction="svd")


def test_d_of_one_is_plain_dmd():
    snapshots = mixture(5, (1, 40, 30))[0]
    u, sigma, vh = np.linalg.svd(snapshots[:, :-1], full_matrices=False)
    mu = np.linalg.eigvals(u[:, :9].T @ snapshots[:, 1:] @ vh[:9].T / sigma[:9])
    result = analyze(snapshots, dt=1, d=1, svd_tol=1e-9, refine=False, center=False, method="hodmd")
    omegas = sorted(mode.omega for mode in result.summary().clusters[0].modes)
    assert omegas == pytest.approx(sorted(np.angle(mu[mu.imag >= 0])), abs=1e-8)


def test_a_tolerance_of_1e_12_finds_a_tone_of_1e_10():
    x, t = np.linspace(0, 1, 500)[:, None], DT * np.arange(100)
    field = np.cos(2 * np.pi * (x - 30 * t)) + 1e-10 * np.cos(2 * np.pi * (3 * x - 170 * t))
    summary = analyze(field, dt=DT, d=4, svd_tol=1e-12, refine=False).summary()
    assert [mode.frequency for mode in summary.clusters[0].modes] == pytest.approx([30, 170], rel=1e-4)
    assert summary.variables["v0"].rrmse < 1e-12


def test_the_three_measures_the_contribution_and_the_improvement_follow_their_equations():
    tensor = mixture(2, (5, 20, 60), noise=0.01)
    options = {"refine": False, "d": 5, "svd_tol": 0.05, "scaling": "auto"}
    summary = run(tensor, first_cluster_size=2, max_iterations=None, **options).summary()
    single = run(tensor, method="hodmd", **options)
    miss = np.array([single.reconstruct(name) for name in single.names]) - tensor
    factors = tensor.std(axis=(1, 2), keepdims=True)
    centred = tensor - tensor.mean(axis=-1, keepdims=True)
    each = np.linalg.norm(miss, axis=(1, 2)) / np.linalg.norm(tensor, axis=(1, 2))

    first = summary.iterations[0]
    assert first.rrmse_scaled == pytest.approx(np.linalg.norm(miss / factors) / np.linalg.norm(centred / factors))
    assert first.rrmse_original == pytest.approx(np.linalg.norm(miss) / np.linalg.norm(tensor))
    assert first.rrmse_mean == pytest.approx(each.mean())
    assert len(summary.clusters[0].variables) == 2
    assert all(cluster.within_tolerance for cluster in summary.clusters)
    for variable, error in zip(summary.variables.values(), each, strict=True):
        assert variable.improvement == pytest.approx((error - variable.rrmse) / error, abs=1e-8)
    for mode in summary.clusters[0].modes:
        assert mode.contribution == pytest.approx(mode.amplitude * np.exp(mode.growth_rate * single.times).sum() * DT)


def test_variables_left_at_the_last_iteration_form_a_cluster_outside_the_tolerance():
    summary = run(mixture(2, (3, 20, 60), noise=0.1), refine=False, d=5, svd_tol=0.1, tolerance_step=1e-9).summary()
    assert [(c.iteration, c.within_tolerance, len(c.variables)) for c in summary.clusters] == [(4, False, 3)]
