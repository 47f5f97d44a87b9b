import hashlib
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import hhodmd
from hhodmd import Client, DataError, JobCancelled, Refusal, Spec, SpecError, WaitTimeout
from hhodmd_engine import analyze, figures, load, read
from tests.client.flames import OPTIONS, flame
from tests.server.running import start_server
from tests.support import DT, require, shared, wave

DESCRIBED = {"dt": DT, "names": ["T", "OH"]}


def test_every_public_name_is_there():
    assert all(getattr(hhodmd, name) for name in hhodmd.__all__)


def test_a_remote_result_reads_like_the_engines(client, tmp_path):
    values = np.concatenate([flame()[:1], np.zeros((1, 4, 8, 200)), flame()[1:]])
    options = OPTIONS | {"names": ["T", "AR", "CH2(S), a/b"], "coordinates": [[0, 1, 2, 4], list(range(8))]}
    remote, local = client.analyze(values, **options), analyze(values, **options)
    assert (remote.names, remote.space, repr(remote)) == (local.names, local.space, repr(local))
    np.testing.assert_array_equal(remote.geometry.axes[0], [0, 1, 2, 4])
    many_times = np.linspace(-0.1, 0.5, 4000)
    for name in local.names:
        for ask in [
            lambda result, name: result.mean(name),
            lambda result, name: result.modes(name),
            lambda result, name: result.modes(name, slice(None, None, -2)),
            lambda result, name: result.modes(name, []),
            lambda result, name: result.reconstruct(name),
            lambda result, name: result.reconstruct(name, 0.0125),
            lambda result, name: result.reconstruct(name, []),
            lambda result, name: result.reconstruct(name, many_times, grow=True, point=(1, -2)),
        ]:
            np.testing.assert_allclose(ask(remote, name), ask(local, name), atol=1e-6, strict=True)
    for index in (0, -1, np.int64(0), [0, 0]):
        np.testing.assert_allclose(remote.modes("T", index), local.modes("T", index), atol=1e-6, strict=True)
    remote.save(tmp_path / "saved.npz")
    assert load(tmp_path / "saved.npz").summary() == remote.summary()


def test_only_the_slice_asked_for_is_fetched(relayed, relay):
    result = relayed.analyze(flame(points=20_000), **OPTIONS)
    before = relay.passed["down"]
    assert result.modes("OH", 0).nbytes <= relay.passed["down"] - before < 20_000 * 16 + 2000
    before = relay.passed["down"]
    result.reconstruct("OH", point=(0, 0))
    assert relay.passed["down"] - before < 6000


def test_a_bad_slice_gets_the_servers_message(job):
    result = job.wait()
    with pytest.raises(SpecError, match="Did you mean 'OH'"):
        result.modes("oh")
    with pytest.raises(SpecError, match="99"):
        result.modes("T", 99)
    with pytest.raises(SpecError, match="finite times"):
        result.reconstruct("T", [np.nan])


def test_errors_are_the_engines_own_and_leave_nothing_behind(client, flame_file):
    for data in (flame(), flame_file):
        for options in (OPTIONS | {"d": 500}, OPTIONS | {"dt": None}, OPTIONS | {"svdtol": 1}):
            with pytest.raises(hhodmd.HhodmdError) as local:
                analyze(flame(), **options)
            with pytest.raises(type(local.value)) as remote:
                client.submit(data, **options)
            assert (str(remote.value), remote.value.field) == (str(local.value), local.value.field)
    assert [*client.datasets(), *client.jobs(), *client.uploads()] == []


def test_a_failed_job_raises_its_reason(client):
    values = flame()
    values[1, 2, 3, 4] = np.inf
    job = client.submit(values, **OPTIONS)
    with pytest.raises(DataError, match=r"OH.*snapshot 4"):
        job.wait(60)
    assert job.status == "failed"


def test_a_wait_can_time_out_and_a_job_be_cancelled(tmp_path):
    with start_server(tmp_path, "api") as no_worker, Client(no_worker.url, no_worker.key) as client:
        job = client.submit(flame(), **OPTIONS)
        with pytest.raises(WaitTimeout, match=r"still queued after 0\.2 s"):
            job.wait(0.2)
        with pytest.raises(TimeoutError):
            job.wait(0)
        with pytest.raises(JobCancelled):
            job.cancel().wait()


def test_a_dataset_serves_many_jobs_and_can_be_read_another_way(client, flame_file):
    dataset = client.upload(flame_file, **DESCRIBED)
    assert dataset.document.sha256 == hashlib.sha256(flame_file.read_bytes()).hexdigest()
    np.testing.assert_array_equal(dataset.snapshots("OH", slice(5, 9)), flame()[1, ..., 5:9])
    first = dataset.submit(Spec(d=3, svd_tol=1e-3), d=4, label="first")
    slower = client.submit(dataset, **OPTIONS | {"dt": 2 * DT})
    assert (first.summary().spec.d, first.summary().spec.svd_tol, slower.summary().spec.dt) == (4, 1e-3, 2 * DT)
    assert [job.id for job in client.jobs(dataset=dataset.id)] == [first.id]
    dataset.delete()
    assert first.wait().names == ["T", "OH"]


def test_weights_come_in_the_grids_shape_and_times_may_be_many(client):
    weights, times = np.arange(1.0, 33).reshape(4, 8), 1.025 + DT * np.arange(200)
    options = OPTIONS | {"dt": None, "times": times, "weights": weights}
    remote, local = client.analyze(flame(), **options).summary(), analyze(flame(), **options).summary()
    assert remote.spec.t0 == 1.025
    assert remote.variables["OH"].amplitudes[0] == pytest.approx(local.variables["OH"].amplitudes[0])
    with pytest.raises(DataError, match="weights has shape"):
        client.submit(flame(), **options | {"weights": weights.T})


