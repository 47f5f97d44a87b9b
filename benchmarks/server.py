"""The server under a lab's load: more workers, many clients, a long history, and a cancel."""

import statistics
import sys
import time
import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
from sqlalchemy import insert

from benchmarks.harness import Bench, Row
from hhodmd_store import users
from hhodmd_store.tables import JobRow, new_id
from tests.ops.processes import PATIENCE, is_gone, until
from tests.ops.site import Site, caller, running_site
from tests.ops.work import Tone, stuck_in_lapack

CLIENTS = 50


def rows(bench: Bench) -> Iterator[Row]:
    for name, workers in (("embedded", 0), ("lab", 2)):
        with running_site(bench.folder / name, workers=workers, lease_seconds=20) as site:
            for page, ratio, seconds in long_history(site, 1000 if bench.quick else 100_000):
                yield Row("HTTP", f"{name}: {page} of 100,000 jobs", ratio, "x with 100 jobs", 2, seconds)
            yield Row("HTTP", f"{name}: cancel inside LAPACK, worst of 3", cancel_seconds(site), "s", 2)
            errors, requests, seconds = crowd(site, rounds=1 if bench.quick else 4)
            work = f"{name}: {CLIENTS} clients uploading and polling, {requests:,} requests"
            yield Row("HTTP", work, errors, "errors", 0, seconds)
            if workers:
                two = queue_seconds(site, 2 if bench.quick else 20)
                site.workers[1].stop()
                one = queue_seconds(site, 2 if bench.quick else 20)
                yield Row("HTTP", "lab: a queue on two one-thread workers", two / one, "x one worker", 1 / 1.7, two)


def queue_seconds(site: Site, count: int) -> float:
    """From the first submission to the last result, for jobs of about a second."""
    tone = Tone(fits=70)
    datasets = [site.http.upload(tone.values())["id"] for _ in range(count)]
    began = time.perf_counter()
    jobs = [site.http.submit(dataset, spec=tone.spec)["id"] for dataset in datasets]
    for job in reversed(jobs):
        site.http.job(job, wait=600)
    seconds = time.perf_counter() - began
    for job in jobs:
        tone.check(site.http, job)
    return seconds


def crowd(site: Site, rounds: int) -> tuple[int, int, float]:
    """Errors, requests and seconds. Each client is a user who polls ten times a second, and never retries."""
    answers: list[httpx.Response] = []

    def visit(key: str) -> int:
        errors = 0
        with caller(site.url, key, event_hooks={"response": [answers.append]}) as http:
            for _ in range(rounds):
                try:
                    job, deadline = Tone().submit(http), time.monotonic() + PATIENCE
                    while not http.job(job)["finished_at"] and time.monotonic() < deadline:
                        time.sleep(0.1)
                    Tone().check(http, job)
                except (AssertionError, httpx.HTTPError) as error:
                    print(repr(error), file=sys.stderr)
                    errors += 1
        return errors

    keys = [users.create_key(site.store, f"user-{number}") for number in range(CLIENTS)]
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        errors = sum(clients.map(visit, keys))
    return errors, len(answers), time.perf_counter() - began


def long_history(site: Site, count: int) -> Iterator[tuple[str, float, float]]:
    """For each kind of page, its time with `count` jobs as a multiple of that with 100, and in seconds."""
    oldest = store_jobs(site, 100)
    pages = {
        "the first page": "/v1/jobs",
        "the last page": f"/v1/jobs?cursor={oldest[50]}",
        "a page by status": "/v1/jobs?status=succeeded",
    }
    few = {page: page_seconds(site, path) for page, path in pages.items()}
    store_jobs(site, count - 100)
    for page, path in pages.items():
        many = page_seconds(site, path)
        yield page, many / few[page], many


def store_jobs(site: Site, count: int) -> list[str]:
    """Rows alone, all of one user, and every tenth shared. Returns their ids, oldest first."""
    same = {"owner": users.ADMIN, "kind": "analysis", "status": "succeeded", "filename": "a.npy", "spec": Tone().spec}
    same |= {"dataset_id": new_id(), "finished_at": time.time()}
    jobs = [same | {"id": new_id(), "shared": number % 10 == 0} for number in range(count)]
    with site.store.writing() as session:
        session.execute(insert(JobRow), jobs)
    return sorted(job["id"] for job in jobs)


def page_seconds(site: Site, path: str) -> float:
    if len(site.http.get(path).raise_for_status().json()["items"]) != 50:
        raise RuntimeError(f"{path} is not a full page")
    return statistics.median(timeit.repeat(partial(site.http.get, path), number=1, repeat=100))


def cancel_seconds(site: Site) -> float:
    """From sending the request until the computing process is gone."""
    seconds = []
    for _ in range(3):
        job, _, child = stuck_in_lapack(site)
        began = time.perf_counter()
        site.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
        until(partial(is_gone, child))
        seconds.append(time.perf_counter() - began)
    return max(seconds)
