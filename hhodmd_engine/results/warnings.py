"""What a reader must know before trusting a result, in plain words and with what to try."""

from collections.abc import Iterator

import numpy as np

from hhodmd_engine.data.tensor import Tensor
from hhodmd_engine.dmd.model import Model
from hhodmd_engine.dmd.outliers import gross_snapshots
from hhodmd_engine.dmd.record import Record
from hhodmd_engine.methods.calibration import NO_SKILL
from hhodmd_engine.oscillations.explain import Explanation
from hhodmd_engine.results.instabilities import instabilities
from hhodmd_engine.runtime.arrays import Indices, Reals
from hhodmd_engine.schema.errors import listing
from hhodmd_engine.schema.spec import Spec
from hhodmd_engine.schema.summary import Summary
from hhodmd_engine.schema.units import time_text, with_error
from hhodmd_engine.sketch.build import LONGEST_TRUNCATED_AXIS
from hhodmd_engine.sketch.covariance import Covariance

_POOR_FIT = 0.3
_STARVED_FIT = 0.05
_NO_FIT = 0.95
_MOSTLY = 0.5
_OUTLIERS_IN_FULL = 5
_LOW_STABILITY = 0.7
_NEAR_NYQUIST = 0.97
_NOTABLE_SHARE = 4e-4  # of the leading oscillation's: a fiftieth of its amplitude


ALL_CONSTANT = "Every variable is constant in time, so there are no modes. Check time_axis and the snapshots option."


def of_screening(tensor: Tensor, round_off: Indices, outliers: dict[int, int], fitted: Record) -> Iterator[str]:
    if len(round_off):
        yield (
            f"{listing((tensor.names[variable] for variable in round_off), most=8)}: only round-off changes in time, "
            "so this counts as constant. If it is a true signal, subtract its mean and analyse it alone."
        )
    timeline = tensor.timeline
    handled = "The fit leaves it out, but the errors count it." if len(fitted.outliers) else "It may capture the fit."
    for snapshot, variable in list(outliers.items())[:_OUTLIERS_IN_FULL]:
        place = "The first snapshot" if snapshot == 0 else f"Snapshot {snapshot}"
        cause = "an impulsive start" if snapshot == 0 else "a restart or a glitch"
        time = time_text(timeline.t0 + snapshot * timeline.dt, timeline.dt)
        yield (
            f"{place} (t = {time}) is a gross outlier in {tensor.names[variable]}, "
            f"as from {cause}. {handled} Repair it, or skip it with snapshots."
        )
    if more := list(outliers)[_OUTLIERS_IN_FULL:]:
        yield f"Further gross outliers, treated in the same way: snapshot {listing(more, most=8)}."


def of_gross_snapshots(tensor: Tensor, time: Covariance, record: Record, explanation: Explanation) -> Iterator[str]:
    """Name the gross snapshots that stay in the record, where the oscillations do not explain them."""
    kept = {
        tensor.names[variable]: snapshots
        for variable, share in zip(explanation.variables, explanation.shares.sum(axis=1), strict=True)
        if share < _MOSTLY and len(snapshots := np.setdiff1d(gross_snapshots(time, variable), record.outliers))
    }
    if kept:
        snapshots = np.unique(np.concatenate(list(kept.values())))
        yield (
            f"Values of {listing(kept, most=8)} lie far outside the others at snapshot "
            f"{listing(snapshots.tolist(), most=8)}. They stay in the fit, as they may be a real event, but no "
            "oscillation explains them and they may hide one. If they are faults, repair or skip them with snapshots."
        )


