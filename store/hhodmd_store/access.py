"""Who may see and change what. Every look-up of a dataset or a job on a user's behalf goes through here."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self, TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from hhodmd_store.problems import Refusal, refusal
from hhodmd_store.store import Store
from hhodmd_store.tables import JobRow, Owned

Thing = TypeVar("Thing", bound=Owned)
ID_PATTERN = "^[0-9a-f]{32}$"


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def missing(noun: str, given: str) -> Refusal:
    return refusal("not-found", f"You have no {noun} {given!r:.80}. Look for its id in your list of {noun}s.", noun)


def visible(session: Session, table: type[Thing], user: str, thing_id: str, *, lock: bool = False) -> Thing:
    """Another user's private thing is reported exactly like one that does not exist."""
    row = session.get(table, thing_id, with_for_update=lock) if is_id(thing_id) else None
    if row is None or not (row.owner == user or row.shared) or (isinstance(row, JobRow) and row.kind != "analysis"):
        raise missing(_noun(table), thing_id)
    return row


def owned(session: Session, table: type[Thing], user: str, thing_id: str) -> Thing:
    """The row, locked for a change."""
    row = visible(session, table, user, thing_id, lock=True)
    if row.owner != user:
        raise refusal("forbidden", f"This {_noun(table)} is shared for reading. Only {row.owner} can change it.")
    return row


def newest(
    store: Store, table: type[Thing], user: str, cursor: str | None, limit: int, *filters: ColumnElement[bool]
) -> list[Thing]:
    """Own and shared rows older than `cursor`. Two walks along an index: one query with OR would read every row."""
    query = select(table).where(*filters).order_by(table.id.desc()).limit(limit)
    if cursor is not None:
        query = query.where(table.id < cursor)
    with store.database.reading_in_order() as session:
        found = {*session.scalars(query.where(table.owner == user)), *session.scalars(query.filter_by(shared=True))}
    return sorted(found, key=lambda row: row.id, reverse=True)[:limit]


@dataclass(frozen=True)
class Idempotency:
    """A request's Idempotency-Key, with a digest of what it asked for."""

    key: str | None
    request_digest: str | None

    @classmethod
    def of(cls, key: str | None, request: str) -> Self:
        return cls(key, key and hashlib.sha256(request.encode()).hexdigest())

    def earlier(self, session: Session, table: type[Thing], user: str) -> Thing | None:
        """What the same request made before."""
        if self.key is None:
            return None
        row = session.scalar(select(table).filter_by(owner=user, idempotency_key=self.key))
        if row is not None and row.request_digest != self.request_digest:
            raise refusal(
                "invalid-option",
                f"The Idempotency-Key {self.key!r} was used for a different request, which made {_noun(table)} "
                f"{row.id}. Use a new key for each new request.",
                "Idempotency-Key",
            )
        return row

    def mark(self, row: Owned) -> None:
        row.idempotency_key, row.request_digest = self.key, self.request_digest


def _noun(table: type[Owned]) -> str:
    return str(table.__tablename__).removesuffix("s")
