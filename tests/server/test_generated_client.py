import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from hhodmd_engine import load
from hhodmd_store import jobs
from tests.server.conftest import pair
from tests.support import ROOT, require


def test_a_stock_generated_client_runs_the_main_job(server, tmp_path):
    """The generator needs an older httpx and Typer than hhodmd, so it has a virtual environment of its own."""
    programs = Path(require(shutil.which("openapi-python-client"), "openapi-python-client")).resolve().parent
    options = [
        "--path",
        ROOT / "openapi" / "openapi.json",
        "--meta=none",
        "--output-path=generated",
        "--fail-on-warning",
    ]
    place = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path), "PATH": str(programs)}}
    subprocess.run([programs / "openapi-python-client", "generate", *options], check=True, **place)
    np.save(file := tmp_path / "pair.npy", pair())
    script = Path(__file__).with_name("generated_client_user.py")
    got = json.loads(subprocess.check_output([programs / "python", script, server.url, server.key, file], **place))

    assert got["digests"] == [hashlib.sha256(file.read_bytes()).hexdigest()] * 2
    assert got["summaries"] == {job: server.http.get(f"/v1/jobs/{job}/result").json() for job in got["summaries"]}
    sweep, default = got["jobs"]
    assert [sweep["spec"], sweep["spec"]["d"]] == [server.http.job(sweep["id"])["spec"], [2, 3]]
    assert jobs.get(server.store, "admin", default["id"]).spec == {}  # it sent no default as if it had been chosen
    result = load(tmp_path / "result.npz")
    np.testing.assert_allclose(np.load(tmp_path / "modes.npz")["values"], result.modes("OH", [0]))
    np.testing.assert_array_equal(np.load(tmp_path / "snapshots.npz")["values"], pair()[0])
    assert (tmp_path / "spectrum.png").read_bytes().startswith(b"\x89PNG")
    assert {"T", "OH"} <= set(loadmat(tmp_path / "result.mat"))
