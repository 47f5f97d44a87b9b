"""The pages. They only read; their scripts make every change through the public API."""

from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from hhodmd_engine.exports import EXPORTS
from hhodmd_engine.figures import FIGURES
from hhodmd_engine.schema.errors import SpecError
from hhodmd_engine.schema.summary import Summary
from hhodmd_engine.text.recovery import recovery_facts, recovery_table
from hhodmd_engine.text.wording import compares_variables
from hhodmd_service.depends import SearchText, StoreDep, User, VisibleDataset, VisibleJob, job_subject
from hhodmd_service.web import campaign, forms, snippets
from hhodmd_service.web.html import PageRoute, page
from hhodmd_service.web.outline import outline
from hhodmd_store import access, campaigns, datasets, inputs, jobs, recoveries, search, uploads, users
from hhodmd_store.access import ID_PATTERN, Listing
from hhodmd_store.documents import DatasetDocument, JobStatus
from hhodmd_store.labels import Key, parse_parameters
from hhodmd_store.problems import Refusal
from hhodmd_store.sources import Source
from hhodmd_store.store import Store
from hhodmd_store.tables import DatasetRow, JobRow

router = APIRouter(route_class=PageRoute)

Cursor = Annotated[str | None, Query(pattern=ID_PATTERN)]
_ROWS = 20
_DATASETS_OFFERED = 200
_LONGEST_FORM = 2**20  # bytes of times, weights and coordinates; nobody edits more of them by hand


@router.get("/")
def home_page(
    request: Request,
    store: StoreDep,
    user: User,
    q: SearchText = "",
    tag: SearchText = "",
    status: JobStatus | Literal[""] = "",
    jobs_before: Cursor = None,
    datasets_before: Cursor = None,
    uploads_before: Cursor = None,
) -> Response:
    found = jobs.page(
        store, user, cursor=jobs_before, limit=_ROWS, text=q, tags=[tag] if tag else [], status=status or None
    )
    waiting = uploads.page(store, user, cursor=uploads_before, limit=_ROWS)
    return page(
        request,
        "home.html",
        search={"q": q, "tag": tag, "status": status},
        statuses=get_args(JobStatus),
        tags=search.tags(store, user).items,
        jobs=_listed(request, "jobs", found),
        uploads={"rows": [uploads.document(store, row) for row in waiting.rows]} | _pages(request, "uploads", waiting),
        datasets=_listed(request, "datasets", datasets.page(store, user, cursor=datasets_before, limit=_ROWS)),
        shared={"jobs": _shared(store, user, JobRow), "datasets": _shared(store, user, DatasetRow)},
    )


@router.get("/campaign")
def campaign_page(
    request: Request,
    store: StoreDep,
    user: User,
    tag: Annotated[Key, Query()],
    critical: SearchText = "",
    at: SearchText = "",
    include_shared: bool = False,
) -> Response:
    """Show the user's own runs, since anybody can share a run under any tag; those of others if asked, or if alone."""
    sharers = search.sharers(store, user, tag)
    found = campaigns.table(store, user, search.Search(tags=[tag], owner=None if include_shared else user))
    if is_visitor := not found.items and bool(sharers):
        found = campaigns.table(store, user, search.Search(tags=[tag]))
    layout = campaign.laid_out(found, user)
    choices = [column.key for column in layout["parameters"] if column.is_an_axis and not is_visitor]
    asked = {"critical": critical or next(iter(choices), ""), "at": at}
    answer, obstacle = None, None
    if choices:
        try:
            fixed = parse_parameters([each for each in (at or "").split(",") if each.strip()])
            answer = campaigns.critical(
                store, user, found.items, critical or choices[0], fixed, include_shared=include_shared
            )
        except SpecError as error:
            obstacle = str(error)
    layout["outline"]["critical"] = answer and answer.model_dump(mode="json")
    return page(
        request,
        "campaign.html",
        tag=tag,
        together=found.together,
        critical={"asked": asked, "choices": choices, "found": answer, "obstacle": obstacle},
        left_out=campaign.left_out(found, answer),
        sharers=sharers,
        include_shared=include_shared,
        shows_shared=is_visitor or (include_shared and bool(sharers)),
        **layout,
    )


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, store: StoreDep, user: User, upload_id: str) -> Response:
    try:
        upload = uploads.document(store, uploads.get(store, user, upload_id))
    except Refusal:
        if not access.is_id(upload_id) or (dataset_id := datasets.made_of(store, user, upload_id)) is None:
            raise
        return RedirectResponse(f"/datasets/{dataset_id}", 303)
    return page(request, "upload.html", upload=upload, reading=forms.reading())


@router.get("/datasets/{dataset_id}")
def dataset_page(
    request: Request, store: StoreDep, user: User, dataset: VisibleDataset, jobs_before: Cursor = None
) -> Response:
    source = Source.of(store, dataset)
    has_a_file = dataset.snapshot_count is None and dataset.status != "converting"
    can_be_reread = dataset.owner == user and has_a_file and source.description_file.stat().st_size <= _LONGEST_FORM
    return page(
        request,
        "dataset.html",
        dataset=dataset.document(),
        may_withdraw=_may_withdraw(store, user, dataset),
        can_run=dataset.info is not None and dataset.snapshot_count != 0,
        analysis=forms.analysis(),
        labels=forms.labels(),
        reading=forms.reading(source.description()) if can_be_reread else None,
        jobs=_listed(request, "jobs", jobs.page(store, user, cursor=jobs_before, limit=_ROWS, dataset=dataset.id)),
    )


