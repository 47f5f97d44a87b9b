"""Each example hook, against a real server. Slurm and OpenFOAM are stood in for by two-line scripts."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from hhodmd_engine import load
from hhodmd_store.labels import spelled
from tests.client.flames import flame, leading_frequency
from tests.readers.foam_case import write_case
from tests.support import ROOT, require, wave

HOOKS = ROOT / "examples" / "hooks"


@pytest.fixture
def hook(client, tmp_path):
    def run(*command, code=0, **variables):
        path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"} | variables
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def curl():
    require(shutil.which("curl"), "curl")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_the_curl_script_fetches_the_results(hook, curl, client, flame_file):
    odd = flame_file.rename("run 1 [a&b].npy")
    done = hook(HOOKS / "submit.sh", odd, "dt=0.001&names=T,OH", '{"d": 5, "svd_tol": 1e-6}', "my results")
    assert client.job(done.stdout.strip()).document.spec.d == 5
    assert leading_frequency(json.loads(Path("my results/summary.json").read_text())) == pytest.approx(10)
    np.testing.assert_allclose(load("my results/result.npz").reconstruct("T"), flame()[0])
    assert "<html" in Path("my results/report.html").read_text()


def test_the_curl_script_can_leave_the_job_to_run(hook, curl, client, flame_file):
    labels = {"HHODMD_TAGS": '["wake"]', "HHODMD_PARAMETERS": '{"Re": 66, "id": "a"}'}
    job_id = hook(HOOKS / "submit.sh", flame_file, "dt=0.001&names=T,OH", **labels).stdout.strip()
    assert [(run.job, run.parameters) for run in client.table("wake").items] == [(job_id, {"Re": 66, "id": "a"})]
    assert client.job(job_id).wait(60).names == ["T", "OH"]


def test_the_curl_script_passes_on_a_refusal_and_a_failure(hook, curl, flame_file):
    assert "No time step was given" in hook(HOOKS / "submit.sh", flame_file, "names=T,OH", code=1).stderr
    values = flame()
    values[0, 1, 2, 3] = np.nan
    np.save(flame_file, values)
    assert "snapshot 3" in hook(HOOKS / "submit.sh", flame_file, "dt=1&names=T,OH", "{}", "out", code=1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("parameters", [{}, {"Re": 66, "mesh": "very fine"}])
def test_the_slurm_step_submits_what_the_solver_wrote(hook, client, flame_file, parameters):
    flame_file.rename("computed.npy")
    script(Path("bin/srun"), 'exec "$@"')
    script(Path("solver"), 'cp computed.npy "$1"')
    shutil.copy(HOOKS / "analysis.toml", ".")
    done = hook("bash", HOOKS / "solve.sbatch", *spelled(parameters), SLURM_JOB_NAME="flame", SLURM_JOB_ID="4711")
    job = client.job(done.stdout.split()[-1])
    assert job.document.name == "flame 4711"
    assert (job.document.tags, job.document.parameters) == (["flame"], parameters)
    assert job.summary(60).spec.shape == [2, 4, 8, 150]


def test_the_allrun_ending_analyses_the_case(hook, client, tmp_path):
    require(find_spec("pyvista"), "pyvista")
    edges, times = np.arange(13.0), 0.01 * np.arange(1, 21)
    case = write_case(tmp_path / "cavity", edges, times, {"T": 300 + wave(times, points=12).T})
    shutil.copy(HOOKS / "Allrun", case)
    script(
        tmp_path / "foam/bin/tools/RunFunctions",
        'runApplication() { : > "log.$1"; }; getApplication() { echo icoFoam; }',
    )
    hook(case / "Allrun", "--tag", "lid", "--parameter", "Re=66", WM_PROJECT_DIR=str(tmp_path / "foam"))
    assert [run.parameters for run in client.table("lid").items] == [{"Re": 66}]
    result = load(tmp_path / "cavity.hhodmd/result.npz")
    assert np.prod(result.space) == 12
    assert leading_frequency(result.summary().model_dump()) == pytest.approx(10, rel=1e-3)
    assert "The results are in" in (case / "log.hhodmd").read_text()


def test_the_c_solver_streams_its_snapshots(hook, curl, client):
    compiler = require(shutil.which("cc"), "a C compiler")
    hook(compiler, "-std=c99", "-Wall", "-Wextra", "-Werror", "-o", "stream", HOOKS / "stream.c", "-lm")
    job = client.job(hook("./stream").stdout.strip())
    dataset = client.dataset(job.document.dataset)
    assert (dataset.status, dataset.document.shape) == ("ready", [2, 16, 32, 100])
    assert leading_frequency(job.summary(60).model_dump()) == pytest.approx(20)
    assert [run.parameters for run in client.table("toy").items] == [{"forcing": 20}]
    assert "key" in hook("./stream", code=1, HHODMD_API_KEY="wrong").stderr
