"""From a dataset's files to its values."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hhodmd_engine import readers
from hhodmd_engine.data.dataset import Dataset
from hhodmd_engine.readers.checksums import Files
from hhodmd_engine.runtime.resources import Progress
from hhodmd_engine.schema.description import DatasetInfo, Description, Origin
from hhodmd_store import imports
from hhodmd_store.files import OUTPUT, SOURCE, sync
from hhodmd_store.problems import Problem, refusal
from hhodmd_store.recording import Recording

if TYPE_CHECKING:
    from hhodmd_store.store import Store
    from hhodmd_store.tables import DatasetRow

_DESCRIPTION = "description.json"
_MARKS = "imported.json"
_CHECKSUM = "checksum.json"


@dataclass(frozen=True, kw_only=True)
class Source:
    """All that is needed to read a dataset, in a form that a child without a database can take."""

    home: Path
    filename: str
    path: Path | None  # of an import by path
    import_roots: list[Path]
    snapshot_count: int | None  # of a live run
    sha256: str | None = None  # of an upload

    @classmethod
    def of(cls, store: "Store", dataset: "DatasetRow", *, home: Path | None = None) -> Self:
        return cls(
            home=home or store.files.dataset(dataset.id),
            filename=dataset.filename,
            path=None if dataset.path is None else Path(dataset.path),
            import_roots=store.settings.import_roots,
            snapshot_count=dataset.snapshot_count,
            sha256=dataset.sha256,
        )

    @property
    def file(self) -> Path:
        return self.path or self.home / SOURCE

    def record(self, description: Description) -> None:
        """Store how it is to be read and, for an import by path, the state of its files."""
        (self.home / _DESCRIPTION).write_text(description.model_dump_json(exclude_none=True), encoding="utf-8")
        if self.path is not None:
            (self.home / _MARKS).write_text(json.dumps(imports.mark(self.path, self.import_roots)), encoding="utf-8")

    def description(self) -> Description:
        return Description.model_validate_json((self.home / _DESCRIPTION).read_bytes())

    def needs_conversion(self) -> bool:
        return readers.needs_conversion(self.file, self.filename)

    def prepare(self, folder: Path, *, limits: readers.ReadLimits, progress: Progress | None = None) -> DatasetInfo:
        root = None
        if self.path is not None:
            imports.files_of(self.path, self.import_roots)  # a link may have been added since the import
            root = next((root for root in self.import_roots if self.path.is_relative_to(root)), None)
        info = readers.prepare(
            self.file, self.description(), folder, filename=self.filename, limits=limits, progress=progress, root=root
        )
        if self.path is not None and self.needs_conversion():  # so in a worker, and before the source may go
            self._record_checksum(self.path)
        self.require_unchanged()
        return info

    def open(self) -> Dataset:
        """A converted copy opens whatever has become of its source."""
        if self.snapshot_count is not None:
            return Recording.load(self.home).dataset(self.snapshot_count)
        if self.path is not None and not self._is_converted():
            imports.resolve(self.path, self.import_roots)
            self.require_unchanged()
        return replace(readers.open_prepared(self.home / OUTPUT), find_source=self._origin)

    def _is_converted(self) -> bool:
        return any((self.home / OUTPUT).glob("*.npy"))

    def _origin(self) -> Origin:
        """Only an analysis asks for this, so a file that is mapped in place is hashed by its first job."""
        recorded, checksum = self.home / _CHECKSUM, self.sha256 and f"sha256:{self.sha256}"
        if self.path is not None and not (recorded.exists() or self._is_converted()):
            self._record_checksum(self.path)
        if recorded.exists():
            checksum = json.loads(recorded.read_bytes())
        return Origin.of(self.description(), Path(self.filename).name or None, checksum)

    def _record_checksum(self, path: Path) -> None:
        checksum = Files.at(path, self.description().key).checksum()
        partial = self.home / f".{os.getpid()}-{_CHECKSUM}"
        partial.write_text(json.dumps(checksum), encoding="utf-8")
        sync(partial)
        partial.replace(self.home / _CHECKSUM)

    def require_unchanged(self) -> None:
        if self.path is not None:
            imports.require_unchanged(self.path, json.loads((self.home / _MARKS).read_bytes()))


def open_values(store: "Store", dataset: "DatasetRow") -> Dataset:
    """Maps the values, and reads none."""
    if dataset.error is not None:
        raise Problem.model_validate(dataset.error).exception()
    if dataset.status == "converting":
        raise refusal("conflict", "The dataset is still being converted. Try again when it is ready.", "dataset")
    return Source.of(store, dataset).open()
