"""One attempt at one job: watch the child, keep the lease, record how it ended."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path

from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import in_background
from hhodmd_engine.schema.spec import Spec
from hhodmd_store import housekeeping, leases, quotas, sketches
from hhodmd_store.database import OUTAGES
from hhodmd_store.disk_space import Allowance
from hhodmd_store.documents import readable
from hhodmd_store.files import CACHE, remove, size_of
from hhodmd_store.inputs import Inputs
from hhodmd_store.problems import DISK_FULL, Refusal, explain, is_host_trouble, problem, refusal
from hhodmd_store.sketches import Sketch
from hhodmd_store.sources import Source
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow
from hhodmd_worker import work
from hhodmd_worker.forked import Forked
from hhodmd_worker.tasks import Analysis, Check, Conversion, Prediction, Recovery, Task
from hhodmd_worker.work import Done, Estimate, Failed, HostTrouble, OutOfMemory, Step, Work

_WATCH_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.3  # also how soon a cancelled job stops, and how fresh its progress is
log = logging.getLogger("hhodmd.jobs")


@dataclass(frozen=True)
class Interrupted:
    reason: str | None  # None: the worker is stopping, which is not the job's fault


@dataclass(frozen=True)
class Withdrawn:
    """The job was cancelled, or went to another worker."""


@dataclass(frozen=True)
class NoMemoryYet:
    """The job's estimate has only now become known, and does not fit beside the jobs that run."""


Outcome = Done | Failed | Interrupted | Withdrawn | HostTrouble | NoMemoryYet


