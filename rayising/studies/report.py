"""One self-contained HTML page for a run folder."""

import base64
import io
import json
from dataclasses import replace
from importlib import resources
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from rayising.core.errors import without_secrets
from rayising.io.paths import locate
from rayising.plots.figures import result_figure, study_figure
from rayising.plots.history import history_figure
from rayising.studies.runs import Run

_CURVES_A_FIGURE = 8
_WITNESSES_SHOWN = 10
_PAIRS_SHOWN = 20


def write_report(run: Run, folder: str, output: str | None) -> str:
    """Write the page to `output`, or else into the run's folder, and say where it is."""
    file = locate(output or folder)
    if output is None:
        file = replace(file / "report.html", name=f"{without_secrets(folder).rstrip('/')}/report.html")
    file.ending(".html", ".htm")
    page = render(run).encode()
    with file.writing() as stream:
        stream.write(page)
    return without_secrets(file.name)


def render(run: Run) -> str:
    """The page. Every text of the user's is escaped, and nothing is fetched."""
    results = run.results
    tests = []
    analyses = []
    figures = []
    if "power" in results.column_names:
        names = pc.unique(results["name"])
        for start in range(0, len(names), _CURVES_A_FIGURE):
            figures.append(
                _image(study_figure(results.filter(pc.is_in(results["name"], names[start:][:_CURVES_A_FIGURE]))))
            )
    else:
        for row in results.to_pylist():
            if row.get("pvalue") is None:
                history = _of(run.history, row["name"])
                figure = _image(history_figure(history)) if len(history) else None
                analyses.append(row | _first_pairs(_of(run.pairs, row["name"])) | {"figure": figure})
                continue
            components, witnesses = (_of(table, row["name"]) for table in (run.components, run.witnesses))
            shown = {
                "witnesses": witnesses.slice(0, _WITNESSES_SHOWN).to_pylist(),
                "details": json.loads(row["details"]),
            }
            tests.append(row | shown | {"figure": _image(result_figure(components, witnesses, row["alpha"]))})
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = _number
    page = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    studies = results.to_pylist() if figures else []
    manifest = json.dumps(run.manifest, indent=2, ensure_ascii=False)
    return page.render(
        finished=run.finished, tests=tests, analyses=analyses, figures=figures, studies=studies, manifest=manifest
    )


def _first_pairs(pairs: pa.Table) -> dict[str, Any]:
    """The first rows, without the columns that only other steps have."""
    filled = [name for name in pairs.column_names if pairs[name].null_count < len(pairs)]
    return {"n_pairs": len(pairs), "pairs": pairs.select(filled).slice(0, _PAIRS_SHOWN).to_pylist()}


def _of(table: pa.Table, name: str) -> pa.Table:
    return table.filter(pc.equal(table["name"], name)).drop_columns("name")


def _image(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
