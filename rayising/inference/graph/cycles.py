"""Does the graph have a cycle? A test with no parameters, valid with any signs and each stratum's own fields.

In a forest, two spins that are not neighbours are independent given some third spin, and every cycle holds such a
pair. So a pair's p-value is the largest over all third spins, and a cycle's is the largest over its pairs.
Leaving pairs out of the search costs only power. Leaving third spins out would cost the level, so the cycle that
is reported has been tried against all of them.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from rayising.arrays import Integers
from rayising.core.errors import some
from rayising.data.distinct import labelled_spins
from rayising.data.source import Source
from rayising.inference.graph.dependent import corrected_pair_tests
from rayising.inference.graph.missing import MissingCells
from rayising.inference.graph.pairs import MAX_RANKED_SPINS, adjacency, pair_correlations
from rayising.inference.graph.separators import PARTNERS, full_scores, hopeful_scores
from rayising.kernels.graphs.forests import kruskal
from rayising.kernels.pairs.edge_scores import INFORMATION
from rayising.scan.edges import Edges, Partners
from rayising.scan.margins import margins_of
from rayising.stats.batches import Batches
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni

_ROUNDS = 100
_DECISIVE = 30.0
"""Past an adjusted p-value of exp(-30), a large search takes a quick bound for the exact tail."""
_EXACT_TAILS = 20_000
_TWINS = 0.98
_SELDOM = 0.2


def first_cycle(n_spins: int, u: Integers, v: Integers) -> Integers:
    """Add edges in order until one closes a cycle. Returns that cycle's edges by rising index; none for a forest."""
    closing = np.flatnonzero(kruskal(u[:n_spins], v[:n_spins], n_spins) == 0)
    if not len(closing):
        return closing
    last = int(closing[0])
    parents = breadth_first_order(adjacency(n_spins, u[:last], v[:last]), u[last], directed=False)[1].tolist()
    ring = np.zeros(n_spins, bool)
    spin = int(v[last])
    while spin >= 0:
        ring[spin], spin = True, parents[spin]
    return np.flatnonzero(ring[u[: last + 1]] & ring[v[: last + 1]])


def any_field_cycle(data: Source, alpha: float, batches: Batches | None = None) -> Evidence:
    """Rank each spin's strongest pairs by a hopeful score, and try the first cycle in full until one stands."""
    n = data.n_spins
    if data.has_missing and 3 <= len(measured := np.flatnonzero(margins_of(data).total)) < n:
        return _among_measured(data, measured, alpha, batches)
    # A forest extends to a spanning tree, and every cycle has one of the pairs that this tree lacks.
    log_tries = math.log(math.comb(n - 1, 2))
    floor = 0.0 if n <= MAX_RANKED_SPINS else log_tries - 4
    if data.strata is not None:
        floor /= 2  # Bennett's exponent, which ranks the pairs then, understates a strong pair in few rows.
    missing = MissingCells(data) if data.has_missing else None
    count = max(PARTNERS, min(n - 1, MAX_RANKED_SPINS**2 // n))
    pairs, _ = Partners(n, INFORMATION, floor, count).run(data)
    (scores, sure) = hopeful_scores(data, pairs, floor)
    tried = np.zeros(len(pairs.u), bool)
    best = np.empty(0, np.int64)
    best_score = -1.0
    for _ in range(_ROUNDS):
        order = np.argsort(-scores, kind="stable")
        cycle = order[first_cycle(n, pairs.u[order], pairs.v[order])]
        if not len(cycle) or (hope := scores[cycle[-1]]) <= max(best_score, log_tries if len(best) else floor - 1):
            break
        fresh = cycle[~tried[cycle]]
        enough = math.inf if len(fresh) * n <= _EXACT_TAILS else min(hope, log_tries + _DECISIVE)
        scores[fresh], tried[fresh], doubtful = sure[fresh], True, fresh[~(sure[fresh] > enough)]
        scores[doubtful] = full_scores(data, pairs.take(doubtful), enough, data.strata)
        if missing:
            for at in fresh[np.argsort(scores[fresh], kind="stable")].tolist():
                ends = int(pairs.u[at]), int(pairs.v[at])
                scores[at] = missing.lowered(*ends, np.delete(np.arange(n), ends), scores[at], log_tries, enough)
        if scores[cycle].min() > best_score:
            best = cycle[np.argsort(-scores[cycle], kind="stable")]
            best_score = scores[cycle].min()
        if best_score >= log_tries + _DECISIVE:
            break
    u, v = pairs.u[best], pairs.v[best]
    pvalues = bonferroni(np.exp(-scores[best]), math.comb(n - 1, 2))
    edges = Witnesses(u, v, pair_correlations(data, u, v), pvalues)
    evidence = weakest_edge(edges, "correlation")
    if batches:
        enough = math.inf if len(u) * n <= _EXACT_TAILS else log_tries + _DECISIVE
        given_any = partial(full_scores, data, pairs.take(best), enough)
        tails, grounds = corrected_pair_tests(data, batches, u, v, scores[best], given_any)
        edges = edges._replace(pvalue=bonferroni(tails, math.comb(n - 1, 2))).take(np.argsort(tails, kind="stable"))
        evidence = replace(weakest_edge(edges, "correlation"), independent_pvalue=evidence.pvalue, **grounds)
    if missing:
        evidence = missing.qualified(evidence)
    return evidence if evidence.pvalue <= alpha else evidence.noting(*_obstacles(data, pairs))


def _among_measured(data: Source, measured: Integers, alpha: float, batches: Batches | None) -> Evidence:
    """A column with no observed cell is like any other variable that was not measured, so it hides no cycle."""
    kept = labelled_spins(data, measured)
    evidence = any_field_cycle(kept, alpha, batches)
    edges = evidence.witnesses._replace(u=measured[evidence.witnesses.u], v=measured[evidence.witnesses.v])
    empty = (repr(data.labels[u]) for u in np.delete(np.arange(data.n_spins), measured))
    return replace(evidence, witnesses=edges).noting(f"Columns with no observed cell were left out: {some(empty)}.")


def _obstacles(data: Source, pairs: Edges) -> Iterator[str]:
    """Notes on the spins that could explain a pair away for want of rows to tell by."""
    u, v, _ = pairs.take(slice(data.n_spins))
    twins = abs(pair_correlations(data, u, v)) > _TWINS
    if named := [f"{data.labels[a]!r} - {data.labels[b]!r}" for a, b in zip(u[twins], v[twins], strict=True)]:
        yield f"Columns that nearly repeat each other hide any cycle through them, so keep one of each: {some(named)}."
    seen = margins_of(data).total
    if named := [f"{data.labels[w]!r} ({seen[w]:,})" for w in np.flatnonzero(seen < _SELDOM * seen.max())]:
        yield f"A cycle must show in the rows of every other spin. Consider leaving out those with few: {some(named)}."


def weakest_edge(witness: Witnesses, what: str) -> Evidence:
    """The evidence of a witness is that of its last edge. With no witness there is none."""
    found = len(witness.u) > 0
    effect, pvalue = (float(witness.effect[-1]), float(witness.pvalue[-1])) if found else (0.0, 1.0)
    return Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("weakest edge", effect, pvalue)],
        witnesses=witness,
        effect=effect if found else None,
        effect_name=f"{what} of the weakest edge" if found else None,
    )
