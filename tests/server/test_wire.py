"""Round trips through the query's and the download's own encodings, and the manual's examples."""

import asyncio
import io
import shutil

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from starlette.datastructures import QueryParams

from hhodmd_engine import Description
from hhodmd_service import arrays
from hhodmd_service.query import description_from
from hhodmd_store.problems import KINDS
from tests.manual import blocks, run_python, run_shell, text_of
from tests.server.conftest import pair
from tests.support import require

PAGE = "docs/api.md"
NUMBERS = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5)


@given(
    names=st.lists(st.text(min_size=1, max_size=20), min_size=1),
    times=NUMBERS,
    coordinates=st.lists(NUMBERS, min_size=1),
)
def test_a_description_survives_the_query(names, times, coordinates):
    lists = [("times", times), *(("coordinates", positions) for positions in coordinates)]
    pairs = [("name", name) for name in names] + [(option, ",".join(map(repr, each))) for option, each in lists]
    parsed = description_from(QueryParams(str(QueryParams(pairs))), ignoring=set())
    assert parsed == Description(names=names, times=times, coordinates=coordinates)


@given(
    values=npst.arrays(
        npst.floating_dtypes() | npst.complex_number_dtypes() | npst.integer_dtypes() | npst.boolean_dtypes(),
        npst.array_shapes(max_dims=4),
    ),
    block=st.integers(1, 30),
    depth=st.integers(0, 5),
)
def test_an_array_survives_the_stream_whatever_the_block(values, block, depth):
    cells = values.reshape(-1, values.shape[-1])
    download = arrays.Download(
        variable="u",
        what="test",
        space=values.shape[:-1],
        point=None,
        length=values.shape[-1],
        read=lambda run, part: cells[run, part],
        labels={},
        depth=depth,
        block=block,
    )

    async def body():
        return b"".join([chunk async for chunk in download.response("npz").body_iterator])

    np.testing.assert_array_equal(np.load(io.BytesIO(asyncio.run(body())))["values"], values, strict=True)


def test_the_manuals_examples_run(server, tmp_path, monkeypatch, capsys):
    require(shutil.which("curl"), "curl")
    monkeypatch.chdir(tmp_path)
    for name, value in {"DATA_DIR": server.data_dir, "URL": server.url, "API_KEY": server.key}.items():
        monkeypatch.setenv(f"HHODMD_{name}", str(value))
    np.save("flame.npy", pair())
    for step in range(3):
        pair()[..., step].tofile(f"step{step}.bin")

    printed = run_shell("".join(blocks(PAGE, "sh")).replace("http://127.0.0.1:8765", server.url))
    assert '"status":"ready"' in printed and '"status":"succeeded"' in printed
    assert np.load("modes.npz")["values"].shape[0] == 32
    run_python(PAGE)
    assert capsys.readouterr().out == "[2, 32, 200]\n"


def test_the_manual_lists_every_kind_of_problem():
    assert [kind for kind in KINDS if f"`{kind}`" not in text_of(PAGE)] == []
