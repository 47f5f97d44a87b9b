"""The examples of the client's and the command's pages, as they are printed."""

from pathlib import Path

from hhodmd_engine import load
from tests.manual import blocks, run_python, run_shell


def test_the_clients_examples_run(client, flame_file):
    names = run_python("docs/client.md")
    names["early"].wait(60)
    assert names["final"].summary().spec.shape == [2, 4, 8, 100]
    assert load("result.npz").summary() == names["result"].summary()
    names["client"].close()


def test_the_commands_examples_run(client, flame_file):
    Path("analysis.toml").write_text(*blocks("docs/command.md", "toml"))
    printed = run_shell("".join([*blocks("docs/command.md", "sh"), "hhodmd run flame.npy --spec analysis.toml"]))
    assert all(Path(name).exists() for name in ("figure3.pdf", "probe.png", "result.mat", "sweep/sweep.csv"))
    assert "150 snapshots" in printed
