"""Figures of a result or a power study. They use no pyplot state, so they work without a screen."""

from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from rayising.core.errors import InputError
from rayising.core.result import Result
from rayising.fitting.fit import Fit
from rayising.inference.distance.result import Distance
from rayising.inference.network.result import Network
from rayising.plots.distance import distance_figure
from rayising.plots.fit import fit_figure
from rayising.plots.network import network_figure
from rayising.plots.result import result_figure
from rayising.plots.style import STYLE


def plot(subject: Any, *, kind: str = "auto", layout: Any = None) -> Figure:
    """Draw a test's result, a network, a fit, a distance or a power study.

    A result shows its statistics against their null distributions, where they were resampled, with their p-values and
    the witnesses' effects. A distance shows its intervals.
    A study shows power against sample size, and the
    distribution of p-values at the largest size, which under a true null stays on or below the diagonal. A fit shows
    draws from its model against the data: rates, pairs, triplets and the distribution of the sum.

    Parameters
    ----------
    subject
        A test's `Result`, a `Network`, a `Fit`, a `Distance`, a table from `power`, or
        a study job's run or its `results`.
    kind
        For a network: "graph", "intervals" for its edges with theirs, or "heatmap". "auto" is the graph up to 80 spins.
    layout
        For a network's graph: a network or a list of networks, whose layout and scale of widths it is to share, or a
        dict from each label to its (x, y).

    Returns
    -------
    matplotlib.figure.Figure
        A figure that needs no screen and is unknown to pyplot. Save it with `savefig`.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.chain(4, 0.5), 200, seed=0)
    >>> plot(ri.independence_test(x, seed=0)).savefig("result.png")
    """
    if isinstance(subject, Network):
        return network_figure(subject, kind, layout)
    if kind != "auto" or layout is not None:
        raise InputError("kind and layout are for networks. Leave them out.")
    if isinstance(subject, Fit):
        return fit_figure(subject)
    if isinstance(subject, Result):
        title = f"{subject.test} test: {subject.conclusion} (p = {subject.pvalue:.3g})"
        resampled = pa.table({}) if subject.null_distribution is None else subject.null_distribution
        null = {name: resampled[name].to_numpy() for name in resampled.column_names}
        return result_figure(subject.components, subject.witnesses, null, subject.alpha, title)
    if isinstance(subject, Distance):
        return distance_figure(subject.to_dict())
    table = getattr(subject, "results", subject)
    if not (isinstance(table, pa.Table) and {"power", "pvalues"} <= set(table.column_names)):
        raise InputError(
            "plot takes a test's result, a network, a fit, a distance or a power study's table, "
            f"not this {type(subject).__name__}."
        )
    return study_figure(table)


def _curves(table: pa.Table) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    curves: dict[str, list[dict[str, Any]]] = {}
    for row in table.to_pylist():
        curves.setdefault(row.get("name", ""), []).append(row)
    for name, rows in curves.items():
        yield name, sorted(rows, key=lambda row: row["n_samples"])


def study_figure(table: pa.Table) -> Figure:
    """Power against sample size, beside the distribution of the p-values at the largest size."""
    curves = list(_curves(table))
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 3.6 + 0.18 * len(curves)), layout="constrained")
        left, right = figure.subplots(1, 2)
        lines = []
        for index, (_, rows) in enumerate(curves):
            style: Any = {"color": f"C{index % 10}", "linestyle": ("-", "--", "-.", ":")[index // 10 % 4]}
            k, power, low, high = np.array(
                [[row[name] for row in rows] for name in ("n_samples", "power", "low", "high")]
            )
            lines.append(left.errorbar(k, power, [power - low, high - power], marker="o", markersize=3, **style))
            pvalues = np.sort([pvalue for pvalue in rows[-1]["pvalues"] if pvalue is not None])
            shares = np.append(np.arange(len(pvalues) + 1), len(pvalues)) / rows[-1]["replicates"]
            right.step(np.concatenate([[0], pvalues, [1]]), shares, where="post", **style)
        for alpha in set(table["alpha"].to_pylist()):
            left.axhline(alpha, color="black", linestyle=":", linewidth=1)
        left.set(
            title="Power, with 95% intervals",
            xlabel="samples",
            ylabel="share rejected",
            xscale="log",
            ylim=(-0.02, 1.02),
        )
        left.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        left.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        left.xaxis.set_minor_formatter(NullFormatter())
        right.plot([0, 1], [0, 1], color="black", linestyle=":", linewidth=1)
        right.set(title="P-values at the largest size", xlabel="level", ylabel="share at or below it")
        if "name" in table.column_names:
            figure.legend(lines, [name for name, _ in curves], loc="outside lower center", frameon=False)
    return figure
