"""What a summary says of its file: the name, the checksum, the options, and what was left out."""

import hashlib
import json

import numpy as np
import xxhash

from hhodmd_engine import Description, analyze, read
from hhodmd_engine.readers import checksums, open_prepared, prepare
from tests.readers.helpers import upload
from tests.support import DT, wave


def labelled_table(path):
    rows = "".join(f"{step * DT},{step},{value},ok\n" for step, value in enumerate(wave()[0]))
    path.write_text(f"time,step,p,state\n{rows}")
    return path


def test_what_was_left_out_is_a_warning_and_a_note(tmp_path):
    dataset = upload(labelled_table(tmp_path / "rig.csv"))
    (warning,) = dataset.warnings
    assert "state" in warning
    assert warning in dataset.info().notes
    assert warning in analyze(dataset).summary().warnings


def test_a_dataset_stored_by_the_first_release_warns_too(tmp_path):
    prepare(labelled_table(tmp_path / "rig.csv"), Description(), tmp_path / "out", filename="rig.csv")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    del manifest["warnings"]
    dropped = "Columns that do not start with numbers were left out: state."
    manifest["notes"] = ["Read as a table.", dropped, "Columns that only keep count were left out: 'step'."]
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    assert open_prepared(tmp_path / "out").warnings == (dropped,)


def test_a_file_is_named_with_its_checksum_and_options(tmp_path, monkeypatch):
    np.save(path := tmp_path / "w.npy", wave())
    source = analyze(read(path, dt=DT, names=["p"])).summary().source
    assert (source.name, source.options) == ("w.npy", {"dt": DT, "names": ["p"]})
    assert source.checksum == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    monkeypatch.setattr(checksums, "_MOST_BYTES_FOR_SHA256", 100)
    assert read(path, dt=DT).source.checksum == f"xxh128:{xxhash.xxh128_hexdigest(path.read_bytes())}"


def test_a_file_that_changed_after_it_was_read_has_no_checksum(tmp_path):
    changed, gone = (read(labelled_table(tmp_path / name)) for name in ("a.csv", "b.csv"))
    (tmp_path / "a.csv").write_text("other")
    (tmp_path / "b.csv").unlink()
    assert (changed.source.checksum, gone.source.checksum) == (None, None)


def test_a_folders_checksum_follows_names_and_contents_but_not_its_place(tmp_path):
    def checksum(folder, **files):
        (tmp_path / folder).mkdir()
        for name, text in files.items():
            (tmp_path / folder / name).write_text(text)
        return checksums.Files.at(tmp_path / folder).checksum()

    first = checksum("first", a="1", b="2")
    assert checksum("moved", b="2", a="1") == first
    assert first not in (checksum("renamed", a="1", c="2"), checksum("edited", a="12", b=""))


def test_only_the_part_of_a_folder_that_key_names_is_hashed(tmp_path):
    (tmp_path / "probes").mkdir()
    labelled_table(tmp_path / "probes/a.csv")
    before = read(tmp_path, key="probes/a.csv").source.checksum
    labelled_table(tmp_path / "b.csv")
    assert read(tmp_path, key="probes/a.csv").source.checksum == before


def test_an_array_records_its_short_options_and_names_the_long_ones():
    source = analyze(wave(), times=DT * np.arange(200), weights=np.ones(32)).summary().source
    assert (source.name, source.checksum, source.omitted) == (None, None, ["times"])
    assert source.options == {"weights": [1.0] * 32}
