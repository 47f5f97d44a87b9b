"""The slices that the web view draws. These routes serve its scripts alone, and are no part of the API's contract.

A body is raw little-endian arrays, end to end, and the header X-View is JSON that describes them.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Response

from hhodmd_engine.figures import FigureOptions
from hhodmd_engine.figures.colour_scale import ColourScale
from hhodmd_engine.figures.scene import Scene, at_peak, part_of
from hhodmd_engine.figures.section import Section
from hhodmd_engine.results.result import load
from hhodmd_engine.runtime.arrays import Array, Reals
from hhodmd_service.depends import JobResult, StoreDep, VisibleJob
from hhodmd_service.routes.figures import Original

router = APIRouter(prefix="/v1/jobs/{job_id}/view")

Options = Annotated[FigureOptions, Query()]
_TIMES_SAMPLED = 23  # a prime, so that it seldom keeps step with a period


def _result_file(store: StoreDep, job: VisibleJob) -> Path:
    return store.files.result(job.id)


ResultFile = Annotated[Path, Depends(_result_file)]


@router.get("/layout")
def view_layout(options: Options, result: JobResult, file: ResultFile) -> Response:
    """Float64 positions on a line, then the cells, then for a picture the place among them of each pixel."""
    section = _section(file, _plane(options))
    about = {
        "space": section.space,
        "count": len(section.cells),
        "size": None if section.pixels is None else section.pixels.shape[::-1],
        "aspect": section.aspect,
        "ranges": section.ranges,
        "labels": [label[:80] for label in section.labels],
        "cut": section.cut and asdict(section.cut),
    }
    arrays = ((section.positions, "<f8"), (section.cells, "<f8"), (section.pixels, "<i4"))
    return _response(about, (array.astype(kind) for array, kind in arrays if array is not None))


@router.get("/mode")
def view_mode(options: Options, result: JobResult, file: ResultFile) -> Response:
    """The part asked for; at the peak also the field a quarter period earlier, with which the page plays the mode."""
    scene = Scene(result, None, options, _section(file, _plane(options)))
    mode = scene.mode(scene.variables[0], (options.modes or [0])[0])
    scale = ColourScale.of_mode(mode, options.part)
    quadrature = [(at_peak(mode).imag, scale)] if options.part == "peak" else []
    return _layers({}, [(part_of(mode, options.part), scale), *quadrature])


@router.get("/snapshot")
def view_snapshot(options: Options, result: JobResult, file: ResultFile, dataset: Original) -> Response:
    """The reconstruction and, if there is one, the original and the difference."""
    scene = Scene(result, dataset, options, _section(file, _plane(options)))
    name = scene.variables[0]
    snapshot = scene.snapshot(name)
    scale = _scale_over_time(file, _plane(options), name).admitting(snapshot.model, snapshot.original)
    layers = [(snapshot.model, scale)]
    if snapshot.original is not None:
        miss = snapshot.model - snapshot.original
        layers += [(snapshot.original, scale), (miss, ColourScale.centred(miss))]
    return _layers({"time": scene.clock.time(snapshot.time), "quantity": scene.quantity(name)}, layers)


@router.get("/history")
def view_history(options: Options, result: JobResult, file: ResultFile, dataset: Original) -> Response:
    """Float64: the model's times and values, then the original's."""
    scene = Scene(result, dataset, options, _section(file, _plane(options)))
    name = scene.variables[0]
    history = scene.history(name)
    arrays = [each for each in (history.times, history.model, history.stamps, history.original) if each is not None]
    about = {"point": history.point, "label": scene.label(name)[:250], "lengths": [len(each) for each in arrays]}
    return _response(about, (each.astype("<f8") for each in arrays))


def _plane(options: FigureOptions) -> FigureOptions:
    return FigureOptions(slice_axis=options.slice_axis, slice_index=options.slice_index, transpose=options.transpose)


@lru_cache(maxsize=8)
def _section(file: Path, plane: FigureOptions) -> Section:
    """Kept, since a mesh takes a search for every pixel. A job's result file never changes."""
    return Scene(load(file), None, plane).section


@lru_cache(maxsize=1024)
def _scale_over_time(file: Path, plane: FigureOptions, name: str) -> ColourScale:
    """One scale for the whole record, so that a colour keeps its meaning while time moves."""
    scene = Scene(load(file), None, plane, _section(file, plane))
    chosen = np.linspace(0, len(scene.times) - 1, _TIMES_SAMPLED).round().astype(int)
    return ColourScale.spanning(scene.reconstruction(name, scene.times[chosen]))


def _layers(about: dict[str, Any], layers: list[tuple[Reals, ColourScale]]) -> Response:
    """Each value as its place on its scale, from 0 to 1: float32 holds that, however small or offset the values."""
    shares = (((values - scale.low) / (scale.high - scale.low)).astype("<f4") for values, scale in layers)
    return _response(about | {"scales": [asdict(scale) for _, scale in layers]}, shares)


def _response(about: dict[str, Any], arrays: Iterable[Array]) -> Response:
    content = b"".join(array.tobytes() for array in arrays)
    return Response(content, media_type="application/octet-stream", headers={"X-View": json.dumps(about)})
