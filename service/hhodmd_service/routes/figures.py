import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field, field_validator

from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.exports import EXPORTS, ExportName, ExportOptions, export
from hhodmd_engine.figures import FigureFormat, FigureKind, FigureOptions, render
from hhodmd_engine.figures.catalogue import MEDIA_TYPES, figure_format
from hhodmd_engine.schema.errors import HhodmdError
from hhodmd_service.depends import JobResult, StoreDep, User, VisibleJob
from hhodmd_service.errors import documented
from hhodmd_service.query import EXACT_QUERY, split_commas
from hhodmd_service.routes.results import LargeFile
from hhodmd_store import datasets
from hhodmd_store.sources import open_values

Made = TypeVar("Made")
router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["figures and exports"], dependencies=EXACT_QUERY)

# Threads of their own, so that a queue of figures cannot take those that answer every other request.
_STUDIO = ThreadPoolExecutor(2, thread_name_prefix="figures")
_INERT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


class FigureQuery(FigureOptions):
    format: FigureFormat | None = Field(None, description="Default: png, and gif for an animation.")

    _lists = field_validator("modes", "point", mode="before")(split_commas)


class ExportQuery(ExportOptions):
    _lists = field_validator("modes", mode="before")(split_commas)


def _original(store: StoreDep, user: User, job: VisibleJob) -> Dataset | None:
    """A result outlives its dataset, and may be shared without it."""
    try:
        return open_values(store, datasets.get(store, user, job.dataset_id))
    except (HhodmdError, FileNotFoundError):
        return None


def _scratch(store: StoreDep) -> Iterator[Path]:
    with store.files.scratch() as folder:
        yield folder


def _files(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {each: {"schema": {"type": "string", "format": "binary"}} for each in media_types}}}


Original = Annotated[Dataset | None, Depends(_original)]


@router.get(
    "/figures/{kind}", response_class=Response, responses=_files(*MEDIA_TYPES.values()) | documented(404, 409, 422)
)
async def get_figure(
    kind: FigureKind, query: Annotated[FigureQuery, Query()], result: JobResult, dataset: Original
) -> Response:
    """Repeat `variables` for several. The original data are shown too, if you may read the job's dataset."""
    format = figure_format(kind, query.format)
    content = await _made(
        partial(render, result, kind, format, dataset=dataset, **query.model_dump(exclude={"format"}))
    )
    headers = _INERT | {"Content-Disposition": f'inline; filename="{kind}.{format}"'}
    return Response(content, media_type=MEDIA_TYPES[format], headers=headers)


@router.get(
    "/exports/{name}",
    response_class=LargeFile,
    responses=_files(*(entry.media_type for entry in EXPORTS.values())) | documented(404, 409, 416, 422, 507),
)
async def get_export(
    name: ExportName,
    options: Annotated[ExportQuery, Query()],
    store: StoreDep,
    job: VisibleJob,
    result: JobResult,
    dataset: Original,
    folder: Annotated[Path, Depends(_scratch)],
) -> LargeFile:
    """Tables as CSV, the result for MATLAB, the modes for ParaView, or a report in one HTML file."""
    entry = EXPORTS[name]
    store.files.require_space(job.size if entry.holds_fields else 1)
    path = await _made(partial(export, result, name, folder, dataset=dataset, **dict(options)))
    return LargeFile(path, media_type=entry.media_type, filename=name, headers=_INERT)


async def _made(make: Callable[[], Made]) -> Made:
    return await asyncio.wrap_future(_STUDIO.submit(make))
