"""A summary or a dataset at a glance, as rows of text that the command prints and a notebook shows."""

from dataclasses import dataclass
from statistics import fmean

from hhodmd_engine.schema.description import DatasetInfo
from hhodmd_engine.schema.errors import listing
from hhodmd_engine.schema.prediction import Prediction
from hhodmd_engine.schema.summary import Cluster, Oscillation, Summary, Sweep
from hhodmd_engine.schema.units import frequency_unit, rate_unit, time_text, with_error
from hhodmd_engine.text import wording
from hhodmd_engine.text.answers import stability
from hhodmd_engine.text.prediction import prediction_facts

_LEADING_MODES = 3
_OSCILLATION_ROWS = 8
_FEATURE_ROWS = 6
_TRACK_ROWS = 16
_REASONS = 12
_SWEEP_ROWS = 30
_NAMES_SHOWN = 120


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str


def summary_facts(summary: Summary) -> dict[str, str]:
    spec = summary.spec
    method = spec.method.replace("hodmd", "HODMD") + (", refined" if spec.refine else ", as published")
    chosen = " (calibrated)" if summary.calibration else ""
    facts = {
        "Data": f"{_extent(spec.shape)}, dt = {_with_unit(spec.dt, summary.time_unit)}",
        "Method": f"{method}; {spec.scaling} scaling, d = {spec.d}, svd_tol = {spec.svd_tol:.3g}{chosen}",
    }
    if summary.prediction:
        return prediction_facts(summary.prediction) | {"Data": facts["Data"]}
    if source := wording.origin(summary.source):
        facts = {"Source": source} | facts
    facts |= _answer_facts(summary)
    more = {"Statistics": summary.statistics and wording.statistics(summary), "Signals": listing(summary.signals)}
    facts |= {label: text for label, text in more.items() if text}
    if summary.structure and wording.compares_variables(summary):
        facts["Structure"] = wording.STRUCTURES.get(summary.structure, summary.structure)
    if summary.forecast_error is not None:
        facts["Forecast"] = f"error {_percent(summary.forecast_error)} on the last fifth, when fitted on the rest"
    if summary.constant_variables:
        facts["Constant"] = listing(summary.constant_variables, _NAMES_SHOWN)
    if summary.masked_cells:
        facts["Masked"] = f"{summary.masked_cells:,} cells"
    return facts


def _answer_facts(summary: Summary) -> dict[str, str]:
    facts = {}
    if summary.oscillations:
        verdict, detail, _ = stability(summary)
        facts["Stability"] = f"{verdict}. {detail}"
    if summary.oscillations or summary.settled_at is not None:
        facts["Settled"] = wording.settling(summary)
    if not summary.oscillations and summary.variables and wording.has_findings(summary):
        facts["Oscillations"] = "none stands out from the background"
    if summary.budget:
        facts["Fluctuation"] = wording.budget(summary.budget)
    return facts


def summary_tables(summary: Summary) -> list[Table]:
    if summary.prediction:
        return [oscillation_table(summary), prediction_table(summary.prediction)]
    several = wording.compares_variables(summary)
    tables = [
        oscillation_table(summary) if summary.oscillations else None,
        _track_table(summary) if summary.track else None,
        spod_table(summary) if summary.spod else None,
        (_cluster_table if several else fit_table)(summary) if summary.clusters else None,
        _reason_table(summary) if several and wording.has_findings(summary) else None,
        feature_table(summary) if summary.features and several else None,
        sweep_table(summary.sweep) if summary.sweep else None,
    ]
    return [table for table in tables if table]


