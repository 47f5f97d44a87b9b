"""The web view on the paper-size flame, in Chromium: from a click to the moment when every panel is drawn."""

import shutil
import statistics
from collections.abc import Iterator

from playwright.sync_api import Page

from benchmarks.harness import DT, GIVEN, Bench, Row, measure
from hhodmd import Client
from tests.server.running import RunningServer, start_server
from tests.web.browser import chromium, settle

CLICKS = 15
UNIT = "x least request"
API_MEMORY = 200 * 10**6

# Each is timed inside the page, so that driving the browser costs nothing.
LEAST_REQUEST = "await (await fetch('/v1/me')).json()"
ACTIONS = {
    "Switch mode": """document.querySelectorAll(".peak")[turn % 5 + 1].dispatchEvent(new Event("click"))""",
    "Switch variable": """document.getElementsByName("variable")[3 * turn + 1].click()""",
    "Move in time": """const slider = document.querySelector("#snapshots input");
        slider.value = 13 * turn;
        slider.dispatchEvent(new Event("input"))""",
}
TIMED = """async (turn) => {{
    const start = performance.now();
    {action};
    while (document.querySelector("[aria-busy=true]")) await new Promise((resume) => setTimeout(resume));
    return (performance.now() - start) / 1000;
}}"""


def rows(bench: Bench) -> Iterator[Row]:
    program = shutil.which("chromium")
    if program is None:
        raise RuntimeError("The web benchmark needs chromium on the PATH.")
    flame, names = bench.flame()
    (folder := bench.folder / "web").mkdir()
    with start_server(folder, import_roots=flame.parent) as server, Client(server.url, server.key) as client:
        job = client.submit(client.import_path(flame, dt=DT, names=names), **GIVEN)
        job.wait()
        with chromium(program) as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.signin_link())
            yield from _exploring(page, server, job.id)
        yield from _exporting(server, job.id)
    shutil.rmtree(folder)


def _exploring(page: Page, server: RunningServer, job_id: str) -> Iterator[Row]:
    def median_seconds(action: str) -> float:
        return statistics.median(page.evaluate(TIMED.format(action=action), turn) for turn in range(CLICKS))

    def open_result() -> None:
        page.goto(f"{server.url}/jobs/{job_id}")
        settle(page)

    least, opened = median_seconds(LEAST_REQUEST), measure(open_result, pid=server.process.pid)
    seconds, memory = opened.seconds, opened.memory
    yield Row("web", "Open a result", seconds / least, UNIT, seconds=seconds, memory=memory, memory_target=API_MEMORY)
    for work, action in ACTIONS.items():
        seconds = median_seconds(action)
        yield Row("web", work, seconds / least, UNIT, seconds=seconds)


def _exporting(server: RunningServer, job_id: str) -> Iterator[Row]:
    """Against the download of the result file, which holds the same modes."""

    def download(path: str) -> None:
        with server.http.stream("GET", f"/v1/jobs/{job_id}/{path}") as response:
            for _ in response.raise_for_status().iter_raw():
                pass

    plain = measure(lambda: download("result.npz")).seconds
    for name in ("result.mat", "modes.vtk", "report.html"):
        taken = measure(lambda name=name: download(f"exports/{name}"), repeats=1, pid=server.process.pid)
        ratio = taken.seconds / plain
        yield Row("HTTP", f"Export {name}", ratio, "x result.npz download", seconds=taken.seconds, memory=taken.memory)
