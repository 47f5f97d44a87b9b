"""The runs that share a tag, seen together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hhodmd.cli import display
from hhodmd.cli.labelling import IncludeShared, Search, Status
from hhodmd.cli.options import Json, Server
from hhodmd_engine.schema.critical import Critical
from hhodmd_engine.schema.errors import SpecError, listing
from hhodmd_engine.schema.units import frequency_unit, rate_unit, with_error
from hhodmd_engine.text.overview import Table
from hhodmd_store.campaign_documents import Campaign, Run, Together
from hhodmd_store.labels import parse_parameters

_PARAMETERS_SHOWN = 8
_GROUPS_SHOWN = 12


def table(
    tag: Annotated[list[str], typer.Option(metavar="TEXT", help="The campaign; repeat it for the jobs with all.")],
    server: Server,
    search: Search = None,
    status: Status = None,
    critical: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Find where the linear growth rate crosses zero along this parameter."),
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="For --critical: only the runs with this value of another."),
    ] = None,
    include_shared: IncludeShared = False,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write it as CSV.")] = None,
    as_json: Json = False,
) -> None:
    """Show each run of a campaign with its parameters, leading oscillation and errors."""
    client = server.client()
    if out and as_json:
        raise SpecError("--out writes CSV, and --json prints JSON. Give one of them.", "out")
    if out and not (critical or at or include_shared):
        print(client.save_table(tag, out, search=search, status=status))
        return
    campaign = client.table(
        tag,
        search=search,
        status=status,
        critical=critical,
        at=parse_parameters(at or ()),
        include_shared=include_shared,
    )
    if as_json:
        display.print_json(campaign)
    elif out:
        print(client.save_table(tag, out, search=search, status=status))
    elif not campaign.items:
        display.print_line(f"No job with the tag {listing(tag)} was found. `hhodmd tags` lists yours.")
    else:
        display.print_table(_runs(campaign, listing(tag)))
        for more in (_notes(campaign.items), _groups(campaign.together)):
            if more.rows:
                print()
                display.print_table(more)
    if campaign.critical and not as_json:
        _print_critical(campaign.critical, campaign.items)


def tags(server: Server, as_json: Json = False) -> None:
    """List the tags of your jobs, and of those that others share."""
    counts = server.client().tags()
    if as_json:
        display.print_json(counts)
    elif counts:
        display.print_table(Table("Tags", ["Tag", "Jobs"], [[tag, str(count)] for tag, count in counts.items()], ""))
    else:
        print("There are no tags. Give one with `hhodmd submit FILE --tag NAME`.")


def _print_critical(critical: Critical, runs: Sequence[Run]) -> None:
    reasons = {each.label: each.reason for each in critical.left_out}
    rows = [[str(number), run.name, reasons[run.job]] for number, run in enumerate(runs, 1) if run.job in reasons]
    if rows:
        print()
        display.print_table(Table("Left out of the critical value", ["#", "Name", "Why"], rows, ""))
    print()
    display.print_facts({f"Critical {critical.parameter}": critical.message})


def _runs(campaign: Campaign, title: str) -> Table:
    names = campaign.parameter_names[:_PARAMETERS_SHOWN]
    several_owners = len({run.owner for run in campaign.items}) > 1
    namesakes = campaign.namesakes
    rows = [
        [
            str(number),
            f"{run.name} {run.job}" if run.job in namesakes else run.name,
            *[run.owner] * several_owners,
            *(str(run.parameters.get(name, "")) for name in names),
            run.kind or ("see below" if run.status == "succeeded" else run.status),
            _measured(run.frequency, run.frequency_std, frequency_unit(run.time_unit)),
            _measured(run.linear_growth_rate, run.linear_growth_rate_std, rate_unit(run.time_unit))
            or ("unknown" if run.kind else ""),
            "" if run.rrmse_fluctuation is None else f"{100 * run.rrmse_fluctuation:.3g} %",
        ]
        for number, run in enumerate(campaign.items, 1)
    ]
    return Table(
        f"Runs of {title}",
        [
            "#",
            "Name",
            *["Owner"] * several_owners,
            *names,
            "Kind",
            "Frequency",
            "Linear growth rate",
            "Fluctuation error",
        ],
        rows,
        "Of each run's leading oscillation; ± is one standard error. --out and --json have the ids and more.",
    )


def _measured(value: float | None, std: float | None, unit: str | None) -> str:
    return "" if value is None or std is None else f"{with_error(value, std)} {unit or ''}".rstrip()


def _notes(runs: Sequence[Run]) -> Table:
    rows = [[str(number), run.job, run.note] for number, run in enumerate(runs, 1) if run.note]
    return Table("Runs without a frequency", ["#", "Job", "Why"], rows, "")


def _groups(together: Together) -> Table:
    groups = [group for group in together.groups if group.size > 1]
    rows = [[listing(group.variables, 30), str(group.size), str(group.runs)] for group in groups[:_GROUPS_SHOWN]]
    more = "--json has further groups." if groups[_GROUPS_SHOWN:] else ""
    return Table("Variables that always share a cluster", ["Variables", "Count", "Runs"], rows, more)