def of_findings(
    summary: Summary,
    asked: Spec,
    models: list[Model],
    explanation: Explanation,
    unexplained: dict[str, float],
    forecast_errors: Reals | None,
    longest_step: float,
) -> Iterator[str]:
    """Yield the warnings about a fit.

    `unexplained` is each variable's error over its fluctuation, on the snapshots that were fitted.
    """
    random = dict(zip(summary.variables, _random_shares(explanation).tolist(), strict=True))
    yield from _instabilities(summary, explanation)
    yield from _missed_bound(summary)
    yield from _fit(summary, asked, models, unexplained, random)
    yield from _only_noise(summary, unexplained, random)
    yield from _overfit(models)
    yield from _forecast(summary, asked, forecast_errors, random, explanation)
    yield from _aliasing(summary, longest_step)
    yield from _stability(summary)
    spec = summary.spec
    if spec.uses_hosvd and (long := [length for length in spec.shape[:-1] if length > LONGEST_TRUNCATED_AXIS]):
        yield f"HOSVD left the axis of length {listing(long)} untruncated, as it does above {LONGEST_TRUNCATED_AXIS}."


def _random_shares(explanation: Explanation) -> Reals:
    """Return each variable's share that no model can follow: broadband, or in oscillations that noise drives."""
    regular = [
        each.kind != "noise-driven" and (each.kind != "steady" or each.course is None) for each in explanation.estimates
    ]
    return np.asarray(1 - explanation.trend_shares - explanation.shares[:, np.flatnonzero(regular)].sum(axis=1))


def _instabilities(summary: Summary, explanation: Explanation) -> Iterator[str]:
    for each in (summary.oscillations[place] for place in instabilities(explanation)):
        yield (
            f"The oscillation at frequency {each.frequency:.6g} is unstable: it grows at "
            f"{with_error(each.growth_rate, each.growth_rate_std)}. Forecasts hold it at its last amplitude: "
            "ask for grow if the growth should go on."
        )


def _stability(summary: Summary) -> Iterator[str]:
    unstable = {number: each for number, each in enumerate(summary.clusters, 1) if each.stability < _LOW_STABILITY}
    if unstable and summary.structure is not None:
        figures = listing(f"{number} ({each.stability:.2f})" for number, each in unstable.items())
        cause = "The variables form a continuum, so any cut is partly a choice. " * (summary.structure == "graded")
        yield (
            f"The grouping of the variables is not firm. Low stability in cluster {figures}: members change at other "
            "points or on another part of the record. "
            f"{cause}The similarity figure shows which variables are firmly alike."
        )
        return
    advice = "The sweep's table of pairs shows" if summary.sweep else "Run a sweep to see"
    for number, cluster in unstable.items():
        yield (
            f"Cluster {number} ({listing(cluster.variables, most=4)}) has low stability, {cluster.stability:.2f}: "
            f"its members part when d or svd_tol changes a little. {advice} which stay together."
        )


def _missed_bound(summary: Summary) -> Iterator[str]:
    bound, most = summary.spec.max_error, summary.spec.max_modes
    errors = {name: each.rrmse_fluctuation for name, each in summary.variables.items()}
    if bound is None or not (missed := [name for name in errors if errors[name] >= bound]):
        return
    reached = listing((f"{errors[name]:.3g} in {name}" for name in sorted(missed, key=lambda name: -errors[name])), 8)
    remedy = f"Raise max_modes from {most}" if most else "What is left is noise or no sum of modes. Leave those out"
    yield f"max_error={bound:g} could not be met: the error reached is {reached}. {remedy}, or raise max_error."


def _fit(
    summary: Summary, asked: Spec, models: list[Model], errors: dict[str, float], random: dict[str, float]
) -> Iterator[str]:
    spec, starved = summary.spec, set()
    for cluster, model in zip(summary.clusters, models, strict=True):
        if asked.d and model.delay_rank == spec.d * model.ranks[-1]:  # the delay matrix has no room for another mode
            starved.update(cluster.variables)
    # What a starved fit misses passes for broadband, so there the budget is no excuse.
    limits = {
        name: min(_POOR_FIT, max(_STARVED_FIT, 3 * spec.svd_tol))
        if name in starved
        else np.sqrt(_POOR_FIT**2 + random[name])
        for name in errors
    }
    poor = sorted(
        (name for name in errors if errors[name] > max(limits[name], spec.max_error or 0)),
        key=lambda name: -errors[name],
    )
    if not poor:
        return
    if starved.intersection(poor):
        remedy = (
            f"There may be more frequencies than d={spec.d} can hold: raise d, or leave it out to have it calibrated."
        )
    elif asked.svd_tol is None:
        remedy = (
            "Few modes cannot follow bursts, a sudden change or a one-off event such as an ignition. The oscillations "
            "and their envelopes hold; for a model, pick a regular part with snapshots."
        )
    else:
        remedy = "Raise d or lower svd_tol, or leave both out to have them calibrated."
    shares = listing((f"{name} ({errors[name]:.0%})" for name in poor), most=8)
    yield f"The fit is poor: its error is a large share of the fluctuation of {shares}. {remedy}"


