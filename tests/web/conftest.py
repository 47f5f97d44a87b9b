import shutil

import pytest
from playwright.sync_api import expect

from tests.figures.cases import plane
from tests.server.running import server  # noqa: F401
from tests.support import require
from tests.web.browser import chromium

QUICK = {"d": 2, "svd_tol": 1e-4}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")  # Playwright's event loop must be gone before other packages start their own
def browser():
    with chromium(require(shutil.which("chromium"), "chromium")) as running:
        yield running


@pytest.fixture
def open_page(browser, server):  # noqa: F811
    """Pages in fresh profiles. A test fails on a script error, a breach of the policy, or a request to another host."""
    contexts, faults = [], []

    def only_our_server(route):
        faults.append(route.request.url)
        route.abort()

    def open_page(key=server.key):
        contexts.append(context := browser.new_context(base_url=server.url, viewport={"width": 1440, "height": 1200}))
        context.route(lambda url: not url.startswith((server.url, "blob:", "data:")), only_our_server)
        if key:
            assert context.request.post("/v1/session", headers={"Authorization": f"Bearer {key}"}).ok
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(open_page):
    return open_page()


def analysed_on(caller, values, spec=QUICK, **description):
    job = caller.run(caller.upload(values, **description)["id"], **spec)
    assert job["status"] == "succeeded", job
    return job


@pytest.fixture(scope="package")
def job(server):  # noqa: F811
    return analysed_on(server.http, plane(), names="T,OH", units="K,", time_unit="s")
