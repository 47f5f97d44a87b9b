"""All that the engine asks of the store that holds a dataset's numbers."""

from typing import Any, Protocol

import numpy as np

from hhodmd_engine.runtime.arrays import Array


class Values(Protocol):
    """(variable, space..., time). A NumPy array or memmap is one as it stands."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def strides(self) -> tuple[int, ...]:
        """Only their order matters: blocks are cut so that they are contiguous in the store."""

    def __getitem__(self, box: tuple[slice, ...], /) -> Array:
        """One slice for each axis."""
