"""A summary or a dataset at a glance, as rows of text that the command prints and a notebook shows."""

from dataclasses import dataclass
from statistics import fmean

from hhodmd_engine.schema.description import DatasetInfo
from hhodmd_engine.schema.errors import listing
from hhodmd_engine.schema.summary import Cluster, Summary, Sweep

_LEADING_MODES = 3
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
    method = ("h-HODMD" if spec.method == "h-hodmd" else "HODMD") + (", refined" if spec.refine else ", as published")
    chosen = " (calibrated)" if summary.calibration else ""
    facts = {
        "Data": f"{_extent(spec.shape)}, dt = {_with_unit(spec.dt, summary.time_unit)}",
        "Method": f"{method}; {spec.scaling} scaling, d = {spec.d}, svd_tol = {spec.svd_tol:.3g}{chosen}",
    }
    if summary.forecast_error is not None:
        facts["Forecast"] = f"error {_percent(summary.forecast_error)} on the last fifth, when fitted on the rest"
    if summary.constant_variables:
        facts["Constant"] = listing(summary.constant_variables, _NAMES_SHOWN)
    if summary.masked_cells:
        facts["Masked"] = f"{summary.masked_cells:,} cells"
    return facts


def summary_tables(summary: Summary) -> list[Table]:
    tables = [_cluster_table(summary)] if summary.clusters else []
    return [*tables, _sweep_table(summary.sweep)] if summary.sweep else tables


def dataset_facts(info: DatasetInfo) -> dict[str, str]:
    names = (f"{name} [{info.units[name]}]" if name in info.units else name for name in info.names)
    axes = ", ".join(f"{role} {length}" for role, length in zip(info.axes, info.source_shape, strict=True))
    return {
        "Data": _extent(info.shape),
        "Stored as": f"{info.dtype}, with axes ({axes})",
        "Variables": listing(names, _NAMES_SHOWN),
        "Time": f"from {_with_unit(info.t0, info.time_unit)}, dt = {_with_unit(info.dt, info.time_unit)}",
        "Weights": "cell volumes" if info.weighted else "none: every point counts the same",
        "Coordinates": "known" if info.has_coordinates else "none: figures use indices",
    }


def _cluster_table(summary: Summary) -> Table:
    unit = {None: "", "s": " (Hz)"}.get(summary.time_unit, f" (1/{summary.time_unit})")
    return Table(
        "Clusters",
        ["#", "Variables", "Modes", f"Leading frequencies{unit}", "Error", "Fluctuation error", "Stability"],
        [[str(number), *_cluster_row(summary, cluster)] for number, cluster in enumerate(summary.clusters, 1)],
        "Errors are means over a cluster's variables, as shares of each one's norm and of its fluctuation.",
    )


def _cluster_row(summary: Summary, cluster: Cluster) -> list[str]:
    members = [summary.variables[name] for name in cluster.variables]
    return [
        listing(cluster.variables, _NAMES_SHOWN),
        str(cluster.mode_count),
        ", ".join(f"{mode.frequency:.4g}" for mode in cluster.modes[:_LEADING_MODES]),
        _percent(fmean(member.rrmse for member in members)),
        _percent(fmean(member.rrmse_fluctuation for member in members)),
        f"{cluster.stability:.2f}",
    ]


def _sweep_table(sweep: Sweep) -> Table:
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
