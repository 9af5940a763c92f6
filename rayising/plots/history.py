"""A scheduled monitor's distance and evidence, tick by tick."""

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rayising.plots.style import INK, PLAIN, SIGNIFICANT, STYLE

_MOST_DECADES = 3
"""Evidence is drawn up to so many powers of ten above the alarm."""


def history_figure(history: pa.Table) -> Figure:
    """`history` has the rows of one monitor in a run's table of that name, in the order in which they were counted."""
    ticks = history["tick"].to_pylist()
    places = np.arange(len(ticks))
    distance, low, high, evidence, limit = (
        np.array(history[name].to_pylist(), float) for name in ("distance", "low", "high", "evidence", "run_length")
    )
    colours = [SIGNIFICANT if alarm else INK for alarm in history["alarm"].to_pylist()]
    with matplotlib.rc_context(STYLE):
        figure = Figure((8, 4.6), layout="constrained")
        upper, lower = figure.subplots(2, sharex=True)
        top = 1.1 * np.nanmax([*distance, *high, 1e-9])
        upper.vlines(places, low, np.where(np.isnan(high), top, high), color=PLAIN)
        upper.scatter(places, distance, 14, colours, zorder=2, clip_on=False)
        upper.set(ylim=(0, top), ylabel="distance, in nats\n(95% interval)")

        shown = np.clip(evidence, 10.0**-_MOST_DECADES, limit * 10**_MOST_DECADES)
        lower.plot(places, np.log10(shown), color=PLAIN)
        lower.scatter(places, np.log10(shown), 14, colours, zorder=2)
        lower.axhline(np.log10(limit[-1]), color=SIGNIFICANT, linestyle="--", linewidth=1, label="alarm")
        lower.legend(frameon=False, loc="upper left")
        lower.set(ylabel="log10 of the evidence", xlim=(-0.5, len(ticks) - 0.5))
        lower.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        lower.xaxis.set_major_formatter(FuncFormatter(lambda at, _: ticks[int(at)] if 0 <= at < len(ticks) else ""))
    return figure
