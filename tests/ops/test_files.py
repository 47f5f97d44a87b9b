"""Uploads break off, files are abandoned, data grow old, and the disk fills."""

import errno
import hashlib
import os
import time

import numpy as np
import pytest

from hhodmd_store.files import size_of
from tests.ops.conftest import LASTING, WORKERS, half_sent, hold
from tests.ops.processes import SmallDisk, until
from tests.ops.site import Site
from tests.ops.work import Tone
from tests.server.conftest import refused, stored_files
from tests.server.running import npy

DAY = 86_400
BODY = npy(np.random.default_rng(0).standard_normal((10_000, 100)))  # 8 MB: half of it is more than the API buffers
RAW = "/v1/datasets?filename=a.npy&dt=1"
TUS = {"Tus-Resumable": "1.0.0", "Content-Type": "application/offset+octet-stream"}


def new_upload(site):
    headers = {"Tus-Resumable": "1.0.0", "Upload-Length": str(len(BODY))}
    return site.http.post("/v1/uploads", headers=headers).raise_for_status().headers["location"]


def offset(site, upload):
    return int(site.http.head(upload, headers=TUS).headers["upload-offset"])


def send_the_rest(site, upload):
    start = offset(site, upload)
    return site.http.patch(upload, content=BODY[start:], headers=TUS | {"Upload-Offset": str(start)})


def assert_resumes(site, upload):
    until(lambda: send_the_rest(site, upload).status_code == 204)
    request = {"upload": upload.rpartition("/")[2], "description": {"dt": 1}}
    assert site.http.post("/v1/datasets/import", json=request).json()["sha256"] == hashlib.sha256(BODY).hexdigest()


def partial_files(site):
    return [path for path in site.data_dir.glob("tmp/*/source") if path.stat().st_size]


def test_a_dropped_upload_leaves_nothing_unless_it_can_be_resumed(site):
    upload, datasets = new_upload(site), site.sql("SELECT count(*) FROM datasets")
    with half_sent(site, "POST", RAW, BODY), half_sent(site, "PATCH", upload, BODY, TUS | {"Upload-Offset": 0}):
        until(lambda: partial_files(site) and offset(site, upload))
    until(lambda: offset(site, upload) == len(BODY) // 2 and not any(site.data_dir.glob("tmp/*")))
    assert site.sql("SELECT count(*) FROM datasets") == datasets
    assert_resumes(site, upload)


def test_a_killed_api_keeps_what_it_accepted_and_what_was_abandoned_is_cleared(site):
    resumed, abandoned = new_upload(site), new_upload(site)
    with (
        half_sent(site, "POST", RAW, BODY),
        half_sent(site, "PATCH", resumed, BODY, TUS | {"Upload-Offset": 0}),
        half_sent(site, "PATCH", abandoned, BODY, TUS | {"Upload-Offset": 0}),
    ):
        until(lambda: partial_files(site) and offset(site, resumed) and offset(site, abandoned))
        job = Tone().submit(site.http)
        site.api.kill()
    left = [*site.data_dir.glob("tmp/**/*"), site.store.files.upload(abandoned.rpartition("/")[2])]
    for path in left:
        os.utime(path, (0, time.time() - 2 * DAY))
    site.workers[0].stop()  # a worker tidies up when it starts, and then once a minute
    site.start()
    until(lambda: not any(path.exists() for path in left))
    assert site.http.head(abandoned, headers=TUS).status_code == 404
    assert 0 < offset(site, resumed) < len(BODY)
    assert_resumes(site, resumed)
    Tone().check(site.http, job)


def test_old_data_are_removed_only_under_a_retention_period(site):
    def restart(**settings):
        """Returns once the worker has tidied up, of which dropping expired sign-ins is the last step."""
        site.workers[0].stop()
        site.sql("INSERT INTO sessions (digest, key_digest, expires_at) VALUES ('expired', '', 0)")
        site.start(**settings)
        until(lambda: not site.sql("SELECT digest FROM sessions WHERE digest = 'expired'"))

    old, recent = (Tone().check(site.http, Tone().submit(site.http)) for _ in range(2))
    site.sql("UPDATE datasets SET used_at = 1 WHERE id = :id", id=old["dataset"])
    site.sql("UPDATE jobs SET finished_at = 1 WHERE id = :id", id=old["id"])
    site.sql("DELETE FROM endings WHERE job = :id", id=old["id"])
    homes = [site.store.files.job(old["id"]), site.store.files.dataset(old["dataset"])]
    restart()
    Tone().check(site.http, old["id"])
    assert all(home.exists() for home in homes)

    restart(retention_days=30)
    refused(site.http.get(f"/v1/jobs/{old['id']}"), 404)
    refused(site.http.get(f"/v1/datasets/{old['dataset']}"), 404)
    assert not any(home.exists() for home in homes)
    Tone().check(site.http, site.http.submit(recent["dataset"], spec=Tone().spec)["id"])
    Tone().check(site.http, recent["id"])


def fill(file, *, leaving=0):
    with file.open("ab", buffering=0) as stream, pytest.raises(OSError) as full:
        while True:
            stream.write(bytes(2**20))
    assert full.value.errno == errno.ENOSPC
    os.truncate(file, file.stat().st_size - leaving)


@pytest.mark.parametrize("kind", WORKERS)
def test_a_full_disk_is_refused_clearly_and_loses_nothing(cleanup, tmp_path, kind):
    disk = SmallDisk(cleanup, tmp_path / "data", megabytes=64)
    site = Site(cleanup, tmp_path, workers=min(WORKERS[kind], 1), disk=disk, lease_seconds=60).start()
    http, filler = site.http, disk.root / "filler"
    kept, spare = (Tone().check(http, Tone().submit(http)) for _ in range(2))
    upload, before = new_upload(site), stored_files(disk.root)

    sketches = {path for path in before if path.name.startswith("sketch-")}
    fill(filler, leaving=len(BODY) - sum(map(size_of, sketches)))  # in all, less than the body and the server's reserve
    refused(http.post(RAW, content=BODY), 507)
    refused(http.post(RAW, content=iter([BODY])), 507)  # of unknown length, so it fails half-way
    refused(send_the_rest(site, upload), 507)
    assert stored_files(disk.root) == before - sketches

    held = hold(site)
    fill(filler)  # to the last byte, as another program might
    refused(http.post("/v1/jobs", json={"dataset": kept["dataset"], "spec": Tone().spec}), 507)
    held.child.resume()
    until(lambda: f"job={held.job} failed" in held.worker.output())
    Tone().check(http, kept["id"])

    filler.unlink()
    failed = http.job(held.job, wait=120)
    assert (failed["status"], failed["error"]["type"]) == ("failed", "urn:hhodmd:disk-full")
    assert http.delete(f"/v1/jobs/{spare['id']}").status_code == 204
    LASTING.check(http, http.submit(failed["dataset"], spec=LASTING.spec)["id"])
    assert_resumes(site, upload)
    assert not list(disk.root.glob("*/*/attempt-*"))
