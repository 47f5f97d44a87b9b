"""A wrong value gets the same plain message in every interface, and what a message shows can be typed back."""

import re

import pytest

from hhodmd import Description, Spec, SpecError
from hhodmd.cli.failure import ExitCode
from hhodmd_engine import analyze
from hhodmd_engine.exports import ExportOptions
from hhodmd_engine.figures import FigureOptions
from hhodmd_engine.schema.errors import validated
from tests.client.flames import OPTIONS, flame
from tests.client.test_options import parsed
from tests.server.conftest import refused

RAW = re.compile(r"should|[Ii]nput|instance|pydantic|Value error|constrained|function-|See the manual")
WRONG = ["x", "", "\ud800", -5, 1, 2.5, 10**30, float("nan"), [], [0, 5], ["a", None], [[1, "x"]], {"a": 1}, object()]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("model", [Spec, Description, FigureOptions, ExportOptions])
def test_no_field_passes_on_the_validators_text(model, strict):
    for field in model.model_fields:
        refusals = []
        for value in WRONG:
            try:
                validated(model, {field: value}, strict=strict)
            except SpecError as error:
                refusals.append(error)
        assert refusals
        for error in refusals:
            assert error.field == field and field in str(error) and not RAW.search(str(error)), error


@pytest.mark.parametrize(
    ("field", "value", "typed", "message"),
    [
        ("snapshots", 50, "50", "Give start:stop or start:stop:step, such as 0:200 or 50:"),
        ("snapshots", [0, 9, 0], "0:9:0", "In snapshots, step=0 is not valid. Give a number of at least 1."),
        ("d", [0, 5, 10], "0, 5, 10", "d=0 is not valid (entry 1). Give a number of at least 1."),
        ("svd_tol", 2, "2", "svd_tol=2 is not valid. Give a number less than 1."),
        ("track", 1, None, "track=1 is too short a window. Give at least 16"),
    ],
)
def test_a_mistake_reads_the_same_everywhere(server, client, hhodmd, field, value, typed, message):
    for call in (Spec, lambda **options: client.submit(flame(), **options)):
        with pytest.raises(SpecError, match=re.escape(message)):
            call(**{field: value})
    assert message in refused(server.http.post("/v1/jobs", json={"dataset": "a", "spec": {field: value}}), 422, field)
    if typed:
        assert message in hhodmd("run", "a.npy", f"--{field.replace('_', '-')}", typed, code=ExitCode.OPTION).err


def test_parameters_of_routes_and_of_commands_are_explained_too(server, key, job, hhodmd):
    http, queries = server.client(key), ["limit=0", "limit=x", "status=done", "cursor=1", "q=%00", "tag=", "dataset="]
    paths = ["figures/modes?dpi=1", "figures/none", "modes?variable=T&index=a", "reconstruction?variable=T&times=nan"]
    for path in [*(f"/v1/jobs?{query}" for query in queries), *(f"/v1/jobs/{job.id}/{path}" for path in paths)]:
        assert not RAW.search(detail := refused(http.get(path), 422)), detail
    for spec in ({"d": True}, {"d": "5"}, {"center": "no"}, 5):  # JSON has types, and they are kept to
        assert not RAW.search(refused(http.post("/v1/jobs", json={"dataset": "a", "spec": spec}), 422))
    for line in ("jobs --limit x", "jobs --status done", "status a --timeout -1", "serve --port x", "export a b"):
        told = hhodmd(*line.split(), code=ExitCode.OPTION).err
        assert re.search("Give|is not one of", told) and not RAW.search(told), told


def test_what_a_message_shows_is_accepted(server, key):
    described = Description(variable_axis='"none"', key='"u", "v"', dtype="'<f8'", order="\u201cF\u201d", names=["'a'"])
    assert described == Description(variable_axis="none", key="u,v", dtype="<f8", order="F", names=["'a'"])
    assert described.names == ["'a'"]
    assert Spec(scaling=["'range'"], snapshots="50:") == Spec(scaling=["range"], snapshots=(50, None))
    assert analyze(flame(), variables=["'OH'"], **OPTIONS).names == ["OH"]
    assert server.client(key).upload(flame(), variable_axis='"none"', time_axis=3)["shape"] == [1, 2, 4, 8, 200]
    typed = parsed("--shape", "(4, 8)", "--d", "[5, 10]", "--names", "['T', 'OH']", "--units", "[K],[-]")
    assert typed == {"shape": [4, 8], "d": [5, 10], "names": ["T", "OH"], "units": ["[K]", "[-]"]}
