"""Calibration chooses one svd_tol for all the variables together. This mends the clusters that it suits badly."""

from dataclasses import replace

import numpy as np

from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.least_squares import refitted
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.fitting.settings import Settings

_UNEXPLAINED = 0.5  # of a fluctuation's energy
_HALF_THE_ERROR = 0.25  # squared


def rescued(fitter: Fitter, model: Model, overall: Model, settings: Settings) -> Model:
    """`model` itself, unless other exponents halve a member's error. `overall` is the fit of all the variables."""
    if not fitter.spec.refine or fitter.spec.svd_tol is not None:
        return model
    return _with_sunken(fitter, _or_overall(model, overall), settings)


def _or_overall(model: Model, overall: Model) -> Model:
    """A few probes alone can miss a tone that all of them together showed."""
    rival = overall.only(np.isin(overall.variables, model.variables))
    tiny = np.finfo(float).tiny
    changes = np.log(rival.squared_errors + tiny) - np.log(model.squared_errors + tiny)
    return rival if changes.min() < np.log(_HALF_THE_ERROR) and changes.sum() < 0 else model


def _with_sunken(fitter: Fitter, model: Model, settings: Settings) -> Model:
    """With modes for the variables that the scaling sank beneath the others' noise."""
    time, fluctuations = fitter.sketch.time, fitter.sketch.statistics.fluctuation[model.variables]
    sunk = model.squared_errors > _UNEXPLAINED * fluctuations
    if not sunk.any():
        return model
    own = time.svd(model.variables[sunk], np.sqrt(fluctuations[sunk]), settings.svd_tol, settings.max_components)
    more = fitter.exponents(own.by_ratio(settings.svd_tol).reduced, settings)[0]
    exponents = replace(more, log_mu=np.append(model.exponents.log_mu, more.log_mu))
    if exponents.crowded or exponents.mode_count > (settings.max_modes or np.inf):
        return model
    fuller = refitted(time, model, exponents)
    return fuller if (fuller.squared_errors < _HALF_THE_ERROR * model.squared_errors)[sunk].any() else model
