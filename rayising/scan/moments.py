"""Means and pair moments of samples, as rows (u, v, moment, count), with v = -1 for a mean."""

from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary, add, each, fold
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.margins import Scannable
from rayising.scan.tiles import Tile, Tiling, pair_cells

MomentRows: TypeAlias = tuple[Integers, Integers, Array, Array]


def _tile_rows(tile: Tile) -> MomentRows:
    u, v = pair_cells(tile.rows, tile.columns)
    tables = tile.tables
    counts = np.broadcast_to(tables.total, tables.both.shape)[u, v]
    return u + tile.rows.start, v + tile.columns.start, tables.pair_moments()[u, v], counts


def _unit_rows(source: Source, tiling: Tiling, index: int) -> MomentRows:
    return _tile_rows(Tile(source, *tiling[index]))


def all_moments(source: Source) -> Iterator[MomentRows]:
    """The means, and then the pairs tile by tile."""
    data = Scannable(source)
    ones, total = data.margins
    with np.errstate(invalid="ignore"):
        means = (2 * ones - total) / total
    yield np.arange(source.n_spins), np.full(source.n_spins, -1), means, total
    if data.whole is not None:
        yield _tile_rows(data.whole)
    else:
        tiling = Tiling(source.n_spins)
        yield from each(partial(_unit_rows, data.source, tiling), len(tiling), "pairs", most=1)


def _count_named(source: Source, u: Integers, v: Integers, starts: range, index: int) -> Summary:
    bits, observed, k = read_range(source, starts, index)
    unequal = np.where(v[:, None] < 0, ~bits[u], bits[u] ^ bits[v])
    total = np.full(len(u), k)
    if observed is None:
        unequal = trimmed(unequal, k)
    else:
        seen = observed[u] & observed[np.where(v < 0, u, v)]
        unequal = unequal & seen
        total = count_ones(seen)
    return {"unequal": count_ones(unequal), "total": total}


def named_moments(source: Source, u: Integers, v: Integers) -> MomentRows:
    """The moments of just these pairs, in time linear in their number."""
    starts = sample_ranges(source, len(u) / 8)
    counts = fold(partial(_count_named, source, u, v, starts), add, len(starts), "samples")
    with np.errstate(invalid="ignore"):
        return u, v, 1 - 2 * counts["unequal"] / counts["total"], counts["total"]
