"""Finding the user's own server, and keeping its key from everyone else."""

import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hhodmd import Client, Refusal, SpecError, Unreachable
from hhodmd.discovery import announced, locate


@contextmanager
def local_server(data_dir):
    """What a server does to be found."""
    data_dir.mkdir()
    (data_dir / "admin.key").write_text(f"key-of-{data_dir.name}\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with announced(url, data_dir):
            yield url, listener


@contextmanager
def stranger(status, **headers):
    """Another program, which notes the Authorization that it is sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers.get("Authorization"))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def test_a_real_server_is_found_on_any_port_and_folder(tmp_path):
    command = [sys.executable, "-m", "hhodmd", "serve", "--port", "0", "--data-dir", "anywhere"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with Client() as client:
                assert (client.url, client.account().name) == (url, "admin")
        finally:
            process.terminate()
    with pytest.raises(Unreachable, match="hhodmd serve"):
        Client()


def test_the_key_goes_only_to_the_server_that_made_it(tmp_path):
    with local_server(tmp_path / "mine") as (url, _), stranger(401) as (other, heard):
        port = url.rpartition(":")[2]
        assert locate(None, None) == locate(f"http://localhost:{port}/", None)
        assert (locate(None, None).url, locate(None, None).key) == (url, "key-of-mine")
        assert locate(f"http://lab.invalid:{port}", None).key is None
        with pytest.raises(Refusal, match="HHODMD_API_KEY"):
            Client(other).account()
    assert heard == [None]


def test_a_port_that_was_given_up_gets_no_key(tmp_path):
    with local_server(tmp_path / "mine") as (url, listener):
        client, port = Client(retry_for=0), listener.getsockname()[1]
        listener.close()
        assert locate(url, None).key is None
        with socket.create_server(("127.0.0.1", port)) as successor:
            (tmp_path / "mine" / "admin.key").write_text("key-of-the-successor")
            with pytest.raises(Unreachable, match="has stopped"):
                client.account()
            assert select.select([successor], [], [], 0) == ([], [], [])


def test_neither_a_proxy_nor_a_redirect_gets_the_key(monkeypatch):
    with stranger(200) as (elsewhere, heard), stranger(307, Location=elsewhere) as (url, asked):
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("http_proxy", elsewhere)
        with pytest.raises(Unreachable, match=f"307 Temporary Redirect to {elsewhere}"):
            Client(url, "secret").account()
    assert (asked, heard) == (["Bearer secret"], [])


def test_several_servers_need_a_choice(tmp_path, monkeypatch):
    with local_server(tmp_path / "first"), local_server(tmp_path / "second") as (url, _):
        with pytest.raises(SpecError, match="Several of your servers"):
            locate(None, None)
        monkeypatch.setenv("HHODMD_DATA_DIR", str(tmp_path / "second"))
        assert locate(None, None).url == url


@pytest.mark.parametrize("url", ["lab:8765", "ftp://lab", "http://lab:port", "http://"])
def test_a_mistyped_address_is_named(url):
    with pytest.raises(SpecError, match="not the address of a server"):
        locate(url, "key")
