"""Sketches on disk, so that a later job on the same values skips the costly pass over them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from xxhash import xxh3_128

from hhodmd_engine.data.tensor import Tensor, Tile
from hhodmd_engine.runtime.arrays import Array, Indices
from hhodmd_engine.runtime.npz import MappedNpz, write_npz
from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.runtime.threads import Workers
from hhodmd_engine.sketch.build import Report, build_sketch
from hhodmd_engine.sketch.covariance import FORMS, Covariance
from hhodmd_engine.sketch.sample import sampled_points
from hhodmd_engine.sketch.sketch import Sketch
from hhodmd_engine.sketch.statistics import Statistics
from hhodmd_engine.version import __version__

_KEPT_PER_FOLDER = 8


def cached_sketch(
    tensor: Tensor,
    identity: str | None,
    workers: Workers,
    resources: Resources,
    *,
    precise: bool,
    hosvd: bool,
    report: Report,
) -> Sketch:
    """`identity` names values that cannot change. Without it they are hashed, which is far cheaper than a sketch."""

    def built() -> Sketch:
        sketch = build_sketch(tensor, workers, resources, precise=precise, hosvd=hosvd, report=report)
        return replace(sketch, sample=sampled_points(tensor, sketch.activity))

    if resources.cache_dir is None:
        return built()
    identity = identity or _hash_of_values(tensor, workers)
    # A sketch made for HOSVD holds all that any other analysis needs.
    paths = [resources.cache_dir / _file_name(tensor, identity, precise, axes) for axes in dict.fromkeys([hosvd, True])]
    for path in paths:
        with suppress(FileNotFoundError, BadZipFile):  # not made yet, or torn by a crash
            return _load(path, precise)
    sketch = built()
    with suppress(OSError):  # a full disk must not fail the analysis for the sake of a cache
        resources.cache_dir.mkdir(exist_ok=True)
        write_npz(paths[0], _members(sketch))
        by_age = sorted(resources.cache_dir.glob("sketch-*.npz"), key=lambda path: path.stat().st_mtime)
        for old in by_age[:-_KEPT_PER_FOLDER]:
            old.unlink()
    return sketch


def _hash_of_values(tensor: Tensor, workers: Workers) -> str:
    def of_block(task: tuple[Indices, Tile]) -> bytes:
        return xxh3_128(tensor.box(*task).ravel(order="K").data).digest()

    groups = tensor.groups(np.arange(len(tensor.names)))
    blocks = ((group, tile) for group in groups for tile in tensor.tiles(len(group)))
    return xxh3_128(b"".join(workers.map(of_block, blocks))).hexdigest()


def _file_name(tensor: Tensor, identity: str, precise: bool, hosvd: bool) -> str:
    layout = [tensor.names, tensor.space, tensor.axis_order, tensor.dtype.kind]
    digest = xxh3_128(json.dumps([__version__, identity, *layout, tensor.center, precise, hosvd]).encode())
    for part in (tensor.timeline.kept, tensor.timeline.uneven, tensor.weights(())):
        digest.update(b"" if part is None else part.tobytes())
    return f"sketch-{digest.hexdigest()}.npz"


def _members(sketch: Sketch) -> Iterator[tuple[str, Array]]:
    covariances = {"time": sketch.time} | {f"axis_{axis}": covariance for axis, covariance in sketch.axes.items()}
    for name, covariance in covariances.items():
        yield name, covariance.matrices
        yield f"form_of_{name}", np.array(type(covariance).__name__)
    yield "activity", sketch.activity
    yield "sample", sketch.sample
    yield from sketch.statistics.members().items()


def _load(path: Path, precise: bool) -> Sketch:
    npz = MappedNpz(path)

    def covariance(name: str) -> Covariance:
        return FORMS[str(npz[f"form_of_{name}"])](npz[name], precise)

    return Sketch(
        statistics=Statistics(**{field.name: npz[field.name] for field in fields(Statistics)}),
        time=covariance("time"),
        activity=npz["activity"],
        sample=npz["sample"],
        axes={int(key.removeprefix("axis_")): covariance(key) for key in npz.keys if key.startswith("axis_")},
    )
