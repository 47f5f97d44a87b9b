"""Files that stay where the solver wrote them."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from hhodmd_engine.errors import DataError, LimitError, listing
from hhodmd_store.problems import refusal

MAX_ENTRIES = 1_000_000


def resolve(given: str | Path, roots: Sequence[Path]) -> Path:
    """The real path, if it lies beneath a root. The refusal is the same whether or not the path exists."""
    if not roots:
        raise refusal(
            "forbidden",
            "This server imports nothing by path. Upload the file, or ask its operator to set HHODMD_IMPORT_ROOTS.",
            "path",
        )
    path = Path(os.path.realpath(given))
    if not (Path(given).is_absolute() and any(path.is_relative_to(root) for root in roots)):
        raise refusal(
            "forbidden",
            f"{given} is, or links to, a place outside the import roots. Give a full path beneath {listing(roots)}.",
            "path",
        )
    return path


def fingerprint(path: Path, roots: Sequence[Path]) -> str | None:
    """Changes when the file does: copying tools can restore mtime, but not ctime.

    A folder has none, since logs come and grow beside the data. Its links are still held within the roots.
    """
    hasher = hashlib.sha256()
    try:
        for count, (entry, facts) in enumerate(_walk(path, roots)):
            if count == MAX_ENTRIES:
                raise LimitError(f"{path} holds more than {MAX_ENTRIES:,} files. Import one case at a time.", "path")
            hasher.update(repr((entry.relative_to(path), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)).encode())
    except OSError as error:
        raise DataError(
            f"The server cannot read {error.filename}: {error.strerror}. Check the path and its permissions.", "path"
        ) from None
    return None if path.is_dir() else hasher.hexdigest()


def _walk(top: Path, roots: Sequence[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    pending, seen = [top], set()
    while pending:
        path = pending.pop()
        if path == top or path.is_symlink():
            resolve(path, roots)
        if path != top and not path.exists():  # a dangling link, or a file that went just now
            continue
        facts = path.stat()
        if stat.S_ISREG(facts.st_mode):
            if not os.access(path, os.R_OK):
                path.open("rb").close()  # raises with the system's own reason
            yield path, facts
        elif not stat.S_ISDIR(facts.st_mode):
            raise DataError(f"{path} is neither a file nor a folder. Import the data alone.", "path")
        elif (facts.st_dev, facts.st_ino) not in seen:
            seen.add((facts.st_dev, facts.st_ino))
            pending += sorted(path.iterdir())
