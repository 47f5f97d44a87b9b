import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from hhodmd import Client
from hhodmd.cli import main
from tests.client.flames import OPTIONS, flame
from tests.client.relay import Relay
from tests.server.running import start_server


@pytest.fixture(scope="session")
def imports(tmp_path_factory):
    """The folder that the server may read in place."""
    return tmp_path_factory.mktemp("imports")


@pytest.fixture(scope="session")
def server(tmp_path_factory, imports):
    with start_server(tmp_path_factory.mktemp("server"), import_roots=imports) as running:
        yield running


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test finds the developer's own server, or writes in the checkout."""
    for name in [name for name in os.environ if name.startswith("HHODMD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def key(server, request):
    """Each test is a new user, who has nothing on the server."""
    return server.new_key(f"user{abs(hash(request.node.nodeid))}")


@pytest.fixture
def client(server, key, monkeypatch):
    monkeypatch.setenv("HHODMD_URL", server.url)
    monkeypatch.setenv("HHODMD_API_KEY", key)
    with Client() as client:
        yield client


@pytest.fixture
def relay(server):
    with Relay(server.url) as relay:
        yield relay


@pytest.fixture
def relayed(relay, key):
    with Client(relay.url, key, retry_for=20) as client:
        yield client


@pytest.fixture
def flame_file(tmp_path):
    np.save(path := tmp_path / "flame.npy", flame())
    return path


@pytest.fixture
def job(client):
    job = client.submit(flame(), **OPTIONS)
    job.wait(60)
    return job


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def hhodmd(capsys, monkeypatch):
    """The command's own entry point, in this process."""

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["hhodmd", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
        with pytest.raises(SystemExit) as ending:
            main()
        outcome = Outcome(ending.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run
