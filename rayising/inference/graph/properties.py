"""Properties of graphs, and the search for a witness among ranked edges."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from typing import Any

import numpy as np
import rustworkx as rx

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.labels import Labels
from rayising.kernels.graphs.forests import kruskal
from rayising.theory.graph_monotone import Holds

_CLIQUE_STEPS = 10**7
_MINIMAL_WORK = 2 * 10**7


def is_connected(n_spins: int, u: Integers, v: Integers) -> bool:
    return bool(np.count_nonzero(kruskal(u, v, n_spins)) == n_spins - 1)


def has_cycle(n_spins: int, u: Integers, v: Integers) -> bool:
    return not kruskal(u, v, n_spins).all()


@dataclass(frozen=True)
class Clique:
    size: int

    def __call__(self, n_spins: int, u: Integers, v: Integers) -> bool:
        return len(self.search(n_spins, u, v)) > 0

    def search(self, n_spins: int, u: Integers, v: Integers) -> Integers:
        """Add edges in order, and look for the rest of a clique among the common neighbours of each."""
        neighbours: dict[int, set[int]] = defaultdict(set)
        steps = count()
        index = {}
        for edge, (a, b) in enumerate(zip(u.tolist(), v.tolist(), strict=True)):
            index[a, b] = edge
            if (rest := _clique_in(neighbours[a] & neighbours[b], self.size - 2, neighbours, steps)) is not None:
                return np.sort([index[pair] for pair in combinations(sorted([a, b, *rest]), 2)])
            neighbours[a].add(b)
            neighbours[b].add(a)
        return np.empty(0, np.int64)


def _clique_in(spins: set[int], size: int, neighbours: dict[int, set[int]], steps: Iterator[int]) -> list[int] | None:
    while 0 < size <= len(spins):
        if next(steps) > _CLIQUE_STEPS:
            raise InputError(
                f"The search for a clique passed its limit of {_CLIQUE_STEPS:,} steps. Try a smaller size."
            )
        spin = spins.pop()
        if (rest := _clique_in(spins & neighbours[spin], size - 1, neighbours, steps)) is not None:
            return [spin, *rest]
    return None if size else []


@dataclass(frozen=True)
class Supplied:
    """A user's monotone property: a function of a `rustworkx.PyGraph` in which node i holds the label of spin i."""

    has_property: Callable[[Any], object]
    labels: Labels

    def __post_init__(self) -> None:
        if not callable(self.has_property):
            raise InputError(
                f"has_property must be a function of a graph that gives a bool, not {self.has_property!r}."
            )

    def __call__(self, n_spins: int, u: Integers, v: Integers) -> bool:
        graph: rx.PyGraph[object, None] = rx.PyGraph()
        graph.add_nodes_from(self.labels)
        graph.add_edges_from_no_data(list(zip(u.tolist(), v.tolist(), strict=True)))
        if not isinstance(answer := self.has_property(graph), bool | np.bool_):
            raise InputError(f"has_property must return True or False, not {type(answer).__name__}.")
        return bool(answer)

    def search(self, n_spins: int, u: Integers, v: Integers) -> Integers:
        """Bisect for the shortest prefix with the property; then, if it is small, drop each edge that it can spare."""

        def holds(edges: Sequence[int]) -> bool:
            return self(n_spins, u[list(edges)], v[list(edges)])

        length = bisect_left(range(len(u) + 1), True, key=lambda length: holds(range(length)))
        if length > len(u):
            return np.empty(0, np.int64)
        if not holds(range(len(u))):
            raise InputError("has_property is not monotone: adding edges to a graph that has it took it away.")
        kept = list(range(length))
        for edge in reversed(range(length - 1 if length * (length + n_spins) <= _MINIMAL_WORK else 0)):
            if holds(fewer := kept[:edge] + kept[edge + 1 :]):
                kept = fewer
        return np.array(kept, np.int64)


def on_numbered_spins(has_property: Callable[[Any], object]) -> Holds:
    """A user's property, for graphs of any size whose nodes hold their own numbers."""
    return lambda n_spins, u, v: Supplied(has_property, range(n_spins))(n_spins, u, v)
