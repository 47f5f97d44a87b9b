"""Round trips through the query's and the download's own encodings, and the manual's examples."""

import asyncio
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from starlette.datastructures import QueryParams

from hhodmd_engine import Description
from hhodmd_service import arrays
from hhodmd_service.query import description_from
from hhodmd_store.problems import KINDS
from tests.server.conftest import pair
from tests.server.running import environment
from tests.support import ROOT, require

MANUAL = (ROOT / "docs" / "api.md").read_text()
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
)
def test_an_array_survives_the_stream_whatever_the_block(values, block):
    download = arrays.Download(
        variable="u", what="test", shape=values.shape, stretch=lambda part: values[..., part], labels={}, block=block
    )

    async def body():
        return b"".join([chunk async for chunk in download.response("npz").body_iterator])

    np.testing.assert_array_equal(np.load(io.BytesIO(asyncio.run(body())))["values"], values, strict=True)


def test_the_manuals_examples_run(server, tmp_path):
    np.save(tmp_path / "flame.npy", pair())
    for step in range(3):
        pair()[..., step].tofile(tmp_path / f"step{step}.bin")
    variables = environment(data_dir=server.data_dir, url=server.url, api_key=server.key)
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"

    def run(language, *interpreter):
        script = "\n".join(re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL))
        script = script.replace("http://127.0.0.1:8765", server.url)
        return subprocess.check_output([*interpreter, script], cwd=tmp_path, env=variables, text=True, timeout=120)

    require(shutil.which("curl"), "curl")
    printed = run("sh", "bash", "-eo", "pipefail", "-c")
    assert '"status":"ready"' in printed and '"status":"succeeded"' in printed
    assert np.load(tmp_path / "modes.npz")["values"].shape[0] == 32
    assert run("python", sys.executable, "-c") == "[2, 32, 200]\n"


def test_the_manual_lists_every_kind_of_problem():
    assert [kind for kind in KINDS if f"`{kind}`" not in MANUAL] == []
