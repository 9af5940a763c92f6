"""The tables that a job keeps of a step."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rayising.inference.network.result import Network
from rayising.inference.network.text import describe

_LABEL_COLUMNS = ("u", "v", "spin", "merged_into")


def named(name: str, tables: Mapping[str, pa.Table | None]) -> dict[str, pa.Table]:
    """The tables that there are, behind a column with the step's name. Labels become text, so that steps stack."""
    found = {}
    for kind, table in tables.items():
        if table is not None:
            columns = {title: table[title] for title in table.column_names}
            columns |= {title: table[title].cast(pa.string()) for title in _LABEL_COLUMNS if title in columns}
            found[kind] = pa.table({"name": pa.repeat(name, len(table))} | columns)
    return found


def analysis_tables(analysis: str, answer: Any) -> tuple[dict[str, pa.Table], str]:
    """For an analysis that is not a test, its tables by kind, with one row of `results`, and lines for the user."""
    if isinstance(answer, Network):
        tables = {"pairs": answer.edges, "nodes": answer.nodes}
        notes = answer.notes
        details = {name: value for name, value in answer.to_dict().items() if name not in ("notes", "edges", "nodes")}
        text = describe(answer, top=5).partition(": ")[2]
    elif isinstance(answer, pa.Table):
        tables = {"pairs": answer}
        notes = (answer.schema.metadata or {}).get(b"notes", b"").decode().splitlines()
        details = {}
        text = "\n  note: ".join([f"{answer.num_rows:,} rows", *notes])
    else:
        tables = {"pairs": answer.to_arrow()}
        notes = answer.notes
        details = {"method": answer.method, "n_samples": answer.n_samples}
        text = str(answer)
    return tables | {"results": result_row(analysis, text, notes, details)}, text


def result_row(analysis: str, text: str, notes: Iterable[str], details: dict[str, Any]) -> pa.Table:
    """For a step with no p-value. The first line of `text` is its conclusion."""
    return pa.table(
        {
            "test": [analysis],
            "conclusion": [text.partition("\n")[0]],
            "notes": pa.array([list(notes)], pa.list_(pa.string())),
            "details": [json.dumps(details)],
        }
    )
