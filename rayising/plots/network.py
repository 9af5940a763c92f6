"""Figures of a network: the graph, its edges with their intervals, or a heat map."""

import math
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from scipy.sparse.csgraph import reverse_cuthill_mckee

from rayising.arrays import Array, Floats
from rayising.core.errors import InputError, check_choice
from rayising.inference.network.result import Network
from rayising.inference.network.text import EDGE_NAMES, headline
from rayising.plots.layout import positions, spacing
from rayising.plots.stored import AnyNetwork
from rayising.plots.style import STYLE, short

KINDS = ("auto", "graph", "intervals", "heatmap")
MAX_DRAWN_SPINS = 80
"""Past this many spins, "auto" is a heat map."""
_MAX_GRAPH_SPINS = 400
_MAX_INTERVALS = 50
_MAX_PIXELS = 300
_SMALLEST_FONT = 7.0
"""Labels that would have to be smaller than this to fit their circles are numbered and listed."""
_LABELS_A_COLUMN = 42
_POSITIVE = "#0072b2"
_NEGATIVE = "#d55e00"
_COMMUNITIES = ("#fde9a9", "#cfe8c9", "#dcd3f0", "#f9d0d8", "#c9e7ee", "#ecd9c0", "#e3edb5", "#d5dbe5")
_WIDEST = 5.0
_INCHES = 6.0


def network_figure(network: Network, kind: str, layout: Any) -> Figure:
    figure = draw_network(network, kind, layout)
    with matplotlib.rc_context(STYLE):
        figure.suptitle(headline(network), fontsize=10)
    return figure


def draw_network(network: AnyNetwork, kind: str, layout: Any = None) -> Figure:
    """The figure without its title."""
    if check_choice("kind", kind, KINDS) == "auto":
        kind = "graph" if network.n_spins <= MAX_DRAWN_SPINS else "heatmap"
    with matplotlib.rc_context(STYLE):
        if kind == "graph":
            return _graph(network, network if layout is None else layout)
        return _intervals(network) if kind == "intervals" else _heatmap(network)


def _quantity(network: AnyNetwork) -> str:
    name = EDGE_NAMES[network.form]
    return name if network.against is None else f"difference in {name}"


def _community_numbers(network: AnyNetwork) -> Array:
    """Each spin's community, and -1 for a spin that is alone in it."""
    if network.against is not None:
        return np.full(network.n_spins, -1)
    numbers = network.nodes["community"].fill_null(-1).to_numpy()
    return np.where(network.nodes["degree"].to_numpy() > 0, numbers, -1)


def _graph(network: AnyNetwork, layout: Any) -> Figure:
    if network.n_spins > _MAX_GRAPH_SPINS:
        raise InputError(f"A graph of {network.n_spins:,} spins is too large to draw. Draw a heat map instead.")
    points = positions(network.labels, layout)
    names = list(map(str, network.labels))
    radius = min(0.12, 0.33 * spacing(len(names)))
    numbered = _font_size(radius, names) < _SMALLEST_FONT and max(map(len, names)) > len(str(len(names)))
    n_columns = math.ceil(len(names) / _LABELS_A_COLUMN) if numbered else 0
    column_inches = 0.4 + 0.062 * max(len(short(name)) for name in names)
    key_inches = max(n_columns * column_inches, 0.01)
    figure = Figure((_INCHES + key_inches, _INCHES + 0.7), dpi=150, layout="constrained")
    axes, key = figure.subplots(1, 2, width_ratios=[_INCHES, key_inches])
    axes.set(xlim=(-1.02 - radius, 1.02 + radius), ylim=(-1.02 - radius, 1.02 + radius), aspect="equal")
    axes.axis("off")
    key.axis("off")
    _draw_edges(axes, network, points, _largest(network, layout))
    texts = [str(number + 1) for number in range(len(names))] if numbered else names
    font_size = _font_size(radius, texts)
    for point, text, community in zip(points, texts, _community_numbers(network), strict=True):
        colour = _COMMUNITIES[community] if 0 <= community < len(_COMMUNITIES) else "white"
        axes.add_patch(Circle(point, radius, facecolor=colour, edgecolor="#334155", linewidth=0.7, zorder=2))
        axes.text(point[0], point[1], text, fontsize=font_size, ha="center", va="center_baseline", zorder=3)
    for column in range(n_columns):
        numbers = range(len(names))[column * _LABELS_A_COLUMN : (column + 1) * _LABELS_A_COLUMN]
        lines = "\n".join(f"{number + 1}  {short(names[number])}" for number in numbers)
        key.text(column / n_columns, 0.98, lines, fontsize=7.5, va="top", linespacing=1.25, in_layout=False)
    return figure


def _font_size(radius: float, texts: list[str]) -> float:
    """The size in points at which these texts fit a circle. A character is about 0.7 of that size wide."""
    diameter = radius / (1 + radius) * _INCHES * 72
    return min(11.0, diameter / 0.7 / max(*map(len, texts), 2.4))


def _largest(network: AnyNetwork, layout: Any) -> float:
    """The size that gets the widest line. Networks that share a layout share it."""
    shared = layout if isinstance(layout, list | tuple) else [layout]
    networks = [network, *(one for one in shared if isinstance(one, AnyNetwork) and one.form == network.form)]
    return float(max(abs(one.to_scipy()).max() for one in networks))


