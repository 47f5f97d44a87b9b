"""The broker and the database fail."""

import signal

import pytest

from hhodmd.server import embedded
from hhodmd_store.broker import TASK
from hhodmd_store.settings import Settings
from tests.ops.conftest import LASTING, hold
from tests.ops.processes import is_gone, until
from tests.ops.site import caller
from tests.ops.work import Tone
from tests.server.conftest import refused

QUEUE = "hhodmd"


def pids(site):
    return [server.pid for server in site.servers]


def test_jobs_are_accepted_while_redis_is_down_and_run_when_it_is_back(lab):
    before, held = pids(lab), hold(lab)
    lab.redis.kill()
    accepted = Tone(20).submit(lab.http)
    assert lab.readiness() | {"workers": 2} == {"ready": False, "database": True, "broker": False, "workers": 2}
    lab.start()
    Tone(20).check(lab.http, accepted)  # the held job's worker is busy, so the other one must have reconnected
    held.child.resume()
    LASTING.check(lab.http, held.job)
    assert pids(lab) == before


def test_jobs_whose_messages_are_flushed_still_run(lab):
    before = pids(lab)
    until(lambda: not lab.computing())
    for worker in lab.workers:
        worker.freeze()
    until(lambda: lab.redis.client.info("clients")["blocked_clients"] == 0)
    job = Tone().submit(lab.http)
    until(lambda: lab.redis.client.llen(QUEUE))
    lab.redis.client.flushall()
    for worker in lab.workers:
        worker.thaw()
    Tone().check(lab.http, job)
    assert pids(lab) == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shut down", "crashed"])
def test_a_job_that_ends_while_postgresql_is_down_is_kept(lab, how):
    before, held = pids(lab), hold(lab)
    lab.postgres.stop(how)
    refused(answer := lab.http.get(f"/v1/jobs/{held.job}"), 503)
    assert answer.headers["retry-after"]
    assert lab.readiness()["database"] is False
    held.child.resume()
    until(lambda: is_gone(held.child))
    LASTING.check(lab.start().http, held.job)
    Tone(20).check(lab.http, Tone(20).submit(lab.http))
    assert pids(lab) == before


def test_a_message_delivered_again_starts_nothing(lab):
    held = hold(lab)

    def deliver_again():
        for job in (held.job, held.job, "no such job"):
            lab.store.broker.celery.send_task(TASK, (job,))
        until(lambda: not lab.redis.client.llen(QUEUE))

    deliver_again()
    assert [child for _, child in lab.computing()] == [held.child]
    held.child.resume()
    finished = LASTING.check(lab.http, held.job)
    deliver_again()
    Tone(20).check(lab.http, Tone(20).submit(lab.http))
    assert lab.http.job(held.job) == finished
    assert finished["attempts"] == 1


def test_a_message_delivered_again_in_memory_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    settings = Settings(data_dir=tmp_path / "data", database_url=None, broker_url="memory://", worker_jobs=2)
    with embedded(settings) as server, caller(server.url, server.key) as http:
        job = LASTING.submit(http)
        until(lambda: server.store.broker.wake(job) or http.job(job)["finished_at"])
        finished = LASTING.check(http, job)
        server.store.broker.wake(job)
        Tone(20).check(http, Tone(20).submit(http))
        assert http.job(job) == finished
        assert finished["attempts"] == 1
