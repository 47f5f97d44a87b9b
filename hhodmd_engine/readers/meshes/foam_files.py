"""What is read of OpenFOAM's files before VTK gets them: a field's header, and what the files include."""

import gzip
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from hhodmd_engine.readers.source import Source
from hhodmd_engine.readers.values import BLOCK_BYTES
from hhodmd_engine.schema.errors import DataError

_BASE_UNITS = ("kg", "m", "s", "K", "mol", "A", "cd")
_CELL_FIELD = re.compile(rb"\bclass\s+vol\w+Field\s*;")
_DIMENSIONS = re.compile(rb"\bdimensions\s+\[([^\]]{0,200})\]")
_POWERS = re.compile(rb"[-\d.\s]*")
_HEADER_BYTES = 8192
_OVERLAP = 1024  # between blocks, so that no directive is cut in two
# VTK lets spaces, comments and quotes come between # and the directive, so all of these are looked at.
_DIRECTIVE = re.compile(rb'#(?:\s{0,100}(?:/[/*]|["$]|s?include)|\s{100})')
_INCLUDE = re.compile(rb'#(s?include|includeIfPresent|includeEtc)\s{1,100}"([^"\\]{1,500})"')
_NOT_A_PATH = re.compile(rb"#include(Func\s|Model\s|\s{0,100}<[\w.]+>\s)")  # the last is C++, in a coded condition
_MACRO = re.compile(rb"^[^/*|\n]*(#\w|\$\w)", re.MULTILINE)
_IN_CASE = {"$FOAM_CASE": ".", "${FOAM_CASE}": ".", "<case>": ".", "<system>": "system", "<constant>": "constant"}
_READ_BY_VTK = re.compile(r"constant|processor.*|[-+.\deE]+")


def open_file(path: Path) -> IO[bytes] | gzip.GzipFile:
    """VTK unpacks gzip whatever a file is called."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def field_unit(path: Path) -> str | None:
    """The unit of a field on the cells, such as "m2 s-2"; None for any other file."""
    if not _CELL_FIELD.search(start := _start(path)):
        return None
    stated = match[1] if (match := _DIMENSIONS.search(start)) else b""
    if not _POWERS.fullmatch(stated):
        return " ".join(stated.decode(errors="replace").replace("^", "").split())
    powers = stated.decode().split()
    pairs = zip(_BASE_UNITS, powers, strict=False)
    return " ".join(unit if power == "1" else f"{unit}{power}" for unit, power in pairs if power != "0")


def _start(path: Path) -> bytes:
    with open_file(path) as file:
        return file.read(_HEADER_BYTES)


def has_named_dimensions(path: Path | None) -> bool:
    """Such as [m s^-1] or [velocity], which VTK cannot parse."""
    match = None if path is None else _DIMENSIONS.search(_start(path))
    return match is not None and not _POWERS.fullmatch(match[1])


def with_plain_dimensions(source: Source, unneeded: set[str]) -> Source:
    """A copy of the case whose fields have no dimensions, without those that are not needed."""
    size = 0

    def copy(original: str, target: str) -> None:
        nonlocal size
        with open_file(Path(original)) as file, Path(target).open("wb") as written:
            block = _DIMENSIONS.sub(b"dimensions [0 0 0 0 0 0 0]", file.read(_HEADER_BYTES), 1)
            while block:
                source.check_size(size := size + written.write(block))
                block = file.read(BLOCK_BYTES)

    case, ignore = source.new_folder(), shutil.ignore_patterns(*unneeded, *(f"{name}.gz" for name in unneeded))
    for folder in source.path.iterdir():
        if folder.is_dir() and (folder.name == "system" or _READ_BY_VTK.fullmatch(folder.name)):
            shutil.copytree(
                folder, case / folder.name, ignore=ignore, copy_function=copy, ignore_dangling_symlinks=True
            )
    copied = replace(source, path=case, root=source.root and case)
    check_case(copied)  # an include that climbs out of the case now leads elsewhere
    return copied


def has_macros(path: Path) -> bool:
    """Whether a file is written by hand, as initial conditions are, with $names or #directives."""
    with open_file(path) as file:
        return bool(_MACRO.search(file.read(2**16).partition(b"nonuniform")[0]))


def check_case(source: Source) -> None:
    """For an upload: no file may include one from outside the case, or unpack past the limits."""
    if source.root is None:
        return
    folders = [path for path in source.path.iterdir() if _READ_BY_VTK.fullmatch(path.name)]
    pending = [path for folder in folders for path in _files(source, folder)]
    seen, size = set(pending), 0
    while pending:
        path = pending.pop()
        for length, included in _scan(source, path):
            source.check_size(size := size + length)
            pending += [other for other in included - seen if other.is_file()]
            seen |= included
        source.check_members(len(seen))


def _files(source: Source, folder: Path) -> Iterator[Path]:
    """By every path that leads to them, since an include is relative to the path by which its file was opened."""
    count = 0
    for parent, _, names in os.walk(folder, followlinks=True):
        source.check_members(count := count + 1 + len(names))
        source.check_inside(Path(parent), Path(parent).name)
        for name in names:
            source.check_inside(path := Path(parent, name), name)
            if path.is_file() and (folder.name != "constant" or "polyMesh" in path.parts):
                yield path


def _scan(source: Source, path: Path) -> Iterator[tuple[int, set[Path]]]:
    """For each block of a file, its length and the files that it includes."""
    disguised = mentions = False
    with open_file(path) as file:
        text = file.read(BLOCK_BYTES)
        while text:
            more = file.read(BLOCK_BYTES)
            window, included = text + more[:_OVERLAP], set()
            mentions = mentions or b"include" in window
            for directive in _DIRECTIVE.finditer(window):
                if directive.start() >= len(text) or _NOT_A_PATH.match(window, directive.start()):
                    continue
                if plain := _INCLUDE.match(window, directive.start()):
                    included |= _included(source, path, plain)
                elif b"include" in directive[0]:
                    raise source.outside(window[directive.start() :].partition(b"\n")[0][:80].decode(errors="replace"))
                else:
                    disguised = True
            yield len(text), included
            text = more
    if disguised and mentions:
        raise DataError(
            f"{path.name} in {source.name} has a directive that cannot be checked. "
            'Write includes as #include "file", with nothing after the #.'
        )


def _included(source: Source, path: Path, directive: re.Match[bytes]) -> set[Path]:
    name = os.fsdecode(directive[2])
    start, _, rest = name.partition("/")
    folder, relative = (source.path / _IN_CASE[start], rest) if start in _IN_CASE else (path.parent, name)
    climbs_from_unknown = ".." in name and (directive[1] == b"includeEtc" or start.startswith("<"))
    if climbs_from_unknown or relative.startswith("/") or not set("$~:<").isdisjoint(relative):
        raise source.outside(name)
    target = folder / relative
    # Where links are involved, dropping each .. from the text and following it on disk lead to different files.
    readings = {Path(os.path.normpath(target)), Path(os.path.realpath(target.parent), target.name)}
    readings |= {Path(f"{reading}.gz") for reading in readings}
    for reading in readings:
        source.check_inside(reading, name)
    return readings
