"""Fourier transforms along time. Real data keep only the frequencies that are not negative."""

from math import isqrt

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Reals

_ODD_PARTS = (1, 3, 5, 9, 15, 25, 27)
_LONGEST_AT_ONCE = 2**19  # a longer transform leaves the cache, and gets fresh pages of scratch memory each time
_ROWS_AT_ONCE = 32


def transform(array: Array, size: int | None = None) -> Array:
    """Return the Fourier transform along the last axis, padded to `size`, in order of rising frequency."""
    unitary = unitary_transform(padded(array, size or array.shape[-1]))
    unitary *= (size or array.shape[-1]) ** 0.5
    return unitary


def unitary_transform(array: Array) -> Array:
    """Return the transform over the root of its length. Only with such a factor does NumPy keep to single precision."""
    if np.iscomplexobj(array):
        return np.fft.fftshift(np.fft.fft(array, norm="ortho"), axes=-1)
    size = array.shape[-1]
    side = (
        next((n for n in range(isqrt(size), isqrt(size) // 8, -1) if size % n == 0), 0)
        if size > _LONGEST_AT_ONCE
        else 0
    )
    return _in_four_steps(array, side) if side else np.fft.rfft(array, norm="ortho")


def _in_four_steps(array: Array, side: int) -> Array:
    """Fold real data into a matrix, transform its columns, turn their phases, and transform its rows."""
    size, other, half = array.shape[-1], array.shape[-1] // side, side // 2 + 1
    folded, dtype = array.reshape(*array.shape[:-1], side, other), np.result_type(array, np.complex64)
    columns = np.empty((*array.shape[:-1], half, other), dtype)
    for first in range(0, other, 4 * _ROWS_AT_ONCE):
        some = slice(first, first + 4 * _ROWS_AT_ONCE)
        columns[..., some] = np.fft.rfft(folded[..., some].copy(), axis=-2, norm="ortho")
    turns, kept = -2j * np.pi / size * np.arange(other), other // 2 + 1
    phases = np.exp(np.arange(_ROWS_AT_ONCE)[:, None] * turns).astype(dtype)
    values = np.empty((*array.shape[:-1], kept, side), dtype)
    for first in range(0, half, _ROWS_AT_ONCE):
        last = min(first + _ROWS_AT_ONCE, half)
        rows = columns[..., first:last, :] * (phases[: last - first] * np.exp(first * turns).astype(dtype))
        rows = np.fft.fft(rows, norm="ortho")
        values[..., first:last] = rows[..., :kept].mT
        # The other frequencies are the conjugates of the negative ones.
        values[..., side - last + 1 : side - first + 1] = rows[
            ..., : None if first else 0 : -1, : -kept - 1 : -1
        ].mT.conj()
    return values.reshape(*array.shape[:-1], -1)[..., : size // 2 + 1]


def rows_at_once(length: int) -> int:
    """Return how many rows to transform in one call. NumPy is twice as fast with several, while they fit the cache."""
    return 8 if 2 * length <= _LONGEST_AT_ONCE else 1


def padded(array: Array, size: int) -> Array:
    """Pad the last axis with zeros, since NumPy transforms several rows at once only if it need not pad them itself."""
    if array.shape[-1] == size:
        return array
    whole = np.zeros((*array.shape[:-1], size), array.dtype)
    whole[..., : array.shape[-1]] = array
    return whole


def frequencies(size: int, *, real: bool) -> Reals:
    """Return the frequencies of `transform`, in cycles per snapshot."""
    return np.asarray(np.fft.rfftfreq(size) if real else np.fft.fftshift(np.fft.fftfreq(size)), float)


def fast_length(least: int) -> int:
    """Return the shortest length from `least` with a small odd part.

    Importing SciPy for its own would double the command's start-up.
    """
    return min(odd << ((least - 1) // odd).bit_length() for odd in _ODD_PARTS)


def fast_length_within(most: int) -> int:
    return max(odd << (most // odd).bit_length() - 1 for odd in _ODD_PARTS if odd <= most)
