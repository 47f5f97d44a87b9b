"""Scripts and style sheets. The colours come from the engine, so that a page and a figure agree."""

import json
from functools import cache
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.staticfiles import StaticFiles

from hhodmd_engine.figures.palette import CYCLIC, DIVERGING, MASKED, SEQUENTIAL
from hhodmd_service.web.html import TEMPLATES

router = APIRouter(prefix="/static")

_REVALIDATE = {"Cache-Control": "no-cache"}  # or a browser would mix old scripts with new pages after an upgrade


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_REVALIDATE)
        return response


def mount(app: FastAPI) -> None:
    app.mount("/static/swagger", _Files(packages=[("fastapi_offline", "static")]))
    app.mount("/static", _Files(packages=[(__package__, "static")]))


@router.get("/summary.css")
def summary_style() -> Response:
    return Response(TEMPLATES.get_template("summary.css").render(), media_type="text/css", headers=_REVALIDATE)


@router.get("/colours.js")
def colours() -> Response:
    return Response(_colour_module(), media_type="text/javascript", headers=_REVALIDATE)


@cache
def _colour_module() -> str:
    from matplotlib import colormaps  # slow to import, and many servers never show a page
    from numpy import linspace

    maps = {name: colormaps[name](linspace(0, 1, 256), bytes=True).tolist() for name in (SEQUENTIAL, DIVERGING, CYCLIC)}
    return f"export const maps = {json.dumps(maps)};\nexport const masked = {json.dumps(MASKED)};\n"
