import asyncio
import io
import json

import numpy as np
import psutil
import pytest

from hhodmd_engine import SpecError, analyze, load
from hhodmd_service.errors import diagnose
from hhodmd_service.routes.results import LargeFile
from tests.server.conftest import QUICK, SLOW, noise, pair, refused, stored_files
from tests.server.running import eventually, start_server
from tests.support import wave


def computing(process):
    """The fork server's children."""
    return [child for helper in psutil.Process(process.pid).children() for child in helper.children()]


def fetch(server, job, what, **query):
    response = server.http.get(f"/v1/jobs/{job}/{what}", params=query).raise_for_status()
    return response.json() if query.get("format") == "json" else np.load(io.BytesIO(response.content))


def test_the_result_is_the_engines(server, job, tmp_path):
    local = analyze(pair(), dt=1e-3, names=["T", "CH2(S)"], **QUICK)
    summary = server.http.get(f"/v1/jobs/{job}/result").json()
    cluster = summary["clusters"][summary["variables"]["T"]["cluster"]]
    assert sorted(mode["frequency"] for mode in cluster["modes"])[-1] in (pytest.approx(10), pytest.approx(30))
    (file := tmp_path / "result.npz").write_bytes(server.http.get(f"/v1/jobs/{job}/result.npz").content)
    assert load(file).summary().model_dump(mode="json") == summary
    np.testing.assert_allclose(
        fetch(server, job, "modes", variable="CH2(S)")["values"], local.modes("CH2(S)"), atol=1e-6
    )
    np.testing.assert_allclose(fetch(server, job, "mean", variable="T")["values"], local.mean("T"))
    np.testing.assert_allclose(fetch(server, job, "reconstruction", variable="T")["values"], pair()[0], atol=1e-6)


def test_reconstruction_at_any_time_and_point(server, job):
    times = [0.0105, 0.25]
    answer = fetch(server, job, "reconstruction", variable="T", times="0.0105,0.25", point=3, format="json")
    assert (answer["shape"], answer["times"], answer["imag"]) == ([2], times, None)
    assert answer["real"] == pytest.approx(300 + wave(times)[3])
    assert fetch(server, job, "mean", variable="T", point=3)["values"] == pytest.approx(300)


def test_json_stays_valid_with_complex_missing_and_constant_values(server):
    masked = np.stack([wave(), np.zeros_like(wave())])
    masked[0, 7] = np.nan
    job = server.run(server.upload(masked, names="u,zero")["id"], **QUICK)["id"]
    text = server.http.get(f"/v1/jobs/{job}/modes?variable=u&index=0&format=json").text
    modes = json.loads(text, parse_constant=pytest.fail)
    assert modes["real"][7] == modes["imag"][7] == [None]
    assert abs(complex(modes["real"][0][0], modes["imag"][0][0])) == pytest.approx(0.5)
    assert fetch(server, job, "modes", variable="zero")["values"].shape == (32, 0)


def test_a_large_reconstruction_streams_as_npz_and_is_refused_as_json(server):
    grid = wave(points=6000).reshape(60, 100, 200)
    job = server.run(server.upload(grid, variable_axis="none")["id"], **QUICK)["id"]
    np.testing.assert_allclose(fetch(server, job, "reconstruction", variable="v0")["values"], grid, atol=1e-6)
    assert "npz" in refused(server.http.get(f"/v1/jobs/{job}/reconstruction?variable=v0&format=json"), 413)


def test_a_misspelt_parameter_is_not_ignored(server, job):
    assert "'times'" in refused(server.http.get(f"/v1/jobs/{job}/reconstruction?variable=T&time=0.1"), 422, "time")
    assert "'status'" in refused(server.http.get("/v1/jobs?state=failed"), 422, "state")


def test_figures_read_their_query_like_the_other_routes(server, job):
    assert "Did you mean 'variables'" in refused(server.http.get(f"/v1/jobs/{job}/figures/modes?variable=T"), 422)
    assert "each axis" in refused(server.http.get(f"/v1/jobs/{job}/figures/probe?point=0,0"), 422, "point")
    assert server.http.get(f"/v1/jobs/{job}/figures/modes?modes=0,0&dpi=30").status_code == 200


