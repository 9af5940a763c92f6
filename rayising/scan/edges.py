"""The reducers that keep a graph: a spanning forest, the edges up to the first cycle, the top edges, or partners.

Each ranks a tile's pairs by one score, picks some, and prunes again whenever two ranked lists merge.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.kernels.graphs.forests import among_first, boruvka, kruskal, partner_cells, row_maxima
from rayising.kernels.pairs.counts import WIDTH
from rayising.kernels.pairs.edge_scores import INFORMATION, OFFSET, X_LOG_X, score_bits, score_tables
from rayising.kernels.pairs.within_strata import score_pooled
from rayising.scan.strata import pooled_tables, sorted_if_large
from rayising.scan.tiles import Tile, scan


class Edges(NamedTuple):
    """Pairs by position with u < v, strongest first. Scores have single precision, and serve only to rank."""

    u: Integers
    v: Integers
    score: Floats

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.u[index], self.v[index], self.score[index])


@dataclass(frozen=True)
class EdgeReducer:
    """Keeps pairs that score at least `floor`, by one of the kinds in `kernels.pairs.edge_scores`.

    Within strata, Bennett's exponent of the pooled overlap stands in for the information.
    """

    n_spins: int
    kind: int
    floor: float

    fuses = False

    def pick(self, scores: Array, maxima: Array, shift: int) -> Integers:
        """Cells (m, 2) of a tile that include all that may be kept. See `kernels.graphs.forests` for the arguments."""
        raise NotImplementedError

    def keep(self, u: Array, v: Array) -> Array | slice:
        """Which of these ranked edges to keep."""
        raise NotImplementedError

    def reduce(self, tile: Tile) -> Summary:
        upper = tile.rows == tile.columns
        k = tile.source.n_samples
        height = len(tile.rows)
        width = len(tile.columns)
        if tile.fusable and self.kind != INFORMATION:
            ranks = np.zeros((height, width + -width % WIDTH), np.int32)
            maxima = np.zeros(height, np.int32)
            left, right = tile.blocks(range(k))
            largest = score_bits(left.bits, right.bits, k, upper, self.kind, self.floor, ranks, maxima)
        elif self.kind == INFORMATION and tile.source.strata is not None:
            deviation, variance, *_ = pooled_tables(tile, tile.source.strata)
            ranks = score_pooled(deviation, variance, upper, float(self.floor)).view(np.int32)
            largest = 0
            maxima = row_maxima(ranks)
        else:
            # The scores overwrite the overlaps: with two such arrays, every tile would fault in fresh pages.
            tables = tile.tables
            tile.counted = None
            ranks = tables.both if tables.both.dtype == np.int32 else np.empty((height, width), np.int32)
            largest = score_tables(*tables, upper, self.kind, self.floor, X_LOG_X, ranks.view(np.float32))
            maxima = row_maxima(ranks)
        u, v = self.pick(ranks, maxima, 0 if upper else height).T
        return self._pruned(ranks[u, v], u + tile.rows.start, v + tile.columns.start, np.array([largest]))

    def merge(self, left: Summary, right: Summary) -> Summary:
        return self._pruned(*(np.concatenate([left[name], right[name]]) for name in ("rank", "u", "v", "largest")))

    def _pruned(self, rank: Array, u: Array, v: Array, largest: Array) -> Summary:
        # A stable order by falling rank. Sorting packed keys is several times faster than argsort.
        order = np.sort(-rank.astype(np.int64) << 32 | np.arange(len(rank))) & (2**32 - 1)
        order = order[self.keep(u[order], v[order])]
        return {"rank": rank[order], "u": u[order], "v": v[order], "largest": largest.max(keepdims=True)}

    def run(self, data: Source) -> tuple[Edges, float]:
        """The edges kept and, for the kinds that use it, the largest |mean of x_u x_v| among all pairs."""
        summary = scan(sorted_if_large(data) if self.kind == INFORMATION else data, self)
        scores = summary["rank"].view(np.float32).astype(float) - OFFSET
        return Edges(summary["u"], summary["v"], scores), float(summary["largest"][0]) / data.n_samples


class SpanningForest(EdgeReducer):
    """A maximum spanning forest."""

    def pick(self, scores: Array, maxima: Array, shift: int) -> Integers:
        return boruvka(scores, maxima, shift)

    def keep(self, u: Array, v: Array) -> Array:
        return kruskal(u, v, self.n_spins) > 0


class FirstCycle(EdgeReducer):
    """The strongest edges, down to the first that closes a cycle."""

    def pick(self, scores: Array, maxima: Array, shift: int) -> Integers:
        return _top_cells(scores, maxima, sum(scores.shape))

    def keep(self, u: Array, v: Array) -> slice:
        closing = np.flatnonzero(kruskal(u[: self.n_spins], v[: self.n_spins], self.n_spins) == 0)
        return slice(closing[0] + 1 if len(closing) else None)


@dataclass(frozen=True)
class TopEdges(EdgeReducer):
    count: int

    def pick(self, scores: Array, maxima: Array, shift: int) -> Integers:
        return _top_cells(scores, maxima, self.count)

    def keep(self, u: Array, v: Array) -> slice:
        return slice(self.count)


@dataclass(frozen=True)
class Partners(EdgeReducer):
    """The `count` strongest edges of every spin."""

    count: int

    def pick(self, scores: Array, maxima: Array, shift: int) -> Integers:
        return partner_cells(scores, maxima, self.count)

    def keep(self, u: Array, v: Array) -> Array:
        return among_first(u, v, self.n_spins, self.count)


def _top_cells(scores: Array, maxima: Array, count: int) -> Integers:
    """The best `count` cells. Only rows that can hold one are searched, and the best few rows set the cut-off."""
    rows = np.argsort(-maxima, kind="stable")[: np.count_nonzero(maxima)]
    lead = scores[rows[: 32 + 8 * count // scores.shape[1]]].ravel()
    cutoff = np.partition(lead, -count)[-count] if np.count_nonzero(lead) > count else 1
    rows = np.sort(rows[maxima[rows] >= cutoff])
    values = (scores if len(rows) == len(scores) else scores[rows]).ravel()
    found = np.flatnonzero(values >= cutoff)
    if len(found) > count:
        kept = values[found]
        cutoff = np.partition(kept, -count)[-count]
        found = np.concatenate([found[kept > cutoff], found[kept == cutoff]])[:count]
    row, column = np.divmod(found, scores.shape[1])
    return np.stack([rows[row], column], axis=1)
