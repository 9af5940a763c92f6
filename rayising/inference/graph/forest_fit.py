"""The fast cycle test for any signs (Neykov and Liu, Algorithm 6): does the best forest explain every moment?"""

import math
from functools import partial

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import Refusal
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, joined
from rayising.inference.graph.assumptions import confirmed, require_caps
from rayising.inference.graph.pairs import adjacency, agreements
from rayising.kernels.graphs.forests import worst_fit
from rayising.kernels.pairs.edge_scores import MAGNITUDE
from rayising.sampling.structure import breadth_first
from rayising.scan.edges import Edges, SpanningForest
from rayising.scan.margins import margins_of
from rayising.scan.tiles import overlaps
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_sizes import forest_margin, forest_slack, threshold

_UNIT_SPINS = 128


def fit_forest(data: Source, stated: GraphClass, alpha: float) -> Evidence:
    """The null is a forest whose couplings all lie, in size, between the two limits."""
    n = data.n_spins
    k = data.n_samples
    weakest, strongest = (stated.need(name, "correlation-fit") for name in ("min_coupling", "max_coupling"))
    margin = forest_margin(weakest, strongest)
    noise = threshold(n, k, alpha)
    if noise >= margin:
        needed = math.floor(k * (noise / max(margin, 1e-100)) ** 2) + 1
        raise Refusal(
            f"With these limits, correlation-fit keeps its level only from {needed:,.6g} samples on, "
            f'and there are {k:,}. Use method="auto".'
        )
    low = math.tanh(weakest)
    high = math.tanh(strongest)
    tree, largest = SpanningForest(n, MAGNITUDE, noise).run(data)
    require_caps(data, stated, largest)
    forest = tree.take(tree.score >= low / 2)
    order, parents = _rooted(n, forest)
    moments = 2 * agreements(data, order, order[parents]) / k - 1
    links = np.sign(moments) * np.clip(abs(moments), low, high) * (parents != np.arange(n))
    ordered = take_spins(data, order)
    starts = row_ranges(k, n)
    unit = partial(_worst_in_panel, ordered, margins_of(ordered).ones, parents, links, starts)
    worst = fold_outer(unit, joined, -(-n // _UNIT_SPINS), len(starts), "fit")["worst"]
    deviation, u, v = max(worst.T.tolist())
    # A forest gives a deviation this large only if some moment is off by deviation / slack, or by the margin.
    pvalue = min(1.0, n * (n - 1) * math.exp(-k * min(deviation / forest_slack(strongest), margin) ** 2 / 2))
    ends = np.sort(order[[int(u), int(v)]])
    evidence = Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("worst fit", deviation, pvalue)],
        witnesses=Witnesses(ends[:1], ends[1:], np.array([deviation]), np.array([pvalue])),
        effect=deviation,
        effect_name="largest difference between a moment and the best forest's",
    )
    if pvalue <= alpha and len(outside := np.flatnonzero((tree.score > high + noise) | (tree.score < low - noise))):
        a, b, size = tree.take(outside)
        finding = f"Spins {data.labels[a[0]]!r} and {data.labels[b[0]]!r} have a moment of size {size[0]:.3g}"
        return confirmed(evidence, data, alpha, finding, "Widen the limits.")
    return evidence


def _rooted(n: int, forest: Edges) -> tuple[Integers, Integers]:
    """The spins with parents first, and the place of each one's parent in that order. A root is its own parent."""
    order, parents = breadth_first(adjacency(n, forest.u, forest.v))
    return order, np.argsort(order)[parents[order]]


def _worst_in_panel(
    data: Source, ones: Integers, parents: Integers, links: Floats, starts: range, index: int
) -> Summary:
    spins = range(data.n_spins)[index * _UNIT_SPINS : (index + 1) * _UNIT_SPINS]
    both = fold_rows(partial(_with_earlier_spins, data, spins), starts, "fit")["both"]
    return {"worst": np.array(worst_fit(both, ones, data.n_samples, spins.start, parents, links))[:, None]}


def _with_earlier_spins(data: Source, spins: range, rows: range) -> Summary:
    bits = data.block(range(spins.stop), rows).bits
    return {"both": overlaps(bits[spins.start :], bits)}
