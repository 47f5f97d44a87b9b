"""What routes ask for by annotation."""

from typing import Annotated

from fastapi import Depends, Header, Path, Request
from fastapi.security import HTTPBearer

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.results.result import Result
from hhodmd_service.auth import Caller, unauthorized
from hhodmd_store import datasets, jobs
from hhodmd_store.sources import open_values
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow

_IN_THE_CONTRACT = HTTPBearer(scheme_name="key", auto_error=False)  # the `RequestMiddleware` has read the key already


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _maybe_user(request: Request) -> str | None:
    caller: Caller | None = request.state.caller
    return caller.name if caller else None


async def _user(request: Request, _: Annotated[object, Depends(_IN_THE_CONTRACT)]) -> str:
    if (name := await _maybe_user(request)) is None:
        raise unauthorized(request)
    return name


StoreDep = Annotated[Store, Depends(_store)]
MaybeUser = Annotated[str | None, Depends(_maybe_user)]
User = Annotated[str, Depends(_user)]
Id = Annotated[str, Path(examples=["0657f1c2a9b3e4d1c07a55e2b9f3d8a1"])]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same request with the same key returns what it made the first time.",
    ),
]


def _job(store: StoreDep, user: User, job_id: Id) -> JobRow:
    return jobs.get(store, user, job_id)


def _dataset(store: StoreDep, user: User, dataset_id: Id) -> DatasetRow:
    return datasets.get(store, user, dataset_id)


VisibleJob = Annotated[JobRow, Depends(_job)]
VisibleDataset = Annotated[DatasetRow, Depends(_dataset)]


def _result(store: StoreDep, job: VisibleJob) -> Result:
    return jobs.load_result(store, job)


def _values(store: StoreDep, dataset: VisibleDataset) -> Dataset:
    return open_values(store, dataset)


JobResult = Annotated[Result, Depends(_result)]
DatasetValues = Annotated[Dataset, Depends(_values)]