@router.get("/jobs/{job_id}")
def job_page(request: Request, store: StoreDep, user: User, job: VisibleJob) -> Response:
    document, data = job.document(), None
    with suppress(Refusal):
        data = datasets.get(store, user, job.dataset_id).document()
    made_from = inputs.listed(store, user, job)
    can_rerun = not made_from.hidden and (not job.dataset_id or (data is not None and not data.error))
    sharing = {"data": data, "may_withdraw": _may_withdraw(store, user, job), "can_rerun": can_rerun}
    common: dict[str, Any] = {
        "job": document,
        "sharing": sharing,
        "labels": forms.labels(document),
        "inputs": made_from,
    }
    if document.status != "succeeded":
        return page(request, "progress.html", **common)
    if job.kind == "check":
        return RedirectResponse(f"/v1/jobs/{job.id}/verdict", 303)
    if job.kind == "recovery":
        found = recoveries.summary(store, job)
        return page(
            request, "recovery.html", summary=found, facts=recovery_facts(found), errors=recovery_table(found), **common
        )
    result = jobs.load_result(store, job)
    summary, key_file, url = result.summary(), users.key_file(store, user), str(request.base_url).rstrip("/")
    return page(
        request,
        "result.html",
        summary=summary,
        outline=outline(job.id, result),
        measured=_measured(store, user, summary) if job.kind == "analysis" else None,
        dataset=None if job_subject(store, user, job).original() is None else data,
        figures={kind: entry for kind, entry in FIGURES.items() if entry.applies_to(summary)},
        exports={name: entry for name, entry in EXPORTS.items() if entry.applies_to(summary)},
        key_file=key_file,
        snippets=snippets.of(document, url, key_file, has_data=bool(data)),
        **common,
    )


@router.get("/jobs/{job_id}/again")
def again_page(request: Request, store: StoreDep, user: User, job: VisibleJob) -> Response:
    if job.kind != "analysis":
        return RedirectResponse(f"/jobs/{job.id}", 303)  # it has no options
    datasets.get(store, user, job.dataset_id)  # refuses if the data are gone
    document = job.document()
    return page(
        request, "again.html", job=document, analysis=forms.analysis(document.spec), labels=forms.labels(document)
    )


@router.get("/compare")
def compare_page(
    request: Request,
    store: StoreDep,
    user: User,
    chosen: Annotated[list[str], Query(alias="job", default_factory=list)],
    jobs_before: Cursor = None,
) -> Response:
    if len(chosen) not in (1, 2):
        raise SpecError(f"{len(chosen)} jobs were chosen. Tick two in the list of jobs to compare them.", "job")
    rows = [jobs.get(store, user, job_id) for job_id in chosen]
    if len(rows) == 1:
        others = jobs.page(store, user, cursor=jobs_before, limit=_ROWS, status="succeeded")
        return page(request, "choose.html", job=rows[0].document(), jobs=_listed(request, "jobs", others))
    results = [jobs.load_result(store, row) for row in rows]
    return page(
        request,
        "compare.html",
        jobs=[row.document() for row in rows],
        summaries=[result.summary() for result in results],
        outlines=[outline(row.id, result) for row, result in zip(rows, results, strict=True)],
        names=list(dict.fromkeys(name for result in results for name in result.summary().variables)),
    )


@router.get("/docs")
def docs_page(request: Request) -> Response:
    return page(request, "docs.html")


def _measured(store: Store, user: str, summary: Summary) -> list[DatasetDocument] | None:
    """Return the newest datasets that hold only some of a result's variables; None if it offers no recovery."""
    if not compares_variables(summary):
        return None
    newest, wanted = (
        (row.document() for row in datasets.page(store, user, limit=_DATASETS_OFFERED).rows),
        summary.variables.keys(),
    )
    return [each for each in newest if set() < wanted & set(each.names or ()) < wanted]


def _listed(request: Request, what: str, found: Listing[JobRow] | Listing[DatasetRow]) -> dict[str, Any]:
    return {"rows": [row.document() for row in found.rows]} | _pages(request, what, found)


def _pages(request: Request, what: str, found: Listing[Any]) -> dict[str, Any]:
    """Return the links to a list's next page and to its first. They keep the search."""
    cursor = f"{what}_before"
    return {
        "older": found.older and f"?{request.url.include_query_params(**{cursor: found.older}).query}",
        "newest": cursor in request.query_params and f"?{request.url.remove_query_params(cursor).query}",
    }


def _shared(store: Store, user: str, table: type[JobRow | DatasetRow]) -> dict[str, Any]:
    found: Listing[Any] = access.newest(store, table, user, None, _ROWS, table.owner == user, table.shared.is_(True))
    return {"rows": [row.document() for row in found.rows], "older": found.older}


def _may_withdraw(store: Store, user: str, thing: JobRow | DatasetRow) -> bool:
    with store.reading() as session:
        return access.may_withdraw(session, user, thing.owner)
