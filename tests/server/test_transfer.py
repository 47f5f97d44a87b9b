"""Gain and phase over HTTP."""

import numpy as np
import pytest

from tests.figures.cases import LAGS, combustor
from tests.server.conftest import QUICK, refused
from tests.server.large import SMALL_REQUEST_BYTES, repeat_in_space, watching
from tests.support import DT, wave


@pytest.fixture(scope="module")
def url(server):
    return f"/v1/jobs/{server.run(server.upload(combustor(), names='p,Q')['id'])['id']}/transfer"


def test_a_probe_has_its_own_lag(server, url):
    for column in (0, 7):
        found = server.http.get(f"{url}?variable=Q&reference=p&frequency=99&point=4,{column}").json()
        assert (found["frequency"], found["gain"], found["coherence"]) == pytest.approx((100, 0.025, 1), rel=0.01)
        assert found["phase"] == pytest.approx(-LAGS[column], abs=0.5)


@pytest.mark.parametrize(
    ("query", "field", "advice"),
    [
        ("variable=q&reference=p", "variable", "Did you mean 'Q'"),
        ("variable=Q&reference=P", "reference", "Did you mean 'p'"),
        ("variable=Q", "reference", "no reference"),
        ("variable=Q&reference=p&frequency=300", "frequency", "Choose from 100"),
        ("variable=Q&reference=p&frequency=nan", "frequency", "finite"),
        ("variable=Q&reference=p&point=1", "point", "one index for each axis"),
        ("variable=Q&reference=p&frequncy=1", "frequncy", "Did you mean 'frequency'"),
    ],
)
def test_a_mistake_is_explained(server, url, query, field, advice):
    assert advice in refused(server.http.get(f"{url}?{query}"), 422, field)


def test_another_user_gets_nothing(server, url):
    refused(server.user("stranger").get(f"{url}?variable=Q&reference=p"), 404)


def test_large_fields_stay_out_of_the_apis_memory(server):
    values = np.stack([wave(), 3 * wave(DT * np.arange(-10, 190))])
    job = server.run(server.upload(values, names="p,Q")["id"], **QUICK)["id"]
    repeat_in_space(server, job, 125_000)
    with watching(server) as cost:
        found = server.http.get(f"/v1/jobs/{job}/transfer?variable=Q&reference=p").raise_for_status().json()
    server.http.delete(f"/v1/jobs/{job}")
    assert cost.growth < SMALL_REQUEST_BYTES
    assert (found["gain"], found["phase"]) == pytest.approx((3, -36), rel=1e-4)
