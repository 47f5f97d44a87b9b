"""Passes on a real local Dask cluster."""

import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
import xarray
from distributed import Client, LocalCluster, get_task_stream

from hhodmd_engine import DataError, Resources, analyze, load
from hhodmd_engine.runtime.mapped import MappedView
from tests.engine.data import mixture, relative_error, run
from tests.server.running import start_server
from tests.support import DT

SHORT, LONG = (3, 24, 20, 90), (2, 24, 20, 700)
LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as active:
        yield active


def only_on_workers(values, chunks):
    here = os.getpid()

    def checked(chunk):
        assert os.getpid() != here
        return chunk

    return da.from_array(values, chunks).map_blocks(checked, meta=values[:0])


def assert_same(result, expected):
    ours, theirs = result.summary(), expected.summary()
    assert [each.variables for each in ours.clusters] == [each.variables for each in theirs.clusters]
    assert [each.variable for each in ours.features] == [each.variable for each in theirs.features]
    assert len(ours.oscillations) == len(theirs.oscillations) > 0
    for one, other in zip(ours.oscillations, theirs.oscillations, strict=True):
        assert one.frequency == pytest.approx(other.frequency, rel=1e-7)
        assert one.amplitudes == pytest.approx(other.amplitudes, rel=1e-5)
    for name, variable in theirs.variables.items():
        assert ours.variables[name].rrmse == pytest.approx(variable.rrmse, rel=1e-7)
        assert relative_error(*(np.nan_to_num(each.reconstruct(name)) for each in (result, expected))) < 1e-7


@pytest.mark.parametrize("shape", [SHORT, LONG])
@pytest.mark.parametrize("chunks", [(1, 10, -1, -1), (2, 9, 7, -1), (-1, -1, -1, 40)])
def test_the_result_is_that_of_one_machine_and_no_chunk_comes_here(client, monkeypatch, shape, chunks):
    values = mixture(0, shape, noise=0.02)
    values[:, 3, 4] = np.nan
    options = {"weights": np.random.default_rng(0).uniform(0.5, 1, shape[1:3]), "snapshots": {"start": 4}}
    monkeypatch.delattr("hhodmd_engine.data.chunks.ChunkReader.read")
    assert_same(run(only_on_workers(values, chunks), **options), run(values, **options))


def test_an_xarray_dataset_with_time_first_and_a_constant(client, tmp_path):
    values = mixture(1, SHORT, noise=0.02)
    values[1] = 7
    fields = {f"v{row}": (("time", "x", "y"), np.moveaxis(each, -1, 0).copy()) for row, each in enumerate(values)}
    dataset = xarray.Dataset(fields, {"time": DT * np.arange(SHORT[-1])}).chunk(x=8)
    with get_task_stream(client) as stream:
        (result := analyze(dataset)).save(tmp_path / "result.npz")
    assert len({task["worker"] for task in stream.data}) == 2
    assert_same(result, run(values))
    assert (result.reconstruct("v1") == 7).all()
    chunked = load(tmp_path / "result.npz").to_xarray()["v0"].chunk(time=30)
    assert float(chunked.std()) == pytest.approx(result.reconstruct("v0").std())


def test_the_papers_method_too(client):
    values = mixture(2, SHORT, noise=0.02)
    for reduction in ("svd", "hosvd"):
        options = {"refine": False, "reduction": reduction, "d": 5, "svd_tol": 0.02}
        assert_same(run(da.from_array(values, (1, 8, -1, -1)), **options), run(values, **options))


def test_a_bad_value_is_named_by_its_place_in_the_whole(client):
    values = mixture(3, SHORT)
    values[2, 17, 11, 5] = np.inf
    with pytest.raises(DataError, match=r"'v2' is inf at point \(17, 11\), snapshot 5"):
        run(da.from_array(values, (1, 8, 8, -1)))


def test_a_worker_killed_within_a_pass_changes_nothing(client):
    values, victims = mixture(4, SHORT, noise=0.02), list(client.run(os.getpid).values())[:1]
    slow = da.from_array(values, (1, 3, -1, -1)).map_blocks(lambda chunk: time.sleep(0.05) or chunk, meta=values[:0])
    killed = set(victims)

    def kill_one(stage, done):
        if stage == "sketching" and done > 0.1 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    result = run(slow, progress=kill_one)
    assert_same(result, run(values))
    client.wait_for_workers(2)
    assert not killed & set(client.run(os.getpid).values())


def test_a_mapped_file_is_opened_by_the_workers(cluster, client, tmp_path):
    values = mixture(5, LONG, noise=0.02)
    np.save(path := tmp_path / "values.npy", np.moveaxis(values, -1, 0).copy())
    mapped = np.moveaxis(np.load(path, mmap_mode="r"), 0, -1)[:, ::-1]
    assert np.array_equal(MappedView.of(mapped).opened(), values[:, ::-1])
    resources = Resources(dask_scheduler=cluster.scheduler_address)
    with get_task_stream(client) as stream:
        result = run(mapped, resources=resources)
    assert stream.data
    assert_same(result, run(mapped))
    path.unlink()
    with pytest.raises(DataError, match="same path on every worker"):
        run(mapped, resources=resources)


def test_a_server_sends_only_large_jobs_to_the_cluster(cluster, client, tmp_path):
    values = mixture(6, SHORT, noise=0.02)
    with start_server(tmp_path, dask_scheduler=cluster.scheduler_address, dask_min_size="1MB") as server:
        for tensor, sent in ((values[:2], False), (values, True)):
            with get_task_stream(client) as stream:
                job = server.run(server.upload(tensor, variable_axis=0)["id"])
            assert (job["status"], bool(stream.data)) == ("succeeded", sent)
        found = server.http.get(f"/v1/jobs/{job['id']}/result").json()["oscillations"]
    assert [each["frequency"] for each in found] == pytest.approx(
        [each.frequency for each in run(values).summary().oscillations]
    )


def test_a_job_runs_on_the_server_when_the_cluster_has_gone(tmp_path):
    with LocalCluster(n_workers=0, **LOOPBACK) as gone:
        address = gone.scheduler_address
    with start_server(tmp_path, dask_scheduler=address, dask_min_size=0) as server:
        assert server.run(server.upload(mixture(7, SHORT), variable_axis=0)["id"])["status"] == "succeeded"
        assert "Dask scheduler does not answer" in server.log.read_text()
