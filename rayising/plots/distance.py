"""The figure of a distance from a model: estimates with their intervals."""

from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rayising.plots.style import INK, PLAIN, SIGNIFICANT, STYLE

Limits = Mapping[str, Any]
"""`estimate`, `low` and `high`, which is None where there is no upper limit."""


def distance_figure(found: Mapping[str, Any]) -> Figure:
    """`found` is `Distance.to_dict()`."""
    distances = {"all pairs": found, "fields and edges": found["on_edges"]}
    errors = {"couplings": found["coupling_error"], "fields": found["field_error"]}
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 1.8), layout="constrained")
        left, right = figure.subplots(1, 2)
        _intervals(left, distances, "symmetric KL, in nats", found["alpha"])
        _intervals(right, errors, "root mean square error", found["alpha"])
    return figure


def tolerance_figure(distance: Limits, tolerance: float) -> Figure:
    """The distance between its limits, beside the tolerance."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 1.4), layout="constrained")
        axes = figure.subplots()
        _intervals(axes, {"distance": distance}, "symmetric KL in nats, with its limits (dashed: the tolerance)")
        axes.axvline(tolerance, color=SIGNIFICANT, linestyle="--", linewidth=1)
        axes.set_xlim(right=max(axes.get_xlim()[1], 1.1 * tolerance))
    return figure


def _intervals(axes: Axes, by_name: Mapping[str, Limits | None], label: str, alpha: float | None = None) -> None:
    rows = {name: row for name, row in by_name.items() if row is not None and row["estimate"] is not None}
    right = 1.15 * max([1e-9, *(row["high"] or 1.5 * max(row["estimate"], row["low"]) for row in rows.values())])
    for place, row in enumerate(rows.values()):
        high = right if row["high"] is None else row["high"]
        axes.plot([row["low"], high], [place, place], color=PLAIN, linewidth=3, solid_capstyle="butt")
        axes.plot(row["estimate"], place, "o", color=INK, clip_on=False)
        if row["high"] is None:
            axes.annotate("no upper limit", (right, place), (0, 5), textcoords="offset points", ha="right")
    axes.set_yticks(range(len(rows)), list(rows))
    if alpha is not None:
        label += f", with {100 * (1 - alpha):g}% intervals"
    axes.set(xlim=(0, right), ylim=(len(rows) - 0.4, -0.6), xlabel=label)
