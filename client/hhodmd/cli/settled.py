"""Whether a simulation has become periodic, for a job script that can then stop it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from typing import TYPE_CHECKING

import typer
from pydantic import BaseModel

from hhodmd.cli import display
from hhodmd.cli.failure import ExitCode
from hhodmd.cli.local import FileOrDataset, dataset_on_server
from hhodmd.cli.options import Json, Quiet, Server, given_fields
from hhodmd.cli.outputs import is_id
from hhodmd.progress import Progress, reporting
from hhodmd_engine import DataError, Description, HhodmdError, Spec, SpecError
from hhodmd_engine.schema.spec import SHORTEST_WINDOW
from hhodmd_engine.schema.summary import Oscillation, Summary
from hhodmd_engine.schema.units import frequency_unit
from hhodmd_engine.text.wording import quantity, settling

if TYPE_CHECKING:
    from hhodmd.datasets import RemoteDataset

_FEWEST, _MOST = 256, 2000  # snapshots in one analysis on a server
_PERIODS = 8
_NEED_SNAPSHOTS = ("snapshots", "d", "track")  # valid as they are, these fail only on a record that is too short


class Verdict(BaseModel):
    settled: bool = False
    settled_at: float | None = None
    oscillation: Oscillation | None = None  # the leading one
    snapshots: int  # that were analysed
    detail: str

    @classmethod
    def of(cls, summary: Summary) -> "Verdict":
        count = summary.spec.shape[-1]
        if not summary.oscillations:
            return cls(snapshots=count, detail=f"Not settled: nothing oscillates in {count} snapshots.")
        leading, is_settled = summary.oscillations[0], summary.settled_at is not None
        what = f"{leading.kind} at {quantity(leading.frequency, frequency_unit(summary.time_unit))}"
        return cls(
            settled=is_settled,
            settled_at=summary.settled_at,
            oscillation=leading,
            snapshots=count,
            detail=f"Settled {settling(summary)}: {what}." if is_settled else f"Not settled: {what}, and changing.",
        )


def settled(
    source: FileOrDataset,
    description: Description,
    spec: Spec,
    server: Server,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Exit with 0 once the leading oscillation no longer changes, and with 12 until then.

    Of a dataset on a server, such as a live run, only the latest snapshots are analysed, and no job is left.
    """
    if spec.clusters is None:  # the answer needs no clusters
        spec = spec.model_copy(update={"method": "hodmd"} | given_fields(spec))
    try:
        with reporting(not quiet) as report:
            if is_id(source):
                verdict = _of_dataset(dataset_on_server(source, description, server), spec, report)
            else:
                verdict = _of_file(source, description, spec, report)
    except (DataError, SpecError) as error:
        if error.field not in _NEED_SNAPSHOTS:
            raise
        verdict = Verdict(snapshots=0, detail=f"Not settled: there are too few snapshots so far. {error}")
    if as_json:
        display.print_json(verdict)
    else:
        display.print_line(verdict.detail)
    if not verdict.settled:
        raise typer.Exit(ExitCode.NOT_SETTLED)


def _of_file(path: str, description: Description, spec: Spec, report: Progress) -> Verdict:
    from hhodmd_engine import analyze, read

    dataset = read(path, description)
    return _too_few(len(dataset.stamps)) or Verdict.of(analyze(dataset, spec, progress=report).summary())


def _of_dataset(dataset: "RemoteDataset", spec: Spec, report: Progress) -> Verdict:
    """A window that has to grow is thinned as it does, since the shorter one showed nothing fast."""
    count = dataset.info().shape[-1]
    if verdict := _too_few(count):
        return verdict
    if spec.snapshots is not None:
        return Verdict.of(_summary(dataset, spec, report))
    length = max(min(count // 4, _MOST), _FEWEST, *(2 * d for d in spec.delays if d))
    while True:
        length = min(length, count)
        summary = _summary(dataset, spec, report, snapshots=(-length, None, ceil(length / _MOST)))
        duration = summary.spec.dt * summary.spec.shape[-1]
        periods = abs(summary.oscillations[0].frequency) * duration if summary.oscillations else 0
        if periods >= _PERIODS or length == count:
            return Verdict.of(summary)
        length = ceil(length * min((_PERIODS + 2) / max(periods, 1), 4))


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """A batch system ends a script with SIGTERM, which by itself would skip every `finally`."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@_unwinding_on_sigterm()
def _summary(dataset: "RemoteDataset", spec: Spec, report: Progress, **window: tuple[int, None, int]) -> Summary:
    job = dataset.submit(spec.model_validate(given_fields(spec) | window), label="settled?")
    try:
        return job.summary(progress=report)
    finally:
        with suppress(HhodmdError):  # the answer, or the first error, matters more
            job.cancel().delete()


def _too_few(count: int) -> Verdict | None:
    if count < SHORTEST_WINDOW:
        return Verdict(snapshots=0, detail=f"Not settled: there are too few snapshots so far, only {count}.")
    return None
