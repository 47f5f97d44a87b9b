"""A chirp's size in each variable. Its pattern changes with its frequency, so one course does not tell that."""

import numpy as np

from hhodmd_engine.oscillations.describe import LEVEL
from hhodmd_engine.oscillations.estimate import Estimate
from hhodmd_engine.oscillations.regression import Regression
from hhodmd_engine.runtime.arrays import Indices, Reals
from hhodmd_engine.runtime.linalg import squared_norms
from hhodmd_engine.sketch.covariance import Covariance


def chirp_sizes(time: Covariance, variables: Indices, fit: Regression, place: int, chirp: Estimate) -> Reals:
    """Return, as two rows, each variable's squared amplitude and its energy in the chirp at this place of the fit."""
    demodulated, course, sides = chirp.demodulated, chirp.in_time(time.columns), 1 + time.real
    assert demodulated is not None

    def of_variable(variable: int) -> tuple[float, float]:
        rows = time.factor(variable)
        drawn = np.outer((rows @ fit.to_shapes)[:, place], course)
        rows = np.asarray(fit.residual(rows)) + (drawn.real if time.real else drawn)
        # Halfway to the next harmonic there is only noise.
        own, noise = (squared_norms(demodulated(rows, offset).T) * sides**2 for offset in (0, 0.5))
        sizes, mean = np.sqrt(own), max(own.mean() - np.median(noise), 0)
        is_level = sizes.var() < LEVEL**2 * mean + np.median(noise)
        return mean if is_level else own.max() - np.median(noise), mean * time.columns / sides

    return np.array([of_variable(variable) for variable in variables.tolist()]).T
