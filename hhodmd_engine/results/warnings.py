"""What a reader must know before trusting a result, in plain words and with what to try."""

from collections.abc import Iterator

import numpy as np

from hhodmd_engine.fitting.model import Model
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import listing
from hhodmd_engine.schema.spec import Spec
from hhodmd_engine.schema.summary import Summary
from hhodmd_engine.sketch.build import LONGEST_TRUNCATED_AXIS

_POOR_FIT = 0.3
_STARVED_FIT = 0.05
_POOR_FORECAST = 0.8
_STRONG_GROWTH = 2.0  # e-folds over the record
_LOW_STABILITY = 0.7
_NEAR_NYQUIST = 0.97
_LASTING = -0.5  # growth per snapshot; a mode that dies faster has no sharp frequency
_NOTABLE_CONTRIBUTION = 0.02  # of the leading mode's


def cautions(
    summary: Summary, asked: Spec, models: list[Model], forecast_errors: Reals | None, longest_step: float
) -> Iterator[str]:
    if not summary.clusters:
        yield "Every variable is constant in time, so there are no modes. Check time_axis and the snapshots option."
    yield from _fit(summary, asked, models)
    yield from _overfit(models)
    yield from _forecast(summary, asked, forecast_errors)
    yield from _aliasing(summary, longest_step)
    advice = "The sweep's table of pairs shows" if summary.sweep else "Run a sweep to see"
    for number, cluster in enumerate(summary.clusters, 1):
        if cluster.stability < _LOW_STABILITY:
            yield (
                f"Cluster {number} ({listing(cluster.variables, most=4)}) has low stability, {cluster.stability:.2f}: "
                f"its members part when d or svd_tol changes a little. {advice} which stay together."
            )
    spec = summary.spec
    if spec.uses_hosvd and (long := [length for length in spec.shape[:-1] if length > LONGEST_TRUNCATED_AXIS]):
        yield f"HOSVD left the axis of length {listing(long)} untruncated, as it does above {LONGEST_TRUNCATED_AXIS}."


def _fit(summary: Summary, asked: Spec, models: list[Model]) -> Iterator[str]:
    spec, starved = summary.spec, set()
    for cluster, model in zip(summary.clusters, models, strict=True):
        if asked.d and model.delay_rank == spec.d * model.ranks[-1]:  # the delay matrix has no room for another mode
            starved.update(cluster.variables)
    errors = {name: variable.rrmse_fluctuation for name, variable in summary.variables.items()}
    limits = {name: max(_STARVED_FIT, 3 * spec.svd_tol) if name in starved else 1 for name in errors}
    poor = sorted(
        (name for name in errors if errors[name] > min(_POOR_FIT, limits[name])), key=lambda name: -errors[name]
    )
    if not poor:
        return
    if starved.intersection(poor):
        remedy = (
            f"There may be more frequencies than d={spec.d} can hold: raise d, or leave it out to have it calibrated."
        )
    elif asked.svd_tol is None:
        remedy = (
            "What is left may be noise, turbulence or a one-off event such as an ignition. Skip such an event with "
            "snapshots, try a longer record, or give a lower svd_tol for more modes."
        )
    else:
        remedy = "Raise d or lower svd_tol, or leave both out to have them calibrated."
    shares = listing((f"{name} ({errors[name]:.0%})" for name in poor), most=8)
    yield f"The fit is poor and explains little: its error is a large share of the fluctuation of {shares}. {remedy}"


def _overfit(models: list[Model]) -> Iterator[str]:
    if crowded := [model.exponents for model in models if model.exponents.crowded]:
        yield (
            f"{crowded[0].mode_count} modes for {crowded[0].snapshots} snapshots can fit anything, noise too, so small "
            "errors mean little. Raise svd_tol above the noise, or leave it out to have it calibrated."
        )


def _forecast(summary: Summary, asked: Spec, errors: Reals | None) -> Iterator[str]:
    spec, calibration = summary.spec, summary.calibration
    if calibration and calibration.goal == "spectrum":
        band = f" up to {0.4 / (calibration.stride * spec.dt):.3g}" if calibration.stride > 1 else ""
        yield (
            "The model does not forecast these data: no setting did much better than the mean, as with turbulence, "
            f"noise or a one-off transient. It was tuned for a spectrum{band} instead. Read its leading frequencies, "
            "do not use it beyond the data, and try a longer record."
        )
        return
    leaders = [cluster.modes[0] for cluster in summary.clusters if cluster.modes]
    if growing := [mode for mode in leaders if mode.growth_rate * spec.dt * spec.shape[-1] > _STRONG_GROWTH]:
        yield (
            f"The leading mode at frequency {growing[0].frequency:.6g} grows at {growing[0].growth_rate:.3g}. "
            "Forecasts hold it at its last amplitude: ask for grow if the growth should go on."
        )
    if errors is not None and (
        poor := [name for name, e in zip(summary.variables, errors, strict=True) if e > _POOR_FORECAST]
    ):
        remedy = (
            "."
            if asked.d is None and asked.svd_tol is None
            else ", or leave d and svd_tol out to have them calibrated."
        )
        yield (
            f"The model does not forecast {listing(poor, most=8)}: fitted on the first four fifths, it does little "
            f"or no better than the mean on the rest. Do not use it beyond the data. Try a longer record{remedy}"
        )


def _aliasing(summary: Summary, longest_step: float) -> Iterator[str]:
    dt = summary.spec.dt
    notable = [
        mode
        for cluster in summary.clusters
        for mode in cluster.modes
        if mode.growth_rate * dt > _LASTING
        and mode.contribution > _NOTABLE_CONTRIBUTION * cluster.modes[0].contribution
    ]
    if near := [mode for mode in notable if abs(mode.omega) * dt > _NEAR_NYQUIST * np.pi]:
        yield (
            f"A mode at frequency {near[0].frequency:.6g} lies at the Nyquist limit, {0.5 / dt:.6g}, so it may be an "
            "alias of something faster. Save snapshots more often."
        )
    if longest_step > 2 * dt and (missed := [mode for mode in notable if abs(mode.frequency) * longest_step > 0.25]):
        yield (
            f"The longest time step, {longest_step:.3g}, is too long to interpolate the mode at frequency "
            f"{missed[0].frequency:.6g}, so some modes may be artefacts. Pick an even part with snapshots."
        )
