"""The figure of a test: its statistics against their null distributions, and its witnesses."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rayising.arrays import Floats
from rayising.plots.style import INK, PLAIN, SIGNIFICANT, STYLE, short

_MAX_HISTOGRAMS = 3
_MAX_WITNESSES = 12


def result_figure(
    components: pa.Table, witnesses: pa.Table, null: Mapping[str, Floats], alpha: float, title: str = ""
) -> Figure:
    """`components` has (name, statistic, pvalue), the decisive one first, and `null` their resampled values by name.

    Statistics that were not resampled have no null distribution to draw, so their p-values stand in.
    """
    statistics = components.to_pylist()
    resampled = [row for row in statistics if np.isfinite(null.get(row["name"], [])).any()][:_MAX_HISTOGRAMS]
    blamed = witnesses.slice(0, _MAX_WITNESSES).to_pylist()
    lists_height = 1.2 + 0.2 * max(len(statistics), len(blamed), 2)
    heights = [2.3, lists_height] if resampled else [lists_height]
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, sum(heights)), layout="constrained")
        bands = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        if title:
            figure.suptitle(title)
        lists = bands[-1].subplots(1, 2 if blamed else 1, squeeze=False)[0]
        _pvalues(lists[0], statistics, alpha)
        if blamed:
            _witnesses(lists[1], blamed, alpha)
        if resampled:
            for axes, row in zip(bands[0].subplots(1, len(resampled), squeeze=False)[0], resampled, strict=True):
                _against_null(axes, row, null[row["name"]], alpha)
    return figure


def _colour(pvalue: float | None, alpha: float) -> str:
    return SIGNIFICANT if pvalue is not None and pvalue <= alpha else INK


def _against_null(axes: Axes, row: dict[str, Any], values: Floats, alpha: float) -> None:
    """A statistic so far out that it would flatten the histogram is an arrow at the edge."""
    values = values[np.isfinite(values)]
    span = float(np.ptp(values))
    if span <= 1e-9 * abs(values).max():  # Too narrow to cut into bins.
        span = max(abs(values).max(), 1.0)
    axes.hist(values, 30, range=(values.min(), values.min() + 1.001 * span), color=PLAIN)
    place = np.clip(row["statistic"], values.min() - span, values.max() + span)
    colour = _colour(row["pvalue"], alpha)
    if place == row["statistic"]:
        axes.axvline(place, color=colour)
    else:
        arrow = ">" if row["statistic"] > place else "<"
        axes.plot(place, 0.1, arrow, color=colour, transform=axes.get_xaxis_transform())
    axes.set_title(f"{row['name']}: {row['statistic']:.3g} in the data", color=colour)
    axes.set(xlabel=f"grey: {len(values):,} resamples under the null", yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.spines["left"].set_visible(False)


def _dots(axes: Axes, names: list[str], values: list[float], colours: list[str]) -> None:
    axes.scatter(values, range(len(names)), 22, colours, zorder=3, clip_on=False)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", color="#eef2f6")


def _pvalues(axes: Axes, rows: list[dict[str, Any]], alpha: float) -> None:
    names = [f"{row['name']}, p = {row['pvalue']:.2g}" for row in rows]
    sizes = [-np.log10(row["pvalue"]) for row in rows]
    _dots(axes, names, sizes, [_colour(row["pvalue"], alpha) for row in rows])
    axes.axvline(-np.log10(alpha), color="black", linestyle=":", linewidth=1)
    axes.set(title="Each statistic on its own", xlabel=f"-log10 p (dotted: {alpha:g})")
    axes.set_xlim(0, 1.1 * max(*sizes, -np.log10(alpha)))


def _witnesses(axes: Axes, rows: list[dict[str, Any]], alpha: float) -> None:
    names = [" – ".join(short(row[end]) for end in "uv" if row[end] is not None) for row in rows]
    effects = [np.nan if row["effect"] is None else row["effect"] for row in rows]
    _dots(axes, names, effects, [_colour(row["pvalue"], alpha) for row in rows])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(title="Witnesses", xlabel=f"effect (orange: adjusted p <= {alpha:g})")
