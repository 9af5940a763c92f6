"""How well any one third spin explains a pair: a quick guess with a bound from below, and the full search."""

import math
from functools import partial

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.samples import Samples
from rayising.engine.run import each
from rayising.inference.graph.pairs import observed_plane, sorted_rows, tables_of
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import bennett
from rayising.kernels.tails.conditional_independence import bernstein, given_all, given_partners
from rayising.scan.edges import Edges
from rayising.scan.strata import SortedRows
from rayising.scan.tiles import overlaps

PARTNERS = 10
_UNIT_WORDS = 2**20
_UNIT_CELLS = 2**22


def hopeful_scores(data: Samples, pairs: Edges, floor: float) -> Floats:
    """Each pair's -log p given one of its spins' strongest partners, and a bound from below given any spin."""
    ends, others = (np.stack(columns, axis=1).ravel() for columns in ((pairs.u, pairs.v), (pairs.v, pairs.u)))
    order = np.argsort(ends, kind="stable")
    degrees = np.bincount(ends, minlength=data.n_spins)
    place = np.arange(len(ends)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
    starts = np.append(0, np.cumsum(np.minimum(degrees, PARTNERS)))
    units = range(0, len(pairs.u), max(1, _UNIT_WORDS // (PARTNERS * (data.bits.shape[1] + 16))))
    partners = others[order][place < PARTNERS]
    if data.strata is None:
        unit = partial(_hopeful_unit, data, pairs, starts, partners, floor, units)
    else:
        unit = partial(_hopeful_within_strata, sorted_rows(data), pairs, starts, partners, units)
    found = np.hstack([np.empty((2, 0)), *each(unit, len(units), "partners")])
    # Every spin that is not among u's partners tells less about it than the last of them, or than the floor.
    most = np.full(data.n_spins, floor)
    last = order[place == PARTNERS - 1]
    most[ends[last]] = pairs.score[last // 2]
    found[1] = np.minimum(found[1], _given_strangers(data, pairs, 1.001 * most + 0.001))
    return found


def _given_strangers(data: Samples, pairs: Edges, most: Floats) -> Floats:
    """A bound from below on each pair's -log p given any spin w with k I(u, w) <= most[u] at both its ends.

    By Pinsker and Cauchy-Schwarz, w moves the overlap's mean by at most half the geometric mean of those two.
    """
    if data.has_missing or data.strata is not None:
        return np.full(len(pairs.u), -np.inf)
    both, a, b, k = tables_of(data, pairs.u, pairs.v).T.astype(float)
    shift = np.sqrt(most[pairs.u] * most[pairs.v]) / 2
    variance = np.minimum((k + 4) / 16, np.minimum(a, k - a) * np.minimum(b, k - b) / k + shift)
    return np.asarray(bernstein(np.maximum(abs(both - a * b / k) - shift, 0), variance))


def _hopeful_unit(
    data: Samples, pairs: Edges, starts: Integers, partners: Integers, floor: float, units: range, index: int
) -> Floats:
    u, v = (np.array(ends[units[index] :][: units.step]) for ends in (pairs.u, pairs.v))
    return given_partners(data.bits, observed_plane(data), u, v, np.array(starts), np.array(partners), floor)


def _hopeful_within_strata(
    rows: SortedRows, pairs: Edges, starts: Integers, partners: Integers, units: range, index: int
) -> Floats:
    u, v, _ = pairs.take(slice(units[index], units[index] + units.step))
    # A spin with fewer partners repeats its last.
    places = [np.minimum(starts[end, None] + np.arange(PARTNERS), starts[end + 1, None] - 1) for end in (u, v)]
    thirds = partners[np.hstack(places)]
    bounds = _bounds(rows, u[:, None], v[:, None], thirds)
    likeliest = thirds[np.arange(len(u)), bounds.argmin(axis=1)]
    scores = np.where(bounds.min(axis=1) < np.inf, rows.neg_log_ps(u, v, likeliest), np.inf)
    return np.stack([scores, np.full(len(u), -np.inf)])


def _bounds(rows: SortedRows, u: Array, v: Array, thirds: Integers) -> Floats:
    """Bounds from below on -log p given each third spin, and infinity where that is one of the pair."""
    pooled, _ = rows.pooled(u, v, thirds)
    bounds = bennett(pooled.deviation, pooled.variance).reshape(thirds.shape) - math.log(2)
    return np.where((thirds == u) | (thirds == v), np.inf, bounds)


def full_scores(data: Samples, pairs: Edges, enough: float) -> Floats:
    """Each pair's least -log p given its stratum and any one other spin. Above `enough` it may be a lower bound."""
    if data.strata is not None:
        one_pair = partial(_full_within_strata, sorted_rows(data), pairs, enough)
        return np.array(list(each(one_pair, len(pairs.u), "third spins")), float)
    units = range(0, len(pairs.u), int(np.clip(_UNIT_CELLS // max(data.bits.shape), 1, 64)))
    unit = partial(_full_unit, data, count_ones(data.bits), pairs, enough, units)
    return np.concatenate([np.empty(0), *each(unit, len(units), "third spins")])


def _full_within_strata(rows: SortedRows, pairs: Edges, enough: float, index: int) -> float:
    u = pairs.u[index]
    v = pairs.v[index]
    bounds = _bounds(rows, u, v, np.arange(len(rows.bits)))
    least = math.inf
    for third in np.argsort(bounds):
        if bounds[third] >= min(least, enough):
            return min(least, float(bounds[third]))
        least = min(least, float(rows.neg_log_ps(u, v, third)[0]))
    return least


def _full_unit(data: Samples, ones: Integers, pairs: Edges, enough: float, units: range, index: int) -> Floats:
    u, v, _ = pairs.take(slice(units[index], units[index] + units.step))
    left = data.bits[u]
    right = data.bits[v]
    masks = [left & right, left, right]
    if data.observed is not None:
        seen = data.observed[u] & data.observed[v]
        masks = [*(mask & seen for mask in masks), seen]
    lines = np.stack(masks, axis=1).reshape(len(u) * len(masks), -1)

    def counted(plane: Array) -> Array:
        return overlaps(lines, plane).reshape(len(u), len(masks), data.n_spins)

    given_up = counted(data.bits)
    given_seen = None if data.observed is None else counted(data.observed)
    (up, down) = np.empty((2, 4, data.n_spins), np.int32)
    scores = np.empty(len(u))
    up[3] = ones
    for i, table in enumerate(tables_of(data, u, v)):
        up[: len(masks)] = given_up[i]
        np.subtract(table[:, None].astype(np.int32) if given_seen is None else given_seen[i], up, out=down)
        scores[i] = given_all(up, down, u[i], v[i], enough)
    return scores
