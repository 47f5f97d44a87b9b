"""A dataset that a running solver fills."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hhodmd.arrays import as_bytes
from hhodmd.connection import Connection, present
from hhodmd.datasets import RemoteDataset
from hhodmd_engine.errors import DataError, SpecError
from hhodmd_store.documents import DatasetDocument, LiveRequest


class LiveRun(RemoteDataset):
    """`submit` analyses the snapshots that have arrived. A `with` block seals the run if it ends without an error."""

    def __init__(self, connection: Connection, document: DatasetDocument, request: LiveRequest) -> None:
        super().__init__(connection, document)
        self._shape, self._order = tuple(request.shape), request.description.order
        self._dtype = np.dtype(request.description.dtype or "<f8")
        info = self.info()
        if (tuple(info.source_shape[:-1]), info.dtype) != (self._shape, self._dtype.name):
            raise SpecError(
                f"The run {self.id} has snapshots of shape {tuple(info.source_shape[:-1])} in {info.dtype}. "
                "Resume it with the options that opened it.",
                "resume",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if error is None:
            self.seal()

    @property
    def count(self) -> int:
        """Of the snapshots that the server has; the index of the next."""
        return self.info().shape[-1]

    def append(self, snapshot: ArrayLike, time: float | None = None) -> None:
        """Returns once the snapshot is on the server's disk. `time` is for a run that was opened without dt."""
        values = np.asanyarray(snapshot)
        if values.shape != self._shape or not np.can_cast(values.dtype, self._dtype, "same_kind"):
            raise DataError(
                f"The snapshot has shape {values.shape} in {values.dtype}, and the run takes {self._shape} in "
                f"{self._dtype}. Send one snapshot at a time, or open the run with another shape or dtype."
            )
        body = as_bytes(values.T if self._order == "F" else values, self._dtype).tobytes()
        path, query = f"{self._path}/snapshots/{self.count}", present({"times": time})
        self.document = self._connection.fetch(DatasetDocument, path, "PUT", params=query, content=body)

    def seal(self) -> Self:
        """End the run. It takes no more snapshots."""
        self.document = self._connection.fetch(
            DatasetDocument, f"{self._path}/seal", "POST", params={"count": self.count}
        )
        return self
