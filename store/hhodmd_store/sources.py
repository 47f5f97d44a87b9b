"""From a dataset's files to its values."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hhodmd_engine import readers
from hhodmd_engine.dataset import Dataset
from hhodmd_engine.description import DatasetInfo, Description
from hhodmd_engine.errors import DataError
from hhodmd_engine.resources import Progress
from hhodmd_store import imports
from hhodmd_store.files import OUTPUT, SOURCE
from hhodmd_store.problems import Problem, refusal
from hhodmd_store.recording import Recording

if TYPE_CHECKING:
    from hhodmd_store.store import Store
    from hhodmd_store.tables import DatasetRow

_DESCRIPTION = "description.json"


@dataclass(frozen=True, kw_only=True)
class Source:
    """All that is needed to read a dataset, in a form that a child without a database can take."""

    home: Path
    filename: str
    path: Path | None  # of an import by path
    fingerprint: str | None
    import_roots: list[Path]
    snapshot_count: int | None  # of a live run

    @classmethod
    def of(cls, store: "Store", dataset: "DatasetRow", *, home: Path | None = None) -> Self:
        return cls(
            home=home or store.files.dataset(dataset.id),
            filename=dataset.filename,
            path=None if dataset.path is None else Path(dataset.path),
            fingerprint=dataset.fingerprint,
            import_roots=store.settings.import_roots,
            snapshot_count=dataset.snapshot_count,
        )

    @property
    def file(self) -> Path:
        return self.path or self.home / SOURCE

    def describe(self, description: Description) -> None:
        (self.home / _DESCRIPTION).write_text(description.model_dump_json(exclude_none=True), encoding="utf-8")

    def description(self) -> Description:
        return Description.model_validate_json((self.home / _DESCRIPTION).read_bytes())

    def needs_conversion(self) -> bool:
        return readers.needs_conversion(self.file, self.filename)

    def prepare(self, folder: Path, *, limits: readers.ReadLimits, progress: Progress | None = None) -> DatasetInfo:
        self.require_unchanged()
        root = next((root for root in self.import_roots if self.path and self.path.is_relative_to(root)), None)
        return readers.prepare(
            self.file, self.description(), folder, filename=self.filename, limits=limits, progress=progress, root=root
        )

    def open(self) -> Dataset:
        if self.snapshot_count is not None:
            return Recording.load(self.home).dataset(self.snapshot_count)
        self.require_unchanged()
        return readers.open_prepared(self.home / OUTPUT)

    def require_unchanged(self) -> None:
        if self.fingerprint is None and any((self.home / OUTPUT).glob("*.npy")):
            return  # an upload, or a folder whose values were copied
        if self.path is not None and imports.fingerprint(self.path, self.import_roots) != self.fingerprint:
            raise DataError(f"{self.path} has changed since it was imported. Import it again.", "dataset")


def open_values(store: "Store", dataset: "DatasetRow") -> Dataset:
    """Maps the values, and reads none."""
    if dataset.error is not None:
        raise Problem.model_validate(dataset.error).exception()
    if dataset.status == "converting":
        raise refusal("conflict", "The dataset is still being converted. Try again when it is ready.", "dataset")
    return Source.of(store, dataset).open()
