"""Exponents from every few snapshots of an oversampled record."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hhodmd_engine.arrays import Array
from hhodmd_engine.fitting.exponents import Exponents

_FILTER_HALF_WIDTH = 5  # in strides


def decimated(reduced: Array, stride: int) -> Array:
    """Low-pass filtered, at every stride-th snapshot. No padding is used, so the exponents stay exact."""
    if stride == 1:
        return reduced
    lags = np.arange(-_FILTER_HALF_WIDTH * stride, _FILTER_HALF_WIDTH * stride + 1)
    taps = np.sinc(0.8 * lags / stride) * np.hamming(len(lags))
    return np.asarray(sliding_window_view(reduced, len(taps), axis=1)[:, ::stride] @ (taps / taps.sum()))


def at_full_rate(exponents: Exponents, stride: int, snapshots: int) -> Exponents:
    return replace(exponents, log_mu=exponents.log_mu / stride, snapshots=snapshots)