def _line_style(values: Floats, largest: float) -> dict[str, Any]:
    """Negative edges are dashed as well as red, so that the sign survives printing in grey."""
    shares = abs(values) / largest
    colours = [_POSITIVE if value > 0 else _NEGATIVE for value in values]
    return {
        "colors": matplotlib.colors.to_rgba_array(colours, 0.4 + 0.6 * np.minimum(shares, 1)),
        "linewidths": 0.3 + (_WIDEST - 0.3) * shares,
        "linestyles": ["solid" if value > 0 else (0, (2.5, 1)) for value in values],
    }


def _draw_edges(axes: Axes, network: AnyNetwork, points: Floats, largest: float) -> None:
    edges = network.to_scipy().tocoo()
    upper = np.flatnonzero(edges.row < edges.col)
    if not len(upper):
        return
    upper = upper[np.argsort(abs(edges.data[upper]))]
    segments = np.stack([points[edges.row[upper]], points[edges.col[upper]]], axis=1)
    axes.add_collection(LineCollection(list(segments), zorder=1, **_line_style(edges.data[upper], largest)))
    sizes = np.array([float(f"{size:.2g}") for size in (largest / 4, largest)])
    shown = np.concatenate([sign * sizes[::sign] for sign in (-1, 1) if (sign * edges.data > 0).any()])
    styles = zip(*_line_style(shown, largest).values(), strict=True)
    handles = [Line2D([], [], color=colour, linewidth=width, linestyle=dashes) for colour, width, dashes in styles]
    options: dict[str, Any] = {"ncols": len(shown), "frameon": False, "handlelength": 4, "title": _quantity(network)}
    axes.figure.legend(handles, [f"{value:+g}" for value in shown], loc="outside lower center", **options)


def _intervals(network: AnyNetwork) -> Figure:
    rows = network.edges.drop_null().slice(0, _MAX_INTERVALS).sort_by([("coupling", "descending")]).to_pylist()
    figure = Figure((6.5, 1.3 + 0.17 * max(len(rows), 3)), dpi=150, layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        colour = _POSITIVE if row["coupling"] > 0 else _NEGATIVE
        axes.plot([row["low"], row["high"]], [place, place], color=colour, linewidth=1.2)
        axes.plot(row["coupling"], place, "o", color=colour, markersize=3.5)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [f"{short(row['u'])} – {short(row['v'])}" for row in rows], fontsize=8)
    axes.set_ylim(max(len(rows), 3) - 0.3, -0.7)
    axes.grid(axis="y", color="#eef2f6")
    cut = f" (the clearest {len(rows)} edges)" if len(rows) < network.edges.num_rows else ""
    axes.set_xlabel(f"{_quantity(network)}, with its {100 * (1 - network.alpha):g}% interval{cut}")
    return figure


def _heatmap(network: AnyNetwork) -> Figure:
    """Where spins outnumber the pixels, each pixel shows the largest of its couplings."""
    couplings = network.to_scipy()
    order, ordering = _heatmap_order(network)
    n_spins = len(order)
    edges = couplings[order][:, order].tocoo()
    side = min(n_spins, _MAX_PIXELS)
    rising = np.argsort(abs(edges.data), kind="stable")
    rows, columns = (ends[rising].astype(np.int64) * side // n_spins for ends in (edges.row, edges.col))
    image = np.zeros((side, side))
    image[rows, columns] = edges.data[rising]
    limit = float(np.quantile(abs(edges.data), 0.98)) if edges.nnz else 1.0
    figure = Figure((7.2, 6.4), dpi=150, layout="constrained")
    axes = figure.subplots()
    colours = LinearSegmentedColormap.from_list("signed", [_NEGATIVE, "white", _POSITIVE])
    extent = (-0.5, n_spins - 0.5, n_spins - 0.5, -0.5)
    drawn = axes.imshow(image, cmap=colours, vmin=-limit, vmax=limit, extent=extent, interpolation="nearest")
    figure.colorbar(drawn, label=_quantity(network), shrink=0.6, extend="both", ticks=MaxNLocator(5, symmetric=True))
    ticks = np.arange(n_spins) if n_spins <= 50 else np.linspace(0, n_spins - 1, 12).astype(int)
    names = [short(network.labels[spin]) for spin in order[ticks]]
    axes.set_xticks(ticks, names, rotation=90, fontsize=7)
    axes.set_yticks(ticks, names, fontsize=7)
    pooled = (
        f"\nA pixel shows the largest among about {round(n_spins / side, 1):g} spins a side" if side < n_spins else ""
    )
    axes.set_xlabel(f"{n_spins:,} spins, {ordering}{pooled}")
    axes.spines[:].set_visible(True)
    return figure


def _heatmap_order(network: AnyNetwork) -> tuple[Array, str]:
    """The data's own order if most edges join nearby spins, as along a genome; else one that brings them together."""
    couplings = network.to_scipy()
    edges = couplings.tocoo()
    if not edges.nnz or np.median(abs(edges.row - edges.col)) < network.n_spins / 20:
        return np.arange(network.n_spins), "in the data's order"
    ranks = np.argsort(reverse_cuthill_mckee(couplings, symmetric_mode=True))
    communities = _community_numbers(network)
    order = np.lexsort((ranks, communities))
    order = order[np.diff(couplings.indptr)[order] > 0]
    left_out = "" if len(order) == network.n_spins else f" ({network.n_spins - len(order):,} with no edge are left out)"
    return order, f"neighbours together{left_out}"
