"""The options that name, tag and find jobs."""

from typing import Annotated, Any

import typer

from hhodmd_engine.schema.errors import SpecError, listing
from hhodmd_store.documents import JobDocument, JobStatus
from hhodmd_store.labels import parse_parameters

Label = Annotated[str | None, typer.Option(metavar="TEXT", help="A name for the job in lists.")]
Tag = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TEXT", parser=lambda tag: tag.strip(", "), help="Put it in this campaign; repeat it for several."
    ),
]
Parameter = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="What sets this run apart, as in Re=66; repeat it.")
]
Untag = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Take this tag away.")]
Unset = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Take this parameter away.")]
Search = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Only the jobs with this in their name, file, tags or parameters.")
]
IncludeShared = Annotated[
    bool, typer.Option("--include-shared", help="Use the runs that others share under the tag, too.")
]
Status = Annotated[JobStatus | None, typer.Option(help="Only the jobs in this state.")]


def edited(
    job: JobDocument,
    label: str | None,
    tag: list[str] | None,
    untag: list[str] | None,
    parameter: list[str] | None,
    unset: list[str] | None,
) -> dict[str, Any]:
    """Return the labels that these options change, as `Job.update` and `Job.rerun` take them."""
    changes: dict[str, Any] = {} if label is None else {"label": label}
    if tag or untag:
        changes["tags"] = [*_without(job.tags, untag, "tag", job), *(tag or ())]
    if parameter or unset:
        kept = {name: job.parameters[name] for name in _without([*job.parameters], unset, "parameter", job)}
        changes["parameters"] = kept | parse_parameters(parameter or ())
    return changes


def _without(names: list[str], unwanted: list[str] | None, noun: str, job: JobDocument) -> list[str]:
    for name in set(unwanted or ()) - set(names):
        raise SpecError(f"The job {job.id} has no {noun} {name!r}. It has {listing(names) or 'none'}.", f"{noun}s")
    return [name for name in names if name not in (unwanted or ())]
