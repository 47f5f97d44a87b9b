"""The compose file, without a Docker engine: its own commands and health checks run as processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.ops.conftest import from_the_manual
from tests.ops.processes import PATIENCE, Postgres, Process, program, reserve_port, until
from tests.ops.site import Hhodmd, caller
from tests.ops.work import Tone
from tests.support import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose_config(folder):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.fixture
def services(tmp_path):
    subprocess.run(["sh", "-c", from_the_manual("(umask 077")], cwd=tmp_path, check=True)
    with (tmp_path / ".env").open("a") as settings:
        settings.write("HHODMD_WORKER_THREADS=1\n")
    config = compose_config(tmp_path)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


@pytest.mark.parametrize(("given", "missing"), [("POSTGRES", "REDIS"), ("REDIS", "POSTGRES")])
def test_there_is_no_default_password(tmp_path, given, missing):
    (tmp_path / ".env").write_text(f"{given}_PASSWORD=abc\n")
    config = compose_config(tmp_path)
    assert config.returncode != 0
    assert f"{missing}_PASSWORD" in config.stderr


def test_only_the_api_is_published_and_state_is_in_volumes(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]
    mounts = {name: {each["target"]: each["source"] for each in services[name].get("volumes", [])} for name in services}
    assert mounts["api"] == mounts["worker"] == {services["api"]["environment"]["HHODMD_DATA_DIR"]: "data"}
    assert mounts["postgres"] == {"/var/lib/postgresql/data": "database"}


def test_the_image_is_not_root_and_gets_all_that_the_package_needs(services):
    user = re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE)[-1]
    assert int(user) > 0 and f"useradd --uid {user} " in DOCKERFILE
    assert not any("user" in service for service in services.values())
    assert json.dumps(services["api"]["healthcheck"]["test"][1:]) in DOCKERFILE

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {Path(package).parts[0] for package in packages} | {project["project"]["readme"], "constraints.txt"}
    assert needed <= set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert set(re.search(r"ARG EXTRAS=(.*)", DOCKERFILE)[1].split(",")) <= set(
        project["project"]["optional-dependencies"]
    )


class Container:
    """A service, with the addresses and folders of containers moved to this machine's loopback and a test's folder."""

    def __init__(self, service, moves, folder):
        def moved(text):
            return re.sub("|".join(rf"(?<!\w){re.escape(old)}\b" for old in moves), lambda old: moves[old[0]], text)

        path = [Path(sys.executable).parent, Path(program("postgres")).parent, *os.get_exec_path()]
        variables = {name: moved(value) for name, value in service["environment"].items()}
        own = {"PATH": os.pathsep.join(map(str, path)), "HOME": str(folder)}
        self.options = {"env": variables | own, "cwd": folder}
        self.command = [moved(word) for word in service["command"]]
        kind, *check = map(moved, service["healthcheck"]["test"])
        self._check = {"CMD": check, "CMD-SHELL": ["sh", "-c", *check]}[kind]

    def run(self, *command):
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **self.options)

    def healthy(self):
        return self.run(*self._check).returncode == 0


def test_its_commands_serve_a_job_and_its_health_checks_tell_the_truth(services, cleanup, tmp_path):
    image = services["postgres"]["environment"]
    database = Postgres(cleanup, tmp_path, user=image["POSTGRES_USER"], password=image["POSTGRES_PASSWORD"])
    ports = {"5432": database.port, "6379": reserve_port(cleanup), "8765": reserve_port(cleanup)}
    moves = {port: str(free) for port, free in ports.items()} | {"0.0.0.0": "127.0.0.1", "/data": f"{tmp_path}/data"}
    for name, setting in (("postgres", "HHODMD_DATABASE_URL"), ("redis", "HHODMD_BROKER_URL")):
        address = urlsplit(services["api"]["environment"][setting])
        assert address.hostname == name
        services["api"]["environment"][setting] = services["worker"]["environment"][setting] = address._replace(
            netloc=address.netloc.replace(f"@{name}:", "@127.0.0.1:")
        ).geturl()
    postgres, redis, api, worker = (
        Container(services[name], moves, tmp_path) for name in ("postgres", "redis", "api", "worker")
    )
    assert not (postgres.healthy() or redis.healthy())

    database.command = [program(postgres.command[0]), *postgres.command[1:]]
    database.start()
    on_loopback = [program(redis.command[0]), *redis.command[1:], "--bind", "127.0.0.1"]
    Process(cleanup, tmp_path / "redis.log", on_loopback, **redis.options).start()
    until(lambda: postgres.healthy() and redis.healthy())
    database.create_database(image["POSTGRES_DB"])
    assert "NOAUTH" in redis.run("env", "-u", "REDISCLI_AUTH", "redis-cli", "-p", moves["6379"], "ping").stdout

    servers = [
        Hhodmd(cleanup, tmp_path / f"{number}.log", container.command, **container.options).start()
        for number, container in enumerate((api, worker, worker))
    ]  # all at once, on a database without tables
    for server in servers:
        server.wait_until_up()
    assert api.healthy() and worker.healthy()
    assert "1 thread(s)" in servers[1].output()
    with caller(f"http://127.0.0.1:{ports['8765']}", api.run("hhodmd", "keys", "show").stdout.strip()) as http:
        assert http.get("/readyz").json()["workers"] == 2
        Tone().check(http, Tone().submit(http))

    assert [server.stop() for server in servers[1:]] == [0, 0]
    assert not (api.healthy() or worker.healthy())
    assert servers[0].stop() == 0
