"""A second process that draws half of the figures of --out, since Matplotlib uses only one core."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO

# They take about half of the time, and need only the result file.
KINDS = ("spectrum", "modes", "similarity", "cluster-spectra")


class Drawer:
    def __init__(self, orders: IO[bytes], answers: IO[bytes]) -> None:
        self._orders, self._answers = orders, answers

    def start(self, result: Path, paths: list[Path]) -> None:
        """Each path is named for its kind."""
        with suppress(BrokenPipeError):
            self._orders.write(json.dumps([str(path) for path in (result, *paths)]).encode())
        self._orders.close()

    def succeeded(self) -> bool:
        """If not, the caller draws them itself, and meets the cause."""
        return bool(self._answers.readline())


@contextmanager
def second_drawer() -> Iterator[Drawer]:
    """Enter this early: the process loads its libraries while the data are read."""
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            yield Drawer(process.stdin, process.stdout)
        finally:
            process.kill()


def _serve() -> None:
    from hhodmd_engine import figures, load

    import_module("hhodmd_engine.figures.rendering")
    source, *paths = map(Path, json.load(sys.stdin))
    result = load(source)
    for path in paths:
        figures.save_figure(result, path.stem, path)
    print("drawn", flush=True)


if __name__ == "__main__":
    _serve()
