"""Writes OpenFOAM cases on a row of box cells, for tests and benchmarks."""

import gzip

import numpy as np

HEADER = 'FoamFile {{ version 2.0; format {format}; arch "LSB;label=32;scalar=64"; class {kind}; object {name}; }}\n'


def write_file(path, kind, body, *, binary=False, packed=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = HEADER.format(format="binary" if binary else "ascii", kind=kind, name=path.name).encode() + body
    if packed:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(content, 1))
    else:
        path.write_bytes(content)


def listed(rows, pattern, binary=False):
    rows = np.asarray(rows)
    body = rows.astype("<f8").tobytes() if binary else ((pattern + "\n") * len(rows) % tuple(rows.flat)).encode()
    return b"%d\n(%b)\n" % (len(rows), body)


def write_mesh(case, edges, region=""):
    """Cells between the x positions `edges`, one unit wide and high."""
    count, folder = len(edges) - 1, case / "constant" / region / "polyMesh"
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    points = np.column_stack([np.repeat(edges, 4), np.tile(square, (count + 1, 1))])
    cells, corner = np.arange(count), np.arange(4)
    across = 4 * np.arange(count + 1)[:, None] + corner
    sides = [4 * cells[:, None] + [k, (k + 1) % 4, (k + 1) % 4 + 4, k + 4] for k in corner]
    faces = np.vstack([across[1:-1], across[:1, ::-1], across[-1:], *sides])
    write_file(folder / "points", "vectorField", listed(points, "(%.9g %g %g)"))
    write_file(folder / "faces", "faceList", listed(faces, "4(%d %d %d %d)"))
    write_file(folder / "owner", "labelList", listed([*cells[:-1], 0, count - 1, *np.tile(cells, 4)], "%d"))
    write_file(folder / "neighbour", "labelList", listed(cells[1:], "%d"))
    walls = b"1\n(\nwalls { type wall; nFaces %d; startFace %d; }\n)\n" % (4 * count + 2, count - 1)
    write_file(folder / "boundary", "polyBoundaryMesh", walls)


def write_field(path, values, *, place="vol", binary=False, packed=False, extra=""):
    """`values` is one number, (cell,) or (cell, 3)."""
    values = np.asarray(values)
    kind, pattern = ("vector", "(%.9g %.9g %.9g)") if values.ndim == 2 else ("scalar", "%.9g")
    if values.ndim:
        internal = f"nonuniform List<{kind}>\n".encode() + listed(values, pattern, binary)
    else:
        internal = f"uniform {values}".encode()
    body = b"dimensions [0 1 -1 0 0 0 0];\n%b\ninternalField %b;\n" % (extra.encode(), internal)
    body += b"boundaryField { walls { type zeroGradient; } }\n"
    write_file(path, f"{place}{kind.title()}Field", body, binary=binary, packed=packed)


def write_case(case, edges, times, fields, *, region="", **style):
    """Each of `fields` is (time, cell) or (time, cell, 3)."""
    write_mesh(case, edges, region)
    for step, time in enumerate(times):
        for name, values in fields.items():
            write_field(case / f"{time:g}" / region / name, values[step], **style)
    return case
