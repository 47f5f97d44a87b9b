"""Chooses d and svd_tol by how well each choice forecasts the last fifth of the record from the rest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hhodmd_engine.arrays import Reals
from hhodmd_engine.fitting.decimation import at_full_rate, decimated
from hhodmd_engine.fitting.dmd import delay_svd, expand
from hhodmd_engine.fitting.exponents import Exponents
from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.least_squares import inverse, without_ghosts
from hhodmd_engine.fitting.model import basis_of
from hhodmd_engine.fitting.paper import squared_errors
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.summary import Calibration, Trial

_DELAYS = (1, 2, 5, 10, 20, 40, 80, 160)
_TOLERANCES = (0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 8e-3, 4e-3, 2e-3, 1e-3, 5e-4, 2.5e-4, 1e-4, 4e-5, 1e-5)
_GOOD_ENOUGH = 1e-3
_NEARLY_BEST = 1.1
_UNFORECASTABLE = 0.5
_PATIENCE = 4  # tighter tolerances to try after the last one that helped
_MOST_MODES = 120
_SHORTEST_HOLDOUT_RECORD = 10
_DECIMATED_LENGTH = 2000
_SPECTRUM_COMPONENTS = 10
_SPECTRUM_RANK = 20


class Holdout:
    """Fits on the first four fifths of the record and scores on the rest. A very short record is scored on itself."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._tensor = fitter.sketch.tensor
        count = self._tensor.count
        self.holds_out = count >= _SHORTEST_HOLDOUT_RECORD
        self.length = count - count // 5 if self.holds_out else count
        self._scored = slice(self.length if self.holds_out else 0, count)
        self.most_modes = max(2, min(count // 3, _MOST_MODES))
        nothing = Exponents(np.zeros(0, complex), self._tensor.dtype.kind == "f", self.length)
        # A variable that rests at its mean in the last fifth is judged against a tenth of its usual fluctuation.
        usual = fitter.sketch.statistics.fluctuation[fitter.variables] * (count - self._scored.start) / count
        self._mean_errors = np.maximum(self._squared_errors(nothing, offset=True), 0.01 * usual)

    def trials(self, settings: Settings, tolerances: tuple[float, ...]) -> Iterator[Trial]:
        """One for each tolerance that changes the model."""
        found = self._fitter.snapshots_svd(settings.scaling, self._fitter.variables, settings.max_components)
        reduced = found.reduced[:, : self.length]
        sampled = decimated(reduced, settings.stride)
        if settings.d >= sampled.shape[1]:
            return
        precise, components, last = self._fitter.sketch.time.precise, 0, None
        for tol in tolerances:
            if components != (components := found.ratio_rank(tol)):
                delayed = delay_svd(
                    sampled[:components], settings.d, tolerances[-1], precise=precise, max_rank=settings.max_rank
                )
            expansion = expand(sampled[:components], delayed, replace(settings, svd_tol=tol))
            if last != (last := (components, expansion.delay_rank, len(expansion.exponents))):
                exponents = at_full_rate(expansion.exponents, settings.stride, self.length)
                exponents = without_ghosts(exponents, reduced[:components], offset=self._tensor.center)
                yield Trial(
                    d=settings.d,
                    svd_tol=tol,
                    stride=settings.stride,
                    rank=max(components, expansion.delay_rank),
                    mode_count=exponents.mode_count,
                    forecast_error=self._score(exponents),
                )

    def _score(self, exponents: Exponents) -> float:
        """The geometric mean over the variables, so that one of pure noise does not hide how the others fare."""
        ratios = np.sqrt(self._squared_errors(exponents, offset=self._tensor.center) / self._mean_errors)
        return float(np.exp(np.log(np.maximum(ratios, _GOOD_ENOUGH / 10)).mean()))

    def _squared_errors(self, exponents: Exponents, *, offset: bool) -> Reals:
        basis = basis_of(exponents, np.arange(self._tensor.count), offset=offset)
        coefficients = np.zeros(basis.T.shape, basis.dtype)
        coefficients[: self.length] = inverse(basis[:, : self.length])[0]
        fitter = self._fitter
        return squared_errors(fitter.sketch.time, fitter.variables, coefficients, basis[:, self._scored], self._scored)


def forecast_error(holdout: Holdout, settings: Settings) -> float | None:
    trial = next(holdout.trials(settings, (settings.svd_tol,)), None) if holdout.holds_out else None
    return trial and trial.forecast_error


def calibrate(
    fitter: Fitter, holdout: Holdout, base: Settings, d: int | None, svd_tol: float | None
) -> tuple[Settings, Calibration | None]:
    """`base` with d and svd_tol as given or, where one is None, as chosen."""
    if d is not None and svd_tol is not None:
        return replace(base, d=d, svd_tol=svd_tol), None
    most = holdout.most_modes + 1 if svd_tol is None else None  # one more for the constant
    searched = replace(base, max_components=most, max_rank=most, iterative=False)
    tolerances = _TOLERANCES if svd_tol is None else (svd_tol,)
    delays = [d] if d else [delay for delay in _DELAYS if delay <= max(holdout.length // 2, 2)]
    strides = {1, _stride(fitter, d)}
    candidates = [replace(searched, d=delay, stride=stride) for stride in sorted(strides) for delay in delays]
    searches = fitter.workers.map(lambda each: list(_while_promising(holdout, each, tolerances)), candidates)
    tried = [trial for search in searches for trial in search]

    best = min((trial.forecast_error for trial in tried), default=np.inf)
    if best > _UNFORECASTABLE:
        settings = _for_a_spectrum(fitter, base, d, svd_tol)
        return settings, Calibration(goal="spectrum", stride=settings.stride, max_rank=settings.max_rank, tried=tried)
    good = [trial for trial in tried if trial.forecast_error <= max(_NEARLY_BEST * best, _GOOD_ENOUGH)]
    chosen = min(good, key=lambda trial: (trial.mode_count, trial.stride, trial.forecast_error))
    # Later clusters may need somewhat more modes than all the variables together, but not enough to fit noise.
    cap = min(chosen.rank * 5 // 4 + 2, most) if most and fitter.spec.refine else None
    settings = replace(base, d=chosen.d, svd_tol=chosen.svd_tol, stride=chosen.stride, max_components=cap, max_rank=cap)
    return settings, Calibration(goal="forecast", stride=chosen.stride, max_rank=cap, tried=tried)


def _while_promising(holdout: Holdout, settings: Settings, tolerances: tuple[float, ...]) -> Iterator[Trial]:
    best, since_best = np.inf, 0
    for trial in holdout.trials(settings, tolerances):
        yield trial
        since_best = 0 if trial.forecast_error < best / _NEARLY_BEST else since_best + 1
        best = min(best, trial.forecast_error)
        if best <= _GOOD_ENOUGH or trial.mode_count >= holdout.most_modes or since_best >= _PATIENCE:
            return


def _stride(fitter: Fitter, d: int | None) -> int:
    """A delay that the user gave counts snapshots, and the paper has no decimation."""
    return max(1, fitter.sketch.tensor.count // _DECIMATED_LENGTH) if fitter.spec.refine and d is None else 1


def _for_a_spectrum(fitter: Fitter, base: Settings, d: int | None, svd_tol: float | None) -> Settings:
    """A long delay and a low rank, which bring out the strongest tones of data that nothing forecasts."""
    count, stride = fitter.sketch.tensor.count, _stride(fitter, d)
    d = d or min(max(2, min(count // stride, 2 * _DECIMATED_LENGTH) // 10), count - 1)
    settings = replace(base, d=d, stride=stride)
    if svd_tol is not None:
        return replace(settings, svd_tol=svd_tol)
    found = fitter.snapshots_svd(base.scaling, fitter.variables, _SPECTRUM_COMPONENTS)
    rank = max(2, min(_SPECTRUM_RANK, count // 3))
    if fitter.spec.refine:
        return replace(settings, svd_tol=_GOOD_ENOUGH, max_components=_SPECTRUM_COMPONENTS, max_rank=rank)
    delayed = delay_svd(found.reduced, d, _GOOD_ENOUGH, precise=False, max_rank=rank)
    return replace(settings, svd_tol=float(np.clip(delayed.tails()[-1], _GOOD_ENOUGH, _TOLERANCES[0])))
