"""One attempt at one job: watch the child, keep the lease, record how it ended."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.schema.spec import Spec
from hhodmd_store import leases, quotas
from hhodmd_store.database import OUTAGES
from hhodmd_store.disk_space import readable
from hhodmd_store.files import CACHE, remove
from hhodmd_store.problems import DISK_FULL, Refusal, explain, problem, refusal
from hhodmd_store.sources import Source
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow
from hhodmd_worker.child import Child
from hhodmd_worker.work import Done, Failed, OutOfMemory, Step, Work

_WATCH_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.3  # also how soon a cancelled job stops, and how fresh its progress is
log = logging.getLogger("hhodmd.jobs")


@dataclass(frozen=True)
class Interrupted:
    reason: str | None  # None: the worker is stopping, which is not the job's fault


@dataclass(frozen=True)
class Withdrawn:
    """The job was cancelled, or went to another worker."""


Outcome = Done | Failed | Interrupted | Withdrawn


@dataclass(frozen=True)
class Attempt:
    store: Store
    job: JobRow
    threads: int
    stopping: threading.Event

    def run(self) -> None:
        job, began = self.job, time.monotonic()
        log.info(
            "job=%s %s started: user=%s attempt=%d threads=%d", job.id, job.kind, job.owner, job.attempt, self.threads
        )
        try:
            with Child(self._work()) as child:
                outcome = self._watch(child)
        except Refusal as refused:
            outcome = Failed(refused.problem)
        except (OSError, EOFError, *OUTAGES) as error:
            log.warning("job=%s could not be started: %s", job.id, error)
            outcome = Interrupted("its process could not be started")
        try:
            self._record(outcome, time.monotonic() - began)
        finally:
            remove(leases.attempt_folder(self.store, job))

    def _work(self) -> Work:
        store, job = self.store, self.job
        with store.reading() as session:
            dataset = session.get(DatasetRow, job.dataset_id)
        if dataset is None:
            raise refusal("not-found", "The dataset was deleted.", "dataset")
        allowance = quotas.allowance(store, job.owner)
        allowance.require(0)
        source, folder = Source.of(store, dataset), leases.attempt_folder(store, job)
        settled = dataset.status == "ready" and dataset.snapshot_count == job.snapshot_count
        return Work(
            source=replace(source, snapshot_count=job.snapshot_count),
            spec=None if job.kind == "conversion" else Spec.model_validate(job.spec),
            folder=folder,
            limits=allowance.read_limits(),
            resources=Resources(
                threads=self.threads,
                memory_limit=int(store.settings.job_memory_limit),
                scratch_dir=folder,
                cache_dir=source.home / CACHE if settled else None,
            ),
        )

    def _watch(self, child: Child) -> Outcome:
        settings, step = self.store.settings, Step("starting", 0.0)
        began = renewed = time.monotonic()
        while not self.stopping.is_set():
            try:
                report = child.report(_WATCH_SECONDS)
            except EOFError:
                return Interrupted(child.cause_of_death())
            if isinstance(report, Done | Failed):
                return report
            if isinstance(report, OutOfMemory) or child.private_memory() > settings.job_memory_limit:
                return self._over(f"{readable(settings.job_memory_limit)} of memory", "JOB_MEMORY_LIMIT")
            step, now = report or step, time.monotonic()
            if now - began > settings.job_time_limit:
                return self._over(f"{settings.job_time_limit:g} s", "JOB_TIME_LIMIT")
            if now - renewed > _HEARTBEAT_SECONDS:
                if not self._renew(step):
                    return Withdrawn()
                renewed = time.monotonic()
        return Interrupted(None)

    def _over(self, limit: str, setting: str) -> Failed:
        detail = (
            f"The {self.job.kind} needed more than {limit}, which is this server's limit. "
            f"Use fewer variables, snapshots or delays, or ask its operator to raise HHODMD_{setting}."
        )
        return Failed(problem("limit", detail, "spec" if self.job.kind == "analysis" else "data"))

    def _renew(self, step: Step) -> bool:
        try:
            return leases.heartbeat(self.store, self.job, step.stage, min(max(step.progress, 0.0), 1.0))
        except OUTAGES:
            return True  # compute on: if the lease is lost meanwhile, the commit will be refused

    def _record(self, outcome: Outcome, seconds: float) -> None:
        store, job = self.store, self.job
        if isinstance(outcome, Done):
            try:
                store.files.require_space(0)  # a result must not live in the database's reserve
                kept = self._persist(partial(leases.succeed, store, job, outcome.info))
            except (OSError, Refusal) as error:
                log.warning("job=%s could not be stored: %s", job.id, error)
                outcome = Failed(explain(error) or problem("internal", "Storing the result failed. Tell the operator."))
            else:
                log.info("job=%s %s after %.3f s", job.id, "succeeded" if kept else "was not committed", seconds)
                return
        remove(leases.attempt_folder(store, job))  # first, since the disk may be full
        if isinstance(outcome, Failed):
            if outcome.error == DISK_FULL:
                remove(store.files.dataset(job.dataset_id) / CACHE)
            log.warning("job=%s failed: %r %s", job.id, outcome.error.detail, outcome.trace or "")
            self._persist(partial(leases.fail, store, job, outcome.error))
        elif isinstance(outcome, Interrupted):
            self._persist(partial(leases.release, store, job, outcome.reason))
        else:
            log.info("job=%s stopped: it was cancelled, or went to another worker", job.id)

    def _persist(self, change: Callable[[], bool | None]) -> bool | None:
        """Outlast a database outage. A worker that must stop meanwhile leaves the job to the reconciler."""
        while True:
            try:
                return change()
            except OUTAGES as error:
                log.debug("job=%s waits for the database: %s", self.job.id, getattr(error, "orig", error))
                if self.stopping.wait(1):
                    return False
