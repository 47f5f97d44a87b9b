"""The Python client and the `hhodmd` command. Start at `Client`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hhodmd.errors import JobCancelled, Unreachable, WaitTimeout
from hhodmd_engine import DataError, Description, HhodmdError, LimitError, Spec, SpecError, __version__
from hhodmd_store.problems import Refusal

if TYPE_CHECKING:
    from hhodmd.client import Client
    from hhodmd.datasets import RemoteDataset
    from hhodmd.jobs import Job
    from hhodmd.live import LiveRun
    from hhodmd.result import RemoteResult

__all__ = [
    "Client",
    "DataError",
    "Description",
    "HhodmdError",
    "Job",
    "JobCancelled",
    "LimitError",
    "LiveRun",
    "Refusal",
    "RemoteDataset",
    "RemoteResult",
    "Spec",
    "SpecError",
    "Unreachable",
    "WaitTimeout",
    "__version__",
]

# Loaded on first use, so that the command starts without httpx and NumPy.
_MODULES = {"Client": "client", "Job": "jobs", "LiveRun": "live", "RemoteDataset": "datasets", "RemoteResult": "result"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
