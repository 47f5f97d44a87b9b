"""Gain and phase in the browser."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support import DT
from tests.web.conftest import analysed_on


def test_a_rig_with_two_signals_shows_its_gain_and_phase_as_text(page, server):
    angles = 2 * np.pi * 100 * DT * np.arange(400)
    rig = np.array([2 * np.cos(angles), 6 * np.cos(angles - np.radians(40))])
    job = analysed_on(server.http, rig, {}, names="p,<b>Q</b>")
    page.goto(f"/jobs/{job['id']}?variable=<b>Q</b>")
    page.locator("#transfer").scroll_into_view_if_needed()
    expect(page.locator("[data-control=gains]")).to_have_text(
        "<b>Q</b> against p at 100: gain 3, phase \N{MINUS SIGN}40°, coherence 1.00"
    )
    assert re.search(r">3<.*>-40.0°<", server.http.get(f"/v1/jobs/{job['id']}/exports/report.html").text)


def test_gains_over_space_say_what_they_compare(page, job):
    page.goto(f"/jobs/{job['id']}?variable=OH&reference=T")
    page.locator("#transfer").scroll_into_view_if_needed()
    expect(page.locator("[data-control=curve]")).to_contain_text("OH against T, as means over space:")
    expect(page.locator("[data-control=gains]")).to_contain_text("OH against T, point by point, at")


def test_the_curve_follows_the_points_and_says_why_one_is_refused(page, server):
    noise = np.random.default_rng(0).standard_normal(1010)
    job = analysed_on(server.http, np.array([noise[10:], noise[7:-3], noise[:-10]]), time_unit="s")
    page.goto(f"/jobs/{job['id']}?reference_point=0")
    point = page.locator("[data-control=response_point]")
    for typed, said in (("2", "Delay 0.01 ±"), ("3", "not in a grid"), ("1", "Delay 0.003 ±")):
        point.fill(typed)
        point.press("Enter")
        point.scroll_into_view_if_needed()
        expect(page.locator("[data-control=curve]")).to_contain_text(said)
    assert page.locator("[data-plot=phase] .bars:not(.fair)").get_attribute("d").count("M") > 50
    assert "gain_std" in page.request.get(page.locator("[data-control=csv]").get_attribute("href")).text()
