"""Is the graph connected? If it is not, every spanning tree has an edge between two independent spins."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from rayising.arrays import Floats
from rayising.core.errors import some
from rayising.data.samples import Samples
from rayising.inference.graph.pairs import MAX_RANKED_SPINS, adjacency, correlations, tables_of
from rayising.kernels.graphs.forests import kruskal
from rayising.kernels.pairs.edge_scores import INFORMATION
from rayising.kernels.tails.conditional_independence import neg_log_ps
from rayising.scan.edges import Edges, SpanningForest
from rayising.scan.margins import margins_of
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import corrected_pair_tests
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni
from rayising.stats.zero_field import binomial_tail


def any_field_connectivity(data: Samples, alpha: float, batches: Batches | None = None) -> Evidence:
    """Fisher's exact test on each edge of the Chow-Liu tree, which is valid with any fields and signs."""
    n = data.n_spins
    forest, _ = SpanningForest(n, INFORMATION, 0.0 if n <= MAX_RANKED_SPINS else math.log(n) - 2).run(data)
    tables = tables_of(data, forest.u, forest.v)
    scores = neg_log_ps(tables)
    evidence = weakest_link(data, forest, correlations(tables), np.exp(-scores), alpha, "correlation")
    if batches:
        pvalues, grounds = corrected_pair_tests(data, batches, forest.u, forest.v, scores)
        corrected = weakest_link(data, forest, correlations(tables), pvalues, alpha, "correlation")
        evidence = replace(corrected, independent_pvalue=evidence.pvalue, **grounds)
    if constant := [repr(data.labels[u]) for u in np.flatnonzero(margins_of(data).rarer == 0)]:
        return evidence.noting(f"Constant spins cannot be joined to any other: {some(constant)}.")
    return evidence


def weakest_link(data: Samples, forest: Edges, effects: Floats, pvalues: Floats, alpha: float, what: str) -> Evidence:
    """Join the spins by rising p-value, and charge each edge for the pairs across the widest cut still open.

    The first edge across the true cut comes while that cut is still a union of groups, so the largest charge is valid.
    """
    n = data.n_spins
    order = np.lexsort((-abs(effects), pvalues))
    u, v = forest.u[order], forest.v[order]
    side = np.maximum(kruskal(u, v, n), n // 2)
    adjusted = np.maximum.accumulate(bonferroni(pvalues[order], side * (n - side)))
    spans = len(u) == n - 1
    pvalue, weakest = (float(adjusted[-1]), float(effects[order[-1]])) if spans else (1.0, 0.0)
    groups: list[list[object]] = [[] for _ in range(n - np.count_nonzero(adjusted <= alpha))]
    joined = connected_components(adjacency(n, u[adjusted <= alpha], v[adjusted <= alpha]), directed=False)[1]
    for label, group in zip(data.labels, joined.tolist(), strict=True):
        groups[group].append(label)
    groups.sort(key=len, reverse=True)
    apart = f"The spins fall into {len(groups):,} groups that could not be joined, of sizes {some(map(len, groups))}."
    return Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("weakest link", weakest, pvalue)],
        witnesses=Witnesses(u, v, effects[order], adjusted),
        effect=weakest if spans else None,
        effect_name=f"{what} of the weakest link" if spans else None,
        notes=(apart,) if len(groups) > 1 else (),
        details={"weakest_link": [data.labels[u[-1]], data.labels[v[-1]]] if spans else None, "groups": groups},
    )


def all_equal(data: Samples) -> Evidence:
    """Example 3.5. With no field, flipping one component keeps the law, so at most half the rows are constant."""
    k = data.n_samples
    mixed = np.bitwise_or.reduce(data.bits) & ~np.bitwise_and.reduce(data.bits)
    constant = k - int(np.bitwise_count(mixed).sum(dtype=np.int64))
    pvalue = float(binomial_tail(constant, k, 0.0))
    return Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("constant rows", constant, pvalue)],
        effect=constant / k,
        effect_name="share of rows with all spins equal",
    )
