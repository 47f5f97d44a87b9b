"""Lists, a page at a time. The cursor is the last id, so a page costs the same however long the list."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request

from hhodmd_store.access import ID_PATTERN
from hhodmd_store.documents import DatasetDocument, JobDocument, Page, UploadDocument

Item = TypeVar("Item", JobDocument, DatasetDocument, UploadDocument)


@dataclass(frozen=True)
class Pager:
    request: Request
    cursor: str | None
    limit: int

    def page(self, items: list[Item], older: str | None) -> Page[Item]:
        url = self.request.url.include_query_params(cursor=older)
        return Page(items=items, next=older and f"{url.path}?{url.query}")


async def _pager(
    request: Request,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN, description="List what is older than this id.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Pager:
    return Pager(request, cursor, limit)


Paging = Annotated[Pager, Depends(_pager)]
