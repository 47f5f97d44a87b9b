"""What each route costs the API when one size is ten or more times the usual: its memory, and the wait for /healthz."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import insert, select

from benchmarks.harness import Bench, Row
from hhodmd_engine.exports import EXPORTS
from hhodmd_engine.figures import FIGURES
from hhodmd_store.tables import DatasetRow, new_id
from tests.server.large import SMALL_REQUEST_BYTES, add_pairs_of_variables, drain, tones, watching
from tests.server.running import Caller, RunningServer, npy, start_server
from tests.support import wave

Requests = dict[str, Callable[[Caller], Any]]
SPEC = {"d": 4, "svd_tol": 1e-5}


def rows(bench: Bench) -> Iterator[Row]:
    """Each group of requests meets a new server, since memory that an earlier one had freed would hide its growth."""
    scale = 100 if bench.quick else 1
    for case in (many_cells, many_variables, long_record, long_lists):
        (folder := bench.folder / case.__name__).mkdir()
        with start_server(folder, import_roots=folder) as server:
            server.http.timeout = 900
            groups = case(server, folder, scale)
        for work, requests in groups.items():
            with start_server(folder, import_roots=folder) as server:
                server.http.timeout, began = 900, time.monotonic()
                with watching(server) as cost:
                    requests(server.http)
            work = f"{work}; /healthz within {cost.slowest_check:.2f} s"
            yield Row("HTTP", work, cost.growth / 1e6, "MB more", SMALL_REQUEST_BYTES / 1e6, time.monotonic() - began)
        shutil.rmtree(folder)


def getting(*paths: str) -> Callable[[Caller], Any]:
    return lambda http: [drain(http, path) for path in paths]


def drawn(job: str, server: RunningServer) -> list[str]:
    """Every figure, export and slice that the job's page offers."""
    page = server.http.get(f"/jobs/{job}").text
    paths = [f"figures/{kind}" for kind in FIGURES if f'name="figure" value="{kind}"' in page]
    paths += [f"exports/{name}" for name in EXPORTS if f"exports/{name}" in page]
    return [f"/v1/jobs/{job}/{path}" for path in (*paths, "view/layout", "view/mode", "view/snapshot", "view/history")]


