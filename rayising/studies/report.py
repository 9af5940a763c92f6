"""One self-contained HTML page for a run folder, or for the answer of one command."""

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

from rayising.core.display import cell_text, html_table
from rayising.core.errors import without_secrets
from rayising.fitting.fit import largest_values
from rayising.io.paths import locate
from rayising.plots.distance import distance_figure, tolerance_figure
from rayising.plots.figures import study_figure
from rayising.plots.fit import check_figure
from rayising.plots.history import history_figure
from rayising.plots.network import draw_network
from rayising.plots.result import result_figure
from rayising.plots.stored import StoredNetwork
from rayising.studies.runs import Run

ENDINGS = (".html", ".htm")
_CURVES_A_FIGURE = 8
_TITLES_OF_PAIRS = {
    "network": "Edges",
    "distance": "Couplings that the model lacks",
    "monitor": "What has moved most",
}


def write_report(run: Run, folder: str, output: str | None) -> str:
    """Write the page to `output`, or else into the run's folder, and say where it is."""
    file = locate(output or folder)
    if output is None:
        file = replace(file / "report.html", name=f"{without_secrets(folder).rstrip('/')}/report.html")
    file.ending(*ENDINGS)
    page = render(run).encode()
    with file.writing() as stream:
        stream.write(page)
    return without_secrets(file.name)


def render(run: Run) -> str:
    """The page. Every text of the user's is escaped, and nothing is fetched."""
    results = run.results
    steps = []
    studies = []
    figures = []
    if "power" in results.column_names:
        studies = results.to_pylist()
        names = pc.unique(results["name"])
        for start in range(0, len(names), _CURVES_A_FIGURE):
            figures.append(study_figure(results.filter(pc.is_in(results["name"], names[start:][:_CURVES_A_FIGURE]))))
    else:
        steps = [_step(run, row) for row in results.to_pylist()]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": cell_text, "image": _image}
    environment.globals["html_table"] = html_table
    page = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    manifest = json.dumps(run.manifest, indent=2, ensure_ascii=False)
    return page.render(finished=run.finished, steps=steps, figures=figures, studies=studies, manifest=manifest)


def _step(run: Run, row: dict[str, Any]) -> dict[str, Any]:
    """A row of `results`, with its figures by description and its tables by title."""
    row = row | {"details": json.loads(row["details"]), "is_test": row.get("pvalue") is not None}
    if row["is_test"]:
        witnesses = _of(run.witnesses, row["name"])
        return row | {"figures": _test_figures(run, row), "tables": {"Witnesses, with adjusted p-values": witnesses}}
    return row | {"figures": _analysis_figures(run, row), "tables": _analysis_tables(run, row)}


def _analysis_tables(run: Run, row: dict[str, Any]) -> dict[str, pa.Table]:
    details = row["details"]
    pairs = _of(run.pairs, row["name"])
    if row["test"] == "fitting":
        return largest_values(pairs, details.get("form", "spin"))
    tables = {_TITLES_OF_PAIRS.get(row["test"], "Pairs"): pairs}
    nodes = _of(run.nodes, row["name"])
    if details.get("against") is None:
        return tables | {"Spins": nodes}
    overall = pa.Table.from_pylist(details.get("overall") or [])
    return tables | {
        "Differences in fields, clearest first": nodes.sort_by("pvalue"),
        "The networks as a whole": overall,
    }


def _test_figures(run: Run, row: dict[str, Any]) -> dict[str, Figure]:
    details = row["details"]
    figures = {}
    if details.get("tolerance") is not None and row["effect"] is not None:
        distance = {"estimate": row["effect"], "low": details["distance_low"], "high": details["distance_high"]}
        figures["The distance beside the tolerance"] = tolerance_figure(distance, details["tolerance"])
    components = _of(run.components, row["name"]).rename_columns({"component": "name"})
    witnesses = _of(run.witnesses, row["name"])
    resampled = _of(run.null_distributions, row["name"]).group_by("component").aggregate([("value", "list")])
    null = {name.as_py(): values.values.to_numpy() for name, values in zip(*resampled.columns, strict=True)}
    figures["The statistics and the witnesses"] = result_figure(components, witnesses, null, row["alpha"])
    return figures


def _analysis_figures(run: Run, row: dict[str, Any]) -> dict[str, Figure]:
    name = row["name"]
    details = row["details"]
    if len(history := _of(run.history, name)):
        return {"The distance from the model and the evidence of a change, tick by tick": history_figure(history)}
    if len(check := _of(run.checks, name)):
        return {"Draws from the model against the data": check_figure(check)}
    if row["test"] == "distance":
        return {"The distance and the errors, with their intervals": distance_figure(details)}
    if row["test"] == "network" and len(edges := _of(run.pairs, name)):
        edges = edges.select(["u", "v", "coupling", "low", "high"])
        network = StoredNetwork(edges, _of(run.nodes, name), details["alpha"], details["form"], details["against"])
        return {
            "The network": draw_network(network, "auto"),
            "The edges, with their intervals": draw_network(network, "intervals"),
        }
    return {}


def _of(table: pa.Table, name: str) -> pa.Table:
    return table.filter(pc.equal(table["name"], name)).drop_columns("name")


def _image(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
