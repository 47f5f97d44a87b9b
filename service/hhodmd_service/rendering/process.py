"""A rendering process: python -m hhodmd_service.rendering.process SOCKET MEMORY_LIMIT

It runs one pickled function after another for the API that started it, and dies with that API.
"""

import pickle
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from hhodmd_engine.runtime.resources import Resources
from hhodmd_engine.schema.errors import LimitError
from hhodmd_store.child_limits import cap_memory, die_with_parent
from hhodmd_store.documents import readable
from hhodmd_store.problems import explain

LENGTH = struct.Struct("<Q")  # before each pickle


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


def main(channel: socket.socket, memory_limit: int) -> None:
    die_with_parent(lifeline := Connection(sys.stdin.fileno()))
    cap_memory(Resources(threads=1, memory_limit=memory_limit))
    with lifeline, channel.makefile("rb") as requests:
        while header := requests.read(LENGTH.size):
            task = pickle.loads(requests.read(*LENGTH.unpack(header)))
            channel.sendall(framed(_outcome(task, memory_limit)))


def _outcome(task: Callable[[], object], memory_limit: int) -> object:
    """What it returns; or else a Problem, or an exception for the API to raise."""
    try:
        return task()
    except MemoryError:
        remedy = "Ask for fewer variables or modes, or download the result and work on it yourself."
        return explain(LimitError(f"This needs more than {readable(memory_limit)} of memory. {remedy}", "variables"))
    except Exception as error:
        return explain(error) or (error if isinstance(error, OSError) else RuntimeError(traceback.format_exc()))


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