@dataclass
class Attempt:
    store: Store
    job: JobRow
    threads: int
    stopping: threading.Event
    _written: int = 0

    def run(self) -> Outcome:
        job, began = self.job, time.monotonic()
        log.info(
            "job=%s %s started: user=%s attempt=%d threads=%d", job.id, job.kind, job.owner, job.attempt, self.threads
        )
        outcome = self._compute(with_cache=True)
        if isinstance(outcome, Failed) and outcome.error == DISK_FULL and sketches.evict(self.store.files, inf):
            outcome = self._compute(with_cache=False)
        try:
            self._record(outcome, time.monotonic() - began)
        finally:
            remove(leases.attempt_folder(self.store, job))
        return outcome

    def _compute(self, *, with_cache: bool) -> Outcome:
        try:
            cached = self._sketches()
            with closing(self._started(self._work(with_cache))) as child:
                outcome = self._watch(child)
        except (OSError, EOFError, *OUTAGES) as error:
            return HostTrouble(str(getattr(error, "orig", error)))
        except Refusal as refused:
            return Failed(refused.problem)
        with suppress(OSError, *OUTAGES):  # housekeeping does the same later
            if not isinstance(outcome, Done):
                sketches.remove_partial(self.store.files, self.job.dataset_id)
            if added := sum(sketch.size for sketch in self._sketches() if sketch not in cached):
                housekeeping.trim_for_new_sketches(self.store, self.job.dataset_id, added)
        return outcome

    def _started(self, given: Work) -> Forked:
        """Start the child. The lease is renewed meanwhile, since a new fork server must first load the engine."""
        starting = in_background(partial(Forked, work.main, given))
        while not wait([starting], _HEARTBEAT_SECONDS).done:
            self._renew(Step("starting", 0.0), 0)  # the watch notices if the job was withdrawn
        return starting.result()

    def _sketches(self) -> list[Sketch]:
        return sketches.cached(self.store.files, self.job.dataset_id)

    def _work(self, with_cache: bool) -> Work:
        store, job, folder = self.store, self.job, leases.attempt_folder(self.store, self.job)
        allowance = quotas.allowance(store, job.owner)
        allowance.require(0)
        task, cache_dir = self._task(allowance)
        resources = Resources(
            threads=self.threads,
            memory_limit=int(store.settings.job_memory_limit),
            scratch_dir=folder,
            cache_dir=cache_dir if with_cache else None,
            dask_scheduler=store.settings.dask_scheduler,
        )
        return Work(task=task, folder=folder, resources=resources, estimate_first=job.memory is None)

    def _task(self, allowance: Allowance) -> tuple[Task, Path | None]:
        """Return what the child is to do, and the folder in which it may cache sketches."""
        store, job, inputs = self.store, self.job, Inputs.of(self.job)
        if job.kind == "prediction":
            return Prediction(inputs, inputs.files(store, job.owner)), None
        with store.reading() as session:
            dataset = session.get(DatasetRow, job.dataset_id)
        if dataset is None:
            raise refusal("not-found", "The dataset was deleted.", "dataset")
        source = replace(Source.of(store, dataset), snapshot_count=job.snapshot_count)
        if job.kind == "conversion":
            return Conversion(source, allowance.read_limits()), None
        if job.kind == "recovery":
            return Recovery(source, inputs, inputs.files(store, job.owner)), None
        settled = dataset.status == "ready" and dataset.snapshot_count == job.snapshot_count
        spec, dask_min_size = Spec.model_validate(job.spec), int(store.settings.dask_min_size)
        if job.kind == "check":
            return Check(source, spec, dask_min_size, is_growing=not settled), source.home / CACHE
        return Analysis(source, spec, dask_min_size), source.home / CACHE if settled else None

    def _watch(self, child: Forked) -> Outcome:
        settings, step = self.store.settings, Step("starting", 0.0)
        began = renewed = time.monotonic()
        while not self.stopping.is_set():
            try:
                report: work.Report | None = child.receive(_WATCH_SECONDS)
            except EOFError:
                return Interrupted(child.cause_of_death())
            if isinstance(report, Done | Failed | HostTrouble):
                return report
            if isinstance(report, Estimate) and not self._reserve(report.memory):
                return NoMemoryYet()
            if isinstance(report, OutOfMemory) or (memory := child.memory(mapped=False)) > settings.job_memory_limit:
                return self._over(f"{readable(settings.job_memory_limit)} of memory", "JOB_MEMORY_LIMIT")
            step, now = report if isinstance(report, Step) else step, time.monotonic()
            if now - began > settings.job_time_limit:
                return self._over(f"{settings.job_time_limit:g} s", "JOB_TIME_LIMIT")
            if now - renewed > _HEARTBEAT_SECONDS:
                if ending := self._past_allowance() or self._renew(step, memory):
                    return ending
                renewed = time.monotonic()
        return Interrupted(None)

    def _reserve(self, memory: int) -> bool:
        self.job.memory = memory
        return leases.reserve_memory(self.store, self.job, memory)

    def _past_allowance(self) -> Failed | None:
        """Stop a result that could not be kept before it takes the others' space. A conversion checks for itself."""
        try:
            before = self._written
            self._written = 0 if self.job.kind == "conversion" else size_of(leases.attempt_folder(self.store, self.job))
            if self._written > before:
                allowance = quotas.allowance(self.store, self.job.owner)
                allowance.require(self._written, leases.RESULT_NOUN)
                allowance.require_disk(0, written=self._written)
        except Refusal as refused:
            return Failed(refused.problem)
        except (OSError, *OUTAGES):
            pass  # the commit checks again
        return None

    def _over(self, limit: str, setting: str) -> Failed:
        detail = (
            f"The {self.job.kind} needed more than {limit}, which is this server's limit. "
            f"Use fewer variables, snapshots or delays, or ask its operator to raise HHODMD_{setting}."
        )
        return Failed(problem("limit", detail, "spec" if self.job.kind in ("analysis", "check") else "data"))

    def _renew(self, step: Step, memory: int) -> Withdrawn | None:
        job = self.job
        if job.kind == "conversion" or job.memory is not None:  # an analysis must first report its estimate
            job.memory = max(job.memory or 0, memory)
        with suppress(*OUTAGES):  # compute on: if the lease is lost meanwhile, the commit will be refused
            if not leases.heartbeat(self.store, job, step.stage, min(max(step.progress, 0.0), 1.0), job.memory):
                return Withdrawn()
        return None

    def _record(self, outcome: Outcome, seconds: float) -> None:
        store, job = self.store, self.job
        if isinstance(outcome, Done):
            try:
                kept = self._persist(partial(leases.succeed, store, job, outcome.info))
            except (OSError, Refusal) as error:
                log.warning("job=%s could not be stored: %s", job.id, error)
                outcome = Failed(explain(error) or problem("internal", "Storing the result failed. Tell the operator."))
            else:
                log.info("job=%s %s after %.3f s", job.id, "succeeded" if kept else "was not committed", seconds)
                return
        remove(leases.attempt_folder(store, job))  # first, since the disk may be full
        if isinstance(outcome, Failed):
            log.warning("job=%s failed: %r %s", job.id, outcome.error.detail, outcome.trace or "")
            self._persist(partial(leases.fail, store, job, outcome.error))
        elif isinstance(outcome, Interrupted):
            self._persist(partial(leases.release, store, job, outcome.reason))
        elif isinstance(outcome, HostTrouble | NoMemoryYet):
            log.info("job=%s waits again: %s", job.id, getattr(outcome, "reason", "its memory is not free yet"))
            self._persist(partial(leases.postpone, store, job))
        else:
            log.info("job=%s stopped: it was cancelled, or went to another worker", job.id)

    def _persist(self, change: Callable[[], bool | None]) -> bool | None:
        """Retry `change` through a database outage or a shortage on the host.

        A worker that must stop leaves the job to the reconciler.
        """
        while True:
            try:
                return change()
            except (OSError, *OUTAGES) as error:
                if isinstance(error, OSError) and not is_host_trouble(error):
                    raise
                log.debug("job=%s waits to be recorded: %s", self.job.id, getattr(error, "orig", error))
                if self.stopping.wait(1):
                    return False
