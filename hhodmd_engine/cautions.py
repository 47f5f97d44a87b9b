"""What a reader must know before trusting a result, in plain words and with what to try."""

from collections.abc import Iterator

import numpy as np

from hhodmd_engine.errors import listing
from hhodmd_engine.fitting.model import Model
from hhodmd_engine.sketch.build import LONGEST_TRUNCATED_AXIS
from hhodmd_engine.summary import Summary

_POOR_FIT = 0.3
_STARVED_FIT = 0.05
_POOR_FORECAST = 0.8
_LOW_STABILITY = 0.7
_NEAR_NYQUIST = 0.97
_LASTING = -0.5  # growth per snapshot; a mode that dies faster has no sharp frequency
_NOTABLE_CONTRIBUTION = 0.02  # of the leading mode's


def cautions(summary: Summary, models: list[Model]) -> Iterator[str]:
    if not summary.clusters:
        yield "Every variable is constant in time, so there are no modes. Check time_axis and the snapshots option."
    yield from _fit(summary, models)
    yield from _overfit(models)
    yield from _forecast(summary)
    yield from _nyquist(summary)
    for number, cluster in enumerate(summary.clusters, 1):
        if cluster.stability < _LOW_STABILITY:
            yield (
                f"Cluster {number} ({listing(cluster.variables, most=4)}) has low stability, {cluster.stability:.2f}: "
                "its members part when d or svd_tol changes a little. Run a sweep to see which stay together."
            )
    spec = summary.spec
    if spec.uses_hosvd and (long := [length for length in spec.shape[:-1] if length > LONGEST_TRUNCATED_AXIS]):
        yield f"HOSVD left the axis of length {listing(long)} untruncated, as it does above {LONGEST_TRUNCATED_AXIS}."


def _fit(summary: Summary, models: list[Model]) -> Iterator[str]:
    spec, starved = summary.spec, set()
    for cluster, model in zip(summary.clusters, models, strict=True):
        if model.delay_rank == spec.d * model.ranks[-1]:  # the delay matrix has no room for another mode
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
    elif summary.calibration:
        remedy = "What is left looks like noise or turbulence: try a longer record, or leave such variables out."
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


def _forecast(summary: Summary) -> Iterator[str]:
    error = summary.forecast_error
    if summary.calibration and summary.calibration.goal == "spectrum":
        yield (
            "The model does not forecast these data: no setting did much better than the mean, as with turbulence, "
            "noise or a one-off transient. It was tuned for a spectrum instead. Read its leading frequencies, do not "
            "use it beyond the data, and try a longer record."
        )
    elif error is not None and error > _POOR_FORECAST:
        yield (
            "The model does not forecast these data: fitted on the first four fifths, it does little or no better than "
            f"the mean on the rest (error ratio {error:.2f}). Do not use it beyond the data. Try a longer record, or "
            "leave d and svd_tol out to have them calibrated."
        )


def _nyquist(summary: Summary) -> Iterator[str]:
    dt = summary.spec.dt
    near = [
        mode.frequency
        for cluster in summary.clusters
        for mode in cluster.modes
        if abs(mode.omega) * dt > _NEAR_NYQUIST * np.pi
        and mode.growth_rate * dt > _LASTING
        and mode.contribution > _NOTABLE_CONTRIBUTION * cluster.modes[0].contribution
    ]
    if near:
        yield (
            f"A mode at frequency {near[0]:.6g} lies at the Nyquist limit, {0.5 / dt:.6g}, so it may be an alias of "
            "something faster. Save snapshots more often."
        )
