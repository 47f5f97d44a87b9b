"""A browser on the lab set-up: PostgreSQL, Redis, a separate worker, and nginx with TLS as the manual has it."""

from contextlib import ExitStack

import numpy as np
from playwright.sync_api import expect

from hhodmd_store import users
from tests.ops.conftest import tls_proxy
from tests.ops.site import Site
from tests.support import wave


def test_a_browser_signs_in_and_works_through_the_tls_proxy(browser, tmp_path):
    np.save(file := tmp_path / "wave.npy", wave())
    with ExitStack() as cleanup:
        site = Site(cleanup, tmp_path, workers=1).start()
        url, key = tls_proxy(cleanup, tmp_path, site), users.create_key(site.store, "ada")
        context = cleanup.enter_context(browser.new_context(base_url=url, ignore_https_errors=True))
        page = context.new_page()
        page.goto("/")
        page.get_by_label("Your key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#drop")).to_be_visible()
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in context.cookies()] == [(True, True)]

        page.wait_for_load_state()
        page.get_by_label("Choose a file").set_input_files(file)
        expect(page.locator(".complaint")).to_contain_text("No time step")  # the file is first tried as it is
        page.locator("[name=dt]").fill("0.001")
        page.locator("#reading button.primary").click()
        page.get_by_role("button", name="Run").click()
        expect(page.get_by_role("img", name="v0, original")).to_be_visible()
        assert f"URL={url}\n" in page.locator("[data-language=curl]").text_content()

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Your key")).to_be_visible()
        page.goto(site.command("keys", "link", "ada", "--url", url).strip())
        expect(page.locator("#drop")).to_be_visible()
        assert page.url == f"{url}/"
        users.revoke_keys(site.store, "ada")
        page.reload()
        expect(page.get_by_label("Your key")).to_be_visible()
