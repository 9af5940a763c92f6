"""Correlation screening (Neykov and Liu, Algorithms 1 to 4), with exact tails in place of the paper's threshold.

Find the witness whose weakest pair agrees most often. Without the property, every witness has a pair whose moment
is at most `null_moment`, and that pair's agreements are binomial. The level holds for couplings of any sign.
"""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from rayising.arrays import Integers
from rayising.data.source import Source
from rayising.inference.graph.assumptions import confirmed, exceeds, require_caps, require_degrees, strongest_pair
from rayising.inference.graph.connectivity import weakest_link
from rayising.inference.graph.cycles import first_cycle, weakest_edge
from rayising.inference.graph.pairs import MAX_RANKED_SPINS, agreements, tables_of
from rayising.kernels.pairs.edge_scores import AGREEMENT, MAGNITUDE
from rayising.scan.edges import Edges, FirstCycle, SpanningForest, TopEdges
from rayising.stats.evidence import Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni
from rayising.stats.zero_field import binomial_tail
from rayising.theory.graph_class import GraphClass

MAX_EDGES = 5 * 10**6
Search = Callable[[int, Integers, Integers], Integers]
"""Given the number of spins and ranked edges, the indices of a witness that uses as short a prefix as it can."""


def screen_connectivity(data: Source, stated: GraphClass, alpha: float) -> Evidence:
    """Algorithm 2."""
    n = data.n_spins
    k = data.n_samples
    forest, largest = SpanningForest(n, AGREEMENT, _floor(data, 0.0, n - 1)).run(data)
    require_caps(data, stated, largest)
    counts = agreements(data, forest.u, forest.v)
    return weakest_link(data, forest, 2 * counts / k - 1, binomial_tail(counts, k, 0.0), alpha, "moment")


def screen_cycle(data: Source, stated: GraphClass, alpha: float) -> Evidence:
    """Algorithm 3."""
    n = data.n_spins
    edges, largest = FirstCycle(n, AGREEMENT, _floor(data, stated.null_moment(), stated.n_pairs)).run(data)
    require_caps(data, stated, largest)
    evidence = _judged(data, stated, edges.take(first_cycle(n, edges.u, edges.v)))
    if evidence.pvalue > alpha or not exceeds(data, largest, math.tanh(stated.need("max_coupling", "screening"))):
        return evidence
    if stated.max_degree is not None:
        return evidence.noting(f"{strongest_pair(data)}. The verdict rests on the caps, by which that takes a cycle.")
    advice = "Raise max_coupling, or if you are sure of it, give max_degree= too."
    return confirmed(evidence, data, alpha, strongest_pair(data), advice)


def screen_property(data: Source, stated: GraphClass, search: Search, *, careful: bool) -> Evidence:
    """Meta-Algorithm 1, and with a search for cliques Algorithm 4. See `_judged` for `careful`."""
    n = data.n_spins
    null = stated.null_moment()
    # Twice the most edges that the model can have, and all pairs of a few spins.
    count = min(MAX_EDGES, n * int(stated.need("max_degree", "screening")) + MAX_RANKED_SPINS**2)
    kind = MAGNITUDE if careful else AGREEMENT
    edges, largest = TopEdges(n, kind, _floor(data, null, stated.n_pairs), count).run(data)
    require_caps(data, stated, largest)
    require_degrees(data, stated, edges)
    witness = edges.take(search(n, edges.u, edges.v))
    evidence = _judged(data, stated, witness, careful=careful)
    if len(edges.u) == count and not len(witness.u):
        return evidence.noting(f"No witness lies among the {count:,} strongest pairs, and the rest were not searched.")
    if not careful and (edge := stated.witness_moment(stated.need("max_coupling", "screening"))) <= null:
        return evidence.noting(
            f"Under these caps a pair with no edge may have a moment of {null:.3g}, and an edge of a lone witness has "
            f"at most {edge:.3g}. No number of samples would show such a witness."
        )
    return evidence


def _floor(data: Source, null_moment: float, tries: int) -> float:
    """Just under the least sample moment that can give a p-value below 1."""
    k = data.n_samples
    if data.n_spins <= MAX_RANKED_SPINS:
        return -2.0
    count = bisect_left(range(k + 1), True, key=lambda count: bool(tries * binomial_tail(count, k, null_moment) < 1))
    return (2 * count - 1) / k - 1


def _judged(data: Source, stated: GraphClass, witness: Edges, *, careful: bool = False) -> Evidence:
    """With `careful`, a moment counts with either sign, and never for more than its covariance.

    So the coding of a column does not matter, and fields that too few rows hide do not pass for edges.
    """
    both, a, b, k = tables_of(data, witness.u, witness.v).T
    sizes = sums = k - 2 * (a + b - 2 * both)
    if careful:
        sizes = np.minimum(abs(sums), np.sign(sums) * (sums - (2 * a - k) / k * (2 * b - k)))
    tails = binomial_tail((k + sizes) / 2, k, stated.null_moment())
    edges = Witnesses(witness.u, witness.v, sums / k, bonferroni(2 * tails if careful else tails, stated.n_pairs))
    return weakest_edge(edges.take(np.argsort(-sizes, kind="stable")), "moment")
