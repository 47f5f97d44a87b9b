"""The examples of the client's and the command's pages, as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from hhodmd_engine import load
from tests.support import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_clients_examples_run(client, flame_file):
    names = {}
    for block in blocks("client.md", "python"):
        exec(block, names)
    names["early"].wait(60)
    assert names["final"].summary().spec.shape == [2, 4, 8, 100]
    assert load("result.npz").summary() == names["result"].summary()
    names["client"].close()


def test_the_commands_examples_run(client, flame_file):
    Path("analysis.toml").write_text(*blocks("command.md", "toml"))
    script = "".join([*blocks("command.md", "sh"), "hhodmd run flame.npy --spec analysis.toml"])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(Path(name).exists() for name in ("figure3.pdf", "probe.png", "result.mat", "sweep/sweep.csv"))
    assert "150 snapshots" in done.stdout
