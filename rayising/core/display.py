"""Numbers and tables as HTML, for notebooks and reports. All text is escaped."""

from collections.abc import Iterable, Mapping
from html import escape

import pyarrow as pa

from rayising.core.errors import printable

ROWS_SHOWN = 20


def cell_text(value: object) -> str:
    """A float to three digits, a count with commas, and nothing for a null."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3g}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def html_table(title: str, table: pa.Table) -> str:
    """The table's first rows, without its empty columns. An empty table gives nothing."""
    filled = [name for name in table.column_names if table[name].null_count < len(table)]
    if not filled:
        return ""
    if len(table) > ROWS_SHOWN:
        title += f" (the first {ROWS_SHOWN})"
    rows = ["".join(f"<th>{escape(name)}</th>" for name in filled)]
    for row in table.select(filled).slice(0, ROWS_SHOWN).to_pylist():
        rows.append("".join(f"<td>{escape(cell_text(value))}</td>" for value in row.values()))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table><caption style="text-align: left; white-space: nowrap">{escape(title)}</caption>{body}</table>'


def html_summary(lines: list[str], tables: Mapping[str, pa.Table | None], notes: Iterable[str]) -> str:
    """A notebook's view of a result: the first line in bold, the others, the tables by title, and the notes."""
    headline, *facts = (escape(printable(line.strip())) for line in lines)
    parts = [f"<p><strong>{headline}</strong><br>{'<br>'.join(facts)}</p>"]
    parts += [html_table(title, table) for title, table in tables.items() if table is not None]
    parts += [f"<p><small>Note: {escape(printable(note))}</small></p>" for note in notes]
    # These classes stop a notebook from reading the dollar signs of a label as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
