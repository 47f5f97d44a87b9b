"""Matrices over time that are too large to hold, such as a hundred modes at each of a million snapshots."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hhodmd_engine.runtime.arrays import Array
from hhodmd_engine.runtime.threads import on_idle_cores

HELD_ENTRIES = 2**21  # a matrix with no more is a plain array
_BLOCK_ENTRIES = 2**18
_BLOCK_SNAPSHOTS = (2**12, 2**15)
_ALL = slice(None)
Form = Callable[[slice], Array]  # gives a matrix at a run of snapshots


def is_large(rows: int, snapshots: int) -> bool:
    return rows * snapshots > HELD_ENTRIES


def blocked(form: Form, shape: Sequence[int], axis: int = 1, sources: Sequence[Array] = ()) -> Array:
    """Return a matrix with time along `axis`: an array if it is small, and else a `Blocked` that stands in for one."""
    if is_large(*shape):
        return cast(Array, Blocked(form, shape, axis, sources))
    is_costly = shape[axis] and any(isinstance(each, Blocked) for each in sources)
    return np.asarray(Blocked(form, shape, axis, sources)) if is_costly else form(slice(0, shape[axis]))


def stacked(matrices: Sequence[Array], length: int | None = None) -> Array:
    """Stack the matrices' rows, with zeros after their end up to `length`."""
    own = matrices[0].shape[1]

    def form(part: slice) -> Array:
        rows = np.vstack([at(each, slice(min(part.start, own - 1), min(part.stop, own))) for each in matrices])
        rows = rows[:, : max(own - part.start, 0)]
        return np.pad(rows, ((0, 0), (0, part.stop - part.start - rows.shape[1]))) if part.stop > own else rows

    return blocked(form, (sum(map(len, matrices)), length or own), sources=matrices)


def mixed(weights: Array, rows: Array) -> Array:
    """Return weights @ rows, which may be too large to hold though the rows are not."""
    return blocked(lambda part: weights @ at(rows, part), (len(weights), rows.shape[1]), sources=[rows])


def times(tall: Array, *factors: Array) -> Array:
    """Return the product from left to right, which is blocked if the first is."""
    return reduce(np.matmul, factors, tall)


def at(matrix: Array, part: slice, axis: int = -1) -> Array:
    """Return the values at a run of snapshots, which must not be written to."""
    return matrix.block(part) if isinstance(matrix, Blocked) else matrix[(part,) if axis == 0 else (..., part)]


