"""From a command line to the models."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from hhodmd.cli.options import with_model_options
from hhodmd_engine import Description, Spec, SpecError


def parsed(*arguments, model=Spec):
    """The fields that a command line sets."""
    found = {}

    def command(description: Description, spec: model):
        found.update(description.model_dump(exclude_unset=True) | spec.model_dump(exclude_unset=True))

    app = typer.Typer()
    app.command()(with_model_options(command))
    typer.main.get_command(app).main(list(arguments), "hhodmd", standalone_mode=False)
    return found


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("", {}),
        ("--d 5 --svd-tol 6e-4", {"d": 5, "svd_tol": 6e-4}),
        ("--d 5,10 --d 20 --scaling range,none", {"d": [5, 10, 20], "scaling": ["range", "none"]}),
        ("--scaling none --method HODMD", {"scaling": "none", "method": "hodmd"}),
        ("--no-refine --no-center --iterative", {"refine": False, "center": False, "iterative": True}),
        ("--variable-axis none --time-axis -2", {"variable_axis": "none", "time_axis": -2}),
        ("--max-iterations none --d none --times none", {"max_iterations": None, "d": None, "times": None}),
        ("--names T", {"names": ["T"]}),
        ("--names 1,none,nan --key 007", {"names": ["1", "none", "nan"], "key": "007"}),
        ("--name 1,3-C4H6 --name @T --variable a,b", {"names": ["1,3-C4H6", "@T"], "variables": ["a,b"]}),
        ("--key T,OH --units K,", {"key": "T,OH", "units": ["K", ""]}),
        ("--snapshots 0:200", {"snapshots": {"start": 0, "stop": 200}}),
        ("--snapshots -50::2", {"snapshots": {"start": -50, "stop": None, "step": 2}}),
        ("--snapshots 0.1:0.25", {"snapshots": {"start_time": 0.1, "stop_time": 0.25}}),
        ("--snapshots 1:2e0:4", {"snapshots": {"start_time": 1, "stop_time": 2, "step": 4}}),
        ("--track --clusters 3", {"track": True, "clusters": 3}),
        ("--track --track-window 200 --clustering error", {"track": 200, "clustering": "error"}),
        ("--shape 9,-1,100 --order f --dtype <f4", {"shape": [9, -1, 100], "order": "F", "dtype": "<f4"}),
        ("--coordinates 0,1 --coordinates 5", {"coordinates": [[0, 1], [5]]}),
    ],
)
def test_a_line_sets_these_fields(line, fields):
    assert parsed(*line.split()) == fields


def test_a_window_of_one_is_not_taken_for_a_switch_that_is_on():
    with pytest.raises(typer.BadParameter, match="16"):
        parsed("--track-window", "1")


def test_a_new_field_is_a_new_option():
    class Wider(BaseModel):
        window: Literal["hann", "none"] | None = Field(None, description="New.")
        cuts: list[float] = Field([], description="New.")
        detrend: bool = Field(True, description="New.")

    found = parsed("--window", "none", "--cuts", "1,2.5", "--no-detrend", model=Wider)
    assert found == {"window": "none", "cuts": [1, 2.5], "detrend": False}


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_numbers_arrive_exactly(times):
    assert parsed("--times", ",".join(map(repr, times))) == {"times": times}


@pytest.mark.parametrize(
    "text", ["0\n0.5\n1\n", "\ufeff0\r\n0.5\r\n\r\n1", "0, 0.5, 1\n", "# t, in s\n0 5e-1\n1.0\n", "\t0\n  0.5 \n1"]
)
def test_a_list_comes_from_a_file(text):
    Path("times.txt").write_bytes(text.encode())
    assert parsed("--times", "@times.txt") == {"times": [0, 0.5, 1]}


def test_weights_come_from_an_array_and_names_from_lines():
    np.save("weights.npy", np.asfortranarray([[1, 2], [3, 4]]))
    Path("names.txt").write_text("T\n1,3-C4H6\nsoot volume\n")
    found = parsed("--weights", "@weights.npy", "--names", "@names.txt")
    assert found == {"weights": [1, 2, 3, 4], "names": ["T", "1,3-C4H6", "soot volume"]}


def test_the_command_line_overrides_a_spec_file():
    Path("case").mkdir()
    Path("case/times.txt").write_text("1 2 3")
    Path("case/a.toml").write_text('d = [5, 10]\nsvd-tol = 1e-3\nmax_iterations = "none"\ntimes = "@times.txt"')
    Path("b.json").write_text(json.dumps({"d": [5, 10], "svd_tol": 1e-3, "max_iterations": None, "times": [1, 2, 3]}))
    for file in ("case/a.toml", "b.json"):
        assert parsed("--spec", file, "--d", "7") == {
            "d": 7,
            "svd_tol": 1e-3,
            "max_iterations": None,
            "times": [1, 2, 3],
        }


@pytest.mark.parametrize(
    ("line", "file", "message"),
    [
        ("--d 0", "", "d=0 is not valid"),
        ("--d 2.5", "", "d=2.5 is not valid"),
        ("--dt 0,001", "", "dt='0,001' is not valid"),
        ("--dt nan", "", "finite"),
        ("--scaling rnage", "", "'range', 'auto'"),
        ("--snapshots 200", "", "such as 0:200"),
        ("--snapshots 0,1:0,2", "", "such as 0.1:0.25"),
        ("--snapshots 0:inf", "", "finite"),
        ("--no-track --track-window 50", "", "contradict"),
        ("--names T --name OH", "", "Use one"),
        ("--reduction svd", "", "refine is on"),
        ("--times @absent", "", "absent cannot be read .No such file"),
        ("--times @f", "0,1\n0,2\n", "decimal commas"),
        ("--times @f", "time\n1\n2\n", "times='time' is not valid"),
        ("--spec f", "d = 5", "Give JSON, or TOML"),
        ("--spec f", "[" * 100_000, "Give JSON, or TOML"),
        ("--spec f", "[1]", "holds no options"),
        ("--spec f", '{"svdtol": 1}', "Did you mean 'svd_tol'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(line, file, message):
    Path("f").write_text(file)
    with pytest.raises(SpecError, match=message):
        parsed(*line.split())
