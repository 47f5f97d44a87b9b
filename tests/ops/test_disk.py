"""Users share the disk, and cached sketches take only what nobody else wants."""

import numpy as np
import pytest

from hhodmd_store import users
from hhodmd_store.files import size_of
from tests.ops.conftest import hold
from tests.ops.processes import SmallDisk, until
from tests.ops.site import Site, caller
from tests.ops.test_files import RAW, TUS, fill
from tests.ops.work import Tone
from tests.server.conftest import refused
from tests.server.running import npy

MEGABYTE = npy(np.zeros((1310, 100)))


def user(site, cleanup, name):
    return cleanup.enter_context(caller(site.url, site.command("keys", "create", name).strip()))


def upload_until_refused(http):
    """The datasets, and the refusal."""
    datasets = []
    while (answer := http.post(RAW, content=MEGABYTE)).status_code == 201:
        datasets.append(answer.json()["id"])
    return datasets, refused(answer, 507)


def add_sketch(home, size, name="sketch-0.npz"):
    (sketch := home / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
    sketch.write_bytes(bytes(size))
    return sketch


def test_a_lone_user_gets_the_disk_and_one_of_several_leaves_some(cleanup, tmp_path):
    disk = SmallDisk(cleanup, tmp_path / "data", megabytes=64)
    site = Site(cleanup, tmp_path, disk=disk).start()
    alice = user(site, cleanup, "alice")
    home = disk.root / "datasets" / alice.upload(Tone().values())["id"]
    sketch = add_sketch(home, 5 * 2**20)
    datasets, reason = upload_until_refused(alice)
    assert (len(datasets) >= 56, sketch.exists(), "no disk space" in reason) == (True, False, True)

    for dataset in datasets[40:]:
        alice.delete(f"/v1/datasets/{dataset}").raise_for_status()
    bob = user(site, cleanup, "bob")
    assert "kept for the other users" in upload_until_refused(alice)[1]
    refused(alice.post(RAW, content=iter([MEGABYTE] * 8)), 507)
    refused(alice.post("/v1/uploads", headers=TUS | {"Upload-Length": str(8 * 2**20)}), 507)
    assert len(upload_until_refused(bob)[0]) >= 8
    carol = user(site, cleanup, "carol")
    Tone().check(carol, Tone().submit(carol))


def test_a_job_that_meets_a_full_disk_gets_the_space_of_the_sketches(cleanup, tmp_path):
    disk = SmallDisk(cleanup, tmp_path / "data", megabytes=64)
    site = Site(cleanup, tmp_path, workers=1, disk=disk).start()
    home = disk.root / "datasets" / site.http.upload(Tone().values())["id"]
    held = hold(site)
    sketch = add_sketch(home, 6 * 2**20)
    fill(disk.root / "filler")
    held.child.resume()
    assert Tone().check(site.http, held.job)["attempts"] == 1
    assert not sketch.exists()


def test_sketches_stay_within_what_the_quota_leaves(embedded, cleanup):
    http = cleanup.enter_context(caller(embedded.url, users.create_key(embedded.store, "sketcher")))
    values = np.tile(Tone().values()[:, :200], (20, 1))
    dataset = http.upload(values)["id"]
    cache = embedded.store.files.dataset(dataset) / "cache"

    def run(start):
        assert http.run(dataset, d=2, svd_tol=1e-2, snapshots=[start, None])["status"] == "succeeded"

    run(0)
    sketch, used = size_of(cache), http.get("/v1/me").json()["storage_used"]
    result = used - http.get(f"/v1/datasets/{dataset}").json()["size"]
    users.set_quota(embedded.store, "sketcher", quota := used + 4 * result + sketch * 3 // 2)
    for start in range(1, 5):
        before = http.get("/v1/me").json()["storage_used"]
        run(start)
        assert 0 < size_of(cache) <= quota - before
    assert size_of(cache) < 4 * sketch


@pytest.mark.parametrize("ending", ["cancelled", "child killed", "server killed"])
def test_a_half_written_sketch_goes_with_its_job(embedded, ending):
    held = hold(embedded)
    home = embedded.store.files.dataset(embedded.http.job(held.job)["dataset"])
    partial = add_sketch(home, 1000, ".partial-x/sketch-0.npz").parent
    if ending == "cancelled":
        embedded.http.post(f"/v1/jobs/{held.job}/cancel")
    else:
        if ending == "server killed":
            held.worker.kill()
        held.child.kill()
        Tone().check(embedded.start().http, held.job)
    until(lambda: not partial.exists())
