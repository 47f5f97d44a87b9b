"""Which of a file's arrays hold the data. Where that is in doubt, the error lists the candidates."""

import re
from collections import Counter
from fnmatch import fnmatchcase

from hhodmd_engine.readers.arrays.entries import Contents, Entry, series
from hhodmd_engine.readers.numbering import Family, families
from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.vocabulary import is_time, is_weights
from hhodmd_engine.schema.errors import DataError, listing, suggestion

_STEP_WORD = re.compile(r"(^|/|(?i:step|time|snap|snapshot|frame|iter|iteration|cycle)[-_=# ]?|(^|[/_])t[-_=]?)$")
_MESH_WORDS = {"mesh", "geometry", "topology", "connectivity", "points", "nodes", "coordinates", "coords", "xyz"}
_PADDED_DIGITS = 3


class Catalogue:
    """A file's arrays, and the series that its numbered arrays make."""

    def __init__(self, source: Source, contents: Contents) -> None:
        self.source, self.contents = source, contents
        stored = {key: entry for key, entry in contents.entries.items() if entry.size}
        self.by_key = dict(stored)
        self.listed = dict(stored)  # as a person would list them: a plain series in place of its steps
        for family in families(stored):
            steps = [stored[key] for key in family.names]
            if len({step.shape for step in steps}) > 1:
                continue
            self.by_key[family.pattern] = series(source, family, steps)
            if _counts_steps(family) and all(key in self.listed for key in family.names):
                for key in family.names:
                    del self.listed[key]
                self.listed[family.pattern] = self.by_key[family.pattern]

    def get(self, key: str, option: str) -> Entry:
        found = self._find(key)
        if len(found) != 1:
            raise self._unknown(key, option)
        return found[0]

    def data(self) -> list[Entry]:
        """One array, or several of one shape that are a variable each."""
        key, names = self.source.description.key, self.source.description.names
        if key is None:
            by_name = [self._find(name) for name in names or ()]
            if by_name and all(len(found) == 1 and not _supports(found[0]) for found in by_name):
                return self._alike([found[0] for found in by_name])
            return self._unasked(list(self.listed.values()), self.contents.siblings_are_variables)
        if found := self._find(key):
            return self._alike(found)
        if members := [entry for entry in self.listed.values() if entry.key.startswith(f"{key.strip('/')}/")]:
            return self._unasked(members, together=True)
        chosen = []
        for part in key.split(","):
            if not (found := self._find(part.strip())):
                raise self._unknown(part.strip(), "key")
            chosen += found
        return self._alike(chosen)

    def _find(self, key: str) -> list[Entry]:
        key = key.strip("/")
        for spelling in (key, key.replace(".", "/")):  # MATLAB writes a struct's field after a dot
            if spelling in self.by_key:
                return [self.by_key[spelling]]
        if "*" in key:
            return [entry for entry in self._candidates(list(self.listed.values())) if fnmatchcase(entry.key, key)]
        named = [entry for entry in self.listed.values() if entry.name == key]
        return named if len(named) == 1 else []

    def _candidates(self, entries: list[Entry]) -> list[Entry]:
        taken = (self.source.description.times_key, self.source.description.weights_key)
        arrays = [entry for entry in entries if entry.size > 1 and entry.key not in taken and entry.name not in taken]
        return [entry for entry in arrays if not _supports(entry)]

    def _unasked(self, entries: list[Entry], together: bool) -> list[Entry]:
        candidates = _split_vectors(self._candidates(entries))
        candidates = [entry for entry in candidates if entry.time_axis is not None] or candidates
        if not candidates:
            held = f"only {listing(self.contents.entries)}" if self.contents.entries else "no array of numbers"
            remedy = " ".join(self.contents.notes()) or "Send a file with snapshots, or pick them with key."
            raise DataError(f"{self.source.name} holds {held}. {remedy}", "key")
        largest = max(candidates, key=lambda entry: (len(entry.extents), entry.size))
        rivals = [entry for entry in candidates if not _describes(entry, largest)]
        if len(rivals) == 1:
            return rivals
        alike = len({(entry.shape, entry.group, entry.dimensions) for entry in rivals}) == 1
        keys = [entry.key for entry in rivals]
        numbered = next((family for family in families(keys) if len(family.tokens) == len(keys)), None)
        if alike and together and (numbered is None or largest.time_axis is not None):
            return rivals
        twins = [entry.key for entry in rivals if entry.shape == largest.shape]
        ways = [f'key="{largest.key}" for one']
        if len(twins) > 1:
            ways.append(f'key="{",".join(twins[:4])}{",..." if len(twins) > 4 else ""}" for one variable each')
        if numbered is not None and numbered.pattern in self.by_key:
            ways.append(f'key="{numbered.pattern}" for one snapshot each')
        raise DataError(
            f"{self.source.name} holds several arrays that could be the data: {_shapes(rivals)}. "
            f"Pick with key, as in {', or '.join(ways)}.",
            "key",
        )

    def _alike(self, entries: list[Entry]) -> list[Entry]:
        entries = _split_vectors(entries)
        if len({(entry.shape, entry.dimensions) for entry in entries}) > 1:
            raise DataError(
                f"Variables must share their axes, but these differ: {_shapes(entries)}. Pick arrays of one shape.",
                "key",
            )
        return entries

    def _unknown(self, key: str, option: str) -> DataError:
        choices = suggestion(key, list(self.listed)) if self.listed else "It holds none at all."
        remedy = " ".join([choices, *self.contents.notes()])
        return DataError(f"{self.source.name} has no array of numbers called {key!r}. {remedy}", option)


def _counts_steps(family: Family) -> bool:
    """Step_1 and u_0001 are snapshots; Y1, Y2 and Y3 may well be variables."""
    padded = len(family.tokens[0]) >= _PADDED_DIGITS and family.tokens[0].startswith("0")
    return padded or bool(_STEP_WORD.search(family.prefix))


def _supports(entry: Entry) -> bool:
    return (
        entry.supporting
        or (is_time(entry.name) and len(entry.extents) <= 1)
        or is_weights(entry.name)
        or ((entry.time_axis is None or bool(entry.steps)) and not _MESH_WORDS.isdisjoint(entry.key.lower().split("/")))
    )


def _describes(entry: Entry, largest: Entry) -> bool:
    """Whether an array has the look of coordinates, a mask or a mean beside the largest one."""
    if len(entry.extents) >= len(largest.extents):
        return False
    within = not Counter(entry.extents) - Counter(largest.extents)
    return len(entry.extents) == 1 or (within and entry.time_axis is None)


def _split_vectors(entries: list[Entry]) -> list[Entry]:
    scalars = {entry.shape for entry in entries if entry.steps and len(entry.shape) > 1}
    parts = []
    for entry in entries:
        is_vector = entry.steps and entry.shape[:-1] in scalars and entry.shape[-1] in (2, 3)
        parts += entry.as_vector_components() if is_vector else [entry]
    return parts


def _shapes(entries: list[Entry]) -> str:
    return listing(f"{entry.key} {entry.shape}" for entry in entries)
