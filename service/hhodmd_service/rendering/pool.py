"""The API's rendering processes. Users take turns at them, and work that nobody waits for is dropped."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar, cast

import psutil
from fastapi import Request
from starlette.requests import ClientDisconnect

from hhodmd_service.rendering import process
from hhodmd_store.problems import Problem, Refusal, refusal

Made = TypeVar("Made")

_MOST_PROCESSES = 4
_IDLE_SECONDS = 300
_KEPT_BYTES = 400 * 2**20  # a process that holds more after its work is replaced
_ABANDONED_SECONDS = 1  # abandoned work may go on for this long, which is about what a new process costs


class _Process:
    def __init__(self, child: subprocess.Popen[bytes], reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._child, self._reader, self._writer = child, reader, writer

    @classmethod
    async def start(cls, memory_limit: int) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours)
            command = [sys.executable, "-P", "-m", process.__name__, str(theirs.fileno()), str(memory_limit)]
            variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
            try:
                child = subprocess.Popen(  # in a group of its own, which Ctrl-C does not reach
                    command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], env=variables, process_group=0
                )
            except OSError:
                writer.close()
                raise
        return cls(child, reader, writer)

    @property
    def reusable(self) -> bool:
        with suppress(psutil.Error, OSError):
            return self._child.poll() is None and psutil.Process(self._child.pid).memory_info().rss < _KEPT_BYTES
        return False

    async def call(self, task: Callable[[], object]) -> object:
        self._writer.write(process.framed(task))
        try:
            header = await self._reader.readexactly(process.LENGTH.size)
            return pickle.loads(await self._reader.readexactly(*process.LENGTH.unpack(header)))
        except (EOFError, ConnectionError):
            raise refusal(
                "crashed", "The process that was making this died. Try again, or ask for fewer variables or modes."
            ) from None

    def end(self) -> None:
        self._child.kill()
        self._writer.close()
        threading.Thread(target=self._child.communicate, daemon=True).start()  # a large process takes a while to go


class Pool:
    """Each user has one task in it at a time, so another user's turn comes before their next."""

    def __init__(self, memory_limit: int) -> None:
        self._memory_limit = memory_limit
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._places = asyncio.Semaphore(_MOST_PROCESSES)
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def run(self, request: Request, task: Callable[[], Made]) -> Made:
        """`task` and what it returns must be picklable."""
        gone = asyncio.create_task(_disconnection(request))
        work = asyncio.create_task(self._in_turn(request.state.caller.name, task, gone))
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([work], timeout=_ABANDONED_SECONDS)
        finally:
            gone.cancel()
            work.cancel()
            await asyncio.wait([work])
        if work.cancelled():
            raise ClientDisconnect
        if isinstance(outcome := work.result(), Problem):
            raise Refusal(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return cast(Made, outcome)

    def close(self) -> None:
        for idle in list(self._idle):
            self._retire(idle)

    async def _in_turn(self, user: str, task: Callable[[], object], gone: asyncio.Task[Any]) -> object:
        async with self._turns[user], self._places:
            if gone.done():
                raise ClientDisconnect
            helper = await self._take()
            try:
                outcome = await helper.call(task)
            except BaseException:
                helper.end()
                raise
            if helper.reusable:
                self._idle[helper] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, helper)
            else:
                helper.end()
            return outcome

    async def _take(self) -> _Process:
        """The one used last, whose caches are the warmest."""
        while self._idle:
            helper, expiry = self._idle.popitem()
            expiry.cancel()
            if helper.reusable:
                return helper
            helper.end()
        return await _Process.start(self._memory_limit)

    def _retire(self, idle: _Process) -> None:
        self._idle.pop(idle).cancel()
        idle.end()


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
