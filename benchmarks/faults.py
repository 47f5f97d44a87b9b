"""What the soak does to a site while it computes."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from hhodmd_store import users
from tests.ops.host import idle_connections, out_of_descriptors
from tests.ops.processes import until
from tests.ops.site import LEASE_SECONDS, Site, caller
from tests.ops.work import Tone
from tests.server.conftest import refused
from tests.server.running import Caller, npy

Fault = Callable[[Site, random.Random], None]
HOUR = 3600


def kill_child(site: Site, dice: random.Random) -> None:
    with suppress(IndexError, psutil.NoSuchProcess):  # its job ended just now
        dice.choice(site.computing())[1].kill()


def kill_worker(site: Site, dice: random.Random) -> None:
    dice.choice(site.workers).kill()


def terminate_worker(site: Site, dice: random.Random) -> None:
    dice.choice(site.workers).stop(signal.SIGTERM)


def freeze_worker(site: Site, dice: random.Random) -> None:
    dice.choice(site.workers).freeze()
    time.sleep(1.5 * LEASE_SECONDS)


def kill_api(site: Site, dice: random.Random) -> None:
    site.api.kill()


def kill_redis(site: Site, dice: random.Random) -> None:
    site.redis.kill()
    time.sleep(dice.uniform(0, 3))


def flush_redis(site: Site, dice: random.Random) -> None:
    site.redis.client.flushall()


def crash_postgresql(site: Site, dice: random.Random) -> None:
    site.postgres.stop(signal.SIGQUIT)
    time.sleep(dice.uniform(0, 1.5 * LEASE_SECONDS))


def repeat_messages(site: Site, dice: random.Random) -> None:
    for job in site.sql("SELECT id FROM jobs ORDER BY id DESC LIMIT 20"):
        site.store.broker.wake(job)


def step_clock_forward(site: Site, dice: random.Random) -> None:
    site.clock.step(2 * HOUR)
    time.sleep(1)


def step_clock_back_as_a_worker_dies(site: Site, dice: random.Random) -> None:
    kill_worker(site, dice)
    site.clock.step(-2 * HOUR)


def open_idle_connections(site: Site, dice: random.Random) -> None:
    with idle_connections(site.http.base_url.port, 1100):
        time.sleep(dice.uniform(1, 3))


def exhaust_descriptors(site: Site, dice: random.Random) -> None:
    with out_of_descriptors(dice.choice(site.servers)):
        time.sleep(dice.uniform(1, 3))


def abandon_animations(site: Site, dice: random.Random) -> None:
    with visitor(site) as http:
        job = Tone().check(http, Tone().submit(http))["id"]
        key = f"Authorization: {http.headers['authorization']}"
        head = f"GET /v1/jobs/{job}/figures/animation HTTP/1.1\r\nHost: x\r\n{key}\r\n\r\n"
        with idle_connections(site.http.base_url.port, 20, head):
            http.get(f"/v1/jobs/{job}/exports/modes.csv").raise_for_status()


def cancel_while_sketching(site: Site, dice: random.Random) -> None:
    """Its sketch takes 18 MB."""
    with visitor(site) as http:
        dataset = http.upload(np.random.default_rng(0).standard_normal((1600, 1500), "f4"))["id"]
        job, cache = http.submit(dataset)["id"], site.files / "datasets" / dataset / "cache"
        while not (any(cache.glob("*")) or http.job(job)["finished_at"]):
            pass
        http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
        until(lambda: not any(cache.glob(".partial-*")))


def send_spoiling_times(site: Site, dice: random.Random) -> None:
    with visitor(site) as http:
        run = http.post("/v1/datasets/live", json={"shape": [1]}).headers["location"]
        http.put(f"{run}/snapshots/0?times=1,2,3,4", content=bytes(32)).raise_for_status()
        refused(http.put(f"{run}/snapshots/4?times={dice.choice(['0', '1e300'])}", content=bytes(8)), 422, "times")
        http.post(f"{run}/seal").raise_for_status()


def take_the_disk(site: Site, dice: random.Random) -> None:
    """One user uploads until refused, and keeps it all while the others' jobs finish."""
    with visitor(site) as http:
        body = npy(np.zeros((10_000, 100)))
        while (answer := http.post("/v1/datasets?dt=1", content=body)).status_code == 201:
            pass
        refused(answer, 507)
        until(lambda: not site.sql("SELECT id FROM jobs WHERE finished_at IS NULL"))


@contextmanager
def visitor(site: Site) -> Iterator[Caller]:
    """A user who is then revoked, and whose storage the administrator frees."""
    with caller(site.url, users.create_key(site.store, "visitor")) as http:
        yield http
    users.revoke_keys(site.store, "visitor")
    site.command("users", "purge", "visitor", "--yes")


# These may interrupt no job at all.
HARMLESS = [
    *(step_clock_forward, open_idle_connections, exhaust_descriptors),
    *(abandon_animations, cancel_while_sketching, send_spoiling_times, take_the_disk),
]
_DEADLY = [kill_child, kill_worker, terminate_worker, freeze_worker, step_clock_back_as_a_worker_dies]
EMBEDDED = [fault for fault in (*_DEADLY, *HARMLESS) if fault is not take_the_disk]
LAB = [*_DEADLY, *HARMLESS, kill_api, kill_redis, flush_redis, crash_postgresql, repeat_messages]
