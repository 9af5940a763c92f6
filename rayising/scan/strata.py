"""Pairs within strata: each stratum's 2 x 2 table is compared with its own margins, and the results are added up."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.rows import RowDesign
from rayising.data.folding import fold_strata
from rayising.data.ranges import is_small
from rayising.data.sorting import by_strata
from rayising.data.source import Block, Source
from rayising.data.views import View, take_rows, with_design
from rayising.engine.run import Summary
from rayising.kernels.bits.packing import all_up
from rayising.kernels.bits.reorder import take_groups, take_samples
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.pairs.within_strata import pool_pairwise, screen_pooled, stratum_ones
from rayising.kernels.tails.hypergeometric import summed_neg_log_p
from rayising.kernels.tails.pooled import NO_SPIN, pooled_moments, pooled_neg_log_ps, tables_neg_log_p
from rayising.scan.strongest import Strongest, Sums
from rayising.scan.tiles import Reducer, Tables, Tile, overlaps, pair_cells, scan_tiles

_STRATA_AT_ONCE = 1024


class Pooled(NamedTuple):
    """Sums over strata for each pair, on the rows where both spins are observed. The arrays broadcast."""

    deviation: Floats
    """The overlap less its mean given the margins: the numerator of the Cochran-Mantel-Haenszel statistic."""
    variance: Floats
    """The deviation's variance if the two spins are independent within each stratum."""
    row_squares: Floats
    column_squares: Floats
    """Each spin's sum of squares about its strata's means."""

    @property
    def correlation(self) -> Floats:
        """The correlation of the two spins given the stratum. It is NaN if either is constant in every stratum."""
        squares = self.row_squares * self.column_squares
        return np.asarray(np.clip(self.deviation / np.sqrt(np.where(squares > 1e-12, squares, np.nan)), -1, 1))


@dataclass(frozen=True)
class StackedBlock:
    """A block whose rows are sorted by stratum. Stratum s has `sizes[s]` rows, from word `starts[s]` on."""

    block: Block
    starts: Integers
    sizes: Integers

    @classmethod
    def of(cls, block: Block, strata: Array) -> Self:
        order = np.argsort(strata, kind="stable")
        sizes = np.bincount(strata)
        bits, starts = take_groups(block.bits, order, sizes)
        observed = None if block.observed is None else take_groups(block.observed, order, sizes)[0]
        return cls(Block(bits, observed, block.n_samples), starts, sizes)

    def strata(self) -> list[Block]:
        bits, observed, _ = self.block
        return [
            Block(bits[:, start:stop], None if observed is None else observed[:, start:stop], size)
            for (start, stop), size in zip(pairwise(self.starts), self.sizes, strict=True)
        ]


@dataclass(frozen=True)
class SortedRows:
    """Some spins with their rows sorted by stratum, and no padding between. Stratum s ends before row `ends[s]`."""

    bits: Words
    observed: Words
    """For complete data, one row that stands for every spin."""
    ends: Integers

    @classmethod
    def of(cls, block: Block, strata: Array | None) -> Self:
        """`strata` holds a code from 0 up for each row. Codes that no row has are passed over."""
        bits, observed, n_samples = block
        ends = np.array([n_samples])
        if strata is not None:
            order = np.argsort(strata, kind="stable")
            ends = np.flatnonzero(np.diff(strata[order], append=-1)) + 1
            bits = take_samples(bits, order)
            observed = None if observed is None else take_samples(observed, order)
        return cls(frozen(bits), frozen(all_up(n_samples) if observed is None else observed), ends)

    def pooled(self, u: ArrayLike, v: ArrayLike, given: ArrayLike = NO_SPIN) -> tuple[Pooled, Floats]:
        """The sums of named pairs, each given the stratum and maybe a third spin, and the number of rows in each."""
        *sums, n_rows = pooled_moments(self.bits, self.observed, self.ends, *_triples(u, v, given)).T
        return Pooled(*sums), n_rows

    def neg_log_ps(self, u: ArrayLike, v: ArrayLike, given: ArrayLike = NO_SPIN) -> Floats:
        """Minus the log of each pair's exact two-sided p-value, given the stratum and maybe a third spin."""
        return pooled_neg_log_ps(self.bits, self.observed, self.ends, *_triples(u, v, given))


def _triples(*spins: ArrayLike) -> list[Integers]:
    return [np.array(each, np.int64).ravel() for each in np.broadcast_arrays(*spins)]


def pooled_counts(tables: Tables) -> Pooled:
    """The same from the counts of single strata, which are not added up."""
    both, a, b, k = (np.asarray(counts, float) for counts in tables)
    k = np.maximum(k, 1)
    row_squares = a * (1 - a / k)
    column_squares = b * (1 - b / k)
    return Pooled(both - a * b / k, row_squares * column_squares / np.maximum(k - 1, 1), row_squares, column_squares)


def many_rows_neg_log_p(tables: Integers) -> float:
    """`tables_neg_log_p`, which gives a bound where it would be slow. Up to two tables have a quick exact tail."""
    if not 0 < len(tables) <= 2:
        return tables_neg_log_p(tables)
    one, two, *_ = ((both, a, b, k) for both, a, b, k in [*tables.tolist(), [0] * 4])
    return summed_neg_log_p(one, two)


