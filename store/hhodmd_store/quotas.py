"""How much a user may store."""

from dataclasses import dataclass

from pydantic import ByteSize
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hhodmd_store.documents import Account
from hhodmd_store.problems import refusal
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow, UploadRow, UserRow


@dataclass(frozen=True)
class Room:
    """What one user may add, as of one moment."""

    largest_upload: int
    quota: int | None
    used: int

    @property
    def largest_file(self) -> int:
        return self.largest_upload if self.quota is None else min(self.largest_upload, self.quota - self.used)

    def require(self, size: int) -> None:
        if self.quota is not None and self.used + size > self.quota:
            raise refusal(
                "quota",
                f"You store {readable(self.used)}, and this would pass your quota of {readable(self.quota)}. "
                "Delete datasets, jobs or uploads, or ask the server's operator for more.",
            )

    def require_upload(self, size: int) -> None:
        self.require_upload_limit(size)
        self.require(size)

    def require_upload_limit(self, size: int) -> None:
        if size > self.largest_upload:
            raise refusal(
                "too-large",
                f"The upload is larger than this server's limit of {readable(self.largest_upload)}. "
                "Send fewer variables or snapshots, or import the file by path.",
            )


def room(store: Store, user: str) -> Room:
    with store.reading() as session:
        return _room(store, session, session.get_one(UserRow, user))


def locked_room(store: Store, session: Session, user: str) -> Room:
    """Also makes this user's other additions wait until the session ends."""
    return _room(store, session, session.get_one(UserRow, user, with_for_update=True))


def account(store: Store, name: str) -> Account:
    with store.reading() as session:
        user = session.get_one(UserRow, name)
        return Account(
            name=name,
            storage_used=_used(session, name),
            storage_quota=_quota(store, user),
            webhook_secret=user.webhook_secret,
        )


def readable(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


def _room(store: Store, session: Session, user: UserRow) -> Room:
    quota = _quota(store, user)
    return Room(store.settings.max_upload_size, quota, used=0 if quota is None else _used(session, user.name))


def _quota(store: Store, user: UserRow) -> int | None:
    return store.settings.storage_quota if user.quota is None else user.quota


def _used(session: Session, user: str) -> int:
    sizes = ((DatasetRow.size, DatasetRow.owner), (JobRow.size, JobRow.owner), (UploadRow.length, UploadRow.owner))
    return sum(int(session.scalar(select(func.sum(size)).where(owner == user)) or 0) for size, owner in sizes)
