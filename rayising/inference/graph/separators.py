"""How well any one third spin explains a pair: a quick guess with a bound from below, and the full search."""

import math
from functools import partial
from itertools import combinations

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import is_small, row_ranges
from rayising.data.runs import RowLabels
from rayising.data.source import Source
from rayising.engine.run import Summary, each, joined
from rayising.inference.graph.pairs import observed_plane, sorted_rows, tables_of
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import bennett
from rayising.kernels.tails.conditional_independence import bernstein, given_all, given_partners
from rayising.scan.edges import Edges
from rayising.scan.strata import SortedRows
from rayising.scan.tiles import overlaps
from rayising.scan.triples import FoldedRows, rows_within

PARTNERS = 10
_UNIT_WORDS = 2**20
_UNIT_CELLS = 2**22


def hopeful_scores(data: Source, pairs: Edges, floor: float) -> Floats:
    """Each pair's -log p given one of its spins' strongest partners, and a bound from below given any spin."""
    ends, others = (np.stack(columns, axis=1).ravel() for columns in ((pairs.u, pairs.v), (pairs.v, pairs.u)))
    order = np.argsort(ends, kind="stable")
    degrees = np.bincount(ends, minlength=data.n_spins)
    place = np.arange(len(ends)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
    starts = np.append(0, np.cumsum(np.minimum(degrees, PARTNERS)))
    partners = others[order][place < PARTNERS]
    if data.strata is not None or not is_small(data):
        return _hopeful_by_correlations(data, pairs, starts, partners)
    units = range(0, len(pairs.u), max(1, _UNIT_WORDS // (PARTNERS * (data.n_samples // 64 + 17))))
    unit = partial(_hopeful_unit, data, pairs, starts, partners, floor, units)
    found = np.hstack([np.empty((2, 0)), *each(unit, len(units), "partners")])
    # Every spin that is not among u's partners tells less about it than the last of them, or than the floor.
    most = np.full(data.n_spins, floor)
    last = order[place == PARTNERS - 1]
    most[ends[last]] = pairs.score[last // 2]
    found[1] = np.minimum(found[1], _given_strangers(data, pairs, 1.001 * most + 0.001))
    return found


def _given_strangers(data: Source, pairs: Edges, most: Floats) -> Floats:
    """A bound from below on each pair's -log p given any spin w with k I(u, w) <= most[u] at both its ends.

    By Pinsker and Cauchy-Schwarz, w moves the overlap's mean by at most half the geometric mean of those two.
    """
    if data.has_missing:
        return np.full(len(pairs.u), -np.inf)
    both, a, b, k = tables_of(data, pairs.u, pairs.v).T.astype(float)
    shift = np.sqrt(most[pairs.u] * most[pairs.v]) / 2
    variance = np.minimum((k + 4) / 16, np.minimum(a, k - a) * np.minimum(b, k - b) / k + shift)
    return np.asarray(bernstein(np.maximum(abs(both - a * b / k) - shift, 0), variance))


def _hopeful_unit(
    data: Source, pairs: Edges, starts: Integers, partners: Integers, floor: float, units: range, index: int
) -> Floats:
    u, v = (np.array(ends[units[index] :][: units.step]) for ends in (pairs.u, pairs.v))
    block = data.block(range(data.n_spins), range(data.n_samples))
    return given_partners(frozen(block.bits), observed_plane(block), u, v, np.array(starts), np.array(partners), floor)


def _hopeful_by_correlations(data: Source, pairs: Edges, starts: Integers, partners: Integers) -> Floats:
    """Where counting every triple is dear, the partner is the one that leaves the least partial correlation."""
    u, v, _ = pairs
    # A spin with fewer partners repeats its last.
    places = [np.minimum(starts[end, None] + np.arange(PARTNERS), starts[end + 1, None] - 1) for end in (u, v)]
    thirds = partners[np.hstack(places)]
    ends = np.broadcast_arrays(u[:, None], v[:, None], thirds)
    keys = [np.minimum(a, b) * data.n_spins + np.maximum(a, b) for a, b in combinations(ends, 2)]
    distinct, index = np.unique(keys, return_inverse=True)
    rows = sorted_rows(data)
    correlations = np.nan_to_num(rows.pooled(*np.divmod(distinct, data.n_spins))[0].correlation)
    own, with_u, with_v = correlations[index.reshape(3, *thirds.shape)]
    sizes = (own - with_u * with_v) ** 2 / ((1 - with_u**2) * (1 - with_v**2) + 1e-12)
    sizes[(thirds == u[:, None]) | (thirds == v[:, None])] = np.inf
    likeliest = thirds[np.arange(len(u)), sizes.argmin(axis=1)]
    scores = np.where(sizes.min(axis=1) < np.inf, rows.neg_log_ps(u, v, likeliest), np.inf)
    return np.stack([scores, np.full(len(u), -np.inf)])


def _bounds(rows: SortedRows | FoldedRows, u: Array, v: Array, thirds: Integers) -> Floats:
    """Bounds from below on -log p given each third spin, and infinity where that is one of the pair."""
    pooled, _ = rows.pooled(u, v, thirds)
    bounds = bennett(pooled.deviation, pooled.variance).reshape(thirds.shape) - math.log(2)
    return np.where((thirds == u) | (thirds == v), np.inf, bounds)


def full_scores(data: Source, pairs: Edges, enough: float, strata: RowLabels | None) -> Floats:
    """Each pair's least -log p given its stratum and any one other spin. Above `enough` it may be a lower bound."""
    if strata is not None:
        one_pair = partial(_full_within_strata, rows_within(data, strata), data.n_spins, pairs, enough)
        return np.array(list(each(one_pair, len(pairs.u), "third spins")), float)
    if not len(pairs.u):
        return np.empty(0)
    starts = row_ranges(data.n_samples, data.n_spins)
    n_words = min(starts.step, data.n_samples) // 64
    units = range(0, len(pairs.u), int(np.clip(_UNIT_CELLS // max(data.n_spins, n_words), 1, 64)))
    unit = partial(_full_unit, data, pairs, enough, units, starts)
    return fold_outer(unit, joined, len(units), len(starts), "third spins")["scores"]


def _full_within_strata(rows: SortedRows | FoldedRows, n_spins: int, pairs: Edges, enough: float, index: int) -> float:
    u = pairs.u[index]
    v = pairs.v[index]
    bounds = _bounds(rows, u, v, np.arange(n_spins))
    least = math.inf
    for third in np.argsort(bounds):
        if bounds[third] >= min(least, enough):
            return min(least, float(bounds[third]))
        least = min(least, float(rows.neg_log_ps(u, v, third)[0]))
    return least


def _full_unit(data: Source, pairs: Edges, enough: float, units: range, starts: range, index: int) -> Summary:
    u, v, _ = pairs.take(slice(units[index], units[index] + units.step))
    counts = fold_rows(partial(_count_given_all, data, u, v), starts, "third spins")
    (up, down) = np.empty((2, 4, data.n_spins), np.int32)
    scores = np.empty(len(u))
    up[3] = counts["ones"]
    for i, given_up in enumerate(counts["up"]):
        up[: len(given_up)] = given_up
        np.subtract(counts["seen"][i], up, out=down)
        scores[i] = given_all(up, down, u[i], v[i], enough)
    return {"scores": scores}


def _count_given_all(data: Source, u: Integers, v: Integers, rows: range) -> Summary:
    """Each pair's table (pairs, cells, spins) in the rows where a spin is `up`, and in those where it is `seen`.

    In complete data the fourth cell of the first is that spin's `ones`, and the second is the same for all spins.
    """
    block = data.block(range(data.n_spins), rows)
    left = block.bits[u]
    right = block.bits[v]
    masks = [left & right, left, right]
    if block.observed is not None:
        seen = block.observed[u] & block.observed[v]
        masks = [*(mask & seen for mask in masks), seen]
    lines = np.stack(masks, axis=1).reshape(len(u) * len(masks), -1)

    def counted(plane: Array) -> Array:
        return overlaps(lines, plane).reshape(len(u), len(masks), data.n_spins)

    if block.observed is None:
        given_seen = np.column_stack([count_ones(lines).reshape(-1, 3), np.full(len(u), len(rows))])[..., None]
    else:
        given_seen = counted(block.observed)
    return {"up": counted(block.bits), "seen": given_seen.astype(np.int32, copy=False), "ones": count_ones(block.bits)}
