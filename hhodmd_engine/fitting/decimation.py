"""Exponents from every few snapshots of an oversampled record."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.runtime.arrays import Array

_FILTER_HALF_WIDTH = 5  # in strides
_PASSBAND = 0.3  # cycles per stride that the filter leaves nearly whole
_DECIMATED_LENGTH = 2000
_SEGMENT = 1024
_NOTABLE_POWER = 0.02  # of the strongest
_NOTABLE_TONE = 0.001  # the same for a peak far above its neighbours
_NEIGHBOURS = 16


def harmless_stride(reduced: Array) -> int:
    """The stride that leaves about 2,000 snapshots, or less if its filter would remove something that stands out."""
    segments = sliding_window_view(reduced, _SEGMENT, axis=1)[:, :: _SEGMENT // 2]
    power = (np.abs(np.fft.fft(segments * np.hanning(_SEGMENT))) ** 2).sum(axis=(0, 1))  # Welch's estimate
    stands_out = power >= min(max(_NOTABLE_POWER * power.max(), 4 * np.median(power)), power.max())
    floor = np.median(sliding_window_view(np.pad(power, _NEIGHBOURS, "wrap"), 2 * _NEIGHBOURS + 1), axis=1)
    stands_out |= power >= np.maximum(_NOTABLE_TONE * power.max(), 10 * floor)
    fastest = np.abs(np.fft.fftfreq(_SEGMENT))[stands_out].max()  # in cycles per snapshot
    return max(1, min(reduced.shape[1] // _DECIMATED_LENGTH, int(_PASSBAND / max(fastest, 1 / _SEGMENT))))


def decimated(reduced: Array, stride: int) -> Array:
    """Low-pass filtered, at every stride-th snapshot. No padding is used, so the exponents stay exact."""
    if stride == 1:
        return reduced
    lags = np.arange(-_FILTER_HALF_WIDTH * stride, _FILTER_HALF_WIDTH * stride + 1)
    taps = np.sinc(0.8 * lags / stride) * np.hamming(len(lags))
    return np.asarray(sliding_window_view(reduced, len(taps), axis=1)[:, ::stride] @ (taps / taps.sum()))


def at_full_rate(exponents: Exponents, stride: int, snapshots: int) -> Exponents:
    return replace(exponents, log_mu=exponents.log_mu / stride, snapshots=snapshots)
