from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from hhodmd_engine.schema.summary import Summary
from hhodmd_service.arrays import ARRAY_RESPONSE, NPZ, Download, Format, Point, Variable, chosen, place
from hhodmd_service.depends import JobResult, StoreDep, VisibleJob
from hhodmd_service.errors import documented, respond
from hhodmd_service.query import EXACT_QUERY, Integers, Numbers
from hhodmd_store import jobs
from hhodmd_store.problems import problem

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], dependencies=EXACT_QUERY)

_ARRAY = ARRAY_RESPONSE | documented(404, 409, 413, 422)
_FILE: dict[str, Any] = {"content": {NPZ: {"schema": {"type": "string", "format": "binary"}}}}


class _BadRangeError(Exception):
    pass


class LargeFile(FileResponse):
    chunk_size = 2**20

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unless_refused(message: Message) -> None:
            if message.get("status", 0) >= 400:  # Starlette refuses a Range in plain text
                raise _BadRangeError
            await send(message)

        try:
            await super().__call__(scope, receive, send_unless_refused)
        except _BadRangeError:
            given, size = Headers(scope=scope)["range"], self.headers["content-length"]
            detail = f"Range={given!r:.80} names no part of a file of {size} bytes. Send bytes=FIRST-LAST, from 0."
            await respond(problem("range", detail, "Range"), {"Content-Range": f"bytes */{size}"})(scope, receive, send)
        except RuntimeError:  # how Starlette reports a file that was deleted after the route returned
            Path(self.path).stat()
            raise


@router.get("/result", responses=documented(404, 409, 422))
def get_summary(result: JobResult) -> Summary:
    """Clusters, frequencies, errors and warnings."""
    return result.summary()


@router.get(
    "/result.npz",
    response_class=LargeFile,
    responses={200: _FILE, 206: _FILE | {"description": "The bytes that Range asked for"}}
    | documented(404, 409, 416, 422),
)
def get_result_file(job: VisibleJob, store: StoreDep) -> LargeFile:
    """The whole result, for NumPy or `hhodmd_engine.load`. Range requests resume a download."""
    jobs.require_result(job)
    path = store.files.result(job.id)
    return LargeFile(path, media_type=NPZ, filename=f"result-{job.id}.npz", stat_result=path.stat())


@router.get("/mean", responses=_ARRAY)
def get_mean(result: JobResult, variable: Variable, point: Point = None, form: Format = "npz") -> Response:
    """What the modes oscillate about: (space...)."""
    mean = np.asarray(result.mean(variable)[place(point, result.space)])
    return Download(
        variable=variable,
        what="mean",
        shape=mean.shape,
        stretch=lambda part: mean[..., part] if mean.ndim else mean,
        labels={},
    ).response(form)


@router.get("/modes", responses=_ARRAY)
def get_modes(
    result: JobResult,
    variable: Variable,
    index: Annotated[Integers, Query(description="Places in its cluster's list of modes (default: all).")] = None,
    point: Point = None,
    form: Format = "npz",
) -> Response:
    """Complex, in physical units, amplitude included: (space..., mode)."""
    summary, where = result.summary(), place(point, result.space)
    result.modes(variable, [])  # refuses an unknown name
    member = summary.variables.get(variable)
    wanted = chosen(index, len(summary.clusters[member.cluster].modes) if member else 0, "modes")
    return Download(
        variable=variable,
        what="modes",
        shape=(*result.space[len(where) :], len(wanted)),
        stretch=lambda part: result.modes(variable, wanted[part].tolist())[where],
        labels={"index": wanted},
    ).response(form)


@router.get("/reconstruction", responses=_ARRAY)
def get_reconstruction(
    result: JobResult,
    variable: Variable,
    times: Annotated[Numbers, Query(description="Any absolute times (default: those of the snapshots).")] = None,
    grow: Annotated[bool, Query(description="Let growing modes go on growing beyond the record.")] = False,
    point: Point = None,
    form: Format = "npz",
) -> Response:
    """The model of one variable, in physical units: (space..., time)."""
    where, wanted = place(point, result.space), result.times if times is None else np.array(times)
    # At one point first: times at which a mode overflows must be refused before the answer begins.
    result.reconstruct(variable, wanted, grow=grow, point=[0] * len(result.space))
    return Download(
        variable=variable,
        what="reconstruction",
        shape=(*result.space[len(where) :], len(wanted)),
        stretch=lambda part: result.reconstruct(variable, wanted[part], grow=grow, point=where or None),
        labels={"times": wanted},
    ).response(form)
