"""Runs jobs on a server of its own while breaking its parts at random, and checks every result.

The seed fixes the jobs and the faults; what a fault happens to interrupt is up to the scheduler.
"""

import argparse
import random
import re
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.faults import EMBEDDED, HARMLESS, LAB, Fault
from hhodmd import Client
from hhodmd_store import users
from tests.ops.host import FEW_DESCRIPTORS, Clock
from tests.ops.processes import PATIENCE, SmallDisk, until
from tests.ops.site import Site, caller
from tests.ops.work import Tone
from tests.support import DT

USERS = ("ada", "bo", "cy")


class Soak:
    def __init__(self, site: Site, seed: int, jobs: int, faults: int) -> None:
        self.site, self.seed = site.record_endings(), seed
        self.keys = [users.create_key(site.store, name) for name in USERS]
        dice, kinds = random.Random(seed), LAB if site.postgres else EMBEDDED
        self.tones = [Tone(5 + 100 * number / jobs, fits=dice.randint(1, 30)) for number in range(jobs)]
        self.faults: list[Fault] = [kinds[number % len(kinds)] for number in range(faults)]
        dice.shuffle(self.faults)
        self.submitted: list[Future[str]] = []

    def run(self) -> list[str]:
        """What went wrong. Each fault meets its own share of the jobs, on their way in or being computed."""
        wrong = []
        with ThreadPoolExecutor(len(USERS)) as senders:
            for number, fault in enumerate(self.faults, 1):
                dice = random.Random(f"{self.seed} {number}")
                until(lambda: self.backlog() <= 2 * len(USERS))
                for job in range(first := len(self.submitted), len(self.tones) * number // len(self.faults)):
                    self.submitted.append(senders.submit(self.submit, job))
                until(lambda: self.site.computing() or not self.backlog())
                time.sleep(dice.uniform(0, 0.2))
                print(f"fault {number}: {fault.__name__}, with {self.backlog()} job(s) unfinished", flush=True)
                fault(self.site, dice)
                self.site.start()
                if fault in HARMLESS:
                    wrong += [f"{fault.__name__} interrupted job {job}" for job in self.interrupted(first)]
        until(lambda: not self.backlog())
        return [*wrong, *filter(None, map(self.wrong_with, range(len(self.tones)))), *self.wrong_overall()]

    def interrupted(self, first: int) -> set[str]:
        """Of the jobs from number `first` on, once they have ended."""
        until(lambda: not self.backlog())
        sent = {future.result() for future in self.submitted[first:]}
        return sent & set(self.site.sql("SELECT id FROM jobs WHERE interruptions > 0"))

    def backlog(self) -> int:
        with self.site.store.reading() as session:  # which waits for no frozen or busy writer
            active = "SELECT count(*) FROM jobs WHERE kind = 'analysis' AND finished_at IS NULL"
            stored = session.connection().exec_driver_sql(active).scalar_one()
        return stored + sum(not future.done() for future in self.submitted)

    def submit(self, number: int) -> str:
        """Through the client, which retries as it would for a user. Every other dataset needs converting."""
        tone = self.tones[number]
        (file := self.site.folder / f"tone-{number}.npz").write_bytes(tone.compressed())
        with Client(self.site.url, self.keys[number % len(USERS)], retry_for=PATIENCE) as client:
            return client.submit(file if number % 2 else tone.values(), dt=DT, **tone.spec).id

    def wrong_with(self, number: int) -> str | None:
        try:
            with caller(self.site.url, self.keys[number % len(USERS)]) as http:
                self.tones[number].check(http, self.submitted[number].result())
        except Exception as error:
            return f"job {number}: {error!r}"
        return None

    def wrong_overall(self) -> list[str]:
        site, endings = self.site, self.site.endings()
        jobs, logged = site.sql("SELECT id FROM jobs"), Counter(re.findall(r"job=(\w+) succeeded", site.logs()))
        wrong = [f"job {job} ended {endings[job]} times" for job in jobs if endings[job] != 1]
        wrong += [f"job {job} is logged as succeeding {times} times" for job, times in logged.items() if times > 1]
        for noun, stored in (("jobs", jobs), ("datasets", site.sql("SELECT id FROM datasets"))):
            if len(stored) != len(self.tones):
                wrong.append(f"{len(stored)} {noun} are stored, for {len(self.tones)} sent")
        with suppress(AssertionError):
            until(lambda: not self.leftovers())
        return wrong + [f"{folder} was left behind" for folder in self.leftovers()]

    def leftovers(self) -> list[Path]:
        return [*self.site.attempt_folders(), *self.site.files.glob("datasets/*/*/.partial-*")]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--faults", type=int, default=34)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--embedded", action="store_true", help="one `hhodmd serve`, instead of a lab with two workers")
    options = parser.parse_args()
    if not 1 <= options.faults <= options.jobs:
        parser.error("give at least one fault, and no more faults than jobs")
    folder, began = Path(mkdtemp(prefix="hhodmd-soak-")), time.monotonic()
    print(f"Logs are in {folder}, and stay there if anything goes wrong.", flush=True)
    # No job is to blame for these faults, so none may run out of attempts.
    settings = {"max_attempts": 2 * options.faults + 1, "worker_jobs": 2}
    with ExitStack() as cleanup:
        (tmpdir := folder / ("long" * 21)).mkdir()
        host = {"clock": Clock(cleanup), "prefix": [*FEW_DESCRIPTORS, "env", f"TMPDIR={tmpdir}"]}
        lab = {} if options.embedded else {"workers": 2, "disk": SmallDisk(cleanup, folder / "data", megabytes=512)}
        site = Site(cleanup, folder, **host, **lab, **settings).start()
        wrong = Soak(site, options.seed, options.jobs, options.faults).run()
        repeated = len(site.sql("SELECT id FROM jobs WHERE attempt - false_starts > 1"))
    seconds = time.monotonic() - began
    print(f"{options.jobs} jobs, {options.faults} faults, {repeated} jobs started again, {seconds:.0f} s.")
    print("\n".join(wrong) or "Every result is right, and every job ended once.")
    if not wrong:
        shutil.rmtree(folder)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
