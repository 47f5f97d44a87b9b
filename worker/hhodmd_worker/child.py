"""The worker's handle on a computing process. LAPACK ignores signals, so only a process can be stopped at will."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing import forkserver, util
from multiprocessing.connection import wait
from types import TracebackType
from typing import Self

import psutil

from hhodmd_engine.schema.errors import HhodmdError
from hhodmd_worker import work
from hhodmd_worker.work import Report, Work

_DYING_SECONDS = 1
_LONGEST_TEMPORARY_FOLDER = 64
_CONTEXT = multiprocessing.get_context("forkserver")
# Starting one process polls all the others, and two threads that read one exit code would each get half.
_EXIT_CODES = threading.Lock()


def start_fork_server() -> None:
    """It loads the engine once, so that a child starts in milliseconds."""
    _CONTEXT.set_forkserver_preload(["hhodmd_worker.preload"])
    _make_socket_folder()
    forkserver.ensure_running()


def _make_socket_folder() -> None:
    """The fork server listens at a path in the temporary folder, and a socket's path holds about 100 bytes."""
    usual = tempfile.gettempdir()
    for folder in (usual, "/tmp", "/var/tmp", "/dev/shm"):
        if len(os.fsencode(folder)) <= _LONGEST_TEMPORARY_FOLDER and os.access(folder, os.W_OK):
            tempfile.tempdir = folder
            try:
                util.get_temp_dir()  # multiprocessing keeps to the folder that it makes first
            finally:
                tempfile.tempdir = usual
            return
    raise HhodmdError(
        f"TMPDIR={usual} is too long a path for a socket, and /tmp cannot be written. "
        f"Set TMPDIR to a folder whose path has up to {_LONGEST_TEMPORARY_FOLDER} characters.",
        "TMPDIR",
    )


class Child:
    def __init__(self, task: Work) -> None:
        self._reports, their_reports = _CONTEXT.Pipe(duplex=False)
        their_lifeline, self._lifeline = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(target=work.main, args=(task, their_reports, their_lifeline))
        with their_reports, their_lifeline, _EXIT_CODES:
            self._process.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._lifeline.close()
        self._reports.close()
        with _EXIT_CODES:
            if self._process.is_alive():
                self._process.kill()
        wait([self._process.sentinel], _DYING_SECONDS)  # so that it writes nothing after its files are cleared

    def report(self, timeout: float) -> Report | None:
        """The next report, if one comes in time. Raises EOFError if the child died."""
        report: Report | None = self._reports.recv() if self._reports.poll(timeout) else None
        return report

    def private_memory(self) -> int:
        """Resident bytes, leaving out mapped files. Only Linux tells them apart; elsewhere 0."""
        with suppress(psutil.Error, OSError):  # without a descriptor to spare, it goes unwatched for now
            if sys.platform == "linux":
                memory = psutil.Process(self._process.pid).memory_info()
                return memory.rss - memory.shared
        return 0

    def cause_of_death(self) -> str:
        with _EXIT_CODES:
            self._process.join(1)
            code = self._process.exitcode
        if code is not None and -code in set(signal.Signals):
            return f"its process was killed by {signal.Signals(-code).name}"
        return f"its process exited with code {code}"
