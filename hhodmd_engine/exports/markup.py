"""The templates that show a summary as HTML. The report and the web view share them."""

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hhodmd_engine.figures import labels
from hhodmd_engine.figures.palette import CLUSTER_COLOURS
from hhodmd_engine.text import overview, wording


def environment(*more_templates: BaseLoader) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([*more_templates, PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=labels.percent, with_unit=labels.with_unit, setting=_setting)
    templates.globals.update(
        clock_of=labels.Clock.of,
        cluster_name=labels.cluster_name,
        leading_frequencies=labels.leading_frequencies,
        oscillation_table=overview.oscillation_table,
        feature_table=overview.feature_table,
        wording=wording,
        cluster_colours=CLUSTER_COLOURS,
    )
    return templates


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_setting, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {_setting(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