def oscillation_table(summary: Summary, most: int = _OSCILLATION_ROWS) -> Table:
    """Tabulate the oscillations. Harmonics are left out first, so that they never hide a weak instability."""
    every = summary.oscillations
    shown = sorted(sorted(range(len(every)), key=lambda index: every[index].harmonic_of is not None)[:most])
    rows = [
        [
            str(index),
            each.kind + ("" if each.harmonic_of is None else f", harmonic of {each.harmonic_of}"),
            *_rates(each),
            wording.linear_growth(each),
            amplitudes,
            _percent(each.share),
        ]
        for index, amplitudes in zip(shown, wording.amplitudes(summary, shown), strict=True)
        for each in [every[index]]
    ]
    return Table(
        _part_of("Oscillations", len(rows), len(every)),
        ["#", "Kind", *_rate_headers(summary), "Linear rate", "Amplitude", "Share"],
        rows,
        "± is one standard error. The linear rate is the eigenvalue's real part, positive if unstable. "
        "The amplitude is A in A cos(2 pi f t), as an RMS over space. The share is of the fluctuation."
        + " The rates of a saturating oscillation are the initial ones."
        * any("saturating" in row[1] for row in rows),
    )


def prediction_table(prediction: Prediction) -> Table:
    return Table(
        "Runs used",
        ["Run", "Error when left out"],
        [[run.label, _percent(run.error)] for run in prediction.runs],
        "Each is predicted from the others. One at an end of the range must be extrapolated, which is less exact.",
    )


def spod_table(summary: Summary) -> Table:
    spod, several = summary.spod, len(summary.variables) > 1
    assert spod is not None
    rows = [
        [f"{peak.frequency:.4g}", f"{peak.energy:.3g}", f"{peak.low:.2g} to {peak.high:.2g}", _percent(peak.share)]
        + [", ".join(f"{name} {_percent(share)}" for name, share in peak.variables.items())] * several
        for peak in spod.peaks
    ]
    header = [_header("Frequency", frequency_unit(summary.time_unit)), "Energy density", "95% interval", "Share there"]
    return Table(
        "Coherent structures (SPOD)",
        header + ["Mostly in"] * several,
        rows,
        f"The leading mode at the spectrum's peaks, from {spod.windows} windows of {summary.spec.spod} snapshots. "
        f"The leading modes of all frequencies hold {_percent(spod.leading_share)} of the fluctuation, and "
        f"{_percent(spod.held_out_share)} of windows that took no part in finding them.",
    )


def feature_table(summary: Summary) -> Table:
    """Tabulate the variables that stand for the rest. A cluster's `representative` is left to the JSON."""
    shown = summary.features[: min(_FEATURE_ROWS, len(summary.variables) - 1)]
    return Table(
        "Features",
        ["#", "Variable", "Error left"],
        [[str(number), each.variable, _percent(each.error)] for number, each in enumerate(shown, 1)],
        "The error is a share of the fluctuation, when the other variables are recovered from the features so far. "
        "It can exceed 100%, since recovery must also tell one place from another.",
    )


def fit_table(summary: Summary) -> Table:
    """Tabulate each variable's fit, in place of the clusters where the variables are few."""
    rows = [
        [name, *_fit_cells(summary, summary.clusters[each.cluster], [name])] for name, each in summary.variables.items()
    ]
    caption = "Errors are shares of the variable's norm and of its fluctuation."
    return Table("Fit", ["Variable", *_fit_headers(summary)], rows, caption)


def dataset_facts(info: DatasetInfo) -> dict[str, str]:
    names = (f"{name} [{info.units[name]}]" if name in info.units else name for name in info.names)
    axes = ", ".join(f"{role} {length}" for role, length in zip(info.axes, info.source_shape, strict=True))
    start = f"{time_text(info.t0, info.dt)} {info.time_unit or ''}".rstrip()
    return {
        "Data": _extent(info.shape),
        "Stored as": f"{info.dtype}, with axes ({axes})",
        "Variables": listing(names, _NAMES_SHOWN),
        "Time": f"from {start}, dt = {_with_unit(info.dt, info.time_unit)}",
        "Weights": "cell volumes" if info.weighted else "none: every point counts the same",
        "Coordinates": "known" if info.has_coordinates else "none: figures use indices",
    }


def _rates(oscillation: Oscillation) -> list[str]:
    return [
        with_error(oscillation.frequency, oscillation.frequency_std),
        with_error(oscillation.growth_rate, oscillation.growth_rate_std),
    ]


def _rate_headers(summary: Summary) -> list[str]:
    unit = summary.time_unit
    return [_header("Frequency", frequency_unit(unit)), _header("Growth rate", rate_unit(unit))]


