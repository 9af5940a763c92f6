"""The pass over all pairs: by samples when spins are few, by tiles when they are many.

A reducer sees only complete counts, one tile at a time, and returns a small summary that merges.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import read_range, row_ranges, sample_ranges
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Block, Source
from rayising.engine.run import Merge, Summary, add, fold
from rayising.kernels.pairs.counts import MAX_WORDS, add_counts, count_ones

PANEL = 1024
"""Spins along the side of a tile whose counts are held whole."""
SHALLOW = 64 * MAX_WORDS
"""Up to this many samples a tile can be counted and reduced in one go."""
_MANY_ROWS = 2**14
_STRIP_SPINS = 256


class Tables(NamedTuple):
    """Each pair's 2 x 2 table, over the rows in which both are observed. The arrays broadcast to `both`."""

    both: Array
    row_ones: Array
    column_ones: Array
    total: Array

    def pair_moments(self) -> Array:
        """The mean of x_u x_v; NaN for a pair that is never observed together."""
        with np.errstate(invalid="ignore"):
            return np.asarray(1 - 2 * ((self.row_ones - self.both) + (self.column_ones - self.both)) / self.total)


def overlaps(rows: Words, columns: Words, upper: bool = False) -> Array:
    """The number of samples in which both spins are 1, as int32. With `upper`, only for row <= column."""
    counts = np.zeros((len(rows), len(columns)), np.int32)
    add_counts(rows, columns, upper, counts)
    return counts


def count_tables(left: Block, right: Block, upper: bool = False) -> Tables:
    both = overlaps(left.bits, right.bits, upper)
    if left.observed is None or right.observed is None:
        ones = count_ones(left.bits).astype(np.int32)
        others = ones if right is left else count_ones(right.bits).astype(np.int32)
        return Tables(both, ones[:, None], others[None], np.full((1, 1), left.n_samples, np.int32))
    planes = (left.bits, right.observed), (left.observed, right.bits), (left.observed, right.observed)
    return Tables(both, *(overlaps(*pair, upper) for pair in planes))


def _widened(tables: Tables) -> Summary:
    return {name: counts.astype(np.int64) for name, counts in tables._asdict().items()}


@dataclass
class Tile:
    """The pairs (u, v) with u in `rows`, v in `columns` and u < v. Other cells of its tables may hold rubbish."""

    source: Source
    rows: range
    columns: range
    counted: Tables | None = None

    def blocks(self, samples: range) -> tuple[Block, Block]:
        left = self.source.block(self.rows, samples)
        return left, left if self.rows == self.columns else self.source.block(self.columns, samples)

    @property
    def fusable(self) -> bool:
        """Whether a reducer may count the bits itself, and so skip `tables`."""
        shallow = self.source.n_samples <= SHALLOW and not self.source.has_missing
        return shallow and self.counted is None

    @property
    def tables(self) -> Tables:
        # Not a cached_property: up to Python 3.11 all tiles would share its lock, and threads would take turns.
        self.counted = self.counted or self._count()
        return self.counted

    @property
    def starts(self) -> range:
        """The strips in which the tile is counted."""
        return tile_strips(self.source.n_samples, len(self.rows))

    def _count(self) -> Tables:
        if len(self.starts) == 1:
            return self._count_strip(range(self.source.n_samples))
        return Tables(**fold_rows(self._widened_strip, self.starts, "samples"))

    def _count_strip(self, samples: range) -> Tables:
        return count_tables(*self.blocks(samples), self.rows == self.columns)

    def _widened_strip(self, samples: range) -> Summary:
        return _widened(self._count_strip(samples))


def tile_strips(n_samples: int, side: int) -> range:
    """Strips that are deep enough for adding up their tables to cost little beside counting them."""
    return row_ranges(n_samples, max(1, min(side, _STRIP_SPINS)))


def pair_cells(rows: range, columns: range) -> tuple[Integers, Integers]:
    """A tile's cells that are pairs, as indices into its tables, row by row."""
    u, v = np.nonzero(np.less.outer(np.array(rows), np.array(columns)))
    return u, v


class Reducer(Protocol):
    @property
    def fuses(self) -> bool:
        """Whether it counts fusable tiles itself. It is then given larger ones."""

    def reduce(self, tile: Tile) -> Summary: ...
    def merge(self, left: Summary, right: Summary) -> Summary: ...


@dataclass(frozen=True)
class Tiling:
    """The upper triangle in square tiles, numbered column by column."""

    n_spins: int
    side: int = PANEL

    def __len__(self) -> int:
        return math.comb(-(-self.n_spins // self.side) + 1, 2)

    def __getitem__(self, index: int) -> tuple[range, range]:
        column = (math.isqrt(8 * index + 1) - 1) // 2
        row = index - math.comb(column + 1, 2)
        spins = range(self.n_spins)
        return spins[row * self.side : (row + 1) * self.side], spins[column * self.side : (column + 1) * self.side]

    def fold(
        self, reduce: Callable[[range, range], Summary], merge: Merge, label: str = "pairs", *, n_samples: int = 1
    ) -> Summary:
        """Merge `reduce(rows, columns)` over all tiles, on the engine.

        Give `n_samples` if `reduce` folds over the rows itself: a few deep tiles are then shared out by their rows.
        """
        n_strips = len(tile_strips(n_samples, min(self.side, self.n_spins)))
        return fold_outer(partial(_on_tile, self, reduce), merge, len(self), n_strips, label)


def _on_tile(tiling: Tiling, reduce: Callable[[range, range], Summary], index: int) -> Summary:
    return reduce(*tiling[index])


def _count_range(source: Source, starts: range, index: int) -> Summary:
    block = read_range(source, starts, index)
    return _widened(count_tables(block, block, upper=True))


def all_pairs_strips(source: Source) -> range:
    """The strips in which all pairs of few spins are counted."""
    return sample_ranges(source, source.n_spins**2 / 8000, min(source.n_spins, 2 * _STRIP_SPINS))


def whole_tile(source: Source) -> Tile:
    """All pairs as one tile, its counts added up over ranges of samples. For few spins only."""
    starts = all_pairs_strips(source)
    tables = Tables(**fold(partial(_count_range, source, starts), add, len(starts), "samples"))
    return Tile(source, range(source.n_spins), range(source.n_spins), tables)


def by_samples(source: Source) -> bool:
    """Whether a rereadable source is sharded by samples, not by tiles."""
    return not source.stored or (source.n_spins <= PANEL and source.n_samples > _MANY_ROWS)


def _reduce(source: Source, reducer: Reducer, rows: range, columns: range) -> Summary:
    return reducer.reduce(Tile(source, rows, columns))


def scan(source: Source, reducer: Reducer) -> Summary:
    """Show every pair to the reducer once, and return the merged summary."""
    source = make_rereadable(source)
    if by_samples(source):
        return reducer.reduce(whole_tile(source))
    return scan_tiles(source, reducer)


def scan_tiles(source: Source, reducer: Reducer) -> Summary:
    """`scan` by tiles, whatever the shape of a stored source."""
    side = PANEL
    if reducer.fuses and Tile(source, range(0), range(0)).fusable:
        # About 2^35 pair-samples a tile, which hides Python's share, but at least a few tiles for the workers.
        while side**2 * max(source.n_samples, 512) < 2**35 and 3 * side < source.n_spins:
            side *= 2
    return Tiling(source.n_spins, side).fold(
        partial(_reduce, source, reducer), reducer.merge, n_samples=source.n_samples
    )