def scan_within_strata(source: Source, reducer: Reducer) -> Summary:
    """`scan`, for a reducer that takes each tile's `pooled_tables`."""
    source = sorted_if_large(source)
    return scan_tiles(source, reducer)


def sorted_if_large(source: Source) -> Source:
    """The source as `pooled_tables` reads it best. Large data that are not sorted by stratum would be for each tile."""
    return source if is_small(source) else by_strata(source)


def pooled_tables(tile: Tile, strata: Array) -> Pooled:
    """The tile's pairs within these strata, which hold one code for each row."""
    if is_small(tile.source):
        return _pooled_block(tile, strata)
    source = by_strata(with_design(View(tile.source), RowDesign(strata=strata)))
    sizes = np.bincount(strata)
    sizes = sizes[sizes > 0]
    parts = _Strata(
        Tile(with_design(View(source), RowDesign()), tile.rows, tile.columns), np.append(0, np.cumsum(sizes))
    )
    return Pooled(**fold_strata(parts.of_short, parts.of_long, sizes, tile.starts.step, "strata"))


@dataclass(frozen=True)
class _Strata:
    """A tile whose stratum s has the rows from `bounds[s]` to `bounds[s + 1]`."""

    tile: Tile
    bounds: Integers

    def _part(self, strata: range) -> Tile:
        rows = range(self.bounds[strata.start], self.bounds[strata.stop])
        return replace(self.tile, source=take_rows(self.tile.source, rows))

    def of_short(self, strata: range) -> Summary:
        sizes = np.diff(self.bounds[strata.start : strata.stop + 1])
        return _pooled_block(self._part(strata), np.repeat(np.arange(len(sizes)), sizes))._asdict()

    def of_long(self, stratum: int) -> Summary:
        return pooled_counts(self._part(range(stratum, stratum + 1)).tables)._asdict()


def _pooled_block(tile: Tile, strata: Array) -> Pooled:
    left, right = (SortedRows.of(block, strata) for block in tile.blocks(range(tile.source.n_samples)))
    if tile.source.has_missing:
        return Pooled(*pool_pairwise(left.bits, left.observed, right.bits, right.observed, left.ends))
    deviation = overlaps(left.bits, right.bits).astype(float)
    variance = np.zeros(deviation.shape)
    row_squares = np.zeros(len(left.bits))
    column_squares = np.zeros(len(right.bits))
    starts = np.append(0, left.ends[:-1])
    for first in range(0, len(starts), _STRATA_AT_ONCE):
        some = slice(first, first + _STRATA_AT_ONCE)
        sizes = (left.ends - starts)[some, None]
        row_ones, column_ones = (stratum_ones(side.bits, starts[first], left.ends[some]) for side in (left, right))
        row_spread, column_spread = (ones * (1 - ones / sizes) for ones in (row_ones, column_ones))
        deviation -= (row_ones / sizes).T @ column_ones
        variance += (row_spread / np.maximum(sizes - 1, 1)).T @ column_spread
        row_squares += row_spread.sum(axis=0)
        column_squares += column_spread.sum(axis=0)
    return Pooled(deviation, variance, row_squares[:, None], column_squares[None])


class PooledSums(NamedTuple):
    """Sums over all pairs, each with its deviation D and variance V.

    D is a sum of independent coins less its mean, so its cumulants are at most V in size. That bounds those of D^2.
    """

    squares: float
    """The sum of (D^2 - V) / (V + DAMPING)."""
    square_variance: float
    square_third: float
    """Bounds on the second and third null cumulants of the terms of `squares`, added up."""
    deviations: float
    variance: float
    mass: float
    """The sum of V / (V + DAMPING)."""


@dataclass(frozen=True)
class ScreenWithinStrata(Strongest):
    """The `top` pairs whose Bennett exponent is at least `floor`, and the `PooledSums`."""

    fuses = False

    def reduce(self, tile: Tile) -> Summary:
        assert tile.source.strata is not None
        deviation, variance, *_ = pooled_tables(tile, tile.source.strata)
        heap = np.empty((self.top, 4))
        size, sums = screen_pooled(deviation, variance, tile.rows.start, tile.columns.start, self.floor, heap)
        return {"pairs": heap[:size], "sums": sums}


@dataclass(frozen=True)
class StrongestWithinStrata(Strongest):
    """The `top` pairs whose correlation given the stratum is at least `floor` in size."""

    fuses = False

    def reduce(self, tile: Tile) -> Summary:
        assert tile.source.strata is not None
        u, v = pair_cells(tile.rows, tile.columns)
        correlation = pooled_tables(tile, tile.source.strata).correlation[u, v]
        size = abs(correlation)
        kept = np.flatnonzero(size >= self.floor)
        if len(kept) > self.top:
            kept = kept[size[kept] >= np.partition(size[kept], -self.top)[-self.top]]
        pairs = np.column_stack([size, u + tile.rows.start, v + tile.columns.start, correlation])[kept]
        return {"pairs": ranked(pairs)[: self.top], "sums": np.zeros(len(Sums._fields))}
