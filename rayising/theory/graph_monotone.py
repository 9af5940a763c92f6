"""Lower bounds for any strongly monotone property: one that adding edges or spins never takes away.

These are Proposition 2.7 and Theorems 2.6 and 4.1 of Neykov and Liu (2019), in the finite form of `graph_bounds`. The
first two start from a small null graph that one more edge gives the property, and hide that edge in one of its copies.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError, check_choice, check_count
from rayising.core.labels import pair_positions
from rayising.core.model import IsingModel
from rayising.sampling.exact import exact_moments
from rayising.theory.graph_bounds import (
    LARGEST_HIDDEN_CLIQUE,
    added_edge,
    hidden_clique,
    le_cam,
    sizes_to_try,
    uncorrelated,
)
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_correlations import biclique_log_odds

Holds: TypeAlias = Callable[[int, Integers, Integers], bool]
"""Whether the graph with this many spins and these edges has a property."""

CONSTRUCTIONS = ("copies", "biclique", "hidden-clique")
_MAX_SEARCHED_SPINS = 64
_MAX_CHECKED_EDGES = 10**6
"""No more copies are used than can be shown to `has_property`."""
_SUREST = 1 - 1e-9


def risk_lower_bound(
    test: str,
    *,
    has_property: Holds,
    n_spins: int,
    n_samples: int,
    coupling: float | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    ferromagnetic: bool = True,
    method: str | None = None,
    null: IsingModel | None = None,
    divider: Iterable[tuple[Any, Any]] | None = None,
) -> float:
    """A number that the two errors of any test add up to at least. Only the graph of `null` counts."""
    k = check_count("n_samples", n_samples)
    stated = GraphClass.planned(test, n_spins, None, coupling, min_coupling, max_coupling, max_degree)
    weakest = stated.need("min_coupling", "its lower bound")
    names = list(CONSTRUCTIONS[: 2 if ferromagnetic else 3])
    if method not in (None, "auto"):
        names = [check_choice("method", method, CONSTRUCTIONS)]
    strengths = {weakest, stated.max_coupling or weakest}
    found: list[float] = []
    if "hidden-clique" in names:
        sizes = _clique_sizes(has_property, stated)
        found += [hidden_clique(stated.n_spins, size, strength, k) for size in sizes for strength in strengths]
    if names != ["hidden-clique"] and (null is not None or "hidden-clique" not in names):
        found += _in_copies(has_property, stated, null, divider, names, strengths, k)
    return le_cam(min(found, default=math.inf))


def _clique_sizes(holds: Holds, stated: GraphClass) -> list[int]:
    """Sizes of cliques that have the property, which the empty graph must lack."""
    if holds(stated.n_spins, *np.empty((2, 0), np.int64)):
        raise InputError("has_property holds with no edges. It must be one that edges bring about: test its opposite.")
    sizes = range(2, min((stated.max_degree or stated.n_spins - 1) + 1, LARGEST_HIDDEN_CLIQUE) + 1)
    least = 2 + bisect_left(sizes, True, key=lambda size: holds(stated.n_spins, *np.triu_indices(size, 1)))
    return sizes_to_try(least, sizes[-1])


def _in_copies(
    holds: Holds,
    stated: GraphClass,
    null: IsingModel | None,
    divider: Iterable[tuple[Any, Any]] | None,
    names: list[str],
    strengths: set[float],
    k: int,
) -> Iterator[float]:
    """log(1 + chi2) for each pair, construction and coupling that fit the class."""
    if not isinstance(null, IsingModel) or null.n_spins > stated.n_spins:
        raise InputError("Give null=, an IsingModel of at most n_spins spins, whose graph is one edge short of it.")
    u, v, _ = null.edges
    n_copies = _most_copies(holds, stated.n_spins, null)
    graph = IsingModel.from_edges(null.n_spins, u, v, 1.0)
    degrees = np.diff(graph.couplings.indptr)
    for a, b in _completing_pairs(holds, null, divider):
        if max(degrees.max(), degrees[a] + 1, degrees[b] + 1) > (stated.max_degree or math.inf):
            continue
        for strength in strengths:
            log_odds = _biclique(graph, a, b, strength) if "biclique" in names else 0.0
            if "copies" in names:
                moment = exact_moments(graph.scaled(strength), np.array([a]), np.array([b]))
                log_odds = max(log_odds, 0.0 if moment is None else 2 * math.atanh(min(moment[0], _SUREST)))
            yield uncorrelated(added_edge(log_odds, strength), n_copies, k)


def _most_copies(holds: Holds, n_spins: int, null: IsingModel) -> int:
    """The most disjoint copies of the null graph that fit, and that together still lack the property."""
    u, v, _ = null.edges

    def has_it(n_copies: int) -> bool:
        shifts = null.n_spins * np.arange(n_copies)[:, None]
        return holds(n_spins, (u + shifts).ravel(), (v + shifts).ravel())

    counts = range(1, min(n_spins // null.n_spins, _MAX_CHECKED_EDGES // max(len(u), 1) or 1) + 1)
    n_copies = bisect_left(counts, True, key=has_it) if has_it(len(counts)) else len(counts)
    if not n_copies:
        raise InputError("The graph of null= has the property. It must be one edge short of it.")
    return n_copies


def _completing_pairs(holds: Holds, null: IsingModel, divider: Iterable[tuple[Any, Any]] | None) -> list[list[int]]:
    """The pairs, of the divider or else of all, that each give the null graph the property."""
    u, v, _ = null.edges
    if divider is not None:
        pairs = pair_positions(null.labels, divider).T.tolist()
    elif null.n_spins <= _MAX_SEARCHED_SPINS:
        pairs = [list(pair) for pair in combinations(range(null.n_spins), 2)]
    else:
        raise InputError(f"Past {_MAX_SEARCHED_SPINS} spins in null=, name the pair that completes it with divider=.")
    new = [[a, b] for a, b in pairs if a != b and not null.couplings[a, b]]
    completing = [[a, b] for a, b in new if holds(null.n_spins, np.append(u, a), np.append(v, b))]
    if not completing:
        raise InputError("No one pair that was tried gives the graph of null= the property.")
    return completing


def _biclique(graph: IsingModel, a: int, b: int, coupling: float) -> float:
    """At most the log odds that a and b agree, from the biclique whose left is their common neighbours."""
    adjacent = graph.couplings
    left = np.flatnonzero(adjacent[[a]].toarray() * adjacent[[b]].toarray())
    n_right = np.count_nonzero(adjacent[left].sum(axis=0) == len(left))
    return biclique_log_odds(len(left), int(n_right), coupling) if len(left) else 0.0
