"""Is the graph connected? If it is not, every spanning tree has an edge between two independent spins."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components

from rayising.arrays import Floats
from rayising.core.errors import some
from rayising.data.folding import fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.inference.graph.dependent import corrected_pair_tests
from rayising.inference.graph.missing import MissingCells
from rayising.inference.graph.pairs import MAX_RANKED_SPINS, adjacency, pair_correlations, pair_scores
from rayising.inference.graph.separators import PARTNERS
from rayising.kernels.graphs.forests import kruskal
from rayising.kernels.graphs.joins import pairs_joined
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.pairs.edge_scores import INFORMATION
from rayising.kernels.tails.pooled import NO_SPIN
from rayising.scan.edges import Edges, Partners, SpanningForest
from rayising.scan.margins import margins_of
from rayising.stats.batches import Batches
from rayising.stats.evidence import DECISIVE, Component, Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni
from rayising.stats.zero_field import binomial_tail


def any_field_connectivity(data: Source, alpha: float, batches: Batches | None = None) -> Evidence:
    """An exact test of each edge of the Chow-Liu tree, which is valid with any signs and each stratum's own fields."""
    n = data.n_spins
    floor = 0.0 if n <= MAX_RANKED_SPINS else math.log(n) - 2
    missing = MissingCells(data) if data.has_missing else None
    forest = _scored(data, SpanningForest(n, INFORMATION, floor).run(data)[0], missing)
    if missing and missing.drivers.seen:
        forest = _mended(data, forest, floor, missing)
    effects = pair_correlations(data, forest.u, forest.v)
    evidence = weakest_link(data, forest, effects, np.exp(-forest.score), alpha, "correlation")
    if batches:
        pvalues, grounds = corrected_pair_tests(data, batches, *forest, partial(pair_scores, data, forest.u, forest.v))
        corrected = weakest_link(data, forest, effects, pvalues, alpha, "correlation")
        evidence = replace(corrected, independent_pvalue=evidence.pvalue, **grounds)
    if missing:
        evidence = missing.qualified(evidence)
    if constant := [repr(data.labels[u]) for u in np.flatnonzero(margins_of(data).rarer == 0)]:
        return evidence.noting(f"Constant spins cannot be joined to any other: {some(constant)}.")
    return evidence


def _scored(data: Source, pairs: Edges, missing: MissingCells | None) -> Edges:
    """The pairs, with the -log p of their tests as scores."""
    scores = pair_scores(data, pairs.u, pairs.v, data.strata)
    if missing:
        n = data.n_spins
        useful = math.log(n - 1)
        enough = math.inf if n <= MAX_RANKED_SPINS else 2 * math.log(n) - math.log(DECISIVE)
        worst = missing.worst_case(pairs.u, pairs.v, NO_SPIN)
        for at, (u, v) in enumerate(zip(pairs.u.tolist(), pairs.v.tolist(), strict=True)):
            scores[at] = missing.lowered(u, v, np.array([NO_SPIN]), scores[at], useful, enough, worst[at : at + 1])
    return pairs._replace(score=scores)


def _mended(data: Source, forest: Edges, floor: float, missing: MissingCells) -> Edges:
    """The best forest among these edges and each spin's partners, as missing cells may have cost an edge its score."""
    partners = _scored(data, Partners(data.n_spins, INFORMATION, floor, PARTNERS).run(data)[0], missing)
    pairs = Edges._make(np.concatenate(columns) for columns in zip(forest, partners, strict=True))
    pairs = pairs.take(np.argsort(-pairs.score, kind="stable"))
    return pairs.take(kruskal(pairs.u, pairs.v, data.n_spins) > 0)


def weakest_link(data: Source, forest: Edges, effects: Floats, pvalues: Floats, alpha: float, what: str) -> Evidence:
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
    # That a single edge is right is another claim, which is charged for all the pairs that are still apart.
    n_joined = pairs_joined(u, v, n)
    n_apart = math.comb(n, 2) - (np.cumsum(n_joined) - n_joined)
    adjusted = np.minimum(np.maximum.accumulate(bonferroni(pvalues[order], n_apart)), pvalue)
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


def all_equal(data: Source) -> Evidence:
    """Example 3.5. With no field, flipping one component keeps the law, so at most half the rows are constant."""
    k = data.n_samples
    constant = k - int(fold_rows(partial(_count_mixed, data), row_ranges(k, data.n_spins), "rows")["mixed"][0])
    pvalue = float(binomial_tail(constant, k, 0.0))
    return Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("constant rows", constant, pvalue)],
        effect=constant / k,
        effect_name="share of rows with all spins equal",
    )


def _count_mixed(data: Source, rows: range) -> Summary:
    bits = data.block(range(data.n_spins), rows).bits
    return {"mixed": count_ones(np.bitwise_or.reduce(bits, keepdims=True) & ~np.bitwise_and.reduce(bits))}
