"""Fourier transforms along time. Real data keep only the frequencies that are not negative."""

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Reals

_ODD_PARTS = (1, 3, 5, 9, 15, 25, 27)


def transform(array: Array, size: int | None = None) -> Array:
    """In order of rising frequency."""
    unitary = unitary_transform(padded(array, size or array.shape[-1]))
    unitary *= (size or array.shape[-1]) ** 0.5
    return unitary


def unitary_transform(array: Array) -> Array:
    """The same over the root of its length. Only with such a factor does NumPy keep to single precision."""
    if np.iscomplexobj(array):
        return np.fft.fftshift(np.fft.fft(array, norm="ortho"), axes=-1)
    return np.fft.rfft(array, norm="ortho")


def padded(array: Array, size: int) -> Array:
    """NumPy transforms several rows at once only if it need not pad them itself."""
    if array.shape[-1] == size:
        return array
    whole = np.zeros((*array.shape[:-1], size), array.dtype)
    whole[..., : array.shape[-1]] = array
    return whole


def frequencies(size: int, *, real: bool) -> Reals:
    """Of `transform`, in cycles per snapshot."""
    return np.asarray(np.fft.rfftfreq(size) if real else np.fft.fftshift(np.fft.fftfreq(size)), float)


def fast_length(least: int) -> int:
    """The shortest with a small odd part. Importing SciPy for its own would double the command's start-up."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in _ODD_PARTS)


def fast_length_within(most: int) -> int:
    return max(odd << (most // odd).bit_length() - 1 for odd in _ODD_PARTS if odd <= most)