def _header(quantity: str, unit: str | None) -> str:
    return f"{quantity} ({unit})" if unit else quantity


def _part_of(title: str, shown: int, count: int) -> str:
    return title if shown == count else f"{title}: {shown} of {count}"


def _track_table(summary: Summary) -> Table:
    shown = summary.track[:: -(-len(summary.track) // _TRACK_ROWS)]
    rows = [
        [time_text(time, summary.spec.dt) for time in (window.start, window.stop)]
        + ([window.oscillations[0].kind, *_rates(window.oscillations[0])] if window.oscillations else ["none", "", ""])
        for window in shown
    ]
    return Table(
        _part_of("Track", len(rows), len(summary.track)),
        [_header("From", summary.time_unit), "To", "Kind", *_rate_headers(summary)],
        rows,
        "The strongest oscillation of each window.",
    )


def _reason_table(summary: Summary) -> Table:
    rows = [[str(number), cluster.reason or ""] for number, cluster in enumerate(summary.clusters[:_REASONS], 1)]
    return Table(_part_of("Why these clusters", len(rows), len(summary.clusters)), ["#", "Reason"], rows, "")


def _cluster_table(summary: Summary) -> Table:
    rows = [
        [str(number), listing(names, _NAMES_SHOWN), *_fit_cells(summary, cluster, names), f"{cluster.stability:.2f}"]
        for number, cluster in enumerate(summary.clusters, 1)
        for names in [cluster.variables]
    ]
    caption = (
        "Errors are means over a cluster's variables, as shares of each one's norm and of its fluctuation. "
        "A pair of modes counts as two. This stability is that of the membership."
    )
    return Table("Clusters", ["#", "Variables", *_fit_headers(summary), "Stability"], rows, caption)


def _fit_headers(summary: Summary) -> list[str]:
    return ["Modes", _header("Leading frequencies", frequency_unit(summary.time_unit)), "Error", "Fluctuation error"]


def _fit_cells(summary: Summary, cluster: Cluster, names: list[str]) -> list[str]:
    members = [summary.variables[name] for name in names]
    return [
        str(cluster.mode_count),
        ", ".join(f"{mode.frequency:.4g}" for mode in cluster.modes[:_LEADING_MODES]),
        _percent(fmean(member.rrmse for member in members)),
        _percent(fmean(member.rrmse_fluctuation for member in members)),
    ]


def sweep_table(sweep: Sweep) -> Table:
    ranked = sorted(range(len(sweep.rows)), key=lambda index: (index != sweep.best, sweep.rows[index].rrmse_mean))
    rows = [
        [
            row.scaling,
            str(row.d),
            f"{row.svd_tol:.3g}",
            _percent(row.rrmse_mean),
            "" if row.forecast_error is None else _percent(row.forecast_error),
            listing(map(len, row.clusters)),
            listing(row.mode_counts) + (" (best)" if index == sweep.best else ""),
        ]
        for index, row in enumerate(sweep.rows)
        if index in ranked[:_SWEEP_ROWS]
    ]
    found = listing((f"{each.frequency:.4g} ({each.share:.0%})" for each in sweep.frequencies), most=8)
    return Table(
        "Sweep" if len(rows) == len(sweep.rows) else f"Sweep: the best {len(rows)} of {len(sweep.rows)} settings",
        ["Scaling", "d", "svd_tol", "Error", "Forecast error", "Cluster sizes", "Modes"],
        rows,
        "The best setting has the fewest modes among those that forecast about as well as any. "
        f"Frequencies, with the share of settings that found them: {found or 'none'}.",
    )


def _extent(shape: list[int]) -> str:
    points = " x ".join(map(str, shape[1:-1])) or "1"
    counts = ((str(shape[0]), "variable"), (points, "point"), (str(shape[-1]), "snapshot"))
    return ", ".join(f"{count} {noun}{'' if count == '1' else 's'}" for count, noun in counts)


def _with_unit(time: float, unit: str | None) -> str:
    return f"{time:.6g} {unit or ''}".rstrip()


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.995 else f"{100 * share:.2g}%"
