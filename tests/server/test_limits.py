import io

import numpy as np
import pytest

from hhodmd_store import users
from tests.server.conftest import QUICK, SLOW, noise, refused
from tests.server.running import eventually, npy, start_server
from tests.support import wave

TUS = {"Tus-Resumable": "1.0.0"}
PATIENT = {"Prefer": "wait=120"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = {"worker_jobs": 1, "max_queued_jobs": 3, "max_upload_size": "1MB", "storage_quota": "2MB"}
    with start_server(tmp_path_factory.mktemp("small"), **limits) as running:
        yield running


def test_an_upload_past_the_limit_is_refused_with_or_without_a_length(small):
    body = npy(np.zeros((700, 200)))
    for content in (body, iter([body])):
        assert "1.0 MB" in refused(small.http.post("/v1/datasets?dt=1", content=content), 413)
    refused(small.http.post("/v1/uploads", headers=TUS | {"Upload-Length": str(10**30)}), 413)
    assert not any((small.data_dir / "tmp").iterdir())


def test_the_quota_counts_every_way_in_and_deleting_frees_it(small):
    user, array = small.user("hoarder"), np.zeros((500, 200))
    first, _ = (user.upload(array)["id"] for _ in range(2))
    assert "quota of 2.0 MB" in refused(user.post("/v1/datasets?dt=1", content=npy(array)), 413)
    refused(user.post("/v1/uploads", headers=TUS | {"Upload-Length": "800000"}), 413)
    refused(user.post("/v1/datasets/import", json={"dataset": first, "description": {"dt": 1}}), 413)
    run = user.post("/v1/datasets/live", json={"shape": [500], "description": {"dt": 1}}).json()["id"]
    refused(user.put(f"/v1/datasets/{run}/snapshots/0", content=array.tobytes()), 413)
    np.savez_compressed(packed := io.BytesIO(), array)
    assert "converted copy" in refused(user.post("/v1/datasets?dt=1", content=packed.getvalue()), 413)
    assert small.user("other").upload(array)

    user.delete(f"/v1/datasets/{first}").raise_for_status()
    second = user.upload(array)["id"]
    users.set_quota(small.store, "hoarder", user.get("/v1/me").json()["storage_used"])
    refused(user.post("/v1/jobs", json={"dataset": second}), 413)


def test_a_full_queue_starves_neither_other_users_nor_conversions(small):
    greedy, modest = small.user("greedy"), small.user("modest")
    slow = greedy.upload(noise())["id"]
    first = greedy.submit(slow, spec=SLOW)["id"]
    eventually(lambda: greedy.job(first)["status"] == "running")
    rest = [greedy.submit(slow, spec=SLOW)["id"] for _ in range(3)]
    assert "3 jobs queued" in refused(greedy.post("/v1/jobs", json={"dataset": slow}), 429)

    np.savez_compressed(packed := io.BytesIO(), wave())
    dataset = modest.upload(packed.getvalue(), dt=1e-3)
    assert dataset["status"] == "ready"
    job = modest.submit(dataset["id"], spec=QUICK)["id"]
    greedy.post(f"/v1/jobs/{first}/cancel")
    assert modest.job(job, wait=60)["status"] == "succeeded"
    for each in reversed(rest):
        assert greedy.post(f"/v1/jobs/{each}/cancel").json()["status"] == "cancelled"


def test_a_result_past_the_quota_is_not_kept(small):
    user = small.user("tight")
    dataset = user.upload(wave())["id"]
    used = user.get("/v1/me").json()["storage_used"]
    users.set_quota(small.store, "tight", used + 100)
    assert user.run(dataset, **QUICK)["error"]["type"] == "urn:hhodmd:quota"
    assert user.get("/v1/me").json()["storage_used"] == used


def test_an_upload_that_filled_the_quota_can_be_retried(small):
    user, body = small.user("retrier"), npy(np.zeros((500, 200)))
    user.upload(body, dt=1)
    first, again = (user.post("/v1/datasets?dt=1", content=body, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (again.status_code, again.json()) == (201, first.json())


def test_a_resumable_upload_counts_once_while_it_is_imported(small):
    user = small.user("resumer")
    users.set_quota(small.store, "resumer", 1_500_000)
    np.savez(file := io.BytesIO(), np.zeros((400, 200)))  # it fits with its converted copy, and not a third time
    headers = TUS | {"Upload-Length": str(file.tell()), "Content-Type": "application/offset+octet-stream"}
    request = {"upload": user.post("/v1/uploads", content=file.getvalue(), headers=headers).json()["id"]}
    refused(user.post("/v1/datasets/import", json=request, headers=PATIENT), 422, "dt")
    assert user.get("/v1/me").json()["storage_used"] == file.tell()
    dataset = user.post("/v1/datasets/import", json=request | {"description": {"dt": 1}}, headers=PATIENT).json()
    assert (dataset["status"], user.get("/v1/me").json()["storage_used"]) == ("ready", dataset["size"])


def test_snapshots_past_the_quota_take_no_space_and_a_retry_needs_none(small):
    user, body = small.user("streamer"), np.zeros((200, 500)).tobytes()
    users.set_quota(small.store, "streamer", 1_000_000)
    run = user.post("/v1/datasets/live", json={"shape": [500], "description": {"dt": 1}}).json()["id"]
    for _ in range(2):
        assert user.put(f"/v1/datasets/{run}/snapshots/0", content=body).status_code == 200
    for content in (body, iter([body])):
        assert "quota" in refused(user.put(f"/v1/datasets/{run}/snapshots/200", content=content), 413)
    assert (small.data_dir / "datasets" / run / "source").stat().st_size == len(body)


def test_unsharing_a_dataset_fails_the_jobs_of_others_alone(small):
    owner, guest = small.user("owner"), small.user("guest")
    dataset = owner.upload(noise(), shared=True)["id"]
    own, foreign = (user.submit(dataset, spec=SLOW)["id"] for user in (owner, guest))
    owner.patch(f"/v1/datasets/{dataset}", json={"shared": False}).raise_for_status()
    assert "stopped sharing" in guest.job(foreign)["error"]["detail"]
    assert owner.post(f"/v1/jobs/{own}/cancel").json()["status"] == "cancelled"


def test_deleting_a_shared_dataset_fails_the_jobs_of_others(small):
    owner, guest = small.user("owner"), small.user("guest")
    dataset = owner.upload(noise(), shared=True)["id"]
    job = guest.submit(dataset, spec=SLOW)["id"]
    assert owner.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert "deleted the dataset" in guest.job(job)["error"]["detail"]


def test_the_rate_limit_is_for_each_user(tmp_path):
    with start_server(tmp_path, "api", rate_limit=1) as server:
        answers = [server.http.get("/v1/jobs") for _ in range(60)]
        assert [answer.status_code for answer in answers[:5]] == [200] * 5
        too_many = next(answer for answer in answers if answer.status_code != 200)
        assert "1 requests a second" in refused(too_many, 429)
        assert too_many.headers["retry-after"] == "1"
        assert server.user("calm").get("/v1/jobs").status_code == 200


def test_a_job_past_the_time_limit_fails_once(tmp_path):
    with start_server(tmp_path, job_time_limit=0.5) as server:
        job = server.run(server.upload(noise())["id"], **SLOW)
        assert (job["status"], job["attempts"]) == ("failed", 1)
        assert "0.5 s" in job["error"]["detail"]


def test_the_memory_limit_refuses_at_submission_or_stops_the_child(tmp_path):
    with start_server(tmp_path, job_memory_limit="100MB") as server:
        large = server.upload(np.zeros((3000, 3000), np.float32))["id"]
        assert "fewer snapshots" in refused(server.http.post("/v1/jobs", json={"dataset": large}), 422)
    with start_server(tmp_path, job_memory_limit="1MB") as server:
        table = b"t,u\n" + b"".join(b"%d,1\n" % step for step in range(1_000_000))
        assert "HHODMD_JOB_MEMORY_LIMIT" in refused(server.http.post("/v1/datasets", content=table), 422)
