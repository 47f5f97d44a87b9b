"""--spec summary.json repeats an analysis, here or on a server."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.client.flames import FLAGS, flame
from tests.support import DT, wave


def summary_of(hhodmd, *arguments):
    outcome = hhodmd(*arguments, "--json", "--quiet")
    Path("summary.json").write_text(outcome.out)
    return json.loads(outcome.out), outcome.err


@pytest.mark.parametrize("command", [["run"], ["submit", "--wait"]])
def test_a_summary_repeats_its_analysis(hhodmd, client, flame_file, command):
    first, _ = summary_of(hhodmd, *command, flame_file, *FLAGS, "--snapshots", "10:")
    assert first["source"]["name"] == "flame.npy"
    assert first["source"]["checksum"] == f"sha256:{hashlib.sha256(flame_file.read_bytes()).hexdigest()}"
    again, told = summary_of(hhodmd, *command, flame_file, "--spec", "summary.json")
    assert (again["spec"], again["source"]) == (first["spec"], first["source"])
    assert "checksum" not in told
    np.save(flame_file, 2 * flame())
    changed, told = summary_of(hhodmd, *command, flame_file, "--spec", "summary.json", "--dt", 2, "--d", 3)
    assert (changed["spec"]["dt"], changed["spec"]["d"]) == (2, 3)
    assert "checksum differs" in told


def test_long_options_are_asked_for_and_old_summaries_serve(hhodmd):
    np.save("w.npy", wave())
    np.savetxt("times.txt", DT * np.arange(200))
    first, _ = summary_of(hhodmd, "run", "w.npy", "--times", "@times.txt", "--d", 4)
    assert "--times @times.txt" in hhodmd("run", "w.npy", "--spec", "summary.json", code=2).err
    del first["source"]
    Path("summary.json").write_text(json.dumps(first))
    assert summary_of(hhodmd, "run", "w.npy", "--spec", "summary.json", "--dt", DT)[0]["spec"]["d"] == 4


def test_a_folder_that_was_uploaded_is_known_again(hhodmd, client):
    Path("run").mkdir()
    np.save("run/w.npy", wave())
    summary_of(hhodmd, "submit", "run", "--dt", DT, "--wait")
    assert "checksum" not in summary_of(hhodmd, "run", "run", "--spec", "summary.json")[1]


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_an_import_by_path_has_a_checksum_and_shows_no_path(hhodmd, client, imports, save):
    with (path := imports / save.__name__).open("wb") as file:
        save(file, wave())
    dataset = client.import_path(path, dt=DT)
    summary, _ = summary_of(hhodmd, "submit", dataset.id, "--wait")
    assert summary["source"]["checksum"] == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    assert str(imports) not in json.dumps(summary)
    assert summary_of(hhodmd, "submit", dataset.id, "--wait", "--spec", "summary.json")[0]["spec"] == summary["spec"]
    assert "checksum" not in summary_of(hhodmd, "run", shutil.copy(path, "copy"), "--spec", "summary.json")[1]
