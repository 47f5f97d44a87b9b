"""The result object, its file, the sketch cache and progress."""

import json

import numpy as np
import pytest

import hhodmd_engine
from hhodmd_engine import DataError, Resources, SpecError, analyze, load
from tests.engine.data import mixture, run
from tests.support import DT, wave

NAMES = ["CH2(S)", "../a/b", "AR"]


@pytest.fixture(params=[{}, {"refine": False, "d": 4, "svd_tol": 0.01}])
def analysed(request):
    tensor = mixture(0, (3, 4, 5, 50), noise=0.01)
    tensor[2] = 1
    return tensor, analyze(tensor, dt=DT, names=NAMES, coordinates=[range(4), range(5)], **request.param)


def test_a_saved_result_reads_the_same_without_its_data(analysed, tmp_path):
    tensor, result = analysed
    expected = {name: (result.modes(name), result.reconstruct(name, [0.01, 0.3])) for name in NAMES}
    result.save(tmp_path / "result.npz")
    tensor[:] = 0
    loaded = load(tmp_path / "result.npz")
    assert loaded.summary() == result.summary()
    assert loaded.geometry.axes[1].tolist() == [0, 1, 2, 3, 4]
    for name, (modes, rebuilt) in expected.items():
        assert loaded.modes(name) == pytest.approx(modes)
        assert loaded.reconstruct(name, [0.01, 0.3]) == pytest.approx(rebuilt)
    loaded.save(tmp_path / "result.npz")
    assert load(tmp_path / "result.npz").summary() == result.summary()
    assert [path.name for path in tmp_path.iterdir()] == ["result.npz"]


def test_plain_numpy_rebuilds_a_variable_from_the_file(analysed, tmp_path):
    _, result = analysed
    result.save(tmp_path / "result.npz")
    with np.load(tmp_path / "result.npz", allow_pickle=False) as file:
        assert json.loads(str(file["summary"]))["constant_variables"] == ["AR"]
        c, steps = file["clusters"][0], np.arange(len(file["times"]))
        dynamics = np.exp(file[f"log_mu_{c}"][:, None] * (steps - file[f"peaks_{c}"][:, None]))
        rebuilt = np.einsum("m,m...,mt->...t", file[f"multiplicity_{c}"], file["modes_0"], dynamics).real
        assert rebuilt + file["mean_0"][..., None] == pytest.approx(result.reconstruct(NAMES[0]))


def test_a_cut_or_newer_file_is_named_as_such(tmp_path):
    analyze(wave(), dt=DT).save(tmp_path / "whole.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:500])
    np.savez(tmp_path / "newer.npz", format_version=99)
    with pytest.raises(DataError, match="not a whole hhodmd result"):
        load(tmp_path / "cut.npz")
    with pytest.raises(DataError, match="Upgrade"):
        load(tmp_path / "newer.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda field: np.negative(field, out=field),
        lambda field: np.copyto(field, field[::-1].copy()),
        lambda field: np.copyto(field, field[..., ::-1].copy()),
        lambda field: field.__setitem__((1, 2, 3), field[1, 2, 3] + 1e-5),
    ],
)
def test_modes_of_changed_data_are_refused(analysed, change, tmp_path):
    tensor, result = analysed
    change(tensor[0])
    with pytest.raises(DataError, match="changed"):
        result.modes(NAMES[0])
    with pytest.raises(DataError, match="changed"):
        result.save(tmp_path / "result.npz")
    assert not list(tmp_path.iterdir())


def test_slices_of_a_result(analysed):
    _, result = analysed
    name = NAMES[0]
    assert result.modes(name, 1) == pytest.approx(result.modes(name)[..., 1])
    assert result.modes(name, [2, 0]) == pytest.approx(result.modes(name)[..., [2, 0]])
    assert result.reconstruct(name, point=(3, 1)) == pytest.approx(result.reconstruct(name)[3, 1])
    with pytest.raises(SpecError, match=r"Did you mean 'CH2\(S\)'"):
        result.modes("ch2(s)")
    with pytest.raises(SpecError, match="no mode 99"):
        result.modes(name, 99)
    with pytest.raises(SpecError, match="not in a grid"):
        result.reconstruct(name, point=(4, 0))


@pytest.mark.parametrize("options", [{"d": 4, "svd_tol": 0.01}, {"refine": False, "d": 4, "svd_tol": 1e-7}])
def test_a_cached_sketch_serves_other_settings(tmp_path, monkeypatch, options):
    tensor, resources = mixture(0, (3, 9, 8, 50), noise=0.01), Resources(cache_dir=tmp_path / "cache")
    expected = run(tensor, scaling="auto", **options).summary()
    run(tensor, resources=resources, **options)
    monkeypatch.delattr("hhodmd_engine.sketch.cache.build_sketch")
    assert run(tensor.copy(), resources=resources, scaling="auto", **options).summary() == expected


def test_a_cached_sketch_never_answers_for_other_values(tmp_path):
    field, resources = wave(), Resources(cache_dir=tmp_path)
    analyze(field, dt=DT, resources=resources)
    field[:] = wave(frequency=35)
    assert analyze(field, dt=DT, resources=resources).summary().oscillations[0].frequency == pytest.approx(35)
    field[5, 7] += 1e-3
    assert analyze(field, dt=DT, resources=resources).summary() == analyze(field, dt=DT).summary()


@pytest.mark.parametrize(
    "other", [{"center": False}, {"snapshots": (5, 45)}, {"weights": np.arange(72.0)}, {"variables": ["v1"]}]
)
def test_a_cached_sketch_is_not_used_for_other_data(tmp_path, other):
    tensor, resources = mixture(0, (3, 72, 50), noise=0.01), Resources(cache_dir=tmp_path)
    run(tensor, resources=resources)
    assert run(tensor, resources=resources, **other).summary() == run(tensor, **other).summary()


def test_progress_rises_to_one_and_can_stop_the_analysis():
    shares = []
    run(mixture(0, (3, 72, 50)), d=[2, 3], progress=lambda stage, share: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)

    def stop(stage, share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(wave(), dt=DT, progress=stop)


def test_every_public_name_exists():
    assert all(getattr(hhodmd_engine, name) for name in hhodmd_engine.__all__)
