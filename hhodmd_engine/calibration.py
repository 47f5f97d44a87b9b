"""Chooses d and svd_tol: the fewest modes that forecast about as well as any, or else a spectrum."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from hhodmd_engine.fitting.decimation import harmless_stride
from hhodmd_engine.fitting.dmd import delay_svd
from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.refinement import EXACT
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.holdout import Attempt, Holdout
from hhodmd_engine.schema.summary import Calibration, Trial

_DELAYS = (1, 2, 5, 10, 20, 40, 80, 160, 320)
_TOLERANCES = (0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 8e-3, 4e-3, 2e-3, 1e-3, 5e-4, 2.5e-4, 1e-4, 4e-5, 1e-5, EXACT)
_SAFE_DELAY = 5  # a shorter one may suit all the variables together, but not each cluster
_GOOD_ENOUGH = 1e-3
_POOR_VARIABLE = 0.008
_POOR_FIT = 0.3
_NEARLY_BEST = 1.1
_MUCH_BETTER = 3
_PATIENCE = 4  # tighter tolerances to try after the last one that helped
_MOST_MODES = 120
_MOST_MODES_TO_REFINE = 12
_SHORT_RECORD = 4000
_LONGEST_SPECTRUM_DELAY = 400
_SPECTRUM_COMPONENTS = 10
_SPECTRUM_RANK = 20


def calibrate(
    fitter: Fitter, holdout: Holdout, base: Settings, d: int | None, svd_tol: float | None
) -> tuple[Settings, Calibration | None]:
    """`base` with d and svd_tol as given or, where one is None, as chosen."""
    if d is not None and svd_tol is not None:
        return replace(base, d=d, svd_tol=svd_tol), None
    most = max(2, min(fitter.sketch.tensor.count // 3, _MOST_MODES)) + 1  # one more for the constant
    tried = _search(fitter, holdout, replace(base, max_components=most, max_rank=most), d, svd_tol)
    chosen = _most_frugal(tried, holdout)
    if chosen is None:
        settings = _for_a_spectrum(fitter, base, d, svd_tol)
    else:
        settings = replace(base, d=chosen.d, svd_tol=chosen.svd_tol, stride=chosen.stride)
        if svd_tol is None and fitter.spec.refine:
            # Later clusters may need somewhat more than all the variables together, but not enough to fit noise.
            rank = min(chosen.rank * 5 // 4 + 2, most)
            settings = replace(settings, max_components=rank, max_rank=rank)
    return settings, Calibration(
        goal="forecast" if chosen else "spectrum", stride=settings.stride, max_rank=settings.max_rank, tried=tried
    )


def _score(trial: Trial) -> float:
    """A little is added for a poor variable, so that many good ones do not make the whole look good enough."""
    return trial.forecast_error + min(max(trial.worst_forecast_error - _POOR_VARIABLE, 0), _POOR_VARIABLE) / 2


def _search(fitter: Fitter, holdout: Holdout, base: Settings, d: int | None, svd_tol: float | None) -> list[Trial]:
    tolerances = _TOLERANCES if svd_tol is None else (svd_tol,)
    rows = len(fitter.variables) * fitter.sketch.tensor.points  # the fewer there are, the longer a delay is needed
    longest = max(min(holdout.length // 2, max(80, _DELAYS[-1] // rows)), 2)
    delays = [d] if d else [delay for delay in _DELAYS if delay <= longest]
    strides = sorted({1, _stride(fitter, base, d)})
    candidates = [replace(base, d=delay, stride=stride) for stride in strides for delay in delays]
    searches = fitter.workers.map(lambda each: list(_while_promising(holdout, each, tolerances)), candidates)
    attempts = list(chain.from_iterable(searches))
    trials = [attempt.trial for attempt in attempts]
    best = min((_score(trial) for trial in trials), default=np.inf)
    if fitter.spec.refine and _GOOD_ENOUGH < best <= holdout.no_skill and holdout.length < _SHORT_RECORD:
        # On a short record DMD-d is biased in ways that the refinement repairs, so give small models that chance too.
        worst_first = sorted(attempts, key=lambda attempt: -_score(attempt.trial))
        by_size = {
            each.trial.mode_count: each for each in worst_first if 0 < each.trial.mode_count <= _MOST_MODES_TO_REFINE
        }
        trials += fitter.workers.map(holdout.refined, by_size.values())
    return trials


def _while_promising(holdout: Holdout, settings: Settings, tolerances: tuple[float, ...]) -> Iterator[Attempt]:
    best_forecast, best_fit, idle = np.inf, np.inf, 0
    for attempt in holdout.attempts(settings, tolerances):
        yield attempt
        trial = attempt.trial
        helped = _score(trial) < best_forecast / _NEARLY_BEST or trial.fit_error < best_fit / _MUCH_BETTER
        idle = 0 if helped else idle + 1
        best_forecast, best_fit = min(best_forecast, _score(trial)), min(best_fit, trial.fit_error)
        if best_forecast <= _GOOD_ENOUGH or idle >= _PATIENCE or trial.mode_count + 1 == settings.max_rank:
            return


def _most_frugal(tried: list[Trial], holdout: Holdout) -> Trial | None:
    """None if nothing forecasts."""
    best = min((_score(trial) for trial in tried), default=np.inf)
    if best > holdout.no_skill:
        return None
    margin = max(_NEARLY_BEST, 1 + 1 / (holdout.held_out or np.inf))  # a few snapshots make a noisy judge
    good = [trial for trial in tried if _score(trial) <= max(margin * best, _GOOD_ENOUGH)]
    chosen = _smallest(good)
    # A forecast cannot see a transient that is over by then, nor judge a record of one period. A few more modes that
    # fit several times better are no accident of noise.
    most_modes = holdout.length / (3 if chosen.fit_error > _POOR_FIT else 6)
    closer = [
        trial
        for trial in tried
        if _MUCH_BETTER * trial.fit_error < chosen.fit_error
        and _score(trial) <= min(10 * _score(chosen), holdout.no_skill)
        and trial.mode_count <= most_modes
    ]
    if not closer or max(chosen.fit_error, _score(chosen)) <= _GOOD_ENOUGH:
        return chosen
    closest = _NEARLY_BEST * min(trial.fit_error for trial in closer)
    return _smallest([trial for trial in closer if trial.fit_error <= closest])


def _smallest(trials: list[Trial]) -> Trial:
    """Of those with about the fewest modes, the one with the shortest safe delay, which sees most of the record."""
    fewest = min(trial.mode_count for trial in trials)
    frugal = [trial for trial in trials if trial.mode_count <= _NEARLY_BEST * fewest]
    return min(frugal, key=lambda trial: (trial.stride, trial.refined, trial.d < _SAFE_DELAY, trial.d, _score(trial)))


def _stride(fitter: Fitter, base: Settings, d: int | None) -> int:
    """A delay that the user gave counts snapshots, and the paper has no decimation."""
    if d is not None or not fitter.spec.refine or fitter.sketch.tensor.count < _SHORT_RECORD:
        return 1
    return harmless_stride(fitter.snapshots_svd(base.scaling, fitter.variables, _SPECTRUM_COMPONENTS).reduced)


def _for_a_spectrum(fitter: Fitter, base: Settings, d: int | None, svd_tol: float | None) -> Settings:
    """A long delay and a low rank, which bring out the strongest tones of data that nothing forecasts."""
    count, stride = fitter.sketch.tensor.count, _stride(fitter, base, d)
    d = d or max(2, min(count // stride // 10, _LONGEST_SPECTRUM_DELAY))
    settings = replace(base, d=d, stride=stride)
    if svd_tol is not None:
        return replace(settings, svd_tol=svd_tol)
    rank = max(2, min(_SPECTRUM_RANK, count // 3))
    if fitter.spec.refine:
        return replace(settings, svd_tol=_GOOD_ENOUGH, max_components=_SPECTRUM_COMPONENTS, max_rank=rank)
    # The paper has no cap on the rank, so find the tolerance that acts as one.
    found = fitter.snapshots_svd(base.scaling, fitter.variables, _SPECTRUM_COMPONENTS)
    delayed = delay_svd(found.reduced, d, _GOOD_ENOUGH, precise=False, max_rank=rank)
    return replace(settings, svd_tol=float(np.clip(delayed.tails()[-1], _GOOD_ENOUGH, _TOLERANCES[0])))
