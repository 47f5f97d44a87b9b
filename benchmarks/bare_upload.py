"""The yardstick for uploads: an endpoint that streams, hashes and syncs, and does nothing else."""

import hashlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request


@contextmanager
def bare_endpoint(target: Path) -> Iterator[str]:
    """The URL of one, in a process of its own, that writes to `target`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, str(listener.fileno()), str(target)]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/upload"
            finally:
                process.terminate()


def _serve(listener: socket.socket, target: Path) -> None:
    app = FastAPI()

    @app.post("/upload")
    async def upload(request: Request) -> str:
        hasher = hashlib.sha256()
        with target.open("wb") as file:
            async for chunk in request.stream():
                hasher.update(chunk)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        return hasher.hexdigest()

    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
