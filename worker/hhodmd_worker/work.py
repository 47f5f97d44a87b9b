"""What runs in the child process. It knows files and a pipe, and nothing of the database or the broker."""

import fcntl
import os
import resource
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from hhodmd_engine.analysis import analyze
from hhodmd_engine.readers import ReadLimits
from hhodmd_engine.runtime.resources import Progress, Resources
from hhodmd_engine.schema.spec import Spec
from hhodmd_store.files import RESULT, sync_tree
from hhodmd_store.problems import Problem, explain, problem
from hhodmd_store.sources import Source

_ANALYSIS_SHARE = 0.9  # of a job's progress; saving takes the rest
_RESERVED_PER_THREAD = 256 * 2**20  # stacks, BLAS buffers and malloc arenas are reserved, and mostly never touched


@dataclass(frozen=True, kw_only=True)
class Work:
    source: Source
    spec: Spec | None  # None: convert the source
    folder: Path
    resources: Resources
    limits: ReadLimits


@dataclass(frozen=True)
class Step:
    stage: str
    progress: float


@dataclass(frozen=True)
class Done:
    info: dict[str, Any] | None  # of a conversion


@dataclass(frozen=True)
class Failed:
    error: Problem
    trace: str | None = None  # of a fault in this program, for the log


@dataclass(frozen=True)
class OutOfMemory:
    pass


Report = Step | Done | Failed | OutOfMemory


def main(work: Work, reports: Connection, lifeline: Connection) -> None:
    _die_with_worker(lifeline)
    _cap_memory(work.resources)
    try:
        outcome: Report = _perform(work, lambda stage, share: reports.send(Step(stage, float(share))))
    except MemoryError:
        outcome = OutOfMemory()
    except Exception as error:
        fault = problem("internal", f"hhodmd failed with {type(error).__name__}. Its operator's log has the details.")
        known = explain(error)
        outcome = Failed(known) if known else Failed(fault, traceback.format_exc())
    reports.send(outcome)


def _perform(work: Work, progress: Progress) -> Done:
    work.folder.mkdir(parents=True, exist_ok=True)
    info = None
    if work.spec is None:
        info = work.source.prepare(work.folder, limits=work.limits, progress=progress).model_dump(mode="json")
    else:
        _analyse(work, work.spec, progress)
    sync_tree(work.folder)
    return Done(info)


def _analyse(work: Work, spec: Spec, progress: Progress) -> None:
    dataset = work.source.open()
    result = analyze(
        dataset, spec, resources=work.resources, progress=lambda stage, share: progress(stage, _ANALYSIS_SHARE * share)
    )
    result.save(work.folder / RESULT, lambda _, share: progress("saving", 1 - (1 - _ANALYSIS_SHARE) * (1 - share)))
    work.source.open()  # refuses values that were rewritten while they were read


def _die_with_worker(lifeline: Connection) -> None:
    """The worker never writes to the lifeline, so it becomes readable only when the worker is gone."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    # On Linux SIGIO ends the process even inside LAPACK, where the thread could not get the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=watch, daemon=True).start()


def _cap_memory(resources: Resources) -> None:
    """The worker watches the memory in use. This stops the one huge allocation that would outrun it."""
    if sys.platform != "linux":
        return
    cap = psutil.Process().memory_info().data + resources.memory_limit + resources.threads * _RESERVED_PER_THREAD
    with suppress(ValueError):  # the worker itself runs under a lower cap
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # if the machine runs out, lose this and not the server
