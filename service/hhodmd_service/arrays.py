"""Arrays going out: an npz of any size that is never held whole, or JSON when small."""

import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Annotated, Any, Literal
from urllib.parse import quote

import numpy as np
from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.schema.errors import SpecError
from hhodmd_service.query import Integers
from hhodmd_store.documents import ArrayDocument
from hhodmd_store.problems import refusal

MAX_JSON_NUMBERS = 250_000
_CHUNK_BYTES = 2**20
NPZ = "application/octet-stream"

Variable = Annotated[str, Query(description="A variable's name.", examples=["T"])]
Point = Annotated[Integers, Query(description="Only this point: one index for each spatial axis.")]
Format = Annotated[
    Literal["npz", "json"],
    Query(
        alias="format", description=f"An npz has the array as `values`. JSON holds up to {MAX_JSON_NUMBERS:,} numbers."
    ),
]
ARRAY_RESPONSE: dict[int | str, dict[str, Any]] = {
    200: {"model": ArrayDocument, "content": {NPZ: {"schema": {"type": "string", "format": "binary"}}}}
}


@dataclass(frozen=True, kw_only=True)
class Download:
    """An array of one variable, made a stretch of its last axis at a time."""

    variable: str
    what: str
    shape: tuple[int, ...]
    stretch: Callable[[slice], Array]
    labels: dict[str, Array]  # of the last axis: times or index
    block: int = 2**20  # numbers in a stretch

    def response(self, form: str) -> Response:
        if form == "json":
            return Response(self._json(), media_type="application/json")
        blocks = self._blocks()
        first = next(blocks)  # now, while an error can still be answered as one
        filename = quote(f"{self.what}-{self.variable}.npz".replace("/", "_"))
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{filename}"}
        return StreamingResponse(self._npz(first.dtype, chain([first], blocks)), headers=headers, media_type=NPZ)

    def _json(self) -> str:
        if prod(self.shape) > MAX_JSON_NUMBERS:
            raise refusal(
                "too-large",
                f"An array of shape {self.shape} is too large for JSON, which holds {MAX_JSON_NUMBERS:,} numbers. "
                "Use format=npz, or ask for fewer times or modes, or for one point.",
                "format",
            )
        values = self.stretch(slice(None))
        return ArrayDocument(
            variable=self.variable,
            shape=list(self.shape),
            real=_nested(values.real, values),
            imag=_nested(values.imag, values) if np.iscomplexobj(values) else None,
            **{name: label.tolist() for name, label in self.labels.items()},
        ).model_dump_json()

    def _blocks(self) -> Iterator[Array]:
        length = self.shape[-1] if self.shape else 1
        step = max(1, self.block // prod(self.shape[:-1]))
        return (self.stretch(slice(start, start + step)) for start in range(0, max(length, 1), step))

    def _npz(self, dtype: np.dtype[Any], blocks: Iterator[Array]) -> Iterator[bytes]:
        """In Fortran order, where stretches of the last axis follow one another."""
        sink = _Sink()
        with zipfile.ZipFile(sink, "w") as archive:
            for name, label in self.labels.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.lib.format.write_array(member, label, allow_pickle=False)
            with archive.open("values.npy", "w", force_zip64=True) as member:
                header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": True, "shape": self.shape}
                np.lib.format.write_array_header_1_0(member, header)
                for block in blocks:
                    data = np.ravel(block.astype(dtype, copy=False), order="F").view(np.uint8).data
                    for start in range(0, len(data), _CHUNK_BYTES):
                        member.write(data[start : start + _CHUNK_BYTES])
                        yield sink.take()
        yield sink.take()


def place(point: list[int] | None, space: tuple[int, ...]) -> tuple[int, ...]:
    """A checked index into space; empty for all of it."""
    if point is None:
        return ()
    if len(point) != len(space) or not all(-size <= index < size for index, size in zip(point, space, strict=True)):
        raise SpecError(f"point={point} is not on a grid of shape {space}. Give one index for each axis.", "point")
    return tuple(point)


def chosen(index: list[int] | None, count: int, noun: str) -> Array:
    if index is None:
        return np.arange(count)
    if outside := [each for each in index if not -count <= each < count]:
        raise SpecError(f"index={outside[0]} is outside the {count} {noun}. They count from 0.", "index")
    return np.array([each % count for each in index])


def _nested(part: Array, whole: Array) -> Any:
    """Pydantic writes NaN as null."""
    return np.where(np.isfinite(whole), part.astype(float), np.nan).tolist()


class _Sink(io.RawIOBase):
    """Collects what zipfile writes. It cannot seek, so zipfile puts each member's size after its bytes."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)
