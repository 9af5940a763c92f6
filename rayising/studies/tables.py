"""The tables that a job keeps of a step."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rayising.core.result import Result
from rayising.inference.distance.result import Distance
from rayising.inference.network.result import Network
from rayising.inference.network.text import describe

_LABEL_COLUMNS = ("u", "v", "w", "spin", "merged_into")
_RESAMPLES_KEPT = 10_000


def named(name: str, tables: Mapping[str, pa.Table | None]) -> dict[str, pa.Table]:
    """The tables that there are, behind a column with the step's name. Labels become text, so that steps stack."""
    found = {}
    for kind, table in tables.items():
        if table is not None:
            columns = {title: table[title] for title in table.column_names}
            columns |= {title: table[title].cast(pa.string()) for title in _LABEL_COLUMNS if title in columns}
            found[kind] = pa.table({"name": pa.repeat(name, len(table))} | columns)
    return found


def answer_tables(analysis: str, answer: Any, form: str = "spin") -> tuple[dict[str, pa.Table | None], str]:
    """Any analysis's tables by kind, with one row of `results`, and lines for the user. `form` is for a fit."""
    tables: dict[str, pa.Table | None]
    if isinstance(answer, Result):
        tables = {
            "results": answer.to_arrow(),
            "witnesses": answer.witnesses,
            "components": answer.components.rename_columns({"name": "component"}),
            "hypotheses": answer.hypotheses,
            "null_distributions": _stacked(answer.null_distribution),
        }
        return tables, str(answer).partition(": ")[2]
    if isinstance(answer, Network):
        tables = {"pairs": answer.edges, "nodes": answer.nodes}
        notes = answer.notes
        details = {name: value for name, value in answer.to_dict().items() if name not in ("notes", "edges", "nodes")}
        text = describe(answer, top=5).partition(": ")[2]
    elif isinstance(answer, Distance):
        tables = {"pairs": answer.lacking}
        notes = answer.notes
        details = {name: value for name, value in answer.to_dict().items() if name not in ("lacking", "notes")}
        text = str(answer).partition(": ")[2]
    elif isinstance(answer, pa.Table):
        metadata = answer.schema.metadata or {}
        tables = {"pairs": answer}
        notes = metadata.get(b"notes", b"").decode().splitlines()
        details = {}
        text = "\n  note: ".join([f"{int(metadata.get(b'n_pairs', answer.num_rows)):,} rows", *notes])
    else:
        strata = [None if name is None else str(name) for name in answer.check["stratum"].to_pylist()]
        check = answer.check.drop_columns("stratum").append_column("stratum", pa.array(strata, pa.string()))
        tables = {"pairs": answer.to_arrow(form), "checks": check}
        notes = answer.notes
        details = {"method": answer.method, "n_samples": answer.n_samples, "form": form}
        text = str(answer)
    return tables | {"results": result_row(analysis, text, notes, details)}, text


def _stacked(null: pa.Table | None) -> pa.Table | None:
    """A null distribution as (component, value), so that tests with different statistics stack."""
    if null is None:
        return None
    kept = null.slice(0, _RESAMPLES_KEPT)
    parts = [pa.table({"component": pa.repeat(name, len(kept)), "value": kept[name]}) for name in kept.column_names]
    return pa.concat_tables(parts)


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
