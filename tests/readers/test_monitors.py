import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hhodmd_engine import read
from tests.readers.helpers import numbers, packed, refusal, upload

VECTORS = numbers(10, 4, 3)  # (time, probe, component)


def write_probes(path, times, values):
    """`values` is (time, probe) or (time, probe, component)."""

    def cell(value):
        return f"({' '.join(map(repr, value))})" if isinstance(value, list) else repr(value)

    probes = range(values.shape[1])
    lines = [f"# Probe {probe} ({probe} 0.5 0)" for probe in probes] + ["#  Time  " + "  ".join(map(str, probes))]
    lines += [f"{time:<12g} " + "  ".join(map(cell, row)) for time, row in zip(times, values.tolist(), strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def test_probes_of_several_fields_and_starts(tmp_path):
    home = tmp_path / "case/postProcessing/probes"
    for start, times in (("0", range(8)), ("6", range(6, 10)), ("10", range(0))):
        values = VECTORS[times] + (start == "0") * (np.array(times) >= 6)[:, None, None]
        write_probes(home / start / "U", times, values)
        write_probes(home / start / "p", times, values[..., 0])
    write_probes(home / "0/k", range(8), VECTORS[:8, :, 0])
    dataset = upload(packed(tmp_path / "case", tmp_path, "gztar"))
    assert dataset.names == ["U_x", "U_y", "U_z", "p"]
    assert_array_equal(dataset.stamps, [*range(8), *range(6, 10)])
    assert_array_equal(dataset.field("U_z")[:, -4:], VECTORS[6:, :, 2].T)
    assert_array_equal(dataset.geometry.points[3], [3, 0.5, 0])
    assert all(text in " ".join(dataset.info().notes) for text in ("restart at t = 6", "not every start has them: k"))
    assert read(home, key="p").names == ["p"]


def test_probe_outside_the_mesh_is_masked(tmp_path):
    values = VECTORS[..., 0].copy()
    values[:, 2] = -1e300
    assert np.isnan(read(write_probes(tmp_path / "T", range(10), values)).field("T")).all(axis=1).tolist() == [
        0,
        0,
        1,
        0,
    ]


def test_fields_that_stop_early_or_disagree(tmp_path):
    write_probes(tmp_path / "0/p", range(10), VECTORS[..., 0])
    write_probes(tmp_path / "0/T", range(9), VECTORS[:9, :, 1])
    assert read(tmp_path).info().shape == [2, 4, 9]
    write_probes(tmp_path / "0/T", range(0, 18, 2), VECTORS[:9, :, 1])
    assert refusal(read, tmp_path).field == "key"


@pytest.mark.parametrize(
    ("header", "row", "first", "last"),
    [
        (
            "# Time forces(pressure viscous) moments(pressure viscous)",
            "((%s) (%s)) ((%s) (%s))",
            "forces_pressure_x",
            "moments_viscous_z",
        ),
        ("# Time\t(a_x a_y a_z)\t(b_x b_y b_z)\t(c_x c_y c_z)\t(d_x d_y d_z)", "(%s)\t(%s)\t(%s)\t(%s)", "a_x", "d_z"),
        ("# Time    \t" + "\t".join(f"{a}_{b}" for a in "abcd" for b in "xyz"), "%s %s %s %s", "a_x", "d_z"),
        ("# Time\tsum(U)\tmin(U)\tmax(U)\tareaAverage(U)", "(%s)\t(%s)\t(%s)\t(%s)", "sum(U)_x", "areaAverage(U)_z"),
    ],
)
def test_force_files(tmp_path, header, row, first, last):
    rows = [
        f"{n}\t" + row % tuple(" ".join(map(repr, v)) for v in vectors) for n, vectors in enumerate(VECTORS.tolist())
    ]
    (path := tmp_path / "forces.dat").write_text("\n".join(["# Force", "# CofR : (0 0 0)", "#", header, *rows, ""]))
    dataset = read(path)
    assert (dataset.names[0], dataset.names[-1]) == (first, last)
    assert_array_equal(dataset.values, VECTORS.reshape(10, 12).T)


def test_forces_and_moments_with_a_second_run_from_one_start(tmp_path):
    (folder := tmp_path / "forces/0").mkdir(parents=True)
    for name, value in (("force", 1), ("moment", 2), ("force_0", 3), ("moment_0", 4)):
        (folder / f"{name}.dat").write_text("# Time total_x\n" + "".join(f"{n} {value}\n" for n in range(3)))
    dataset = read(tmp_path)
    assert dataset.names == ["force_total_x", "moment_total_x"]
    assert_array_equal(dataset.field("moment_total_x"), [2, 2, 2, 4, 4, 4])


def test_probes_cut_inside_their_last_number(tmp_path):
    path = write_probes(tmp_path / "probes/0/p", range(10), VECTORS[..., 0])
    path.write_bytes(path.read_bytes()[:-5])
    for given in (path, tmp_path / "probes"):
        assert "p is truncated" in str(refusal(read, given))