def test_a_file_deleted_before_it_is_sent_counts_as_missing(tmp_path):
    (file := tmp_path / "result.npz").touch()
    response = LargeFile(file, stat_result=file.stat())
    file.unlink()
    with pytest.raises(FileNotFoundError) as gone:
        asyncio.run(response({"type": "http", "method": "GET", "headers": []}, None, None))
    assert diagnose(gone.value, "request").status == 404


def test_a_download_resumes_by_range(server, job):
    whole = server.http.get(f"/v1/jobs/{job}/result.npz").content
    rest = server.http.get(f"/v1/jobs/{job}/result.npz", headers={"Range": "bytes=100-"})
    assert (rest.status_code, rest.content) == (206, whole[100:])


@pytest.mark.parametrize("file", ["result.npz", "exports/modes.csv"])
@pytest.mark.parametrize("wanted", ["bytes=999999999-", "bytes=9-3", "bytes=x", "100"])
def test_a_bad_range_is_a_problem(server, job, file, wanted):
    size = len(server.http.get(url := f"/v1/jobs/{job}/{file}").content)
    answer = server.http.get(url, headers={"Range": wanted})
    assert f"{size} bytes" in refused(answer, 416, "Range")
    assert answer.headers["content-range"] == f"bytes */{size}"


@pytest.mark.parametrize(
    "spec",
    [{"d": 200}, {"d": 0}, {"svd_tl": 1}, {"variables": ["OH"]}, {"scaling": "max"}, {"reduction": "svd"}],
    ids=str,
)
def test_a_bad_spec_is_refused_in_the_engines_words(server, dataset, spec):
    with pytest.raises(SpecError) as local:
        analyze(pair(), dt=1e-3, names=["T", "CH2(S)"], **spec)
    detail = refused(server.http.post("/v1/jobs", json={"dataset": dataset, "spec": spec}), 422, local.value.field)
    assert detail.partition("Choose")[0] == str(local.value).partition("Choose")[0]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[" * 100_000, 400),
        (b"\xff", 400),
        (b"", 422),
        (b"[]", 422),
        (b'{"dataset": "x", "d": 3}', 422),
        (b'{"dataset": "\\u0000"}', 422),
        (b'{"dataset": "x", "\\ud800": 1}', 422),
        (b'{"dataset": "x", "spec": {"svd_tol": NaN}}', 422),
        (b'{"dataset": "x", "spec": {"d": true}}', 422),
        (b'{"dataset": "../../etc"}', 404),
        (b" " * (33 * 2**20), 413),
    ],
    ids=range(12),
)
def test_a_bad_body_is_a_problem(server, body, status):
    refused(server.http.post("/v1/jobs", content=body), status)


def test_json_as_curl_sends_it_is_accepted(server, dataset):
    form = {"Content-Type": "application/x-www-form-urlencoded", "Prefer": "respond-async, wait=60"}
    response = server.http.post("/v1/jobs", content=json.dumps({"dataset": dataset, "spec": QUICK}), headers=form)
    assert (response.status_code, response.json()["status"], response.json()["progress"]) == (202, "succeeded", 1)
    assert server.http.get(response.headers["location"]).json() == response.json()


def test_a_stray_nan_fails_the_job_with_a_problem(server):
    (stray := wave())[3, 17] = np.nan
    job = server.run(server.upload(stray)["id"], **QUICK)
    assert (job["status"], job["error"]["status"], job["attempts"]) == ("failed", 422, 1)
    assert "17" in job["error"]["detail"]
    assert job["error"]["detail"] in refused(server.http.get(f"/v1/jobs/{job['id']}/result"), 409)
    eventually(lambda: not (server.data_dir / "jobs" / job["id"]).exists())


