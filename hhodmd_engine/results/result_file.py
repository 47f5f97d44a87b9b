"""The result file: an uncompressed npz without pickle. docs/results.md lists its members."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.results.result import Result
from hhodmd_engine.runtime.arrays import Array, Complexes
from hhodmd_engine.runtime.npz import MappedNpz, write_npz
from hhodmd_engine.runtime.resources import Progress
from hhodmd_engine.schema.errors import DataError
from hhodmd_engine.schema.summary import Summary

FORMAT_VERSION = 1


def save(result: Result, path: Path, progress: Progress | None) -> None:
    write_npz(path, _members(result, progress))


def _members(result: Result, progress: Progress | None) -> Iterator[tuple[str, Array]]:
    summary = result.summary()
    yield "format_version", np.array(FORMAT_VERSION)
    yield "summary", np.array(summary.model_dump_json())
    yield "names", np.array(result.names)
    yield (
        "clusters",
        np.array([summary.variables[name].cluster if name in summary.variables else -1 for name in result.names]),
    )
    yield "times", result.times
    yield from result.geometry.members()
    for cluster, exponents in enumerate(result.exponents):
        yield f"log_mu_{cluster}", exponents.log_mu
        yield f"peaks_{cluster}", exponents.peaks
        yield f"multiplicity_{cluster}", exponents.multiplicity
    # Members go by position, since names such as CH2(S) or a/b are no file names.
    positions = {name: position for position, name in enumerate(result.names)}
    for done, (name, mean, modes) in enumerate(result.source.all_fields(), 1):
        yield f"mean_{positions[name]}", mean
        yield f"modes_{positions[name]}", modes
        if progress:
            progress("saving", done / len(positions))


def load(path: str | PathLike[str], *, summary: Summary | None = None) -> Result:
    """Open a saved result. The file is mapped, so only what is asked for is read; not its `summary`, if given."""
    try:
        return from_npz(MappedNpz(Path(path)), Path(path).name, summary)
    except (BadZipFile, KeyError):
        raise DataError(
            f"{Path(path).name} is not a whole hhodmd result. Download or save it again; if it holds data, analyse it."
        ) from None


def from_npz(npz: MappedNpz, filename: str, summary: Summary | None = None) -> Result:
    if (version := int(npz["format_version"])) > FORMAT_VERSION:
        raise DataError(
            f"{filename} has result format {version}, and this hhodmd reads up to {FORMAT_VERSION}. Upgrade hhodmd."
        )
    summary = summary or Summary.model_validate_json(str(npz["summary"]))
    source = _StoredFields(npz)
    real, snapshots = not np.iscomplexobj(npz["mean_0"]), summary.spec.shape[-1]
    exponents = [Exponents(npz[f"log_mu_{cluster}"], real, snapshots) for cluster in range(len(summary.clusters))]
    return Result(summary, source.names, exponents, source, Geometry.from_npz(npz))


class _StoredFields:
    def __init__(self, npz: MappedNpz) -> None:
        self._npz = npz
        self.names: list[str] = npz["names"].tolist()

    def fields(self, name: str) -> tuple[Array, Complexes]:
        position = self.names.index(name)
        return self._npz[f"mean_{position}"], self._npz[f"modes_{position}"]

    def all_fields(self) -> Iterator[tuple[str, Array, Complexes]]:
        return ((name, *self.fields(name)) for name in self.names)
