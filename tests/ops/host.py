"""Hosts as labs have them, for our processes alone: a clock that steps, few descriptors, a cgroup, an old SQLite."""

import os
import resource
import socket
import struct
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.ops.processes import private_mounts, program
from tests.support import require

FEW_DESCRIPTORS = ["prlimit", "--nofile=1024:1024"]


def _compiled(source, library):
    subprocess.run([program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    return library


class Clock:
    """The time of day of the commands that start with `prefix`."""

    def __init__(self, cleanup):
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="hhodmd-clock-")))
        folder.chmod(0o755)  # PostgreSQL runs as another user
        library = _compiled(Path(__file__).with_name("stepped_clock.c").read_text(), folder / "clock.so")
        self._file, self._offset = cleanup.enter_context((folder / "step").open("wb", buffering=0)), 0
        self.step(0)
        self.prefix = ["env", f"LD_PRELOAD={library}", f"CLOCK_STEP={folder / 'step'}"]

    def step(self, seconds):
        self._offset += seconds
        os.pwrite(self._file.fileno(), struct.pack("q", self._offset), 0)


def old_sqlite(folder):
    """A prefix. This Python was built for a newer SQLite, and names two functions of it that nothing here calls."""
    library = require(os.environ.get("OLD_SQLITE"), "an old libsqlite3.so at $OLD_SQLITE")
    missing = _compiled("void sqlite3_serialize(void) {} void sqlite3_deserialize(void) {}", folder / "missing.so")
    return ["env", f"LD_PRELOAD={library} {missing}"]


def cgroup(folder, files):
    """A prefix, whose commands find `files` in place of /sys/fs/cgroup. No real cgroup is made or changed."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return [*private_mounts(), "sh", "-c", 'mount --bind "$0" /sys/fs/cgroup && exec "$@"', folder]


@contextmanager
def idle_connections(port, count, sending=""):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(2 * count, hard)), hard))
    with ExitStack() as stack:
        address = ("127.0.0.1", port)
        connections = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in range(count)]
        for connection in connections if sending else ():
            connection.sendall(sending.encode())
        yield connections


@contextmanager
def out_of_descriptors(server):
    """It keeps those that it has, and can open no more."""
    process = psutil.Process(server.pid)
    soft, hard = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (3, hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_NOFILE, (soft, hard))
