"""Whether the parts are alive, and how much work there is."""

import socket

from sqlalchemy import delete, func, select

from hhodmd_store.database import OUTAGES
from hhodmd_store.documents import Readiness
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow, WorkerRow, new_id


def new_worker_id() -> str:
    return f"{new_id()}@{socket.gethostname()}"


def check_in(store: Store, worker_id: str) -> None:
    with store.writing() as session:
        now = store.database.now(session)
        session.execute(delete(WorkerRow).where((WorkerRow.alive_until < now) | (WorkerRow.id == worker_id)))
        session.add(WorkerRow(id=worker_id, alive_until=now + store.settings.lease_seconds))


def check_out(store: Store, worker_id: str) -> None:
    with store.writing() as session:
        session.execute(delete(WorkerRow).filter_by(id=worker_id))


def live_workers(store: Store, *, on_this_host: bool = False) -> int:
    with store.reading() as session:
        alive = select(func.count()).where(WorkerRow.alive_until >= store.database.now(session))
        if on_this_host:
            alive = alive.where(WorkerRow.id.endswith(f"@{socket.gethostname()}", autoescape=True))
        return session.execute(alive).scalar_one()


def readiness(store: Store) -> Readiness:
    try:
        database, workers = True, live_workers(store)
    except OUTAGES:
        database, workers = False, 0
    broker = store.broker.reachable()
    return Readiness(ready=broker and workers > 0, database=database, broker=broker, workers=workers)


def census(store: Store, table: type[JobRow | DatasetRow]) -> list[tuple[str, int, int]]:
    """The count and the bytes of the analyses, or of the datasets, in each status."""
    query = select(table.status, func.count(), func.sum(table.size)).group_by(table.status)
    with store.reading() as session:
        rows = session.execute(query.where(JobRow.kind == "analysis") if table is JobRow else query)
        return [(status, count, int(size)) for status, count, size in rows]
