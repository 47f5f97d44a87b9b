"""What users do with jobs. What workers do is in `leases`."""

import time
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hhodmd_engine.data.plan import make_plan
from hhodmd_engine.results.result import Result
from hhodmd_engine.runtime.resources import Resources
from hhodmd_store import access, datasets, health, leases, quotas, webhooks
from hhodmd_store.access import Idempotency, Listing
from hhodmd_store.documents import ACTIVE, JobRequest, JobStatus
from hhodmd_store.problems import Problem, refusal
from hhodmd_store.results import open_result
from hhodmd_store.sources import LONG_RECORD, Source, open_values
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow, new_id


def submit(store: Store, user: str, request: JobRequest, idempotency_key: str | None = None) -> JobRow:
    idempotency = Idempotency.of(idempotency_key, request)
    with store.reading() as session:
        if earlier := idempotency.earlier(session, JobRow, user):
            return earlier
    job = _checked_job(store, user, request)
    idempotency.mark(job)
    with store.writing() as session:
        allowance = quotas.locked_allowance(store, session, user)
        if earlier := idempotency.earlier(session, JobRow, user):
            return earlier
        allowance.require(1)
        allowance.require_disk(1)
        _require_place_in_queue(store, session, user)
        dataset = access.visible(session, DatasetRow, user, request.dataset, lock=True)
        if dataset.error is not None:  # its conversion failed since the check
            raise Problem.model_validate(dataset.error).exception()
        dataset.used_at = time.time()
        session.add(job)
    store.broker.wake(job.id)
    return job


def get(store: Store, user: str, job_id: str) -> JobRow:
    with store.reading() as session:
        return access.visible(session, JobRow, user, job_id)


def page(
    store: Store,
    user: str,
    *,
    cursor: str | None = None,
    limit: int = 50,
    status: JobStatus | None = None,
    dataset: str | None = None,
) -> Listing[JobRow]:
    # Given both, SQLite might walk the index of the status, which holds nearly every job; it cannot for an expression.
    by_status = JobRow.status + "" if dataset else JobRow.status
    wanted = ((JobRow.kind, "analysis"), (by_status, status), (JobRow.dataset_id, dataset))
    return access.newest(store, JobRow, user, cursor, limit, *(column == value for column, value in wanted if value))


def share(store: Store, user: str, job_id: str, shared: bool) -> JobRow:
    with store.writing() as session:
        job = (access.owned if shared else access.withdrawable)(session, JobRow, user, job_id)
        job.shared = shared
        return job


def cancel(store: Store, user: str, job_id: str) -> JobRow:
    """A worker that runs the job finds out at its next heartbeat."""
    with store.writing() as session:
        job = access.withdrawable(session, JobRow, user, job_id)
        if job.status in ACTIVE:
            leases.conclude(store, session, job, "cancelled")
        return job


def delete(store: Store, user: str, job_id: str) -> None:
    with store.writing() as session:
        job = access.withdrawable(session, JobRow, user, job_id, unread=True)
        if job.status in ACTIVE:
            raise refusal("conflict", f"The job is {job.status}. Cancel it, or wait for it, before deleting it.")
        session.delete(job)
        trash = store.trash(session, store.files.job(job_id))
    store.empty(trash)


def require_result(job: JobRow) -> None:
    if job.status in ACTIVE:
        raise refusal("conflict", f"The job is {job.status}, so it has no result yet. Wait until it has succeeded.")
    if job.status != "succeeded":
        reason = "was cancelled." if job.error is None else f"failed: {job.error['detail']}"
        raise refusal("conflict", f"There is no result, because the job {reason}")


def result_file(store: Store, job: JobRow) -> Path:
    require_result(job)
    return store.files.result(job.id)


def load_result(store: Store, job: JobRow) -> Result:
    """Maps the result file; a slice of it reads only its own pages. See `open_result` for a large sweep."""
    return open_result(result_file(store, job))


def _checked_job(store: Store, user: str, request: JobRequest) -> JobRow:
    dataset = datasets.get(store, user, request.dataset)
    memory = None
    if dataset.status != "converting":
        if len((values := open_values(store, dataset)).stamps) <= LONG_RECORD:
            resources = Resources(memory_limit=health.job_memory_limit(store))
            memory = make_plan(values, request.spec, resources).memory_bytes
        Source.of(store, dataset).require_unchanged()  # a converted copy opens even when it is out of date
    if request.webhook is not None:
        webhooks.require_allowed(request.webhook, store.settings.webhook_hosts)
    return JobRow(
        id=new_id(),
        kind="analysis",
        owner=user,
        shared=request.shared,
        name=request.name,
        dataset_id=dataset.id,
        filename=dataset.filename,
        snapshot_count=dataset.snapshot_count,
        memory=memory,
        spec=request.spec.model_dump(mode="json", exclude_unset=True),
        webhook=request.webhook,
        webhook_status=request.webhook and "pending",
    )


def _require_place_in_queue(store: Store, session: Session, user: str) -> None:
    queued = select(func.count()).select_from(JobRow).filter_by(status="queued", owner=user, kind="analysis")
    if session.execute(queued).scalar_one() >= (most := store.settings.max_queued_jobs):
        raise refusal(
            "queue-full", f"You have {most} jobs queued, which is the limit. Wait for some to start, or cancel some."
        )
