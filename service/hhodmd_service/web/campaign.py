"""A campaign's runs as columns, for the table and the plot of its page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hhodmd_engine.figures.labels import SPREAD, percent, with_unit
from hhodmd_engine.figures.palette import CLUSTER_COLOURS
from hhodmd_engine.schema.critical import Critical
from hhodmd_engine.schema.units import frequency_unit, rate_unit, with_error
from hhodmd_engine.text.wording import quantity
from hhodmd_store.campaign_documents import Campaign, Run
from hhodmd_store.labels import Value

_AMPLITUDES_IN_THE_TABLE = 1
_MOST_PARAMETERS = 50
_SHARES = {
    "share": "Share",
    "rrmse_mean": "Mean error",
    "rrmse_fluctuation": "Fluctuation error",
    "forecast_error": "Forecast error",
}
_SHARES_IN_THE_TABLE = ("share", "rrmse_fluctuation")


@dataclass(frozen=True, kw_only=True)
class Column:
    key: str
    label: str
    values: Sequence[Any]  # one for each run, or None
    errors: Sequence[float | None] | None = None
    text: Callable[[Any], str] = quantity
    in_table: bool = True
    absent: str = ""  # in place of a missing value

    @property
    def is_an_axis(self) -> bool:
        """Tell whether the column takes several numbers."""
        return len({value for value in self.values if isinstance(value, int | float)}) > 1

    def cell(self, row: int) -> str:
        if (value := self.values[row]) is None:
            return self.absent
        return self.text(value) if self.errors is None else with_error(value, self.errors[row] or 0)

    def plotted(self) -> dict[str, Any]:
        if self.text is percent:
            values = [None if value is None else 100 * value for value in self.values]
            return {"key": self.key, "label": with_unit(self.label, "%"), "values": values}
        return {"key": self.key, "label": self.label, "values": self.values, "errors": self.errors}


def laid_out(campaign: Campaign, user: str) -> dict[str, Any]:
    """Arrange the runs by the parameters that vary most. A finding that no run has is left out."""
    names = campaign.parameter_names[:_MOST_PARAMETERS]
    names.sort(key=lambda name: -len({run.parameters[name] for run in campaign.items if name in run.parameters}))
    runs = sorted(campaign.items, key=lambda run: [_rank(run.parameters.get(name)) for name in names])
    parameters = [
        Column(key=name, label=name, values=[run.parameters.get(name) for run in runs], text=str) for name in names
    ]
    units = {run.time_unit for run in runs if run.status == "succeeded"}
    every = _findings(runs, campaign.amplitude_names, next(iter(units)) if len(units) == 1 else None)
    findings = [column for column in every if any(value is not None for value in column.values)]
    return {
        "runs": runs,
        "namesakes": campaign.namesakes,
        "parameters": parameters,
        "findings": findings,
        "time_units": sorted(unit or "none" for unit in units),
        "outline": {
            "runs": [{"job": run.job, "name": run.name, "guest": run.owner != user and run.owner} for run in runs],
            "parameters": [column.plotted() for column in parameters],
            "columns": [column.plotted() for column in findings],
            "spread": SPREAD,
            "colours": len(CLUSTER_COLOURS),
        },
    }


def left_out(campaign: Campaign, critical: Critical | None) -> list[dict[str, object]]:
    reasons = {each.label: each.reason for each in critical.left_out} if critical else {}
    return [
        {"job": run.job, "name": run.name, "parameters": run.parameters, "left_out": reasons[run.job]}
        for run in campaign.items
        if run.job in reasons
    ]


def _findings(runs: list[Run], variables: list[str], time_unit: str | None) -> Iterator[Column]:
    def of(field: str) -> list[Any]:
        return [getattr(run, field) for run in runs]

    rates = {
        "frequency": with_unit("Frequency", frequency_unit(time_unit)),
        "linear_growth_rate": with_unit("Linear growth rate", rate_unit(time_unit)),
        "growth_rate": with_unit("Growth rate", rate_unit(time_unit)),
    }
    for key, label in rates.items():
        yield Column(key=key, label=label, values=of(key), errors=of(f"{key}_std"), absent="unknown")
    for place, name in enumerate(variables):
        values, in_table = [run.amplitudes.get(name) for run in runs], place < _AMPLITUDES_IN_THE_TABLE
        yield Column(key=f"amplitude {name}", label=f"Amplitude of {name}", values=values, in_table=in_table)
    for key, label in _SHARES.items():
        yield Column(key=key, label=label, values=of(key), text=percent, in_table=key in _SHARES_IN_THE_TABLE)
    yield Column(key="settled_at", label=with_unit("Settled at", time_unit), values=of("settled_at"), absent="no")
    yield Column(key="cluster_count", label="Clusters", values=of("cluster_count"), in_table=False)
    yield Column(key="mode_count", label="Modes", values=of("mode_count"), in_table=False)
    yield Column(key="warning_count", label="Warnings", values=of("warning_count"), in_table=False)


def _rank(value: Value | None) -> tuple[int, Value]:
    """Sort numbers first, then texts, then the runs that lack the parameter."""
    return (2, 0) if value is None else (int(isinstance(value, str)), value)
