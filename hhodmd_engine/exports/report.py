"""One HTML file with everything in it: no script, and nothing to fetch."""

from base64 import b64encode
from pathlib import Path

from hhodmd_engine.exports.catalogue import Source
from hhodmd_engine.exports.markup import environment
from hhodmd_engine.figures import FIGURES, render, standard_figures

_SHOWN_AS_TABLE = "clusters"


def write(source: Source, path: Path) -> None:
    result, options = source.result, source.options.model_dump(exclude_none=True)
    figures = [
        (FIGURES[kind], b64encode(render(result, kind, dataset=source.dataset, dpi=150, **options)).decode())
        for kind in standard_figures(result.summary())
        if kind != _SHOWN_AS_TABLE
    ]
    page = environment().get_template("report.html").render(summary=result.summary(), figures=figures)
    path.write_text(page, encoding="utf-8")
