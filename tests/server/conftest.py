import numpy as np
import pytest

from tests.server.running import server  # noqa: F401
from tests.support import wave

QUICK = {"d": 2, "svd_tol": 1e-6}
# A sweep over noise, which runs for minutes unless it is stopped.
SLOW = {"d": list(range(100, 350)), "svd_tol": [1e-2, 1e-3, 1e-4, 1e-5]}


def pair():
    """Two variables, at 10 Hz and at 30 Hz."""
    return np.stack([300 + wave(), 0.1 * wave(frequency=30)])


def noise():
    return np.random.default_rng(0).standard_normal((20, 1000))


def refused(response, status, field=None):
    """The detail of a well-formed problem document."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["type"].startswith("urn:hhodmd:")
    assert field in (None, problem["field"]), problem
    return problem["detail"]


def stored_files(data_dir):
    return {path for folder in ("datasets", "jobs", "uploads", "tmp") for path in (data_dir / folder).rglob("*")}


@pytest.fixture(scope="session")
def dataset(server):  # noqa: F811
    return server.upload(pair(), names="T,CH2(S)")["id"]


@pytest.fixture(scope="session")
def job(server, dataset):  # noqa: F811
    finished = server.run(dataset, **QUICK)
    assert finished["status"] == "succeeded", finished
    return finished["id"]
