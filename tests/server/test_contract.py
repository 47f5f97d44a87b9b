import json
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from hhodmd_service.contract import contract
from hhodmd_store.tables import JobRow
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
"body.dataset" = "{dataset}"
[[operations]]
include-operation-id = ["append_snapshots", "seal_live_run"]
parameters = {{ "path.dataset_id" = "{run}", "path.index" = 0 }}
[[operations]]
include-operation-id = ["get_recovery"]
parameters = {{ "path.job_id" = "{recovery}" }}
[[operations]]
include-operation-id = ["get_verdict"]
parameters = {{ "path.job_id" = "{check}" }}
[[operations]]
include-operation-id = ["get_spod_modes", "get_spod_coefficients"]
parameters = {{ "query.frequency" = 10 }}
[[operations]]
include-operation-id = ["get_wave", "get_rayleigh_index"]
parameters = {{ "query.frequency" = 10, "query.axis" = 0, "query.reference" = "OH" }}
"""


@pytest.fixture
def target(tmp_path):
    # Below the default limit, an upload larger than the disk gets a 507, which schemathesis takes for a fault.
    with start_server(tmp_path, job_time_limit=5, max_upload_size="10MB") as server:
        dataset = server.upload(pair(), names="T,OH")["id"]
        run = server.http.post("/v1/datasets/live", json={"shape": [1], "description": {"dt": 1, "dtype": "u1"}})
        server.ids = {"dataset": dataset, "job": server.run(dataset, spod=True, **QUICK)["id"], "run": run.json()["id"]}
        asked = {"result": server.ids["job"], "dataset": dataset, "using": ["T"]}
        for name, path, body in [("recovery", "/v1/recoveries", asked), ("check", "/v1/checks", {"dataset": dataset})]:
            server.ids[name] = server.http.post(path, json=body, headers={"Prefer": "wait=60"}).json()["id"]
        yield server


def fuzz(server, *scope, real_ids=True, contract=CONTRACT):
    folder = server.log.parent
    (folder / "schemathesis.toml").write_text(CHECKS + REAL_THINGS.format(**server.ids) * real_ids)
    options = ["--max-examples=10", "--generation-deterministic", "--no-shrink", "--suppress-health-check=all"]
    options.append("--request-timeout=120")  # its default of 10 s would time a report on a busy machine
    address = [contract, f"--url={server.url}", f"--header=Authorization: Bearer {server.key}"]
    return subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", *address, *options, *scope],
        cwd=folder,
        env=environment() | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def routes_read(server):
    """Those that have answered a GET with 200."""
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    counts = [each.labels for family in families for each in family.samples if each.name == "hhodmd_requests_total"]
    return {each["route"] for each in counts if (each["method"], each["status"]) == ("GET", "200")}


def test_the_contract_is_not_stale():
    assert CONTRACT.read_text() == contract() + "\n", "Run: python -m hhodmd_service.contract > openapi/openapi.json"


def test_schemathesis_finds_no_fault(target):
    with_real_ids = fuzz(target, "--exclude-method=DELETE", "--phases=fuzzing")
    assert with_real_ids.returncode == 0, with_real_ids.stdout
    with_any = fuzz(target, real_ids=False)
    assert with_any.returncode == 0, with_any.stdout
    assert " ERROR " not in target.log.read_text()
    assert "Traceback" not in target.log.read_text()  # nor in a job, whose failure is a 200
    paths = json.loads(CONTRACT.read_text())["paths"]
    assert {path for path in paths if "get" in paths[path]} <= routes_read(target)


def test_schemathesis_would_find_a_mismatch_and_a_500(target, tmp_path):
    scope = ["--include-operation-id=get_job", "--phases=fuzzing"]
    wrong = json.loads(CONTRACT.read_text())
    wrong["components"]["schemas"]["JobDocument"]["properties"]["progress"]["type"] = "string"
    (tmp_path / "wrong.json").write_text(json.dumps(wrong))
    mismatch = fuzz(target, *scope, contract=tmp_path / "wrong.json")
    assert (mismatch.returncode, "Response violates schema" in mismatch.stdout) == (1, True), mismatch.stdout

    with target.store.writing() as session:
        session.execute(update(JobRow).values(status="damaged"))
    crash = fuzz(target, *scope)
    assert (crash.returncode, "Server error" in crash.stdout) == (1, True), crash.stdout
