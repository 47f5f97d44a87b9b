import re

import numpy as np

from hhodmd_engine.exports import EXPORTS
from hhodmd_engine.figures import FIGURES, FigureOptions
from tests.figures.cases import plane
from tests.manual import run_python
from tests.support import ROOT

PAGE = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")


def test_the_tables_list_every_figure_option_and_export():
    assert re.findall(r"^\| `([\w.-]+)` \|", PAGE, re.MULTILINE) == [*FIGURES, *FigureOptions.model_fields, *EXPORTS]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("flame.npy", plane())
    run_python("docs/figures.md")
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert {"figures/modes.pdf", "figures/report.html", "flicker.gif", "spectrum.pdf"} <= written
