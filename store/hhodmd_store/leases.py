"""A job's life in the workers' hands. An attempt counts only while the row still names it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import ColumnElement, Select, func, select, update
from sqlalchemy.orm import Session, aliased

from hhodmd_store import quotas
from hhodmd_store.disk_space import CONVERTED_COPY
from hhodmd_store.documents import JobStatus
from hhodmd_store.files import OUTPUT, remove, size_of, sync
from hhodmd_store.problems import Problem, problem
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobKind, JobRow, Json, UserRow

_STORED = {"analysis": "the result", "conversion": CONVERTED_COPY}
log = logging.getLogger("hhodmd.jobs")


def waiting(store: Store, limit: int, kind: JobKind | None = None) -> list[str]:
    """The ids of the jobs that could start now, the most deserving first."""
    with store.reading() as session:
        return list(session.scalars(_in_turn(kind).limit(limit)))


def claim(store: Store, kind: JobKind | None = None) -> JobRow | None:
    """Start an attempt at the most deserving job, or at one of a `kind`, which does not use up its owner's turn."""
    while candidates := waiting(store, 1, kind):
        with store.writing() as session:
            now = store.database.now(session)
            still_queued = update(JobRow).filter_by(id=candidates[0], status="queued")
            started = still_queued.values(
                status="running",
                stage="starting",
                attempt=JobRow.attempt + 1,
                started_at=time.time(),
                lease_until=now + store.settings.lease_seconds,
            )
            job: JobRow | None = session.scalar(started.returning(JobRow))
            if job is not None:
                if kind is None:
                    session.execute(update(UserRow).filter_by(name=job.owner).values(served_at=now))
                return job
    return None


def attempt_folder(store: Store, job: JobRow) -> Path:
    home = store.files.job(job.id) if job.kind == "analysis" else store.files.dataset(job.id)
    return home / f"attempt-{job.attempt}"


def heartbeat(store: Store, job: JobRow, stage: str, progress: float) -> bool:
    """Renew the lease. False if the job was cancelled, or given to another."""
    with store.writing() as session:
        until = store.database.now(session) + store.settings.lease_seconds
        renewal = update(JobRow).where(*_is_attempt(job)).values(lease_until=until, stage=stage, progress=progress)
        return session.scalar(renewal.returning(JobRow.id)) is not None


def succeed(store: Store, attempt: JobRow, info: Json | None) -> bool:
    """Commit the attempt's folder, which must be synced. Refuses one past the quota. Safe to repeat."""
    folder = attempt_folder(store, attempt)
    output = folder.with_name(OUTPUT)
    with _holding(store, attempt) as (session, job):
        if job is None:
            return False
        size = size_of(folder if folder.exists() else output)
        quotas.locked_allowance(store, session, job.owner).require(size, _STORED[job.kind])
        if folder.exists():
            remove(output)  # of an attempt that died between this rename and its commit
            folder.rename(output)
            sync(folder.parent, folder.parent.parent)
        job.size, job.progress = size, 1.0
        if job.kind == "conversion":
            dataset = session.get_one(DatasetRow, job.id)
            dataset.status, dataset.info, dataset.size = "ready", info, dataset.size + job.size
        conclude(store, session, job, "succeeded")
    return True


def fail(store: Store, attempt: JobRow, error: Problem) -> None:
    with _holding(store, attempt) as (session, job):
        if job is not None:
            conclude(store, session, job, "failed", error)


def release(store: Store, attempt: JobRow, reason: str | None, *, only_if_expired: bool = False) -> None:
    """Queue the job again. With a `reason`, the attempt died, and too many of those fail the job."""
    with _holding(store, attempt) as (session, job):
        if job is None or (only_if_expired and (job.lease_until or 0) > store.database.now(session)):
            return
        log.warning("job=%s attempt %d ended early: %s", job.id, job.attempt, reason or "its worker is stopping")
        job.interruptions += reason is not None
        if job.interruptions >= store.settings.max_attempts:
            conclude(store, session, job, "failed", _gave_up(job, reason))
            return
        store.trash(session, attempt_folder(store, job))
        job.status, job.stage, job.progress, job.lease_until = "queued", None, 0.0, None
    store.broker.wake(attempt.id)


def release_expired(store: Store) -> None:
    with store.reading() as session:
        expired = select(JobRow).where(JobRow.status == "running", JobRow.lease_until < store.database.now(session))
        abandoned = list(session.scalars(expired))
    for job in abandoned:
        release(store, job, "its worker stopped answering", only_if_expired=True)


def conclude(store: Store, session: Session, job: JobRow, status: JobStatus, error: Problem | None = None) -> None:
    """Give a locked, active job its final status."""
    if status != "succeeded" and job.attempt:
        folder = attempt_folder(store, job)
        store.trash(session, folder.parent if job.kind == "analysis" else folder)
    job.status, job.stage, job.lease_until, job.finished_at = status, None, None, time.time()
    job.error = None if error is None else error.model_dump()
    if job.webhook is not None:
        job.webhook_due = store.database.now(session)
    if job.kind == "conversion":
        session.delete(job)
        if error is not None:
            _fail_dataset(store, session, job.id, error)


def _gave_up(job: JobRow, reason: str | None) -> Problem:
    what = f"was interrupted {job.interruptions} times, the last time because {reason}"
    if job.kind == "conversion":  # a damaged file can crash the C library that parses it
        return problem("invalid-data", f"Reading {job.filename} {what}. It may be damaged: write it again.", "data")
    remedy = "If it needs too much memory, use fewer variables or snapshots; otherwise tell the server's operator."
    return problem("crashed", f"The analysis {what}. {remedy}")


def _fail_dataset(store: Store, session: Session, dataset_id: str, error: Problem) -> None:
    dataset = session.get_one(DatasetRow, dataset_id)
    dataset.status, dataset.error = "failed", error.model_dump()
    dependants = select(JobRow).filter_by(dataset_id=dataset_id, kind="analysis", status="queued").with_for_update()
    for job in session.scalars(dependants).all():
        conclude(store, session, job, "failed", error)


@contextmanager
def _holding(store: Store, attempt: JobRow) -> Iterator[tuple[Session, JobRow | None]]:
    """A transaction with the job's row locked; None in its place if the attempt no longer counts."""
    with store.writing() as session:
        # The user, then the dataset, then the job, as everywhere: another order could deadlock.
        session.get(UserRow, attempt.owner, with_for_update=True)
        if attempt.kind == "conversion":
            session.get(DatasetRow, attempt.id, with_for_update=True)
        yield session, session.scalar(select(JobRow).where(*_is_attempt(attempt)).with_for_update())


def _is_attempt(job: JobRow) -> tuple[ColumnElement[bool], ...]:
    return JobRow.id == job.id, JobRow.attempt == job.attempt, JobRow.status == "running"


@cache  # an idle worker asks twice a second, and building the query costs more than running it
def _in_turn(kind: JobKind | None) -> Select[str]:
    """First the user with the fewest jobs running, then the one who has waited longest; of theirs, conversions."""
    other = aliased(JobRow)
    running = select(func.count()).where(other.status == "running", other.owner == JobRow.owner).scalar_subquery()
    query = (
        select(JobRow.id)
        .join(UserRow, UserRow.name == JobRow.owner)
        .join(DatasetRow, DatasetRow.id == JobRow.dataset_id)
        .where(JobRow.status == "queued", (JobRow.kind == "conversion") | (DatasetRow.status != "converting"))
        .order_by(running, UserRow.served_at, JobRow.kind.desc(), JobRow.id)
    )
    return query if kind is None else query.where(JobRow.kind == kind)
