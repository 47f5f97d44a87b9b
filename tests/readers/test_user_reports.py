"""Faults with files that users of other DMD tools have met, from the file to the frequencies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hhodmd_engine import analyze, read
from tests.readers.helpers import refusal, upload
from tests.readers.test_monitors import write_probes
from tests.support import DT, wave

TIMES = DT * np.arange(200)


def leading(result):
    return result.summary().clusters[0].modes[0]


def save_table(path, times, signals):
    header = ",".join(["time", *(f"p{index}" for index in range(len(signals)))])
    np.savetxt(path, np.column_stack([times, signals.T]), delimiter=",", header=header, comments="")
    return path


def test_time_step_is_never_assumed(tmp_path):
    np.save(path := tmp_path / "w.npy", wave())
    assert refusal(upload, path).field == "dt"
    assert leading(analyze(upload(path, dt=DT))).omega == pytest.approx(62.83, abs=0.01)


def test_record_that_starts_late_keeps_its_times(tmp_path):
    np.savez(path := tmp_path / "w.npz", w=wave(1.025 + TIMES), t=1.025 + TIMES)
    assert_allclose(analyze(upload(path)).reconstruct("w", [1.0305]), wave([1.0305]), atol=1e-6)


def test_step_that_doubles_is_resampled(tmp_path):
    times = np.r_[TIMES[:100], 0.1 + 2 * TIMES[:100]]
    result = analyze(upload(save_table(tmp_path / "w.csv", times, wave(times, points=4))))
    assert leading(result).frequency == pytest.approx(10, rel=1e-3)
    assert any("resampled" in warning for warning in result.summary().warnings)


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), (">f8", "F"), ("f4", "C"), ("i4", "F")])
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_active_cell_stays_in_its_place(tmp_path, dtype, order, save):
    grid = np.zeros((3, 5, 200))
    grid[1, 3] = 1e6 * wave()[0]
    with (tmp_path / "w").open("wb") as file:
        save(file, grid.astype(dtype, order=order))
    mode = np.abs(analyze(upload(tmp_path / "w", dt=DT, variable_axis="none")).modes("v0")[..., 0])
    assert np.argwhere(mode > 1).tolist() == [[1, 3]]


def test_empty_cell_in_a_table_is_filled_and_named(tmp_path):
    signals = wave(points=3)
    signals[2, 17] = np.nan
    path = save_table(tmp_path / "w.csv", TIMES, signals)
    path.write_text(path.read_text().replace("nan", ""))
    dataset = upload(path)
    assert_allclose(dataset.values, wave(points=3), atol=2e-3)
    assert any("1 of p2" in warning for warning in analyze(dataset).summary().warnings)


def test_later_run_replaces_the_overlap(tmp_path):
    first, second = wave(TIMES[:120], points=4), wave(TIMES[100:], points=4)
    first[:, 100:] = 50
    path = write_probes(tmp_path / "p", TIMES[:120], first.T)
    path.write_text(path.read_text() + write_probes(tmp_path / "rest", TIMES[100:], second.T).read_text())
    result = analyze(upload(path))
    assert_allclose(result.reconstruct("p"), wave(points=4), atol=1e-6)
    assert any("later run replaces the overlap" in warning for warning in result.summary().warnings)


def test_four_vector_probes(tmp_path):
    vectors = wave(points=12).T.reshape(200, 4, 3)
    result = analyze(upload(write_probes(tmp_path / "U", TIMES, vectors)))
    assert (result.names, result.space) == (["U_x", "U_y", "U_z"], (4,))
    assert_allclose(result.reconstruct("U_z")[3], vectors[:, 3, 2], atol=1e-6)


def test_square_array_shows_how_its_axes_were_read(tmp_path):
    np.save(path := tmp_path / "w.npy", wave(points=200).T)
    assert read(path, dt=DT).info().axes == ["space", "time"]
    dataset = upload(path, dt=DT, time_axis=0)
    assert dataset.info().axes == ["time", "space"]
    assert leading(analyze(dataset)).frequency == pytest.approx(10)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_three_axes_have_two_readings(tmp_path, save):
    with (tmp_path / "w").open("wb") as file:
        save(file, wave().reshape(4, 8, 200))
    message = str(refusal(upload, tmp_path / "w", dt=DT))
    assert "variable_axis=0" in message and 'variable_axis="none"' in message


def test_the_species_no_is_not_taken_for_a_row_number(tmp_path):
    table = np.column_stack([np.arange(200), TIMES, wave(points=2).T])
    np.savetxt(path := tmp_path / "w.csv", table, delimiter=",", header="No.,Time,T,NO", comments="")
    assert read(path).names == ["T", "NO"]


@pytest.mark.parametrize("name", ["Zeit", "time_ms", "Time_sec"])
def test_a_time_column_under_another_name_is_no_variable(tmp_path, name):
    table = np.column_stack([TIMES, wave(points=2).T])
    np.savetxt(path := tmp_path / "w.csv", table, delimiter=",", header=f"{name},T,p", comments="")
    assert read(path, dt=DT).names == ["T", "p"]


@pytest.mark.parametrize("style", ["%.6e", "%g", "%.12f"])
def test_a_table_cut_inside_its_last_number_is_named_as_truncated(tmp_path, style):
    table = np.column_stack([TIMES, 1e-6 * (3 + wave(points=2).T)])
    np.savetxt(path := tmp_path / "w.csv", table, fmt=style, delimiter=",", header="time,T,p", comments="")
    whole = path.read_text()
    path.write_text(whole.rstrip())
    assert read(path).values.shape[-1] == 200
    path.write_text(whole[:-6])
    assert "truncated" in str(refusal(read, path))


def test_a_square_array_beside_its_times_is_not_guessed(tmp_path):
    np.savez(path := tmp_path / "w.npz", U=wave(TIMES[:32]).T, t=TIMES[:32])
    assert refusal(read, path).field == "time_axis"
    assert leading(analyze(read(path, time_axis=0))).frequency == pytest.approx(10)