def runs(matrix: Any, axis: int = -1, width: int = 0) -> Iterator[slice]:
    """Yield the runs of snapshots in which to go through a matrix, beside `width` other rows. An array alone is one."""
    length, width = matrix.shape[axis], max(width, matrix.width if isinstance(matrix, Blocked) else 0)
    step = int(np.clip(_BLOCK_ENTRIES // width, *_BLOCK_SNAPSHOTS)) if width else length
    return (slice(start, min(start + step, length)) for start in range(0, length, max(step, 1)))


def over_runs(work: Callable[[slice], object], parts: Iterable[slice]) -> None:
    """Do some work on each run of snapshots, helped by any idle cores."""
    deque(on_idle_cores(work, parts), maxlen=0)


def sum_over_runs(form: Form, parts: Iterable[slice]) -> Array:
    return np.asarray(reduce(np.add, on_idle_cores(form, parts)))


def factored(matrix: Array) -> tuple[Array, list[Array]]:
    """Return a tall matrix and the small ones that it was multiplied by, which cost less after a sum over time."""
    return matrix.factors if isinstance(matrix, Blocked) and matrix.factors else (matrix, [])


def held_for(matrix: Array, rows: int, axis: int) -> Array:
    """Form a matrix once, if it is to meet more rows of data than it has itself."""
    return np.asarray(matrix) if rows > matrix.shape[1 - axis] else matrix


class Blocked(NDArrayOperatorsMixin):
    """A blocked matrix is formed anew, a run of snapshots at a time, whenever it is used.

    Arithmetic, products, indexing and sums over time keep to that. Any other NumPy function forms it whole.
    """

    ndim = 2

    def __init__(self, form: Form, shape: Sequence[int], axis: int, sources: Sequence[Any]) -> None:
        self._form, self.shape, self._axis = form, tuple(shape), axis
        self.width: int = max([shape[1 - axis], 1, *(each.width for each in sources if isinstance(each, Blocked))])
        self.factors: tuple[Array, list[Array]] | None = None
        self._in_use: WeakValueDictionary[tuple[int, int], Array] = WeakValueDictionary()

    def block(self, part: slice) -> Array:
        if (found := self._in_use.get((part.start, part.stop))) is None:
            found = self._in_use[part.start, part.stop] = self._form(part)
        return found

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        whole = np.empty(self.shape, dtype or self.dtype)
        over_runs(lambda part: np.copyto(at(whole, part, self._axis), self.block(part), "unsafe"), self._runs())
        return whole

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.block(slice(0, 1)).dtype

    @property
    def T(self) -> Array:
        return self._derived(lambda part: self.block(part).T, self.shape[::-1], 1 - self._axis)

    @property
    def real(self) -> Array:
        return self._derived(lambda part: self.block(part).real, self.shape, self._axis)

    @property
    def imag(self) -> Array:
        return self._derived(lambda part: self.block(part).imag, self.shape, self._axis)

    def conj(self) -> Any:
        return np.conj(self) if self.dtype.kind == "c" else self

    def copy(self) -> "Blocked":
        return self

    def sum(self, axis: int, keepdims: bool = False) -> Array:
        assert axis % 2 == self._axis
        return np.expand_dims(self._sums, axis).copy() if keepdims else self._sums.copy()

    @cached_property
    def _sums(self) -> Array:
        return self._total(lambda part: self.block(part).sum(self._axis))

    def mean(self, axis: int, keepdims: bool = False) -> Array:
        return np.asarray(self.sum(axis, keepdims) / self.shape[axis])

    def __getitem__(self, key: Any) -> Any:
        """Index the matrix. Snapshots are chosen by a slice or by rising indices."""
        if key is None:
            return np.asarray(self)[key]
        key = [_ALL if each is ... else each for each in (key if isinstance(key, tuple) else (key, _ALL))]
        if self._axis == 0:
            return self @ np.eye(self.shape[1])[:, key[1]] if key[0] == _ALL else self.T[key[1], key[0]].T
        rows, chosen = np.arange(len(self))[key[0]], key[1]
        steps = range(self.shape[1])[chosen] if isinstance(chosen, slice) else chosen
        if len(steps) == self.shape[1] and np.array_equal(rows, np.arange(len(self))):
            return self

        def form(part: slice) -> Array:
            some = steps[part]
            if isinstance(some, range) or not len(some):
                return np.asarray(self.block(slice(some[0], some[-1] + 1) if len(some) else slice(0, 0))[key[0]])
            near = np.split(some, np.flatnonzero(np.diff(some // _BLOCK_SNAPSHOTS[0])) + 1)
            return np.hstack([self.block(slice(n[0], n[-1] + 1))[key[0]][..., n - n[0]] for n in near])

        if rows.ndim:
            return self._derived(form, (len(rows), len(steps)), 1)
        return np.asarray(self._derived(lambda part: form(part)[np.newaxis], (1, len(steps)), 1))[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: tuple[Any] | None = None) -> Any:
        axis, length = self._axis, self.shape[self._axis]
        if ufunc is np.matmul:
            return self._product(*inputs)
        assert method == "__call__"

        def form(part: slice) -> Array:
            spans = [np.ndim(each) >= 2 - axis and np.shape(each)[axis - 2] == length for each in inputs]
            return np.asarray(ufunc(*(at(x, part, axis) if span else x for x, span in zip(inputs, spans, strict=True))))

        if ufunc is np.vecdot:
            assert axis == 1
            return self._total(form)
        found = blocked(form, np.broadcast_shapes(*map(np.shape, inputs)), axis, inputs)
        if out is None or isinstance(out[0], Blocked):
            return found
        out[0][...] = found
        return out[0]

    def _product(self, left: Any, right: Any) -> Any:
        is_left = self is left
        if self._axis == is_left:  # over time
            if not len(left):
                return np.zeros((0, right.shape[1]), right.dtype)
            tall, factors = factored(right)
            parts = runs(tall, 0) if isinstance(tall, Blocked) else self._runs()
            return times(sum_over_runs(lambda part: at(left, part) @ at(tall, part, 0), parts), *factors)
        if is_left:  # it stays blocked however few its columns, so that their factors are known
            product = Blocked(lambda part: self.block(part) @ right, (len(self), right.shape[1]), 0, [left])
            tall, factors = factored(left)
            product.factors = tall, [*factors, right]
            return product
        rows = mixed(left.reshape(-1, len(self)), right)
        return rows if left.ndim == 2 else np.asarray(rows).reshape(*left.shape[:-1], -1)

    def _derived(self, form: Form, shape: Sequence[int], axis: int) -> Array:
        return blocked(form, shape, axis, [cast(Array, self)])

    def _runs(self) -> Iterator[slice]:
        return runs(self, self._axis)

    def _total(self, form: Form) -> Array:
        return sum_over_runs(form, self._runs())