def test_a_repeated_submission_finds_the_same_job(server, dataset):
    def send(spec):
        return server.http.post("/v1/jobs", json={"dataset": dataset, "spec": spec}, headers={"Idempotency-Key": "k"})

    assert send(QUICK).json()["id"] == send(QUICK).json()["id"]
    refused(send({"d": 3}), 422, "Idempotency-Key")


def test_cancel_stops_the_child_and_frees_the_dataset(server):
    dataset = server.upload(noise())["id"]
    job = server.http.submit(dataset, spec=SLOW)["id"]
    eventually(lambda: server.http.job(job)["progress"] > 0)
    children = computing(server.process)
    assert children
    assert job in refused(server.http.delete(f"/v1/datasets/{dataset}"), 409)
    refused(server.http.delete(f"/v1/jobs/{job}"), 409)
    refused(server.http.get(f"/v1/jobs/{job}/result.npz"), 409)

    assert server.http.post(f"/v1/jobs/{job}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not any(child.is_running() for child in children))
    assert server.http.job(job)["status"] == "cancelled"
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 204


def test_cancel_leaves_a_finished_job_alone(server, job):
    assert server.http.post(f"/v1/jobs/{job}/cancel").json()["status"] == "succeeded"


def test_events_follow_a_job_to_its_end(server):
    job = server.http.submit(server.upload(noise())["id"], spec=SLOW)["id"]
    seen = []
    with server.http.stream("GET", f"/v1/jobs/{job}/events") as events:
        assert events.headers["content-type"].startswith("text/event-stream")
        for line in events.iter_lines():
            if line.startswith("data:"):
                seen.append(json.loads(line.removeprefix("data:")))
                if seen[-1]["progress"] > 0:
                    server.http.post(f"/v1/jobs/{job}/cancel")
    assert [event["status"] for event in seen[-2:]] == ["running", "cancelled"]
    assert seen[-2]["stage"]


def test_lists_page_and_filter(server):
    lister = server.user("lister")
    dataset = lister.upload(wave())["id"]
    made = [lister.run(dataset, **QUICK)["id"] for _ in range(5)]
    listed, url = [], f"/v1/jobs?limit=2&dataset={dataset}&status=succeeded"
    while url:
        page = lister.get(url).json()
        listed, url = listed + [job["id"] for job in page["items"]], page["next"]
    assert listed == made[::-1]
    assert lister.get(f"/v1/jobs?dataset={dataset}&status=failed").json() == {"items": [], "next": None}
    refused(lister.get("/v1/jobs?status=done"), 422, "status")


def test_a_result_outlives_its_dataset_a_restart_and_a_move(tmp_path):
    with start_server(tmp_path) as first:
        gone, kept = (first.upload(wave())["id"] for _ in range(2))
        job = first.run(gone, **QUICK)["id"]
        summary = first.http.get(f"/v1/jobs/{job}/result").json()
        assert first.http.delete(f"/v1/datasets/{gone}").status_code == 204
    assert first.process.returncode == 0
    with start_server(tmp_path, data_dir=first.data_dir.rename(tmp_path / "moved")) as second:
        assert second.key == first.key
        assert second.http.get(f"/v1/jobs/{job}/result").json() == summary
        np.testing.assert_allclose(fetch(second, job, "reconstruction", variable="v0")["values"], wave(), atol=1e-6)
        later = second.run(kept, **QUICK)
        assert later["status"] == "succeeded"
        for path in (f"jobs/{job}", f"jobs/{later['id']}", f"datasets/{kept}"):
            assert second.http.delete(f"/v1/{path}").status_code == 204
            refused(second.http.get(f"/v1/{path}"), 404)
        assert not stored_files(second.data_dir)


@pytest.mark.parametrize("file", ["result.npz", "exports/modes.csv"])
def test_a_range_in_an_unknown_unit_is_ignored(server, job, file):
    answer = server.http.get(url := f"/v1/jobs/{job}/{file}", headers={"Range": "items=0-5"})
    assert (answer.status_code, answer.content) == (200, server.http.get(url).content)