def _is_noise_driven(summary: Summary) -> bool:
    return any(each.kind == "noise-driven" for each in summary.oscillations)


def _only_noise(summary: Summary, errors: dict[str, float], random: dict[str, float]) -> Iterator[str]:
    """Name the variables that are all noise among others that are fitted well, as that of a dead sensor is."""
    noisy = [name for name in summary.variables if min(errors[name], random[name]) > _NO_FIT]
    if noisy and not _is_noise_driven(summary) and min(errors.values()) < _POOR_FIT:
        yield (
            f"The fit is poor for {listing(noisy, most=8)}: unlike the other variables, that holds little but noise, "
            "however small its rrmse. Check its source, or leave it out with variables."
        )


def _overfit(models: list[Model]) -> Iterator[str]:
    if noisy := [number for number, model in enumerate(models, 1) if model.fits_noise]:
        yield (
            f"max_error lies below the noise in cluster {listing(noisy)}, so some modes only fit that noise. "
            "The oscillations are not affected. Raise max_error for a smaller model."
        )
    if crowded := [model.exponents for model in models if model.exponents.crowded]:
        yield (
            f"{crowded[0].mode_count} modes for {crowded[0].snapshots} snapshots can fit anything, noise too, so small "
            "errors mean little. Raise svd_tol above the noise, or leave it out to have it calibrated."
        )


def _forecast(
    summary: Summary, asked: Spec, errors: Reals | None, random: dict[str, float], explanation: Explanation
) -> Iterator[str]:
    """Name the variables that are not forecast, unless that only says that the record is random."""
    if errors is None:
        return
    # Beside variables that oscillate or drift, and so invite trust in the model, a broadband one is news.
    broadband = explanation.trend_shares + explanation.shares.sum(axis=1) < _MOSTLY
    news = broadband & (not broadband.all() and not _is_noise_driven(summary))
    rows = zip(summary.variables, errors, news, strict=True)
    if poor := [name for name, error, is_news in rows if error > NO_SKILL and (is_news or random[name] < _MOSTLY)]:
        calibrated = asked.d is None and asked.svd_tol is None
        remedy = "." if calibrated else ", or leave d and svd_tol out to have them calibrated."
        yield (
            f"The model does not forecast {listing(poor, most=8)}: fitted on the first four fifths, it does little "
            f"or no better than the mean on the rest. Do not use it beyond the data. Try a longer record{remedy}"
        )


def _aliasing(summary: Summary, longest_step: float) -> Iterator[str]:
    dt = summary.spec.dt
    notable = [each for each in summary.oscillations if each.share > _NOTABLE_SHARE * summary.oscillations[0].share]
    if near := [each for each in notable if 2 * abs(each.frequency) * dt > _NEAR_NYQUIST]:
        yield (
            f"An oscillation at frequency {near[0].frequency:.6g} lies at the Nyquist limit, {0.5 / dt:.6g}, so it "
            "may be an alias of something faster. Save snapshots more often."
        )
    if longest_step > 2 * dt and (missed := [each for each in notable if abs(each.frequency) * longest_step > 0.25]):
        yield (
            f"The longest time step, {longest_step:.3g}, is too long to interpolate the oscillation at frequency "
            f"{missed[0].frequency:.6g}, so some modes may be artefacts. Pick an even part with snapshots."
        )
