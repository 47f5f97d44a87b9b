"""The data directory.

datasets/ID/source        the file as it came (absent for an import by path)
datasets/ID/*.json        how to read it, and the state of the files imported by path
datasets/ID/output/       how to map it, with the converted values if any
datasets/ID/cache/        sketches; safe to delete
jobs/ID/output/           the result file
*/ID/attempt-N/           becomes output/ when that attempt is committed
uploads/ID                a resumable upload
tmp/                      work of requests in progress
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

SOURCE = "source"
OUTPUT = "output"
CACHE = "cache"
RESULT = "result.npz"
_RESERVE_BYTES = 256 * 2**20


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tmp = root / "tmp"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in ("datasets", "jobs", "uploads", "tmp"):
            (root / folder).mkdir(mode=0o700, exist_ok=True)

    def dataset(self, dataset_id: str) -> Path:
        return self.root / "datasets" / dataset_id

    def job(self, job_id: str) -> Path:
        return self.root / "jobs" / job_id

    def result(self, job_id: str) -> Path:
        return self.job(job_id) / OUTPUT / RESULT

    def upload(self, upload_id: str) -> Path:
        return self.root / "uploads" / upload_id

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the data disk, removed afterwards unless it was moved away."""
        folder = Path(mkdtemp(dir=self.tmp))
        try:
            yield folder
        finally:
            remove(folder)

    def require_space(self, size: int) -> None:
        """Keep a reserve, so that the database can still record the deletions that free space."""
        disk = shutil.disk_usage(self.root)
        if size > disk.free - min(_RESERVE_BYTES, disk.total // 20):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def sync(*paths: Path) -> None:
    """Put files, or the names in folders, on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_tree(folder: Path) -> None:
    sync(*folder.rglob("*"), folder)


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # some cluster file systems have no hard links between folders
        shutil.copyfile(source, target)
