import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.server.conftest import QUICK, refused
from tests.server.running import npy
from tests.support import DT, wave


def open_run(server, shape, **description):
    response = server.http.post("/v1/datasets/live", json={"shape": shape, "description": description})
    assert (response.status_code, response.json()["status"]) == (201, "open"), response.text
    return response.json()["id"]


def put(server, run, index, snapshots, **query):
    """`snapshots` has time last."""
    body = np.moveaxis(snapshots, -1, 0).tobytes()
    return server.http.put(f"/v1/datasets/{run}/snapshots/{index}", content=body, params=query)


def summary(server, run):
    job = server.run(run, **QUICK)
    assert job["status"] == "succeeded", job
    return server.http.get(f"/v1/jobs/{job['id']}/result").json()


def test_a_run_is_analysed_while_it_grows_and_then_sealed(server):
    run, values = open_run(server, [32], dt=1e-3), wave()
    assert "Send more" in refused(server.http.post("/v1/jobs", json={"dataset": run}), 422)
    for index in range(20):
        assert put(server, run, index, values[:, [index]]).json()["shape"] == [1, 32, index + 1]
    put(server, run, 20, values[:, 20:100]).raise_for_status()
    assert summary(server, run)["spec"]["shape"] == [1, 32, 100]

    put(server, run, 100, values[:, 100:]).raise_for_status()
    assert "200 snapshots" in refused(server.http.post(f"/v1/datasets/{run}/seal?count=201"), 409)
    assert server.http.post(f"/v1/datasets/{run}/seal?count=200").json()["status"] == "ready"
    whole = summary(server, run)
    assert whole["spec"]["shape"] == [1, 32, 200]
    assert whole["clusters"][0]["modes"][0]["frequency"] == pytest.approx(10)
    assert "sealed" in refused(put(server, run, 200, values[:, :1]), 409)
    assert put(server, run, 199, values[:, -1:]).status_code == 200


def test_retries_are_harmless_and_gaps_are_refused(server):
    run, values = open_run(server, [32], dt=1e-3), wave()
    with ThreadPoolExecutor(4) as pool:
        assert {answer.status_code for answer in pool.map(lambda _: put(server, run, 0, values[:, :5]), range(4))} == {
            200
        }
    assert put(server, run, 3, values[:, 3:8]).json()["shape"][-1] == 8
    assert "the next is 8" in refused(put(server, run, 9, values[:, 9:10]), 409, "index")
    assert "differs" in refused(put(server, run, 7, values[:, 8:10]), 409, "index")
    assert "whole snapshots" in refused(put(server, run, 8, values[:31, 8:9]), 422)
    refused(put(server, run, 8, values[:, 8:9], times=1), 422, "times")
    stored = server.http.get(f"/v1/datasets/{run}/snapshots?variable=v0&format=json").json()
    assert stored["real"] == values[:, :8].tolist()


def test_fortran_snapshots_that_bring_their_times(server):
    values = np.random.default_rng(0).random((3, 4, 2, 5)).astype(">f4")
    run = open_run(server, [3, 4, 2], dtype=">f4", order="F", variable_axis=-1, names=["u", "v"])
    refused(server.http.put(f"/v1/datasets/{run}/snapshots/0", content=values[..., 0].tobytes("F")), 422, "times")
    for index in range(5):
        url = f"/v1/datasets/{run}/snapshots/{index}?times={2 + index / 4}"
        assert server.http.put(url, content=values[..., index].tobytes("F")).json()["shape"] == [2, 3, 4, index + 1]
    assert server.http.post(f"/v1/datasets/{run}/seal").json()["dt"] == 0.25
    stored = np.load(io.BytesIO(server.http.get(f"/v1/datasets/{run}/snapshots?variable=v").content))
    np.testing.assert_array_equal(stored["values"], values[:, :, 1])
    np.testing.assert_array_equal(stored["times"], 2 + np.arange(5) / 4)


