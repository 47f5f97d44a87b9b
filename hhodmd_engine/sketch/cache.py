"""Sketches on disk, so that a later job on the same dataset skips the pass over the tensor."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hhodmd_engine.data.tensor import Tensor
from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.runtime.npz import MappedNpz, write_npz
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Workers
from hhodmd_engine.sketch.build import Report, Sketch, build_sketch
from hhodmd_engine.sketch.covariance import FORMS, Covariance
from hhodmd_engine.sketch.statistics import Statistics
from hhodmd_engine.version import __version__

_KEPT_PER_DATASET = 8


def cached_sketch(
    tensor: Tensor, workers: Workers, resources: Resources, *, precise: bool, hosvd: bool, report: Report
) -> Sketch:
    if resources.cache_dir is None:
        return build_sketch(tensor, workers, resources, precise=precise, hosvd=hosvd, report=report)
    # A sketch made for HOSVD holds all that any other analysis needs.
    paths = [resources.cache_dir / _file_name(tensor, precise, axes) for axes in dict.fromkeys([hosvd, True])]
    for path in paths:
        with suppress(FileNotFoundError, BadZipFile):  # not made yet, or torn by a crash
            return _load(path, tensor, resources, precise)
    sketch = build_sketch(tensor, workers, resources, precise=precise, hosvd=hosvd, report=report)
    with suppress(OSError):  # a full disk must not fail the analysis for the sake of a cache
        resources.cache_dir.mkdir(exist_ok=True)
        write_npz(paths[0], _members(sketch))
        by_age = sorted(resources.cache_dir.glob("sketch-*.npz"), key=lambda path: path.stat().st_mtime)
        for old in by_age[:-_KEPT_PER_DATASET]:
            old.unlink()
    return sketch


def _file_name(tensor: Tensor, precise: bool, hosvd: bool) -> str:
    settings = [__version__, tensor.names, tensor.space, tensor.axis_order, tensor.center, precise, hosvd]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for part in (tensor.timeline.kept, tensor.timeline.uneven, tensor.weights(())):
        digest.update(b"" if part is None else part.tobytes())
    return f"sketch-{digest.hexdigest()[:32]}.npz"


def _members(sketch: Sketch) -> Iterator[tuple[str, Array]]:
    covariances = {"time": sketch.time} | {f"axis_{axis}": covariance for axis, covariance in sketch.axes.items()}
    for name, covariance in covariances.items():
        yield name, covariance.matrices
        yield f"form_of_{name}", np.array(type(covariance).__name__)
    if sketch.active is not None:
        yield "active", sketch.active
    yield "masked_cells", np.array(sketch.masked_cells)
    yield from sketch.statistics.members().items()


def _load(path: Path, tensor: Tensor, resources: Resources, precise: bool) -> Sketch:
    npz = MappedNpz(path)

    def covariance(name: str) -> Covariance:
        return FORMS[str(npz[f"form_of_{name}"])](npz[name], resources, precise=precise)

    return Sketch(
        tensor=tensor,
        statistics=Statistics(**{field.name: npz[field.name] for field in fields(Statistics)}),
        masked_cells=int(npz["masked_cells"]),
        time=covariance("time"),
        active=npz["active"] if "active" in npz.keys else None,
        axes={int(key.removeprefix("axis_")): covariance(key) for key in npz.keys if key.startswith("axis_")},
    )
