"""Fourier transforms along time. Real data keep only the frequencies that are not negative."""

import numpy as np

from hhodmd_engine.runtime.arrays import Array, Reals


def transform(array: Array, size: int | None = None) -> Array:
    """In order of rising frequency."""
    return np.fft.fftshift(np.fft.fft(array, size), axes=-1) if np.iscomplexobj(array) else np.fft.rfft(array, size)


def frequencies(size: int, *, real: bool) -> Reals:
    """Of `transform`, in cycles per snapshot."""
    return np.asarray(np.fft.rfftfreq(size) if real else np.fft.fftshift(np.fft.fftfreq(size)), float)


def fast_length(least: int) -> int:
    """The shortest with a small odd part. Importing SciPy for its own would double the command's start-up."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27))
