"""The rules that keep jobs and files safe, tried on the store itself, where every interleaving can be staged."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, select, text, update

from hhodmd_engine import Description, HhodmdError
from hhodmd_store import datasets, health, housekeeping, intake, jobs, leases, sketches, uploads, users
from hhodmd_store.access import Idempotency
from hhodmd_store.documents import ImportRequest, JobRequest, LiveRequest
from hhodmd_store.memory_pool import MemoryPool
from hhodmd_store.problems import Refusal, problem
from hhodmd_store.settings import Settings
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow, Row, TrashRow, UploadRow, WorkerRow
from hhodmd_store.together import together
from tests.server.conftest import stored_files
from tests.server.running import npy
from tests.support import wave

DAY = 86_400


def open_store(folder, **settings):
    return closing(Store(Settings(data_dir=folder, **{"database_url": None, "broker_url": "memory://"} | settings)))


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        yield store


def add_dataset(store, user="alice", body=None):
    users.add_user(store, user)
    with store.files.scratch(user) as staged:
        (staged / "source").write_bytes(body or npy(wave()))
        row = DatasetRow(owner=user, filename="wave")
        return intake.admit(store, row, staged, Description(dt=1), Idempotency(None, None)).id


def submit(store, dataset, user="alice", key=None):
    return jobs.submit(store, user, JobRequest(dataset=dataset), key).id


def write_result(store, attempt, content):
    (folder := leases.attempt_folder(store, attempt)).mkdir(parents=True)
    (folder / "result.npz").write_text(content)


def change(store, table, **values):
    with store.writing() as session:
        session.execute(update(table).values(**values))


def expire_leases(store):
    with store.reading() as session:
        running = session.scalars(select(JobRow).filter_by(status="running")).all()
    for job in running:
        leases.release(store, job, "its worker stopped answering", only_if_silent=True)


def test_the_migrations_build_the_tables(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_a_database_from_a_later_release_is_refused(store):
    with store.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(HhodmdError, match="later release"):
        Store(store.settings)


def test_racing_workers_claim_each_job_once(store):
    dataset = add_dataset(store)
    submitted = [submit(store, dataset) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        claimed = [job.id for job in pool.map(lambda _: leases.claim(store), range(20)) if job]
    assert sorted(claimed) == submitted


def test_racing_retries_make_one_job(store):
    dataset = add_dataset(store)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: submit(store, dataset, key="once"), range(12)))) == 1


def test_users_take_turns(store):
    for user, count in (("alice", 4), ("bob", 2), ("carol", 1)):
        dataset = add_dataset(store, user)
        for _ in range(count):
            submit(store, dataset, user)
    order = []
    while job := leases.claim(store):
        order.append(job.owner)
        leases.fail(store, job, problem("limit", "Enough."))
    assert order == ["alice", "bob", "carol", "alice", "bob", "alice", "alice"]


def test_small_jobs_overtake_a_large_one_only_while_it_loses_nothing(store):
    store.memory_pool = MemoryPool("machine", 100)
    for user, needs in (("alice", [60]), ("bob", [70]), ("carol", [20, 20])):
        dataset = add_dataset(store, user)
        for memory in needs:
            job = submit(store, dataset, user)
            with store.writing() as session:
                session.get_one(JobRow, job).memory = memory
    first, second = leases.claim(store), leases.claim(store)
    assert (first.owner, second.owner, leases.claim(store)) == ("alice", "carol", None)
    leases.fail(store, first, problem("limit", "Enough."))
    assert leases.claim(store).owner == "bob"
    store.memory_pool = MemoryPool("a machine too small for it", 10)
    assert leases.claim(store).owner == "carol"


def test_the_api_takes_the_memory_limit_of_its_workers_unless_it_has_its_own(store):
    with open_store(store.files.root, job_memory_limit="9TB") as worker:
        health.check_in(worker, "large")
    with open_store(store.files.root, job_memory_limit="1GB") as strict:
        assert (health.job_memory_limit(store), health.job_memory_limit(strict)) == (9e12, 1e9)


def test_a_small_worker_leaves_a_large_job_to_a_large_one_while_that_lives(store):
    large, modest = submit(store, add_dataset(store)), submit(store, add_dataset(store, "bob"), "bob")
    with store.writing() as session:
        session.get_one(JobRow, large).memory = 8 * 10**12
    with open_store(store.files.root, job_memory_limit="9TB") as worker:
        health.check_in(worker, "large")
    leases.fail(store, claimed := leases.claim(store), problem("limit", "Enough."))
    assert (claimed.id, leases.claim(store)) == (modest, None)
    change(store, WorkerRow, seen_at=0)
    assert leases.claim(store).id == large


def test_sketches_take_a_tenth_of_the_disk_and_the_least_used_go_first(store):
    homes = [store.files.dataset(add_dataset(store)) / "cache" for _ in range(3)]
    for home in homes:
        (home / ".partial-x").mkdir(parents=True)
        with (home / "sketch-0.npz").open("wb") as sparse:
            sparse.truncate(shutil.disk_usage(home).total // 25)
    submit(store, homes[0].parent.name)
    leases.claim(store)
    housekeeping.tidy(store)
    kept = [sorted(path.name for path in home.iterdir()) for home in homes]
    assert kept == [[".partial-x", "sketch-0.npz"], [], ["sketch-0.npz"]]
    sketches.evict(store.files, float("inf"))


def test_a_stale_attempt_can_change_nothing(store):
    job = submit(store, add_dataset(store))
    stale = leases.claim(store)
    leases.LeaseWatch(store).release_expired()
    assert leases.heartbeat(store, stale, "sketching", 0.5)
    leases.release(store, stale, "it was silent until just now", only_if_silent=True)
    assert leases.heartbeat(store, stale, "sketching", 0.5)
    expire_leases(store)
    fresh = leases.claim(store)
    write_result(store, stale, "stale")
    write_result(store, fresh, "fresh")

    assert not leases.heartbeat(store, stale, "sketching", 0.5)
    assert not leases.succeed(store, stale, None)
    leases.fail(store, stale, problem("limit", "Too late."))
    assert leases.succeed(store, fresh, None)
    assert not leases.succeed(store, fresh, None)
    housekeeping.empty_trash(store)
    assert (jobs.get(store, "alice", job).status, store.files.result(job).read_text()) == ("succeeded", "fresh")
    assert [path.name for path in store.files.job(job).iterdir()] == ["output"]


def test_a_cancelled_job_stays_cancelled(store):
    job = submit(store, add_dataset(store))
    attempt = leases.claim(store)
    write_result(store, attempt, "late")
    jobs.cancel(store, "alice", job)
    assert not leases.succeed(store, attempt, None)
    assert jobs.get(store, "alice", job).status == "cancelled"


def test_deaths_count_against_a_job_and_hand_backs_do_not(store):
    job = submit(store, add_dataset(store))
    for reason in (None, None, None, "it died", "it died", "it was killed by SIGSEGV"):
        leases.release(store, leases.claim(store), reason)
    failed = jobs.get(store, "alice", job).document()
    assert (failed.status, failed.attempts, failed.error.kind) == ("failed", 6, "crashed")
    assert "SIGSEGV" in failed.error.detail


def test_jobs_wait_for_a_conversion_and_share_its_failure(store):
    job = submit(store, add_dataset(store, body=b"t,u\n"))
    conversion = leases.claim(store)
    assert (conversion.kind, leases.claim(store)) == ("conversion", None)
    assert [row.id for row in jobs.page(store, "alice").rows] == [job]
    leases.fail(store, conversion, problem("invalid-data", "No rows."))
    assert jobs.get(store, "alice", job).error["detail"] == "No rows."


def test_a_file_that_keeps_killing_its_reader_is_bad_data(store):
    dataset = add_dataset(store, body=b"t,u\n")
    while conversion := leases.claim(store):
        leases.release(store, conversion, "its process was killed by SIGSEGV")
    error = datasets.get(store, "alice", dataset).document().error
    assert (error.status, "SIGSEGV" in error.detail) == (422, True)


def test_a_dataset_whose_commit_fails_leaves_no_orphan(store):
    def fail_once_moved(_):
        if any((store.files.root / "datasets").iterdir()):
            raise OSError("power cut")

    event.listen(store.database.engine, "commit", fail_once_moved)
    with pytest.raises(OSError, match="power cut"):
        add_dataset(store)
    event.remove(store.database.engine, "commit", fail_once_moved)
    kept = add_dataset(store)
    change(store, TrashRow, due=0)
    housekeeping.empty_trash(store)
    assert list((store.files.root / "datasets").iterdir()) == [store.files.dataset(kept)]


def test_only_abandoned_files_are_cleared(store):
    add_dataset(store)
    change(store, DatasetRow, used_at=0)
    (store.files.root / "datasets" / "of-another-database").mkdir()
    finished, active, abandoned = (uploads.create(store, "alice", length, "a", "") for length in (0, 9, 9))
    (store.files.tmp / "active").mkdir()
    (left := store.files.tmp / "left").mkdir()
    for path in (left, store.files.upload(finished.id), store.files.upload(abandoned.id)):
        os.utime(path, (0, time.time() - 2 * DAY))
    before = stored_files(store.files.root)
    housekeeping.tidy(store)
    assert before - stored_files(store.files.root) == {left, store.files.upload(abandoned.id)}
    assert [row.id for row in uploads.page(store, "alice", cursor=None, limit=9).rows] == [active.id, finished.id]


def test_retention_removes_what_is_old_and_not_in_use(store):
    old, needed = add_dataset(store), add_dataset(store)
    done = jobs.cancel(store, "alice", submit(store, old)).id
    change(store, JobRow, finished_at=time.time() - 8 * DAY)
    queued = submit(store, needed)
    change(store, DatasetRow, used_at=time.time() - 8 * DAY)
    recent = add_dataset(store)
    with closing(Store(store.settings.model_copy(update={"retention_days": 7}))) as strict:
        housekeeping.tidy(strict)
    assert [row.id for row in datasets.page(store, "alice").rows] == [recent, needed]
    assert [row.id for row in jobs.page(store, "alice").rows] == [queued]
    assert not store.files.dataset(old).exists()
    with pytest.raises(Refusal):
        jobs.get(store, "alice", done)


def test_an_upload_that_nobody_imports_expires(store):
    users.add_user(store, "alice")
    upload = uploads.create(store, "alice", 0, "a", "")
    assert uploads.document(store, upload).expires_at.timestamp() == pytest.approx(time.time() + 7 * DAY, abs=600)
    os.utime(store.files.upload(upload.id), (0, time.time() - 8 * DAY))
    for kept_from, left in ((time.time(), 1), (0, 0)):  # first as just after an upgrade
        change(store, UploadRow, kept_from=kept_from)
        housekeeping.tidy(store)
        assert len(uploads.page(store, "alice", cursor=None, limit=9).rows) == left
    assert not store.files.upload(upload.id).exists()


@pytest.mark.parametrize(
    ("asked", "digest"),
    [
        (
            JobRequest(dataset="a", spec={"d": 3, "snapshots": [1, 50]}, name="é", tags=[]),
            "d3ee4c288c4271fb60f4987f1cb77cceef4bf3b856e5a6daaf1f816253ec696e",
        ),
        (
            LiveRequest(shape=[2, 3], description={"dt": 1e-3, "names": ["T", "é"]}),
            "9dc798774c625bfc1c278d1e25e7410067a0e6e125820183154d70614c18d8c8",
        ),
        (
            ImportRequest(upload="a", description={"times": [0, 1e-7]}),
            "dfa43cdbd0c8f0bb5bf86809b5f14a8a672d3f141e9c0014b63b4ffef425fe22",
        ),
    ],
)
def test_a_request_has_the_digest_that_the_first_release_stored(asked, digest):
    assert Idempotency.of("key", asked).request_digest == digest


def test_later_fields_tell_requests_apart():
    asked = [{}, {"tags": ["a"]}, {"parameters": {"a": 1}}, {"spec": {"track": True}}, {"spec": {"clusters": 2}}]
    asked += [{"spec": {"snapshots": [0.0, end]}} for end in (1.0, 2.0)]
    assert len({Idempotency.of("key", JobRequest(dataset="a", **each)) for each in asked}) == len(asked)


def test_what_stays_together_is_bounded_for_thousands_of_variables():
    names = [f"v{number}" for number in range(10_000)]
    runs = [[names[:5000], *(names[5000 + first :: count] for first in range(count))] for count in (100, 99)]
    found = together([*runs, [], [["other"], ["another"]]])
    assert (found.runs, found.groups[0].size, len(found.groups[0].variables)) == (3, 5000, 100)
    assert (len(found.groups), len(found.shares), found.omitted) == (100, 100, 10_002 - 5099)
    assert together([[["a"], ["b"]], [["c", "d"]]]).shares == [[1, None, None], [None, 1, 0], [None, 0, 1]]
