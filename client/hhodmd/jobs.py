"""An analysis on a server."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hhodmd.connection import segment
from hhodmd.downloads import download
from hhodmd.errors import JobCancelled
from hhodmd.handle import Handle
from hhodmd.progress import Progress, reporting, silent
from hhodmd_engine.exports import ExportOptions
from hhodmd_engine.figures import FigureOptions
from hhodmd_engine.figures.catalogue import figure_format
from hhodmd_engine.schema.errors import validated
from hhodmd_engine.schema.summary import Summary
from hhodmd_engine.text import notebook
from hhodmd_store.documents import JobDocument

if TYPE_CHECKING:
    from hhodmd.result import RemoteResult


class Job(Handle[JobDocument]):
    _noun = "job"

    def wait(self, timeout: float | None = None, *, progress: Progress | bool = False) -> "RemoteResult[Self]":
        """The result. Raises the job's own error if it fails, JobCancelled, or WaitTimeout after `timeout` seconds."""
        from hhodmd.result import RemoteResult  # it loads NumPy

        return RemoteResult(self._connection, self, self.summary(timeout, progress=progress))

    def summary(self, timeout: float | None = None, *, progress: Progress | bool = False) -> Summary:
        """Wait likewise, for the summary alone."""
        self._settle(timeout, progress)
        if self.status == "cancelled":
            raise JobCancelled(f"The job {self.id} was cancelled, so it has no result. Submit it again.", "job")
        return self._connection.fetch(Summary, f"{self._path}/result")

    def cancel(self) -> Self:
        """A job that has finished is left as it is."""
        self.document = self._connection.fetch(JobDocument, f"{self._path}/cancel", "POST")
        return self

    def download(self, path: str | PathLike[str], *, progress: Progress | bool = False) -> Path:
        """Save the whole result, for `hhodmd_engine.load` or plain NumPy, to a file or into a folder."""
        target = _file(path, "result.npz")
        with reporting(progress) as report:
            return download(self._connection, f"{self._path}/result.npz", target, report, resumable=True)

    def figure(self, kind: str, path: str | PathLike[str], **options: Any) -> Path:
        """Have the server draw a figure, in the format of the path's ending. `options`: fields of FigureOptions."""
        query = validated(FigureOptions, options).model_dump(exclude_unset=True, exclude_none=True)
        target = _file(path, f"{kind}.{figure_format(kind, None)}")
        query["format"] = figure_format(kind, target.suffix.lower().removeprefix("."))
        return download(self._connection, f"{self._path}/figures/{segment(kind)}", target, silent, **query)

    def export(self, name: str, path: str | PathLike[str], **options: Any) -> Path:
        """Have the server write an export, to a file or into a folder. `options`: fields of ExportOptions."""
        query = validated(ExportOptions, options).model_dump(exclude_unset=True, exclude_none=True)
        return download(self._connection, f"{self._path}/exports/{segment(name)}", _file(path, name), silent, **query)

    def facts(self) -> dict[str, str]:
        job, work = self.document, self._work()
        facts = {
            "Job": job.id + (f" ({job.name})" if job.name else ""),
            "Status": job.status + (f": {work[0]}, {work[1]:.0%}" if work and job.stage else ""),
            "Dataset": f"{job.dataset} ({job.filename})",
            "Page": self.url,
        }
        facts |= {"Shared by": job.owner} if job.shared else {}
        return facts | ({"Error": job.error.detail} if job.error else {})

    def _repr_html_(self) -> str:
        return notebook.html(self.facts())

    def _work(self) -> tuple[str, float] | None:
        job = self.document
        return None if job.finished else (job.stage or job.status, job.progress)


def _file(path: str | PathLike[str], name: str) -> Path:
    return Path(path, name) if Path(path).is_dir() else Path(path)
