"""Our own processes die, freeze and are told to stop. The `site` fixture also checks that no job ended twice."""

import signal
import time

import psutil
import pytest

from tests.ops.conftest import LASTING, hold
from tests.ops.processes import is_gone, until
from tests.ops.site import LEASE_SECONDS
from tests.ops.work import Tone, stuck_in_lapack


def test_a_killed_child_is_replaced(site):
    held = hold(site)
    held.child.kill()
    assert LASTING.check(site.http, held.job)["attempts"] >= 2


def test_a_job_that_keeps_killing_its_process_fails_with_the_reason(site):
    job = LASTING.submit(site.http)
    for _ in range(3):
        _, child = until(site.computing)[0]
        child.kill()
        until(lambda child=child: not child.is_running())
    failed = site.http.job(job, wait=120)
    assert (failed["status"], failed["attempts"], failed["error"]["type"]) == ("failed", 3, "urn:hhodmd:crashed")
    assert "killed by SIGKILL" in failed["error"]["detail"]
    Tone().check(site.http, Tone().submit(site.http))


def test_a_killed_fork_server_is_replaced(embedded):
    held = hold(embedded)
    held.child.parent().kill()
    held.child.resume()
    LASTING.check(embedded.http, held.job)
    Tone().check(embedded.http, Tone().submit(embedded.http))


def test_a_job_keeps_its_lease_while_the_fork_server_is_slow_to_answer(lab, cleanup):
    with cleanup:
        for helper in (each for worker in lab.workers for each in psutil.Process(worker.pid).children()):
            helper.suspend()
            cleanup.callback(helper.resume)
        job = Tone().submit(lab.http)
        until(lambda: lab.sql("SELECT heartbeats FROM jobs WHERE id = :id", id=job)[0] >= 3)
        assert not lab.computing()
    assert Tone().check(lab.http, job)["attempts"] == 1


def test_running_and_queued_jobs_outlive_their_killed_worker(site):
    held = hold(site)
    later = Tone(20).submit(site.http)
    held.worker.kill()
    held.child.resume()
    if held.worker is site.api:  # in a lab, the other worker takes over
        site.start()
    assert LASTING.check(site.http, held.job)["attempts"] >= 2
    Tone(20).check(site.http, later)


def test_no_process_outlives_a_killed_worker(embedded):
    job, worker, child = stuck_in_lapack(embedded)
    family = psutil.Process(worker.pid).children(recursive=True)
    worker.kill()
    assert_stops_computing(child)
    until(lambda: all(map(is_gone, family)))
    embedded.start().http.post(f"/v1/jobs/{job}/cancel")


def test_a_job_finishes_while_the_api_is_dead(lab):
    held = hold(lab)
    lab.api.kill()
    held.child.resume()
    until(lambda: lab.endings()[held.job])
    LASTING.check(lab.start().http, held.job)


def test_sigterm_hands_the_job_back_without_blaming_it(site):
    held = hold(site)
    assert held.worker.stop(signal.SIGTERM) == 0
    until(lambda: is_gone(held.child))
    assert site.sql("SELECT id FROM jobs WHERE status = 'running' AND attempt = 1") == []
    if held.worker is site.api:
        site.start()
    assert LASTING.check(site.http, held.job)["attempts"] >= 2
    assert site.sql("SELECT interruptions FROM jobs WHERE id = :job", job=held.job) == [0]


def test_a_worker_frozen_past_its_lease_cannot_replace_the_result(lab):
    held = hold(lab)
    held.worker.freeze()
    held.child.resume()  # it finishes, and its report waits for the frozen worker
    finished = LASTING.check(lab.http, held.job)
    written = lab.store.files.result(held.job).stat()
    held.worker.thaw()
    until(lambda: any(f"job={held.job} {verdict}" in held.worker.output() for verdict in ("stopped", "was not")))
    assert finished["attempts"] >= 2
    assert LASTING.check(lab.http, held.job) == finished
    assert lab.store.files.result(held.job).stat().st_ino == written.st_ino


def test_a_laptop_that_slept_past_the_lease_finishes_its_job(embedded):
    held = hold(embedded)
    with embedded.store.writing():  # so that it cannot be frozen in mid-write
        held.worker.freeze()
    time.sleep(LEASE_SECONDS + 0.5)  # the fault itself, and no wait for anything: longer would do as well
    held.child.resume()
    held.worker.thaw()
    assert LASTING.check(embedded.http, held.job)["attempts"] == 1


def test_cancel_stops_a_job_inside_lapack(site):
    job, _, child = stuck_in_lapack(site)
    assert site.http.post(f"/v1/jobs/{job}/cancel").json()["status"] == "cancelled"
    assert_stops_computing(child)
    Tone().check(site.http, Tone().submit(site.http))


def assert_stops_computing(child):
    """Judged by its own processor time, which a busy machine does not stretch."""
    try:
        began = child.cpu_times().user
        until(lambda: is_gone(child) or child.cpu_times().user > began + 2)
    except psutil.NoSuchProcess:
        return
    if not is_gone(child):
        child.kill()
        pytest.fail("It computed for another 2 s.")
