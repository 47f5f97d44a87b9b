"""Many settings on one sketch: the paper's Table 3 and figures 2 to 6, and what holds across them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hhodmd_engine.fitting.fitter import Fitter
from hhodmd_engine.fitting.settings import Settings
from hhodmd_engine.hierarchy import cluster, labels
from hhodmd_engine.holdout import Holdout
from hhodmd_engine.results.summarise import Reporter
from hhodmd_engine.runtime.arrays import Indices, Reals
from hhodmd_engine.schema.summary import PersistentFrequency, Sweep, SweepRow

_NEARLY_BEST = 1.1
_EQUAL_FORECASTS = 1e-3
_SAME_FREQUENCY = 0.25  # of the record's resolution, 1 / (K dt)
_SHORT_LIVED = 3.0  # e-folds over the record; the frequency of a mode that dies faster is not sharp


@dataclass(frozen=True, eq=False)
class _Outcome:
    row: SweepRow
    labels: Indices
    frequencies: Reals | None  # None where the modes are so many that they have every frequency


def sweep(fitter: Fitter, holdout: Holdout, settings: list[Settings], report: Callable[[float], None]) -> Sweep:
    outcomes = []
    for outcome in fitter.workers.map(lambda each: _run(fitter, holdout, each), settings):
        outcomes.append(outcome)
        report(len(outcomes) / len(settings))
    tensor = fitter.sketch.tensor
    together = np.zeros((len(fitter.variables),) * 2)
    for outcome in outcomes:
        together += outcome.labels == outcome.labels[:, None]
    resolution = 1 / (tensor.count * tensor.timeline.dt)
    votes = [outcome.frequencies for outcome in outcomes if outcome.frequencies is not None]
    return Sweep(
        rows=[outcome.row for outcome in outcomes],
        best=_best([outcome.row for outcome in outcomes]),
        frequencies=_persistent(votes, _SAME_FREQUENCY * resolution) if votes else [],
        variables=[tensor.names[variable] for variable in fitter.variables],
        together=(together / len(outcomes)).tolist(),
    )


def _best(rows: list[SweepRow]) -> int:
    """The least error alone would always go to the setting that fits the most noise."""
    forecasts = np.array([1.0 if row.forecast_error is None else row.forecast_error for row in rows])
    sound = np.flatnonzero(forecasts <= _NEARLY_BEST * forecasts.min() + _EQUAL_FORECASTS)
    return int(min(sound, key=lambda row: (max(rows[row].mode_counts), rows[row].rrmse_mean)))


def _run(fitter: Fitter, holdout: Holdout, settings: Settings) -> _Outcome:
    forecast = holdout.forecast_errors(settings)
    hierarchy, reporter = cluster(fitter, settings), Reporter(fitter, settings.scaling)
    levels = hierarchy.levels
    row = SweepRow(
        scaling=settings.scaling,
        d=settings.d,
        svd_tol=settings.svd_tol,
        rrmse_mean=np.concatenate([fitter.errors(model) for model in hierarchy.models]).mean(),
        forecast_error=None if forecast is None else forecast.mean(),
        mode_counts=[model.exponents.mode_count for model in hierarchy.models],
        clusters=[reporter.names(model) for model in hierarchy.models],
        iterations=[reporter.iteration(level).model_copy(update={"singular_values": []}) for level in levels],
        improvement={name: gain for name, (_, gain) in reporter.improvements(hierarchy).items()},
    )
    tensor = fitter.sketch.tensor
    log_mu = np.concatenate([model.exponents.log_mu for model in hierarchy.models])
    lasting = log_mu[np.abs(log_mu.real) * tensor.count < _SHORT_LIVED]
    crowded = any(model.exponents.crowded for model in hierarchy.models)
    frequencies = None if crowded else lasting.imag / (2 * np.pi * tensor.timeline.dt)
    return _Outcome(row, labels(levels, fitter.variables), frequencies)


def _persistent(found: list[Reals], width: float) -> list[PersistentFrequency]:
    """Frequencies that at least half the settings find, the most often found first."""
    frequencies = np.concatenate(found)
    owners = np.repeat(np.arange(len(found)), [len(each) for each in found])[np.argsort(frequencies)]
    frequencies, persistent = np.sort(frequencies), []
    while len(frequencies):
        starts, stops = np.searchsorted(frequencies, [frequencies - width, frequencies + width])
        crowded = int((stops - starts).argmax())
        near = slice(starts[crowded], stops[crowded])
        if near.stop - near.start < len(found) / 2:
            break
        if (share := len(set(owners[near])) / len(found)) >= 0.5:
            persistent.append(PersistentFrequency(frequency=np.median(frequencies[near]), share=share))
        frequencies, owners = np.delete(frequencies, near), np.delete(owners, near)
    return sorted(persistent, key=lambda each: (-each.share, abs(each.frequency)))
