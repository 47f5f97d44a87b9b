import subprocess
import sys

import pytest

from hhodmd_service.contract import contract
from tests.server.conftest import QUICK, pair
from tests.server.running import environment, start_server
from tests.support import ROOT

CONTRACT = ROOT / "openapi" / "openapi.json"
# A request may fit the schema and still not fit its data or a URL's 64 kB, and tus answers a wrong version with 412.
CHECKS = """
hooks = "tests.server.fuzz_hooks"
generation.allow-extra-parameters = false
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "404", "409", "413", "415", "422", "429"]
negative_data_rejection.expected-statuses = ["4xx"]
missing_required_header.expected-statuses = ["401", "404", "412", "422"]
"""
# Real ids, so that requests get past the 404s.
REAL_THINGS = """
[parameters]
"path.dataset_id" = "{dataset}"
"path.job_id" = "{job}"
"query.variable" = "T"
"""


def test_the_contract_is_not_stale():
    assert CONTRACT.read_text() == contract() + "\n", "Run: python -m hhodmd_service.contract > openapi/openapi.json"


@pytest.mark.parametrize("real_ids", [False, True])
def test_schemathesis_finds_no_fault(tmp_path, real_ids):
    with start_server(tmp_path, job_time_limit=5) as server:
        dataset = server.upload(pair(), names="T,OH")["id"]
        things = REAL_THINGS.format(dataset=dataset, job=server.run(dataset, **QUICK)["id"])
        (tmp_path / "schemathesis.toml").write_text(CHECKS + things * real_ids)
        scope = ["--include-method=GET", "--phases=fuzzing"] if real_ids else []
        options = ["--max-examples=10", "--generation-deterministic", "--no-shrink", "--suppress-health-check=all"]
        target = [CONTRACT, f"--url={server.url}", f"--header=Authorization: Bearer {server.key}"]
        done = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", "run", *target, *options, *scope],
            cwd=tmp_path,
            env=environment() | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert server.log.read_text().count(" 200 ") > 50
    assert " ERROR " not in server.log.read_text()
