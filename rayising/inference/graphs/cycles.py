"""Does the graph have a cycle? A test with no parameters, valid with any fields and signs.

In a forest, two spins that are not neighbours are independent given some third spin, and every cycle holds such a
pair. So a pair's p-value is the largest over all third spins, and a cycle's is the largest over its pairs.
Leaving pairs out of the search costs only power. Leaving third spins out would cost the level, so the cycle that
is reported has been tried against all of them.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import each
from rayising.errors import some
from rayising.inference.evidence import Component, Evidence, Witnesses
from rayising.inference.graphs.pairs import FEW_SPINS, adjacency, correlations, observed_plane, tables_of
from rayising.kernels.counts import count_ones
from rayising.kernels.edge_scores import INFORMATION
from rayising.kernels.forests import kruskal
from rayising.kernels.third_spin import given_all, given_partners
from rayising.scan.edges import Edges, Partners
from rayising.scan.margins import margins_of
from rayising.scan.tiles import overlaps
from rayising.values.samples import Samples

_PARTNERS = 10
_ROUNDS = 100
_DECISIVE = 30.0
"""Past an adjusted p-value of exp(-30), a large search takes a quick bound for the exact tail."""
_EXACT_TAILS = 20_000
_TWINS, _SELDOM = 0.98, 0.2
_UNIT_WORDS = 2**20
_UNIT_CELLS = 2**22


def first_cycle(n_spins: int, u: Integers, v: Integers) -> Integers:
    """Add edges in order until one closes a cycle. Returns that cycle's edges by rising index; none for a forest."""
    closing = np.flatnonzero(kruskal(u[:n_spins], v[:n_spins], n_spins) == 0)
    if not len(closing):
        return closing
    last = int(closing[0])
    parents = breadth_first_order(adjacency(n_spins, u[:last], v[:last]), u[last], directed=False)[1].tolist()
    ring, spin = np.zeros(n_spins, bool), int(v[last])
    while spin >= 0:
        ring[spin], spin = True, parents[spin]
    return np.flatnonzero(ring[u[: last + 1]] & ring[v[: last + 1]])


def any_field_cycle(data: Samples, alpha: float) -> Evidence:
    """Rank each spin's strongest pairs by a hopeful score, and try the first cycle in full until one stands."""
    n = data.n_spins
    # A forest extends to a spanning tree, and every cycle has one of the pairs that this tree lacks.
    log_tries = math.log(math.comb(n - 1, 2))
    floor = 0.0 if n <= FEW_SPINS else log_tries - 4
    count = max(_PARTNERS, min(n - 1, FEW_SPINS**2 // n))
    pairs, _ = Partners(n, INFORMATION, floor, count).run(data)
    scores, tried = _hopeful_scores(data, pairs, floor), np.zeros(len(pairs.u), bool)
    best, best_score = np.empty(0, np.int64), -1.0
    for _ in range(_ROUNDS):
        order = np.argsort(-scores, kind="stable")
        cycle = order[first_cycle(n, pairs.u[order], pairs.v[order])]
        if not len(cycle) or (hope := scores[cycle[-1]]) <= max(best_score, log_tries if len(best) else floor - 1):
            break
        fresh = cycle[~tried[cycle]]
        enough = math.inf if len(fresh) * n <= _EXACT_TAILS else min(hope, log_tries + _DECISIVE)
        scores[fresh], tried[fresh] = _full_scores(data, pairs.take(fresh), enough), True
        if scores[cycle].min() > best_score:
            best, best_score = cycle[np.argsort(-scores[cycle], kind="stable")], scores[cycle].min()
        if best_score >= log_tries + _DECISIVE:
            break
    u, v = pairs.u[best], pairs.v[best]
    pvalues = np.exp(np.minimum(0.0, log_tries - scores[best]))
    evidence = weakest_edge(Witnesses(u, v, correlations(tables_of(data, u, v)), pvalues), "correlation")
    return evidence if evidence.pvalue <= alpha else evidence.noting(*_obstacles(data, pairs))


def _obstacles(data: Samples, pairs: Edges) -> Iterator[str]:
    """Notes on the spins that could explain a pair away for want of rows to tell by."""
    u, v, _ = pairs.take(slice(data.n_spins))
    twins = abs(correlations(tables_of(data, u, v))) > _TWINS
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


def _hopeful_scores(data: Samples, pairs: Edges, floor: float) -> Floats:
    """Each pair's -log p given one of its spins' strongest partners: at least its score given all spins."""
    ends, others = (np.stack(columns, axis=1).ravel() for columns in ((pairs.u, pairs.v), (pairs.v, pairs.u)))
    order, degrees = np.argsort(ends, kind="stable"), np.bincount(ends, minlength=data.n_spins)
    place = np.arange(len(ends)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
    starts = np.append(0, np.cumsum(np.minimum(degrees, _PARTNERS)))
    units = range(0, len(pairs.u), max(1, _UNIT_WORDS // (_PARTNERS * (data.bits.shape[1] + 16))))
    unit = partial(_hopeful_unit, data, pairs, starts, others[order][place < _PARTNERS], floor, units)
    return np.concatenate([np.empty(0), *each(unit, len(units), "partners")])


def _hopeful_unit(
    data: Samples, pairs: Edges, starts: Integers, partners: Integers, floor: float, units: range, index: int
) -> Floats:
    u, v = (np.array(ends[units[index] :][: units.step]) for ends in (pairs.u, pairs.v))
    return given_partners(data.bits, observed_plane(data), u, v, np.array(starts), np.array(partners), floor)


def _full_scores(data: Samples, pairs: Edges, enough: float) -> Floats:
    """Each pair's least -log p given any one other spin."""
    units = range(0, len(pairs.u), int(np.clip(_UNIT_CELLS // max(data.bits.shape), 1, 64)))
    unit = partial(_full_unit, data, count_ones(data.bits), pairs, enough, units)
    return np.concatenate([np.empty(0), *each(unit, len(units), "third spins")])


def _full_unit(data: Samples, ones: Integers, pairs: Edges, enough: float, units: range, index: int) -> Floats:
    u, v, _ = pairs.take(slice(units[index], units[index] + units.step))
    left, right = data.bits[u], data.bits[v]
    masks = [left & right, left, right]
    if data.observed is not None:
        seen = data.observed[u] & data.observed[v]
        masks = [*(mask & seen for mask in masks), seen]
    lines = np.stack(masks, axis=1).reshape(len(u) * len(masks), -1)

    def counted(plane: Array) -> Array:
        return overlaps(lines, plane).reshape(len(u), len(masks), data.n_spins)

    given_up, given_seen = counted(data.bits), None if data.observed is None else counted(data.observed)
    (up, down), scores = np.empty((2, 4, data.n_spins), np.int32), np.empty(len(u))
    up[3] = ones
    for i, table in enumerate(tables_of(data, u, v)):
        up[: len(masks)] = given_up[i]
        np.subtract(table[:, None].astype(np.int32) if given_seen is None else given_seen[i], up, out=down)
        scores[i] = given_all(up, down, u[i], v[i], enough)
    return scores