def test_lists_go_past_one_page(client):
    made = [client.live([1], dt=1).id for _ in range(53)]
    assert sorted(dataset.id for dataset in client.datasets()) == sorted(made)


def test_sharing_lets_a_colleague_read(server, job):
    with Client(server.url, server.new_key("colleague")) as colleague:
        with pytest.raises(Refusal, match="You have no job"):
            colleague.job(job.id)
        job.share()
        assert colleague.job(job.id).summary() == job.summary()
    job.share(False)


@pytest.mark.parametrize("typed", ["../datasets", "..", "", "a?b#c", "\udcff"])
def test_an_id_stays_text(client, typed):
    with pytest.raises(Refusal) as refused:
        client.job(typed)
    assert refused.value.problem.kind == "not-found"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("openfoam_cavity", {}),
        ("batteryfire_probes", {}),
        ("batteryfire_probes/postProcessing/probes/0", {}),
        ("pydmd_csv_series", {"dt": 0.01}),
        ("vtk_series/wavy.pvd", {}),
    ],
)
def test_a_folder_or_series_is_read_as_it_is_locally(client, source, options):
    if source.startswith(("openfoam", "vtk")):
        require(find_spec("pyvista"), "pyvista")
    local = read(shared(source), **options)
    remote = client.upload(shared(source), **options)
    assert remote.info().model_dump(exclude={"notes"}) == local.info().model_dump(exclude={"notes"})
    np.testing.assert_array_equal(remote.snapshots(local.names[-1]), local.field(local.names[-1]))


def test_import_by_path_sends_nothing(relayed, relay, imports, flame_file):
    path = Path(shutil.copy(flame_file, imports))
    assert relayed.import_path(path, **DESCRIBED).info().shape == [2, 4, 8, 200]
    assert relay.passed["up"] < 2000
    with pytest.raises(Refusal, match="outside the import roots"):
        relayed.import_path(flame_file, **DESCRIBED)


@pytest.mark.parametrize("layout", [{}, {"order": "F", "dtype": ">f4"}])
def test_a_live_run_is_analysed_as_it_goes_and_resumed(client, layout):
    values = flame()[..., :40]
    run = client.live(values.shape[:-1], **DESCRIBED, **layout)
    for step in range(30):
        run.append(values[..., step])
    assert run.submit(d=2, svd_tol=1e-3).summary(60).spec.shape[-1] == 30
    with client.live(values.shape[:-1], resume=run.token, **DESCRIBED, **layout) as resumed:
        for step in range(resumed.count, 40):
            resumed.append(values[..., step])
    assert resumed.status == "ready"
    np.testing.assert_allclose(resumed.snapshots("T"), values[0], rtol=1e-6)


def test_a_live_run_takes_times_and_refuses_what_would_be_misread(client):
    run = client.live([4, 8], names=["a", "b", "c", "d"])
    for wrong in (np.zeros((8, 4)), np.zeros((4, 8), complex)):
        with pytest.raises(DataError, match="the run takes"):
            run.append(wrong, time=0)
    for time in (1.0, 1.5, 2.0):
        run.append(wave([time]).reshape(4, 8), time)
    assert (run.seal().info().t0, run.info().dt) == (1, 0.5)


def test_a_live_run_resumes_only_as_it_was_opened(client):
    opening = {"shape": [2, 2], "order": "F", "dtype": ">f8", **DESCRIBED}
    run = client.live(**opening)
    for change in ({"order": None}, {"dtype": "<f8"}, {"dt": 1}, {"names": ["OH", "T"]}, {"shape": [2, 3]}):
        with pytest.raises(SpecError, match="options that opened it"):
            client.live(**opening | change, resume=run.token)
    for wrong in (run.id, run.token[:-1]):
        with pytest.raises(SpecError, match="token"):
            client.live(**opening, resume=wrong)
    assert [dataset.id for dataset in client.datasets()] == [run.id]
    run.delete()
    with pytest.raises(Refusal, match="no dataset"):
        client.live(**opening, resume=run.token)


def test_notebooks_show_names_as_text(client):
    job = client.submit(flame(), **OPTIONS | {"names": ["<b>T", "OH"]}, label="<i>mine")
    result, dataset = job.wait(60), client.dataset(job.document.dataset)
    for thing, escaped in ((result, "&lt;b&gt;T"), (dataset, "&lt;b&gt;T"), (job, "&lt;i&gt;mine")):
        assert escaped in (html := thing._repr_html_())
        assert "<b>" not in html and "<i>" not in html


def test_the_engine_draws_a_remote_result_as_it_does_the_file(job):
    remote, local = job.wait(), load(job.download("result.npz"))
    assert figures.render(remote, "modes", dpi=40) == figures.render(local, "modes", dpi=40)


def test_the_server_draws_and_exports(job, tmp_path):
    assert job.figure("modes", "modes.pdf", variables=["T", "OH"], modes=[0]).read_bytes().startswith(b"%PDF")
    assert "OH" in job.export("variables.csv", tmp_path).read_text()
    with pytest.raises(SpecError, match="no variable 'X'"):
        job.figure("modes", "none.png", variables=["X"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["modes.pdf", "variables.csv"]


def test_a_path_may_be_a_folder_and_a_missing_one_is_named(job, tmp_path):
    assert load(job.download(tmp_path)).names == ["T", "OH"]
    assert job.figure("clusters", tmp_path) == tmp_path / "clusters.png"
    with pytest.raises(SpecError, match="no folder 'absent'"):
        job.download("absent/result.npz")
