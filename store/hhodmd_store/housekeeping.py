"""Clears what nobody wants. A folder is never removed merely for lacking a row: the database may be the wrong one."""

import logging
import time
from contextlib import suppress

from sqlalchemy import delete, select

from hhodmd_store import datasets, jobs, uploads
from hhodmd_store.documents import ACTIVE
from hhodmd_store.files import remove
from hhodmd_store.problems import Refusal
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow, SessionRow, TrashRow, UploadRow

_SCRATCH_SECONDS = 3600  # far longer than a request may stall
log = logging.getLogger("hhodmd.housekeeping")


def empty_trash(store: Store) -> None:
    with store.reading() as session:
        due = list(session.scalars(select(TrashRow).where(TrashRow.due <= time.time())))
    for trash in due:
        store.empty(trash)


def tidy(store: Store) -> None:
    now = time.time()
    _clear_scratch(store, now - min(store.settings.abandoned_after_seconds, _SCRATCH_SECONDS))
    cutoff = 0.0 if (days := store.settings.retention_days) is None else now - days * 86_400
    _clear_uploads(store, now, cutoff)
    if cutoff:
        _apply_retention(store, cutoff)
    with store.writing() as session:
        session.execute(delete(SessionRow).where(SessionRow.expires_at < now))


def _clear_scratch(store: Store, cutoff: float) -> None:
    for folder in store.files.tmp.iterdir():
        with suppress(FileNotFoundError):  # its request ended just now
            if all(path.stat().st_mtime < cutoff for path in (folder, *folder.rglob("*"))):
                remove(folder)


def _clear_uploads(store: Store, now: float, retention_cutoff: float) -> None:
    with store.reading() as session:
        rows = list(session.scalars(select(UploadRow)))
    for upload in rows:
        expiry = uploads.expires_at(store, upload)
        if upload.created_at < retention_cutoff if expiry is None else expiry < now:
            uploads.delete(store, upload.owner, upload.id)


def _apply_retention(store: Store, cutoff: float) -> None:
    needed = select(JobRow.dataset_id).where(JobRow.status.in_(ACTIVE))
    with store.reading() as session:
        old_jobs = list(session.execute(select(JobRow.owner, JobRow.id).where(JobRow.finished_at < cutoff)))
        unused = select(DatasetRow.owner, DatasetRow.id).where(
            DatasetRow.used_at < cutoff, DatasetRow.id.not_in(needed)
        )
        old_datasets = list(session.execute(unused))
    for noun, remover, rows in (("job", jobs.delete, old_jobs), ("dataset", datasets.delete, old_datasets)):
        for owner, thing_id in rows:
            with suppress(Refusal):  # removed, or taken into use, meanwhile
                remover(store, owner, thing_id)
                log.info("%s=%s removed at the end of the retention period", noun, thing_id)
