"""Pairs within strata: each stratum's 2 x 2 table is compared with its own margins, and the results are added up."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.source import Block
from rayising.engine.run import Summary
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.pairs.heap import ranked
from rayising.scan.strongest import Strongest
from rayising.scan.tiles import Tile, count_tables, overlaps, pair_cells


class Pooled(NamedTuple):
    """Sums over strata for each pair of a tile, on the rows where both spins are observed. The arrays broadcast."""

    deviation: Floats
    """The overlap less its mean given the margins: the numerator of the Cochran-Mantel-Haenszel statistic."""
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

    def ones(self) -> Floats:
        """(strata, spins): the number of cells that are +1."""
        return np.array([count_ones(stratum.bits) for stratum in self.strata()], float)


def pooled_tables(tile: Tile, strata: Array) -> Pooled:
    """The tile's pairs within these strata, which hold one code for each row."""
    left, right = (StackedBlock.of(block, strata) for block in tile.blocks(range(tile.source.n_samples)))
    if tile.source.has_missing:
        return _pooled_pairwise(left, right)
    sizes = left.sizes[:, None]
    row_ones = left.ones()
    column_ones = right.ones()
    return Pooled(
        deviation=overlaps(left.block.bits, right.block.bits) - (row_ones / sizes).T @ column_ones,
        row_squares=(row_ones * (1 - row_ones / sizes)).sum(axis=0)[:, None],
        column_squares=(column_ones * (1 - column_ones / sizes)).sum(axis=0)[None],
    )


def _pooled_pairwise(left: StackedBlock, right: StackedBlock) -> Pooled:
    """With missing cells each pair has margins of its own, so every stratum's tables are counted."""
    sums = np.zeros((len(Pooled._fields), len(left.block.bits), len(right.block.bits)))
    for blocks in zip(left.strata(), right.strata(), strict=True):
        both, row_ones, column_ones, total = count_tables(*blocks)
        row_rate = row_ones / np.maximum(total, 1)
        column_rate = column_ones / np.maximum(total, 1)
        sums += (both - row_rate * column_ones, row_ones * (1 - row_rate), column_ones * (1 - column_rate))
    return Pooled(*sums)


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
        return {"pairs": ranked(pairs)[: self.top], "sums": np.zeros(5)}