def many_cells(server: RunningServer, folder: Path, scale: int) -> Requests:
    values = np.tile(tones(28, 1000).astype("f4"), (1000 // scale, 1))
    np.save(file := folder / "cells.npy", values.reshape(1000 // scale, 1000, -1))
    request = {"path": str(file), "description": {"dt": 1e-3, "variable_axis": "none"}}
    dataset = server.http.post("/v1/datasets/import", json=request).json()["id"]
    job = server.http.submit(dataset, wait=600, spec=SPEC)["id"]
    result, snapshots = f"/v1/jobs/{job}", f"/v1/datasets/{dataset}/snapshots?variable=v0"
    modes, model, repeated = f"{result}/modes?variable=v0", f"{result}/reconstruction?variable=v0", "&index=0" * 600

    def upload(http: Caller) -> None:
        with file.open("rb") as body:
            http.post("/v1/datasets?dt=1&variable_axis=none", content=body).raise_for_status()

    return {
        "a million cells, 28 modes: upload": upload,
        "the same: one point's modes, 600 times over": getting(f"{modes}&point=3,4", f"{modes}&point=3,4{repeated}"),
        "the same: one snapshot's reconstruction": getting(f"{model}&times=0.1"),
        "the same: mean, modes, reconstruction and result.npz": getting(
            f"{result}/mean?variable=v0", modes, model, f"{result}/result.npz"
        ),
        "the same: all snapshots, and one 600 times": getting(snapshots, snapshots + repeated),
        "the same: page, figures, exports and slices": getting(f"/jobs/{job}", *drawn(job, server)),
    }


def many_variables(server: RunningServer, folder: Path, scale: int) -> Requests:
    count = 5000 // scale
    values = np.random.default_rng(0).random((count, 1, 1)) * tones(3, 4) + wave(points=4, frequency=70)
    dataset = server.upload(values, variable_axis=0)["id"]
    job = server.http.submit(dataset, wait=600, spec=SPEC | {"d": [4, 5]})["id"]
    add_pairs_of_variables(server, job, count)
    result = f"/v1/jobs/{job}"
    paths = [f"{result}/result", f"/jobs/{job}", f"{result}/modes?variable=v7", f"/compare?job={job}&job={job}"]

    def at_once(http: Caller) -> None:
        with ThreadPoolExecutor(len(paths)) as threads:
            list(threads.map(partial(drain, http), paths))

    return {
        "a sweep over 5,000 variables, with a 400 MB summary: the summary": getting(paths[0]),
        "the same: summary, page, modes and comparison at once": at_once,
        "the same: figures, exports and slices": getting(*drawn(job, server)),
    }


def long_record(server: RunningServer, folder: Path, scale: int) -> Requests:
    body = npy(wave(1e-3 * np.arange(25_000_000 // scale), points=1)[0].astype("f4"))
    dataset = server.upload(body, dt=1e-3)["id"]
    snapshots = f"/v1/datasets/{dataset}/snapshots?variable=v0"

    def live(http: Caller) -> None:
        run = http.post("/v1/datasets/live", json={"shape": [1], "description": {"dt": 1e-3}}).json()["id"]
        http.put(f"/v1/datasets/{run}/snapshots/0", content=bytes(8 * 5_000_000 // scale)).raise_for_status()
        http.post(f"/v1/datasets/{run}/seal").raise_for_status()
        drain(http, f"/v1/datasets/{run}/snapshots?variable=v0")

    def submit(http: Caller) -> None:
        http.post(f"/v1/jobs/{http.submit(dataset)['id']}/cancel").raise_for_status()

    return {
        "one probe in a 100 MB .npy: upload": lambda http: http.upload(body, dt=1e-3),
        "the same: all snapshots, and the nearest to a time": getting(snapshots, f"{snapshots}&times=5"),
        "the same: submit": submit,
        "a live run of 5 million snapshots: append, seal and download": live,
    }


def long_lists(server: RunningServer, folder: Path, scale: int) -> Requests:
    count = 1_500_000 // scale
    file = server.upload(np.ones((count, 3), "f4"))["id"]
    description = {"dt": 1, "weights": np.random.default_rng(0).random(count).tolist()}
    wide = server.upload(np.ones((540, 3)), variable_axis=0)["id"]
    with server.store.writing() as session:
        row = session.execute(select(DatasetRow.__table__).filter_by(id=wide)).one()._asdict()
        session.execute(insert(DatasetRow), [row | {"id": new_id()} for _ in range(1000)])
    for step in range(2500 // scale):
        (snapshot := folder / "case" / str(step)).mkdir(parents=True)
        for field in range(54):
            (snapshot / f"field{field}").touch()

    def posting(path: str, status: int, /, **body: Any) -> Callable[[Caller], Any]:
        content = json.dumps(body, separators=(",", ":"))

        def post(http: Caller) -> None:
            if (
                answer := http.post(path, content=content, headers={"Prefer": "wait=0", "Idempotency-Key": new_id()})
            ).status_code != status:
                raise RuntimeError(answer.text)

        return post

    run = server.http.post("/v1/datasets/live", json={"shape": [count], "description": description}).json()["id"]

    def append(http: Caller) -> None:
        http.put(f"/v1/datasets/{run}/snapshots/0", content=bytes(24 * count)).raise_for_status()
        http.post(f"/v1/datasets/{run}/seal").raise_for_status()

    importing = partial(posting, "/v1/datasets/import")
    return {
        "1.5 million weights as JSON: import": importing(201, dataset=file, description=description),
        "the same: open a live run": posting("/v1/datasets/live", 201, shape=[count], description=description),
        "the same: append to it and seal it": append,
        "the same, given as units": importing(422, dataset=file, description={"units": description["weights"]}),
        "a folder of 135,000 files: import": importing(201, path=str(folder / "case")),
        "1,000 datasets of 540 variables: list, first page and metrics": getting(
            "/v1/datasets?limit=1000", "/", "/metrics", "/v1/me"
        ),
    }
