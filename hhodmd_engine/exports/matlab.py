"""The result as a MAT-file (version 5), written one variable at a time. docs/figures.md lists what it holds."""

import re
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from scipy.io import savemat

from hhodmd_engine.exports.catalogue import Source
from hhodmd_engine.exports.naming import distinct
from hhodmd_engine.figures.views import remembering
from hhodmd_engine.results.result import Result
from hhodmd_engine.runtime.arrays import Complexes
from hhodmd_engine.schema.errors import LimitError

_LARGEST_STRUCT = 2**31 - 2**20  # bytes; the format allows 2 GiB for each variable
_LONGEST_STEM = 50  # of the 63 letters that a name may have
_KEYWORDS = (
    "break case catch classdef continue else elseif end for function global if otherwise parfor persistent return "
    "spmd switch try while"
)


def write(source: Source, path: Path) -> None:
    result, names = remembering(source.result), source.variables
    for name in names:
        _require_fit(result, name)
    identifiers = _identifiers(names)
    with path.open("wb") as file, TemporaryFile(dir=path.parent) as scratch:

        def append(identifier: str, struct: dict[str, Any]) -> None:
            # savemat writes a header only at the file's start. Its stubs omit the open files that it takes.
            savemat(file, {identifier: struct}, oned_as="column")  # type: ignore[arg-type]

        append("hhodmd", _overview(result, names, identifiers))
        for name, identifier in zip(names, identifiers, strict=True):
            append(identifier, _variable(result, name, scratch))


def _overview(result: Result, names: list[str], identifiers: list[str]) -> dict[str, Any]:
    summary, geometry = result.summary(), result.geometry
    return {
        "names": _cells(names),
        "structs": _cells(identifiers),
        "times": result.times,
        "t0": summary.spec.t0,
        "dt": summary.spec.dt,
        "axes": _cells(list(geometry.axes)),
        "points": np.zeros(0) if geometry.points is None else geometry.points,
        "labels": _cells(list(geometry.labels)),
        "summary": summary.model_dump_json(ensure_ascii=True),  # Octave cuts other text short
    }


def _variable(result: Result, name: str, scratch: IO[bytes]) -> dict[str, Any]:
    summary = result.summary()
    variable = summary.variables.get(name)
    modes = summary.clusters[variable.cluster].modes if variable else []
    space = result.space or (1,)
    return {
        "name": name,
        "unit": (variable and variable.unit) or "",
        "cluster": float(variable.cluster + 1 if variable else 0),
        "mean": result.mean(name).reshape(space),
        "modes": _mapped_modes(result, name, (*space, len(modes)), scratch),
        "frequency": np.array([mode.frequency for mode in modes]),
        "omega": np.array([mode.omega for mode in modes]),
        "growth_rate": np.array([mode.growth_rate for mode in modes]),
        "weight": result.exponents[variable.cluster].multiplicity.astype(float) if variable else np.zeros(0),
    }


def _mapped_modes(result: Result, name: str, shape: tuple[int, ...], scratch: IO[bytes]) -> Complexes:
    """By way of a file, a mode at a time. Memory then holds only savemat's copy of the real or the imaginary parts."""
    if not shape[-1]:
        return np.zeros(shape, complex)
    scratch.seek(0)
    for index in range(shape[-1]):
        scratch.write(result.modes(name, index).tobytes(order="F"))
    scratch.flush()
    return np.memmap(scratch, complex, "r", shape=shape, order="F")


def _require_fit(result: Result, name: str) -> None:
    variable = result.summary().variables.get(name)
    size = 16 * prod(result.space) * (1 + len(variable.amplitudes) if variable else 1)
    if size > _LARGEST_STRUCT:
        raise LimitError(
            f"The modes of {name!r} take {size / 2**30:.1f} GiB, and a MAT-file holds 2 GiB for each variable. "
            "Use the result's npz file, or run the analysis with a smaller max_modes.",
            "variables",
        )


def _identifiers(names: list[str]) -> list[str]:
    """A distinct MATLAB name for each: CH2(S) becomes CH2_S."""
    words = (re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:_LONGEST_STEM] for name in names)
    return distinct((word if word[:1].isalpha() else f"v{word}" for word in words), ["hhodmd", *_KEYWORDS.split()])


def _cells(items: list[Any]) -> Any:
    return np.fromiter(items, dtype=object, count=len(items))