@pytest.mark.parametrize(
    ("description", "field"),
    [
        ({"dt": 1}, "variable_axis"),
        ({"dt": 1, "variable_axis": 2}, "variable_axis"),
        ({"dt": 1, "dtype": "O"}, "dtype"),
        ({"dt": 1, "time_axis": 0}, "time_axis"),
    ],
)
def test_a_bad_layout_is_refused_when_the_run_opens(server, description, field):
    refused(server.http.post("/v1/datasets/live", json={"shape": [2, 8], "description": description}), 422, field)


def test_an_npy_file_is_not_taken_for_bare_numbers(server):
    run = open_run(server, [16], dt=1)  # a snapshot as long as the header
    assert ".npy" in refused(server.http.put(f"/v1/datasets/{run}/snapshots/0", content=npy(np.ones(16))), 422)


def test_a_file_takes_no_snapshots(server, dataset):
    refused(put(server, dataset, 0, wave()), 409)


def timed_run(server, times, *, unchecked=False):
    """Its address. With `unchecked`, the times are put in place as release 0.1.0 would have stored them."""
    run = server.http.post("/v1/datasets/live", json={"shape": [32]}).json()["id"]
    send(server, url := f"/v1/datasets/{run}", 0, DT * np.arange(len(times)) if unchecked else times).raise_for_status()
    if unchecked:
        np.array(times, "<f8").tofile(server.store.files.dataset(run) / "times")
    return url


def send(server, url, index, times):
    body = wave(DT * (index + np.arange(len(times)))).T.tobytes()
    return server.http.put(f"{url}/snapshots/{index}", content=body, params={"times": ",".join(map(str, times))})


@pytest.mark.parametrize("count", [2, 60, 1100])
@pytest.mark.parametrize("bad", [[1e300], [-1e300], [0], [5, 0]], ids=str)
def test_a_time_that_would_spoil_the_run_is_refused(server, count, bad):
    url = timed_run(server, DT * np.arange(1, count + 1))
    assert "nothing was stored" in refused(send(server, url, count, bad), 422, "times")
    send(server, url, count, [DT * (count + 1)]).raise_for_status()
    assert server.http.post(f"{url}/seal").json()["shape"] == [1, 32, count + 1]


def test_a_restart_may_step_back(server):
    url = timed_run(server, DT * np.arange(60))
    send(server, url, 60, [DT * 40]).raise_for_status()
    assert "restart" in server.http.post(f"{url}/seal").json()["info"]["notes"][0]


def test_a_time_step_that_would_overflow_is_refused(server):
    run = server.http.post("/v1/datasets/live", json={"shape": [1], "description": {"dt": 1e99}}).json()["id"]
    refused(server.http.put(f"/v1/datasets/{run}/snapshots/0", content=bytes(8 * 20)), 422, "times")


@pytest.mark.parametrize(("place", "bad"), [(79, 0), (79, 1e300), (40, 1e300), (0, -1e300), (76, 0)])
def test_the_good_snapshots_of_a_spoiled_run_stay_reachable(server, place, bad):
    times = DT * np.arange(80)
    url = timed_run(server, np.where(np.arange(80) == place, bad, times), unchecked=True)
    sealed = server.http.post(f"{url}/seal?count=80").raise_for_status().json()
    assert f"Snapshot(s) {place} " in sealed["info"]["notes"][0]
    stored = np.load(io.BytesIO(server.http.get(f"{url}/snapshots?variable=v0").content))["values"]
    np.testing.assert_array_equal(stored[:, :79], wave(times[:79]))
    summary = server.http.get(f"/v1/jobs/{server.run(sealed['id'], d=2, svd_tol=1e-3)['id']}/result").json()
    assert summary["clusters"][0]["modes"][0]["frequency"] == pytest.approx(10, rel=1e-3)


def test_a_run_from_a_later_release_is_refused(server):
    url = timed_run(server, [0, 1, 2])
    layout = server.store.files.dataset(url.rpartition("/")[2]) / "live.json"
    layout.write_text('{"version": 2, "frames": []}')
    assert "Upgrade hhodmd" in refused(server.http.post(f"{url}/seal"), 422)
