"""What only PostgreSQL's planner can get wrong."""

import re
from contextlib import ExitStack

import pytest
from sqlalchemy import event, insert, text

from hhodmd_store import jobs
from hhodmd_store.tables import JobRow, new_id
from tests.ops.processes import Postgres
from tests.server.test_store import open_store


@pytest.fixture(scope="module")
def unanalysed(tmp_path_factory):
    """A long history without statistics, as just after a restore."""
    folder = tmp_path_factory.mktemp("postgresql")
    same = {"owner": "alice", "kind": "analysis", "status": "succeeded", "filename": "a.npy", "dataset_id": "flame"}
    with ExitStack() as cleanup:
        url = Postgres(cleanup, folder).start().wait_until_up().create_database("hhodmd")
        store = cleanup.enter_context(open_store(folder / "data", database_url=url))
        with store.writing() as session:
            session.execute(text("ALTER TABLE jobs SET (autovacuum_enabled = false)"))
            session.execute(insert(JobRow), [same | {"id": new_id(), "shared": n % 10 == 0} for n in range(5000)])
        yield store


@pytest.mark.parametrize("filters", [{}, {"status": "succeeded"}, {"status": "failed"}, {"dataset": "flame"}], ids=str)
def test_a_page_reads_only_its_own_rows_without_statistics(unanalysed, filters):
    plans = []

    def explain(_connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT"):
            plans.extend(line for (line,) in cursor.execute(f"EXPLAIN ANALYZE {statement}", parameters).fetchall())

    event.listen(unanalysed.database.engine, "before_cursor_execute", explain)
    jobs.page(unanalysed, "alice", limit=49, **filters)  # it reads one more, to tell whether there is a next page
    event.remove(unanalysed.database.engine, "before_cursor_execute", explain)
    rows_read = re.findall(r"(?:actual time=\S+ rows=|Removed by Filter: )(\d+)", "\n".join(plans))
    assert max(map(int, rows_read)) <= 50, plans
