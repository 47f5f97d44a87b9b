import gzip
import io
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hhodmd_engine import Description, HhodmdError, LimitError, read
from hhodmd_engine.readers import ReadLimits, prepare
from tests.readers.helpers import cut_short, numbers, packed, refusal, upload

DATA = numbers(40, 200)
KINDS = ["zip", "tar", "gztar", "bztar", "xztar"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run/__MACOSX").mkdir(parents=True)
    np.save(tmp_path / "run/u.npy", DATA)
    for name in ("README.txt", ".DS_Store", "__MACOSX/._u.npy"):
        (tmp_path / "run" / name).write_text("not data")
    return tmp_path / "run"


def tar_of(path, *members):
    """Each member is a name and its bytes, or a name, a link's type and its target."""
    with tarfile.open(path, "w") as archive:
        for name, *rest in members:
            member = tarfile.TarInfo(name)
            if len(rest) == 2:
                member.type, member.linkname = rest
            else:
                member.size = len(rest[0])
            archive.addfile(member, io.BytesIO(rest[0]))
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_one_file_among_clutter(tmp_path, folder, kind):
    archive = packed(folder, tmp_path, kind)
    for dataset in (read(archive, dt=1), upload(archive, dt=1)):
        assert_array_equal(dataset.values, [DATA])
    assert "truncated" in str(refusal(upload, cut_short(archive), dt=1))


def test_tar_cut_between_members(tmp_path):
    path = tar_of(tmp_path / "a.tar", *[(f"s{n}.csv", b"p\n1\n2\n") for n in range(5)])
    path.write_bytes(path.read_bytes()[:4096])
    assert "truncated" in str(refusal(upload, path, dt=1))


def test_key_picks_a_file_and_then_an_array(tmp_path, folder):
    np.savez(folder / "more.npz", a=DATA, b=-DATA)
    archive = packed(folder, tmp_path)
    assert "run/more.npz, run/u.npy" in str(refusal(upload, archive, dt=1))
    assert_array_equal(upload(archive, dt=1, key="more.npz:b").field("b"), -DATA)


@pytest.mark.parametrize("name", ["../escaped", "{home}/escaped", "a/../../escaped", "..\\escaped", "C:\\escaped"])
def test_members_cannot_leave(tmp_path, name):
    name = name.format(home=tmp_path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "1")
    for path in (tmp_path / "a.zip", tar_of(tmp_path / "a.tar", (name, b"1"))):
        assert "outside the upload" in str(refusal(upload, path, dt=1))
    assert not list(tmp_path.rglob("*escaped"))


def test_links_cannot_leave(tmp_path, folder):
    secret = str(folder / "u.npy")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        link = zipfile.ZipInfo("u.h5")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, secret)
    archives = [
        tmp_path / "a.zip",
        tar_of(tmp_path / "soft.tar", ("u.npy", tarfile.SYMTYPE, secret)),
        tar_of(tmp_path / "hard.tar", ("u.npy", tarfile.LNKTYPE, secret)),
        tar_of(tmp_path / "chain.tar", ("a", tarfile.SYMTYPE, "."), ("b", tarfile.SYMTYPE, "a/..")),
        tar_of(tmp_path / "through.tar", ("a", tarfile.SYMTYPE, str(folder)), ("a/escaped", b"1")),
        tar_of(tmp_path / "twice.tar", ("a", tarfile.SYMTYPE, str(folder)), ("a/escaped", tarfile.SYMTYPE, "x")),
    ]
    for path in archives:
        assert "outside the upload" in str(refusal(upload, path, dt=1))
    assert not (folder / "escaped").is_symlink() and not (folder / "escaped").exists()


def test_link_within_an_archive_is_kept(tmp_path, folder):
    members = [("store/blob", (folder / "u.npy").read_bytes()), ("run/u.npy", tarfile.LNKTYPE, "store/blob")]
    assert_array_equal(upload(tar_of(tmp_path / "a.tar", *members), dt=1).values, [DATA])


def test_imported_folder_cannot_link_outside(tmp_path, folder):
    (imported := tmp_path / "imported").mkdir()
    (imported / "u.npy").symlink_to(folder / "u.npy")
    with pytest.raises(HhodmdError, match="outside"):
        prepare(imported, Description(dt=1), tmp_path / "a/out", filename="imported")
    assert_array_equal(read(imported, dt=1).values, [DATA])


def test_expansion_is_limited_and_leaves_nothing(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(2**22)) * 40)
    np.savez_compressed(tmp_path / "a.npz", np.broadcast_to(0.0, (5000, 4000)))
    for name in ("a.gz", "a.npz"):
        assert "the limit is 200 times" in str(refusal(upload, tmp_path / name, dt=1))
    assert not list(tmp_path.glob(".home*/output/*"))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("limits", [ReadLimits(max_members=3), ReadLimits(max_bytes=10_000)])
def test_size_and_member_limits(tmp_path, folder, kind, limits):
    assert isinstance(refusal(upload, packed(folder, tmp_path, kind), dt=1, limits=limits), LimitError)


def test_nesting_is_limited(tmp_path, folder):
    (tmp_path / "a.gz").write_bytes(gzip.compress(gzip.compress(packed(folder, tmp_path).read_bytes())))
    for path in (tmp_path / "a.gz", tar_of(tmp_path / "a.tar", ("a/" * 50 + "u.csv", b"1"))):
        assert isinstance(refusal(upload, path, dt=1), LimitError)


def test_workbook_of_another_kind_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", "")
    assert "Save it as .xlsx" in str(refusal(upload, tmp_path / "a.xlsb"))


def test_progress_rises_and_can_stop_the_conversion(tmp_path):
    class Stop(Exception):
        pass

    def progress(stage, share):
        assert (stage, share) == ("converting", 1)
        raise Stop

    np.savez(tmp_path / "a.npz", DATA)
    with pytest.raises(Stop):
        prepare(tmp_path / "a.npz", Description(dt=1), tmp_path / "out", filename="", progress=progress)
    assert not list((tmp_path / "out").iterdir())


@given(save=st.sampled_from([np.save, np.savez, np.savez_compressed]), data=st.data())
def test_a_damaged_byte_never_escapes_as_another_kind_of_error(tmp_path_factory, save, data):
    save(file := io.BytesIO(), DATA[:2, :5])
    content = bytearray(file.getvalue())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (path := tmp_path_factory.mktemp("damaged") / "a").write_bytes(content)
    try:
        assert upload(path, dt=1).values.size <= 10
    except HhodmdError as error:
        assert str(path.parent) not in str(error)
