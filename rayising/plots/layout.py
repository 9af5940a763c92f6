"""Where a network's spins are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from rayising.arrays import Floats
from rayising.core.errors import InputError, some
from rayising.plots.stored import AnyNetwork

_SPREADING_ROUNDS = 200


def spacing(n_spins: int) -> float:
    """The least distance between two spins in a layout that spans -1 to 1."""
    return min(0.5, 1.25 / float(np.sqrt(n_spins)))


def positions(labels: Sequence[object], layout: Any) -> Floats:
    """(spins, 2) within -1 to 1, for these labels. `layout` is a network, several networks, or points by label."""
    if isinstance(layout, AnyNetwork):
        layout = [layout]
    if isinstance(layout, list | tuple) and layout and all(isinstance(one, AnyNetwork) for one in layout):
        layout = _laid_out(layout)
    if not isinstance(layout, Mapping):
        raise InputError("layout must be a network, a list of networks, or a dict from each label to its (x, y).")
    places = {str(label): point for label, point in layout.items()}
    if absent := some(repr(label) for label in labels if str(label) not in places):
        raise InputError(f"The layout has no place for {absent}.")
    try:
        points = np.array([places[str(label)] for label in labels], float).reshape(len(labels), 2)
    except (TypeError, ValueError):
        raise InputError("A layout must give two numbers, x and y, for each label.") from None
    return _fitted(points)


def _laid_out(networks: Sequence[AnyNetwork]) -> dict[str, Floats]:
    """Springs as strong as the edges, added up over the networks."""
    graph: nx.Graph[str] = nx.Graph()
    for network in networks:
        graph.add_nodes_from(map(str, network.labels))
        for edge in network.edges.select(["u", "v", "coupling"]).to_pylist():
            ends = str(edge["u"]), str(edge["v"])
            before = graph.get_edge_data(*ends, {"weight": 0.0})["weight"]
            graph.add_edge(*ends, weight=before + abs(edge["coupling"] or 0.0))
    # Equal lengths unfold the graph, and the springs then draw its strong edges in.
    lengths = dict(nx.all_pairs_shortest_path_length(graph))
    far = 1 + max(max(row.values()) for row in lengths.values())
    unfolded = nx.kamada_kawai_layout(graph, {u: {v: lengths[u].get(v, far) for v in graph} for u in graph})
    heavy = np.quantile([weight for _, _, weight in graph.edges(data="weight")] or [1.0], 0.85) or 1.0
    for _, _, edge in graph.edges(data=True):
        edge["weight"] = 0.02 + min(edge["weight"] / heavy, 1.2) ** 3
    sprung = nx.spring_layout(graph, pos=unfolded, iterations=200, method="energy", gravity=2.0, seed=0)
    return dict(zip(graph, _spread(np.array([sprung[spin] for spin in graph])), strict=True))


def _fitted(points: Floats) -> Floats:
    centred = points - (points.max(axis=0) + points.min(axis=0)) / 2
    return np.asarray(centred / (abs(centred).max() or 1.0))


def _spread(points: Floats) -> Floats:
    """Push spins apart until none is nearer to another than `spacing`."""
    least = spacing(len(points))
    points = _fitted(points)
    for _ in range(_SPREADING_ROUNDS):
        offsets = points[:, None] - points
        distances = np.maximum(np.linalg.norm(offsets, axis=2, keepdims=True), 1e-9)
        points = np.clip(points + (offsets / distances * np.maximum(least - distances, 0)).sum(axis=1) / 4, -1, 1)
    return points
