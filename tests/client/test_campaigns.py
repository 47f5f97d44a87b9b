"""A campaign through the client and the command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from hhodmd import Spec, SpecError
from hhodmd.cli.failure import ExitCode
from hhodmd_store.labels import parse_parameters
from tests.client.flames import OPTIONS, flame
from tests.support import wave


def test_the_client_tags_finds_and_tabulates(client):
    dataset = client.upload(flame(), dt=1e-3, names=["T", "OH"])
    first = dataset.submit(tags="wake", parameters={"Re": np.int64(66), "phi": np.float32(0.5)})
    second = client.submit(flame(), tags=("wake", "2d"), label="Second", **OPTIONS)
    first.wait(60), second.wait(60)
    assert client.tags() == {"2d": 1, "wake": 2}
    assert [job.id for job in client.jobs(tag="wake", search="re=66")] == [first.id]
    assert [run.frequency for run in client.table("wake").items] == pytest.approx([10, 10])
    assert repr(client.table("wake").items[0].parameters) == "{'Re': 66, 'phi': 0.5}"
    changed = second.update(label="", parameters={"Re": 70}).document
    assert (changed.name, changed.tags, changed.parameters) == (None, ["wake", "2d"], {"Re": 70})
    assert client.save_table(["wake", "2d"], ".").read_text(encoding="utf-8-sig").count("\n") == 2


def test_wrong_labels_are_refused_before_anything_is_sent(client):
    for wrong in ({"tags": 5}, {"tags": [""]}, {"parameters": {"Re": None}}, {"parameters": ["Re=66"]}):
        with pytest.raises(SpecError) as refusal:
            client.submit("absent.npy", **wrong)
        assert refusal.value.field in wrong


def test_the_client_changes_or_replaces_a_spec(client):
    job = client.submit(flame(), refine=False, label="paper", **OPTIONS)
    changed = job.rerun(d=np.int64(7), reduction="svd", snapshots=slice(0, 100), tags="again")
    spec = changed.summary(60).spec
    assert (spec.d, spec.refine, spec.reduction, spec.shape[-1]) == (7, False, "svd", 100)
    assert (changed.document.name, changed.document.tags) == ("paper", ["again"])
    assert job.rerun(Spec(d=3)).document.spec.refine
    with pytest.raises(SpecError, match="already described"):
        job.rerun(dt=2)


def test_a_campaign_from_the_command(client, hhodmd):
    for reynolds in (60, 90):
        np.save("wake.npy", wave(frequency=reynolds / 3))
        hhodmd("submit", "wake.npy", "--dt", "1e-3", "--tag", "wake", "--parameter", f"Re={reynolds}", "--wait")
    rows = json.loads(hhodmd("table", "--tag", "wake", "--json").out)["items"]
    assert [(row["parameters"]["Re"], round(row["frequency"])) for row in rows] == [(60, 20), (90, 30)]
    assert "30.0000" in hhodmd("table", "--tag", "wake").out
    hhodmd("table", "--tag", "wake", "-o", "wake.csv")
    assert [row["Re"] for row in csv.DictReader(Path("wake.csv").read_text("utf-8-sig").splitlines())] == ["60", "90"]
    assert "hhodmd tags" in hhodmd("table", "--tag", "wak").out

    first, second = (row["job"] for row in rows)
    hhodmd("edit", first, second, "--tag", "2d", "--parameter", "mesh=fine")
    hhodmd("edit", first, "--label", "Slow", "--untag", "wake", "--unset", "Re")
    assert "has no tag 'wake'" in hhodmd("edit", second, first, "--untag", "wake", code=ExitCode.OPTION).err
    assert json.loads(hhodmd("tags", "--json").out) == {"2d": 2, "wake": 1}
    listed = hhodmd("jobs", "--search", "slow", "--tag", "2d").out
    assert "2d, mesh=fine" in listed and second not in listed

    again = client.job(hhodmd("rerun", second, "--d", "4", "--snapshots", "0:150", "--parameter", "Re=91").out.strip())
    assert (again.summary(60).spec.d, again.document.parameters) == (4, {"Re": 91, "mesh": "fine"})
    hhodmd("delete", again.document.dataset)
    assert "was deleted" in hhodmd("rerun", second, code=ExitCode.CONFLICT).err


def test_the_table_tells_owners_and_namesakes_apart(server, client, hhodmd, monkeypatch):
    np.save("wake.npy", wave())
    submit = ("submit", "wake.npy", "--dt", "1e-3", "--d", "2,", "--names", "u,", "--tag", "mixed, ")
    own = hhodmd(*submit).out.strip()
    alone = hhodmd("table", "--tag", "mixed").out
    assert "wake.npy" in alone and "Owner" not in alone and own not in alone.partition("Runs without")[0]
    monkeypatch.setenv("HHODMD_API_KEY", server.new_key("colleague"))
    theirs = hhodmd(*submit).out.strip()
    client.job(own).share()
    runs = hhodmd("table", "--tag", "mixed").out.partition("Runs without")[0]
    assert own in runs and theirs in runs and "Owner" in runs and runs.count("colleague") == 1
    client.job(own).share(False)


def test_a_parameter_is_a_number_if_it_reads_as_one():
    texts = ["a=66", "b = -1e-3", "c=fine", 'd="66"', "e=nan", "f=1_2", "g=x=y", "h=1e999"]
    expected = {"a": 66, "b": -1e-3, "c": "fine", "d": "66", "e": "nan", "f": "1_2", "g": "x=y", "h": "1e999"}
    assert repr(parse_parameters(texts)) == repr(expected)
    for wrong in (["Re"], ["=1"], ["Re="], ["Re=1", "Re=2"]):
        with pytest.raises(SpecError):
            parse_parameters(wrong)


def test_a_shared_job_runs_again_in_private_unless_asked(hhodmd, client, job):
    job.share()
    again = [job.rerun(), job.rerun(shared=True)]
    again += [client.job(hhodmd("rerun", job.id, *options).out.strip()) for options in ((), ("--shared",))]
    assert [each.document.shared for each in again] == [False, True, False, True]
    for each in (job, *again):
        each.cancel().delete()
