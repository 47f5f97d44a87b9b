"""The overview as HTML, which notebooks show."""

from collections.abc import Iterable, Mapping
from html import escape

from hhodmd_engine.schema.description import DatasetInfo
from hhodmd_engine.schema.display import as_html
from hhodmd_engine.schema.summary import Summary
from hhodmd_engine.text.overview import Table, dataset_facts, summary_facts, summary_tables


@as_html.register
def _dataset_html(info: DatasetInfo) -> str:
    return html(dataset_facts(info), notes=info.notes)


@as_html.register
def _summary_html(summary: Summary) -> str:
    warnings = (f"Warning: {warning}" for warning in summary.warnings)
    return html(summary_facts(summary), summary_tables(summary), warnings)


def html(facts: Mapping[str, str], tables: Iterable[Table] = (), notes: Iterable[str] = ()) -> str:
    parts = ["<table>", *(f"<tr>{_cells('th', [key])}{_cells('td', [text])}</tr>" for key, text in facts.items())]
    parts.append("</table>")
    for table in tables:
        parts.append(f"<h4>{escape(table.title)}</h4><table><tr>{_cells('th', table.header)}</tr>")
        parts += [f"<tr>{_cells('td', row)}</tr>" for row in table.rows]
        parts.append(f"</table><p><small>{escape(table.caption)}</small></p>")
    parts += [f"<p>{escape(note)}</p>" for note in notes]
    # The classes keep MathJax from typesetting names that hold dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in texts)
