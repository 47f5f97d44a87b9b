"""A file for each step, in any format, and perhaps several such series with a field each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hhodmd_engine.readers.containers.archive import unpacked_steps
from hhodmd_engine.readers.kinds import kind_of, module_of
from hhodmd_engine.readers.numbering import Family
from hhodmd_engine.readers.reading import Reading
from hhodmd_engine.readers.snapshots import Snapshot, join, merged
from hhodmd_engine.readers.source import Source, chosen_fields
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import DataError, listing

_UNNAMED = re.compile(r"v\d+")


def read(source: Source, families: Sequence[Family]) -> Reading:
    first = families[0]
    if any(family.numbers != first.numbers for family in families):
        patterns = listing(family.pattern for family in families)
        raise DataError(f"The series {patterns} are not numbered alike. Pick one with key.", "key")
    each = source if len(families) == 1 else source.described(key=None, names=None)
    streams = [file_snapshots([each.at(source.path / name, name) for name in family.names]) for family in families]
    snapshots = streams[0] if len(streams) == 1 else _merged(source, families, streams)
    reading = join(source, _reporting(source, snapshots, len(first.names)), partial(_times, source, first))
    spans = listing(f"{family.names[0]} to {family.names[-1]}" for family in families)
    return reading.noting([f"Read {len(first.names)} files as the steps of a series: {spans}."])


def file_snapshots(files: list[Source]) -> Iterator[Snapshot]:
    files = [replace(file, progress=None) for file in files]
    if (kind := kind_of(files[0])) == "archive":
        files, is_zip = unpacked_steps(files)
        kind = "npz" if is_zip else kind_of(files[0])
    # Finding a file's kind also checks that it is whole and leads nowhere else.
    if kind != "npz" and (other := next((file for file in files[1:] if kind_of(file) != kind), None)):
        raise DataError(f"{other.name} is damaged, or in another format than {files[0].name}. Write it again.")
    module = module_of(kind)
    if not hasattr(module, "snapshots"):
        raise DataError(f"{files[0].name} is no snapshot. Pick one file with key.", "key")
    if kind not in ("npy", "npz", "hdf5", "matlab", "matlab73", "netcdf", "raw"):
        files[0].refuse_options("one of a series of tables or meshes", "shape")
    snapshots: Iterator[Snapshot] = module.snapshots(files)
    return snapshots


def _reporting(source: Source, snapshots: Iterator[Snapshot], count: int) -> Iterator[Snapshot]:
    for done, snapshot in enumerate(snapshots, 1):
        yield snapshot
        source.report(done / count)


def _times(source: Source, family: Family) -> Reals | None:
    """OpenFOAM's surfaces and sets lie in a folder named after each time."""
    is_folder = family.prefix[-1:] in ("", "/") and family.suffix.startswith("/")
    is_foam = family.suffix.endswith((".xy", ".raw")) or "postProcessing" in f"{source.name}/{family.prefix}"
    return np.array(family.numbers) if is_folder and (is_foam or family.has_fractions) else family.times(source)


def _merged(source: Source, families: Sequence[Family], streams: list[Iterator[Snapshot]]) -> Iterator[Snapshot]:
    for parts in zip(*streams, strict=True):
        snapshot = merged([_named(part, family) for part, family in zip(parts, families, strict=True)])
        owners = {name: name if name[-2:] not in ("_x", "_y", "_z") else name[:-2] for name in snapshot.fields}
        chosen = chosen_fields(source, list(dict.fromkeys([*owners.values(), *owners])))
        fields = {name: values for name, values in snapshot.fields.items() if name in chosen or owners[name] in chosen}
        yield replace(snapshot, fields=fields)


def _named(snapshot: Snapshot, family: Family) -> Snapshot:
    """The lone array of u_0001.npy is u. A name with a digit, as run2_0001.npy has, is rather a run's."""
    if len(snapshot.fields) == 1 and _UNNAMED.fullmatch(next(iter(snapshot.fields))) and family.stem.isalpha():
        return replace(snapshot, fields={family.stem: next(iter(snapshot.fields.values()))})
    return snapshot
