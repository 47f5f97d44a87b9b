"""Gain and phase, envelopes, and whether a run has settled, from the client and the command."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from hhodmd import SpecError
from hhodmd.cli.failure import ExitCode
from hhodmd_engine import load
from tests import physics
from tests.figures.cases import LAGS, combustor
from tests.manual import blocks, run_shell
from tests.server.conftest import SLOW, noise
from tests.server.running import eventually
from tests.support import DT, shared, wave

READING = ["--dt", "0.001", "--names", "p,Q", "--units", "Pa,W", "--time-unit", "s"]


def limit_cycle(count, frequency=50.0, growth=30):
    """(4, count): it grows from a thousandth, and saturates after 7 / growth seconds."""
    times = DT * np.arange(count)
    noise = 1e-5 * np.random.default_rng(0).standard_normal((4, count))
    return wave(times, 4, frequency) / np.sqrt(1 + 1e6 * np.exp(-2 * growth * times)) + noise


def wake_onset(reynolds):
    with np.load(shared("wake_lbm/onsets.npz")) as file:
        return file["data"][file["Re"].tolist().index(reynolds)].reshape(2, 21, -1)


STEPS = np.arange(3000)
RUNS = {
    "forced": (lambda: physics.case("forced", 0).data, "is growing"),
    "growth": (lambda: physics.case("growth", 0).data, "is growing"),
    "slow growth": (
        lambda: (np.cos(0.3 * STEPS) / np.sqrt(1 + 68 * np.exp(0.2 - STEPS / 15_000)))[None, None],
        "is growing",
    ),
    "step": (lambda: 1.0 * (STEPS > 700)[None, None], "nothing oscillates"),
    "decay": (lambda: physics.case("decay", 0).data, "come to rest"),
    "relaxation": (lambda: np.exp(-STEPS / 200)[None, None], "come to rest"),
    "onset": (lambda: physics.case("onset", 0).data, "periodic at"),
    "Re 34": (lambda: wake_onset(34), "come to rest"),
    "Re 55": (lambda: wake_onset(55), "periodic at"),
}


def test_a_remote_envelope_is_that_of_the_file(client):
    remote = client.analyze(limit_cycle(600), dt=DT, names=["p"], timeout=60)
    remote.save("result.npz")
    fetched, local = remote.envelope(0), load("result.npz").envelope(0)
    assert "contents" not in vars(remote)
    np.testing.assert_equal(vars(fetched), vars(local))
    with pytest.raises(SpecError, match="no oscillation 99"):
        remote.envelope(99)


def test_a_remote_transfer_and_similarity_are_those_of_the_file(client, hhodmd):
    remote = client.analyze(combustor(), dt=DT, names=["p", "Q"], units=["Pa", "W"], timeout=60)
    remote.save("result.npz")
    local = load("result.npz")
    assert remote.transfer("Q", "p", 100, point=(3, 2)) == local.transfer("Q", "p", 100, point=(3, 2))
    assert "contents" not in vars(remote)  # no field was fetched
    np.testing.assert_array_equal(remote.similarity(), local.similarity())
    with pytest.raises(SpecError, match="Choose from 100"):
        remote.transfer("Q", "p", 300)
    for source in (remote.job.id, "result.npz"):
        found = json.loads(hhodmd("transfer", source, "Q", "--reference", "p", "--point", "3,2", "--json").out)
        assert (found["gain"], found["phase"]) == pytest.approx((50 / 2000, -LAGS[2]), rel=0.01)
        printed = hhodmd("transfer", source, "Q", "--reference", "p", "--frequency", "100").out
        assert all(words in printed for words in ("Q lags p", "W per Pa", "Coherence"))
        assert "no variable 'P'" in hhodmd("transfer", source, "Q", "--reference", "P", code=ExitCode.OPTION).err


def test_oscillations_lead_the_summary_and_a_tracked_range_of_times_repeats(hhodmd):
    np.save("run.npy", combustor())
    printed = hhodmd("run", "run.npy", *READING, "--snapshots", "0.05:0.25", "--track-window", "100", "-o", "a").out
    titles = ["Source", "Stability", "Settled", "Oscillations", "p: 2000 Pa", "Track", "Fit"]
    assert sorted(titles, key=printed.index) == titles
    assert "201 snapshots" in printed
    assert all(Path("a", name).exists() for name in ("oscillations.csv", "track.csv", "track.png"))
    again = hhodmd("run", "run.npy", "--spec", "a/summary.json", "--json").out
    assert json.loads(again)["spec"] == json.loads(Path("a/summary.json").read_text())["spec"]


@pytest.mark.parametrize(
    ("count", "options", "words"),
    [
        (1, [], "too few"),
        (10, [], "too few"),
        (40, ["--d", "50"], "too few"),
        (200, ["--snapshots", "0.5:"], "too few"),
        (200, [], "Not settled"),
        (1000, [], "Settled from t = 0."),
    ],
)
def test_a_file_has_settled_only_once_its_cycle_is_steady(hhodmd, count, options, words):
    np.save("run.npy", limit_cycle(count))
    code = 0 if count == 1000 else ExitCode.NOT_SETTLED
    assert words in hhodmd("settled", "run.npy", "--dt", "0.001", "--time-axis", "1", *options, code=code).out


def test_a_failure_is_not_taken_for_an_unsettled_run(hhodmd):
    hhodmd("settled", "absent.npy", code=ExitCode.DATA)
    np.save("run.npy", limit_cycle(100))
    hhodmd("settled", "run.npy", "--dt", "0.001", "--variables", "X", code=ExitCode.OPTION)


def test_a_live_run_is_judged_whole_and_no_job_is_left(client, server, key, hhodmd):
    run, values = client.live([4], dt=DT), limit_cycle(1200)

    def send(start, stop):
        body = values[:, start:stop].T.tobytes()
        server.client(key).put(f"/v1/datasets/{run.id}/snapshots/{start}", content=body).raise_for_status()

    assert "only 0" in hhodmd("settled", run.id, code=ExitCode.NOT_SETTLED).out
    send(0, 200)
    hhodmd("settled", run.id, code=ExitCode.NOT_SETTLED)
    send(200, 1200)
    verdict = json.loads(hhodmd("settled", run.id, "--json").out)
    assert (verdict["settled"], verdict["snapshots"], verdict["settled_at"]) == (
        True,
        1200,
        pytest.approx(0.3, abs=0.03),
    )
    assert "already described" in hhodmd("settled", run.id, "--dt", "1", code=ExitCode.OPTION).err
    (loop,) = [block for block in blocks("docs/hooks.md", "sh") if "hhodmd settled" in block]
    run_shell(f"RUN={run.id}\n{loop}")
    assert Path("stop").exists()
    assert list(client.jobs()) == []


def test_a_live_field_is_polled_from_its_new_snapshots_until_it_seems_settled(client, server, key, hhodmd):
    values = np.random.default_rng(0).standard_normal((300, 4)) @ limit_cycle(1200)
    run, verdicts = client.live([300], dt=DT), []
    for start, stop in pairwise([0, 150, 156, 1200]):
        body = values[:, start:stop].T.tobytes()
        server.client(key).put(f"/v1/datasets/{run.id}/snapshots/{start}", content=body).raise_for_status()
        verdicts.append((job := client.dataset(run.id).check()).verdict(60))
    assert [(each.snapshots, each.compressed, each.settled) for each in verdicts] == [
        (150, False, False),
        (156, True, False),
        (1200, False, True),
    ]
    assert hhodmd("rerun", job.id, "--wait").out.strip().endswith(verdicts[-1].detail)
    assert server.client(key).get(f"/jobs/{job.id}", follow_redirects=True).json()["settled"]
    assert "no result file" in server.client(key).get(f"/v1/jobs/{job.id}/result.npz").json()["detail"]


@pytest.mark.parametrize("name", RUNS)
def test_a_solver_is_stopped_only_when_periodic_or_at_rest_by_file_and_on_a_server(client, hhodmd, name):
    make, words = RUNS[name]
    np.save("run.npy", values := make())
    code = 0 if words in ("come to rest", "periodic at") else ExitCode.NOT_SETTLED
    by_file = hhodmd("settled", "run.npy", "--dt", "1", "--variable-axis", "0", code=code).out
    assert words in by_file
    assert hhodmd("settled", client.upload(values, dt=1, variable_axis=0).id, code=code).out == by_file


def test_sigterm_leaves_no_job_behind(client):
    dataset = client.upload(noise(), dt=DT)
    slow = ["--snapshots", "0:", "--d", ",".join(map(str, SLOW["d"])), "--svd-tol", "1e-3,1e-4"]
    with subprocess.Popen([sys.executable, "-m", "hhodmd", "settled", dataset.id, *slow]) as command:
        eventually(lambda: any(job.document.progress for job in client.jobs()))
        command.terminate()
    assert (command.returncode, list(client.jobs())) == (143, [])
