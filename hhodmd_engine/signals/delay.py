"""The delay of a response: the slope of the straight line that best fits its phase over frequency."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.schema.relations import FAIRLY_COHERENT
from hhodmd_engine.signals.response import Response
from hhodmd_engine.signals.slopes import Phasors

_WORST = 0.2  # radians: a phase with a larger standard error takes no part
_BEST = 0.01  # and a smaller one counts as this, so that a few frequencies cannot decide alone
_PLAUSIBLE = 0.01  # the odds against the best delay below which another is ruled out
_ADJACENT = 1.5  # in bins: frequencies that are closer belong to a continuous spectrum


def fitted_delay(response: Response) -> tuple[float, float] | None:
    """Return a response's delay in snapshots with its standard error, or None if too little of it is coherent.

    The error is the RMS distance to the true delay under the posterior, so it spans any others that fit about as well.
    """
    errors = response.relative_errors
    used = (errors < _WORST) & (response.coherence > FAIRLY_COHERENT)
    frequencies, errors = response.frequencies[used], errors[used]
    if not used.any() or np.ptp(frequencies) < 2 * response.resolution:
        return None
    weights, angles = 1 / np.maximum(errors, _BEST) ** 2, 2 * np.pi * frequencies
    phasors = weights * np.exp(1j * np.angle(response.values[used]))
    line = Phasors(phasors, angles, np.zeros(len(angles), np.intp))
    freedom = max(np.sum(1 / response.pooled[used]) - 2, 0)
    window, blur = 1 / response.resolution, 1 / np.ptp(angles)  # delays within `blur` have much the same phases

    def rivals(centre: int) -> list[float]:
        """Return the delays that fit within half a window of `centre`. The bins repeat them beyond that."""
        shifted = replace(line, values=phasors * np.exp(1j * angles * centre))
        return [centre + slope for slope in shifted.slopes(2 * np.pi * response.resolution)]

    def surprise(delay: float) -> float:
        """Return a delay's negative log posterior.

        A few tones fit many delays. The prior is uniform in octaves, and counts a lead as a longer lag.
        """
        misfit = max(1 - line.power(delay) / weights.sum() ** 2, 0) + len(weights) / weights.sum()
        return float(freedom / 2 * np.log(misfit) + np.log(abs(delay) + blur + window * (delay < -blur)))

    # A continuous spectrum is coherent only near the lag. Tones are so at any shift, and may have a shorter delay.
    is_continuous = np.diff(frequencies).min() < _ADJACENT * response.resolution
    delays = np.sort(rivals(response.lag) + ([] if is_continuous else rivals(0)))
    delays = delays[np.diff(delays, prepend=-np.inf) > blur]  # both searches may find the same one
    surprises = np.array([surprise(each) for each in delays])
    delay = float(delays[surprises.argmin()])
    odds = np.exp(surprises.min() - surprises)
    ambiguity = np.average((delays - delay) ** 2, weights=odds * (odds > _PLAUSIBLE))

    # The misfit stands for a phase that is no straight line, and pooled frequencies share one error.
    turned = phasors * np.exp(1j * angles * delay)
    misfits, levers = np.angle(turned / turned.sum()), angles - np.average(angles, weights=weights)
    variances = np.maximum(errors**2, misfits**2) * response.pooled[used]
    scatter = np.sum((weights * levers) ** 2 * variances) / np.sum(weights * levers**2) ** 2
    return delay, float(np.sqrt(scatter + ambiguity))
