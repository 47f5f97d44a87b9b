"""What the readers' tests share."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest

from hhodmd_engine import Description, HhodmdError
from hhodmd_engine.readers import ReadLimits, open_prepared, prepare
from tests.support import DT

TIMES = 0.5 + DT * np.arange(12)


def numbers(*shape):
    """All different, so that any mix-up of axes shows."""
    return np.random.default_rng(0).normal(size=shape)


def upload(path, limits=None, **options):
    """As the server does it: the file loses its name, and nothing beside it may be read."""
    home = Path(mkdtemp(dir=path.parent, prefix=".home"))
    shutil.copyfile(path, home / "source")
    description = Description(**options)
    info = prepare(home / "source", description, home / "output", filename=path.name, limits=limits or ReadLimits())
    dataset = open_prepared(home / "output")
    assert dataset.info() == info
    return dataset


def refusal(reader, path, **options):
    with pytest.raises(HhodmdError) as caught:
        reader(path, **options)
    return caught.value


def packed(folder, target, kind="zip"):
    """A zip or tar of a folder, with the folder itself at the top."""
    return Path(shutil.make_archive(str(target / folder.name), kind, folder.parent, folder.name))


def cut_short(path, keep=0.7):
    content = path.read_bytes()
    path.write_bytes(content[: int(keep * len(content))])
    return path


def save_csv(path, columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in (columns, *rows)), encoding="utf-8")
    return path
