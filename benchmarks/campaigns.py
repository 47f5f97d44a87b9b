"""Search among 100,000 jobs, and a campaign's table, on SQLite and on PostgreSQL."""

import statistics
import time
import timeit
from collections.abc import Iterator
from functools import partial

from sqlalchemy import insert

from benchmarks.harness import Bench, Row
from hhodmd_engine import analyze, read
from hhodmd_store import labels, users
from hhodmd_store.findings import findings_of
from hhodmd_store.tables import FindingsRow, JobRow, TagRow, new_id
from tests.ops.site import Site, running_site
from tests.support import ROOT

RUNS = 500  # in a campaign
FLAME = ROOT / "client" / "hhodmd" / "demo_flame.npz"
# Each with its target, in milliseconds. A text that is rare or absent has to be looked for in every job.
SEARCHES = {
    "a tag that every job has": ("jobs?tag=lab", 50),
    "the oldest tag": ("jobs?tag=series-0", 50),
    "a tag and a rare status": ("jobs?tag=lab&status=failed", 50),
    "a common text": ("jobs?q=wake", 50),
    "a text that no job has": ("jobs?q=absent", 250),
    "that text within the tag that every job has": ("jobs?q=absent&tag=lab", 500),
    "the tags with their counts": ("tags", 250),
    f"the table of {RUNS} runs": ("table?tag=series-0", 500),
    f"the table of {RUNS} runs as CSV": ("table.csv?tag=series-0", 500),
}


def rows(bench: Bench) -> Iterator[Row]:
    findings = findings_of(analyze(read(FLAME), d=10, svd_tol=6e-4).summary())
    for database, workers in (("SQLite", 0), ("PostgreSQL", 1)):
        with running_site(bench.folder / f"campaigns-{database}", workers=workers, lease_seconds=20) as site:
            store_history(site, 1000 if bench.quick else 100_000, findings)
            for work, (path, target) in SEARCHES.items():
                if not site.http.get(f"/v1/{path}").is_success:
                    raise RuntimeError(f"{path} was refused")
                times = timeit.repeat(partial(site.http.get, f"/v1/{path}"), number=1, repeat=3 if bench.quick else 11)
                yield Row("HTTP", f"{database}, 100,000 jobs: {work}", 1000 * statistics.median(times), "ms", target)


def store_history(site: Site, count: int, findings: dict) -> None:
    """Rows alone, all of one user: every tenth is shared, and every thousandth has failed."""
    same = {"owner": users.ADMIN, "kind": "analysis", "filename": "wake.npy", "spec": {"d": 10}}
    same |= {"dataset_id": new_id(), "finished_at": time.time()}
    jobs, tags = [], []
    for number in range(count):
        given = {"name": f"run {number}", "tags": ["lab", f"series-{number // RUNS}"], "parameters": {"Re": number}}
        state = {
            "id": new_id(),
            "shared": number % 10 == 0,
            "status": "failed" if number % 1000 == 999 else "succeeded",
        }
        jobs.append(same | given | state | {"search_text": labels.search_text(filename="wake.npy", **given)})
        tags += [{"id": state["id"], "shared": state["shared"], "owner": users.ADMIN, "tag": t} for t in given["tags"]]
    for table, values in (
        (JobRow, jobs),
        (TagRow, tags),
        (FindingsRow, [findings | {"id": j["id"]} for j in jobs[:RUNS]]),
    ):
        with site.store.writing() as session:
            session.execute(insert(table), values)
