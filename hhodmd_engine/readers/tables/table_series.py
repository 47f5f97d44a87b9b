"""One table for each snapshot, with a row for each point, as ParaView and Fluent export them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hhodmd_engine.data.geometry import Geometry
from hhodmd_engine.readers.numbering import NUMBERS_AS_TIMES, Family
from hhodmd_engine.readers.reading import Facts, Reading
from hhodmd_engine.readers.signatures import ends_its_last_line
from hhodmd_engine.readers.source import Source, chosen_fields
from hhodmd_engine.readers.tables.layout import Layout, find_layout
from hhodmd_engine.readers.tables.rows import Rows
from hhodmd_engine.readers.tables.table import time_column
from hhodmd_engine.readers.values import write_values
from hhodmd_engine.readers.vocabulary import coordinate_index, is_counter, is_weights, label
from hhodmd_engine.runtime.arrays import Reals
from hhodmd_engine.schema.errors import DataError, listing, unknown_variable

_MAY_BE_FIELDS = ("Y", "Z", "z")  # mass fraction and mixture fraction


@dataclass(frozen=True)
class _Snapshot:
    name: str
    layout: Layout
    columns: dict[str, Reals]

    @classmethod
    def of(cls, source: Source, name: str) -> "_Snapshot":
        file = replace(source.at(source.path / name, name), progress=None)
        layout = find_layout(file)
        rows = np.concatenate(list(Rows(file, layout)))
        names = layout.names or [f"v{index}" for index in range(rows.shape[1])]
        return cls(name, layout, dict(zip(names, rows.T, strict=True)))

    @property
    def count(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, names: list[str]) -> Reals:
        return np.array([self.columns[name] for name in names]).reshape(len(names), self.count)


def read(source: Source, family: Family) -> Reading:
    source.refuse_options("a series of tables", "shape")
    first, last = (_Snapshot.of(source, family.names[index]) for index in (0, -1))
    _check_alike(first, last)
    _check_line_ends(source, family)
    time, weights = _time_name(source, first), _weights_name(source, first)
    coordinates = _coordinate_names(first, last)
    fields = [name for name in first.columns if name not in (time, weights, *coordinates) and not is_counter(name)]
    fields = chosen_fields(source, fields)
    numbered = family.times(source) if time is None else None
    times = []

    def blocks() -> Iterator[Reals]:
        for name in family.names:
            snapshot = first if name == first.name else last if name == last.name else _Snapshot.of(source, name)
            _check_alike(first, snapshot)
            if time is not None:
                times.append(_time_of(snapshot, time))
            yield _in_order_of(first, snapshot, coordinates, snapshot.take(fields))

    values = write_values(source, blocks(), (len(family.names), len(fields), first.count), float)
    units = dict(zip(first.columns, first.layout.units, strict=True))
    notes = [
        f"Read {len(family.names)} tables as one snapshot each, {first.name} to {last.name}.",
        *first.layout.notes(),
    ]
    roles = {"times": time, "weights": weights, "coordinates": listing(coordinates)}
    facts = Facts(
        notes=notes + [f"The {role} come from {column}." for role, column in roles.items() if column],
        axes=(0, 1),
        names=fields,
        units=[units[name] for name in fields],
        times=numbered if time is None else np.array(times),
        time_unit=None if time is None else units[time] or None,
        weights=None if weights is None else first.columns[weights],
        geometry=_geometry(first.take(coordinates), tuple(label(name, units[name]) for name in coordinates)),
        holds_time_variable=False,
    )
    return Reading(values, facts)


def _check_line_ends(source: Source, family: Family) -> None:
    """One program wrote all the tables, so it ended the last line of all or of none."""
    unended = [name for name in family.names if not ends_its_last_line(source.path / name)]
    if 0 < len(unended) < len(family.names):
        raise source.at(source.path, unended[0]).truncated("unlike other snapshots, it has no end to its last line")


def _time_name(source: Source, snapshot: _Snapshot) -> str | None:
    if source.description.times_key == NUMBERS_AS_TIMES:
        return None
    column = time_column(source, snapshot.layout)
    return None if column is None else list(snapshot.columns)[column]


def _time_of(snapshot: _Snapshot, column: str) -> float:
    times = snapshot.columns[column]
    if times.min() != times.max():
        raise DataError(
            f"The times in {snapshot.name} run from {times.min():g} to {times.max():g}, so it is not one snapshot. "
            "Pick one of the tables with key, or join them into one."
        )
    return float(times[0])


def _weights_name(source: Source, snapshot: _Snapshot) -> str | None:
    given = source.description.weights_key
    if given is not None and given not in snapshot.columns:
        raise unknown_variable(given, list(snapshot.columns), "weights_key")
    return given or next((name for name in snapshot.columns if is_weights(name) or name.lower() == "volume"), None)


def _coordinate_names(first: _Snapshot, last: _Snapshot) -> list[str]:
    """The longest name wins, as Points:2 does over a field z; so does one whose values stay the same."""
    found: dict[int, str] = {}
    for name in sorted(first.columns, key=lambda name: (-len(name), name.isupper())):
        if (index := coordinate_index(name)) is None:
            continue
        if name not in _MAY_BE_FIELDS or np.array_equal(np.sort(first.columns[name]), np.sort(last.columns[name])):
            found.setdefault(index, name)
    return [found[index] for index in sorted(found)]


def _check_alike(first: _Snapshot, other: _Snapshot) -> None:
    if different := first.columns.keys() ^ other.columns.keys():
        raise DataError(
            f"{other.name} and {first.name} differ in the columns {listing(sorted(different))}. "
            "Export the same fields for every snapshot."
        )
    if other.count != first.count:
        raise DataError(
            f"{other.name} has {other.count} rows and {first.name} has {first.count}, so one is truncated or the mesh "
            "changes. Export every snapshot in full, on the same points."
        )


def _in_order_of(first: _Snapshot, other: _Snapshot, coordinates: list[str], fields: Reals) -> Reals:
    """A parallel solver may write the same points in another order each time."""
    wanted, given = first.take(coordinates), other.take(coordinates)
    if np.array_equal(wanted, given):
        return fields
    order = np.empty(first.count, dtype=int)
    order[np.lexsort(wanted)] = np.lexsort(given)
    if not np.array_equal(wanted, given[:, order]):
        raise DataError(
            f"The points ({listing(coordinates)}) of {other.name} are not those of {first.name}, and DMD needs fixed "
            "points. Sample every snapshot on the same points, or leave the coordinates out to follow a moving mesh."
        )
    return fields[:, order]


def _geometry(coordinates: Reals, labels: tuple[str, ...]) -> Geometry:
    if len(coordinates) == 1:
        return Geometry(axes=(coordinates[0],), labels=labels)
    return Geometry(points=coordinates.T, labels=labels) if labels else Geometry()
