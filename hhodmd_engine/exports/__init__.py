"""A result in other programs' formats. Importing this loads no numerics; the first export does."""

from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from hhodmd_engine.exports.catalogue import EXPORTS, ExportName, ExportOptions, JobFacts, Source, standard_exports
from hhodmd_engine.schema.errors import SpecError, suggestion, unknown_variable, validated

if TYPE_CHECKING:
    from hhodmd_engine.data.dataset import Dataset
    from hhodmd_engine.results.result import Result

__all__ = ["EXPORTS", "ExportName", "ExportOptions", "JobFacts", "export", "standard_exports"]


def export(
    result: "Result",
    name: str,
    path: str | PathLike[str],
    *,
    dataset: "Dataset | None" = None,
    job: JobFacts | None = None,
    **options: Any,
) -> Path:
    """Write one of EXPORTS to a file, or under its own name into a folder. The file appears only when it is whole.

    `options` are the fields of `ExportOptions`. With `dataset`, the report shows the original data too.
    With `job`, it says which job it is of.
    """
    if name not in EXPORTS:
        raise SpecError(f"There is no export {name!r}. {suggestion(name, list(EXPORTS))}", "name")
    entry, source = EXPORTS[name], Source(result, dataset, validated(ExportOptions, options), job)
    entry.require(result.summary(), "name")
    for variable in source.variables:
        if variable not in result.names:
            raise unknown_variable(variable, result.names, "variables")
    target = Path(path, name) if Path(path).is_dir() else Path(path)
    with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        resolve_name(f"{__name__}.{entry.maker}")(source, Path(folder, name))
        return Path(folder, name).replace(target)
