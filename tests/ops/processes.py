"""Programs on loopback that can be killed, frozen and started again at the same address. For Linux."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psutil
import psycopg
import redis

from tests.server.running import eventually
from tests.support import require

PATIENCE = 120  # seconds, for what takes one or two on an idle machine


def until(condition):
    return eventually(condition, PATIENCE)


def program(name):
    """Debian keeps PostgreSQL's programs, and nginx, off a user's PATH."""
    postgresql = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return require(
        shutil.which(name, path=os.pathsep.join(map(str, [*os.get_exec_path(), *postgresql, "/usr/sbin"]))), name
    )


def reserve_port(cleanup):
    """Bound but not listening: a server may take it, and the system gives it to nobody else while that one is down."""
    holder = cleanup.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """One log holds the output of all its lives. `cleanup` ends it, with whatever it started."""

    last_signal = signal.SIGKILL

    def __init__(self, cleanup, log, command, **options):
        self.log, self.command, self.options = log, command, options
        self._life, self._log_start = None, 0
        cleanup.callback(self._end)

    @property
    def pid(self):
        return self._life.pid

    @property
    def running(self):
        return self._life is not None and self._life.poll() is None

    def start(self):
        """Does nothing if it runs already, and does not wait."""
        if not self.running:
            with self.log.open("ab") as log:
                self._log_start, streams = log.tell(), {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self._life = subprocess.Popen([*map(str, self.command)], process_group=0, **streams, **self.options)
        return self

    def output(self):
        """Of its present life."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def answers(self):
        return True

    def wait_until_up(self):
        def up():
            assert self.running, f"{self.log.stem} ended by itself:\n{self.output()}"
            return self.answers()

        until(up)
        return self

    def stop(self, how=signal.SIGTERM):
        """Signal this process alone, and return its exit code."""
        self._life.send_signal(how)
        return self._life.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)

    def freeze(self):
        self._life.send_signal(signal.SIGSTOP)

    def thaw(self):
        if self.running:
            self._life.send_signal(signal.SIGCONT)

    def _end(self):
        if self.running:
            family = psutil.Process(self.pid).children(recursive=True)
            self.stop(self.last_signal)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


class Redis(Process):
    def __init__(self, cleanup, folder):
        port, password = reserve_port(cleanup), secrets.token_hex(8)
        self.url = f"redis://:{password}@127.0.0.1:{port}/0"
        self.client = cleanup.enter_context(redis.Redis.from_url(self.url))
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", password]
        super().__init__(cleanup, folder / "redis.log", [program("redis-server"), *options], cwd=folder)

    def answers(self):
        return "Ready to accept connections" in self.output()


def _unprivileged(cleanup):
    """A home, and options to run there, for a program that refuses to run as root. Root's test folders are closed."""
    home = Path(cleanup.enter_context(TemporaryDirectory(prefix="hhodmd-postgres-")))
    if os.geteuid() != 0:
        return home, {"cwd": home}
    shutil.chown(home, "nobody")
    return home, {"cwd": home, "user": "nobody"}


class Postgres(Process):
    """A new cluster, as PostgreSQL's image would make it."""

    last_signal = signal.SIGQUIT  # its way to crash: nothing is saved, and the next start replays the log

    def __init__(self, cleanup, folder, *, user="hhodmd", password=None, prefix=()):
        self.port, password = reserve_port(cleanup), password or secrets.token_hex(8)
        self._address = f"postgresql://{user}:{password}@127.0.0.1:{self.port}"
        home, options = _unprivileged(cleanup)
        options["env"] = os.environ | {"PGDATA": str(home / "cluster")}
        (home / "password").write_text(password)
        initdb = [program("initdb"), "-U", user, "-A", "scram-sha-256", "--pwfile=password", "--no-sync"]
        subprocess.run([*initdb, "--encoding=UTF8", "--locale=C"], check=True, stdout=subprocess.DEVNULL, **options)
        with (home / "cluster" / "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
        super().__init__(cleanup, folder / "postgres.log", [*prefix, program("postgres"), "-p", self.port], **options)

    def answers(self):
        return "ready to accept connections" in self.output()

    def create_database(self, name):
        """Returns its URL."""
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"


class PgBouncer(Process):
    """In transaction mode, with fewer server connections than its clients open."""

    def __init__(self, cleanup, folder, database_url):
        (home, options), port, target = _unprivileged(cleanup), reserve_port(cleanup), urlsplit(database_url)
        self.url = database_url.replace(f":{target.port}/", f":{port}/")
        (home / "users").write_text(f'"{target.username}" "{target.password}"\n')
        (home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        super().__init__(cleanup, folder / "pgbouncer.log", [program("pgbouncer"), "pgbouncer.ini"], **options)

    def answers(self):
        return "process up" in self.output()


def private_mounts():
    """A prefix for a command whose mounts no other process sees."""
    private = [program("unshare"), "--user", "--map-root-user", "--mount"]
    require(subprocess.run([*private, "true"]).returncode == 0, "support for user namespaces")
    return private


class SmallDisk(Process):
    """A file system in memory at `folder`, which only commands that start with `prefix` can see."""

    def __init__(self, cleanup, folder, megabytes):
        folder.mkdir()
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && exec sleep infinity'
        super().__init__(cleanup, folder.with_name("disk.log"), [*private_mounts(), "sh", "-c", script, folder])
        self.start().wait_until_up()
        self.prefix = [program("nsenter"), f"--target={self.pid}", "--user", "--mount", "--preserve-credentials"]
        self.root = Path(f"/proc/{self.pid}/root{folder}")  # the way in for other processes

    def answers(self):
        return "mounted" in self.output()
