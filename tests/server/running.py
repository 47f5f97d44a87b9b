"""A real `hhodmd serve` process, for any test that needs one."""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import numpy as np
import pytest

from hhodmd_store import users
from hhodmd_store.settings import Settings
from hhodmd_store.store import Store


def eventually(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def environment(**settings):
    """This process's environment, with these HHODMD_* settings and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HHODMD_")}
    return inherited | {f"HHODMD_{name.upper()}": str(value) for name, value in settings.items()}


class Caller(httpx.Client):
    """One user's requests."""

    def upload(self, data, **query):
        """An array, a path or bytes. An array's dt defaults to 1 ms."""
        if isinstance(data, np.ndarray):
            data, query = npy(data), {"filename": "array.npy"} | ({} if "times" in query else {"dt": 1e-3}) | query
        elif isinstance(data, Path):
            data, query = data.read_bytes(), {"filename": data.name} | query
        response = self.post("/v1/datasets", content=data, params=query, headers={"Prefer": "wait=120"})
        assert response.status_code == 201, response.text
        return response.json()

    def submit(self, dataset, *, wait=0, **request):
        response = self.post("/v1/jobs", json={"dataset": dataset, **request}, headers={"Prefer": f"wait={wait}"})
        assert response.status_code == 202, response.text
        return response.json()

    def run(self, dataset, **spec):
        """The finished job, however it ended."""
        return self.submit(dataset, wait=120, spec=spec)

    def job(self, job_id, *, wait=0):
        return self.get(f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={wait}"}).raise_for_status().json()


class RunningServer:
    def __init__(self, process, log, settings, cleanup):
        self.process, self.log, self.data_dir = process, log, Path(settings["data_dir"])
        self._settings, self._cleanup = settings, cleanup
        self.url = eventually(self._announced_url, 120)
        self.key = settings.get("api_key") or (self.data_dir / "admin.key").read_text().strip()
        self.http = self.client(self.key)
        self.upload, self.run = self.http.upload, self.http.run

    @cached_property
    def store(self):
        place = {name: self._settings.get(name) for name in ("data_dir", "database_url")}
        return self._cleanup.enter_context(closing(Store(Settings(**place, broker_url="memory://"))))

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = Caller(base_url=self.url, headers=headers, timeout=150, trust_env=False, verify=False)
        self._cleanup.callback(client.close)
        return client

    def new_key(self, name):
        return users.create_key(self.store, name)

    def user(self, name):
        return self.client(self.new_key(name))

    def signin_link(self):
        return re.search(r"Sign in: +(\S+)", self.log.read_text())[1]

    def _announced_url(self):
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r"serving at (\S+)\n", self.log.read_text())
        return found and found[1]


@contextmanager
def hhodmd_process(log, *arguments, **settings):
    with log.open("w") as output:
        command = [sys.executable, "-m", "hhodmd", *arguments]
        variables = {"XDG_STATE_HOME": str(log.parent / "state")} | environment(**settings)
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def start_server(folder, command="serve", **settings):
    """Its data go in folder/data, so a second start in the same folder is a restart."""
    settings, log = {"data_dir": folder / "data"} | settings, folder / f"{command}.log"
    with hhodmd_process(log, command, "--port", "0", **settings) as process, ExitStack() as cleanup:
        yield RunningServer(process, log, settings, cleanup)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("server")) as running:
        yield running
