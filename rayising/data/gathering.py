"""Reading rows that start anywhere, or that lie scattered over a source."""

from functools import partial
from itertools import pairwise

import numpy as np

from rayising.arrays import Integers, Words, frozen
from rayising.data.ranges import row_ranges
from rayising.data.source import Block, Source
from rayising.engine.run import each
from rayising.kernels.bits.packing import all_up, trimmed
from rayising.kernels.bits.reorder import take_samples


def planes_of(block: Block, n_planes: int) -> list[Words]:
    """The block's bits and, if there are to be two planes, its observed cells."""
    if n_planes == 1:
        return [block.bits]
    if block.observed is None:
        return [block.bits, np.broadcast_to(all_up(block.n_samples), block.bits.shape)]
    return [block.bits, block.observed]


def as_block(planes: Words | list[Words], n_samples: int) -> Block:
    return Block(frozen(planes[0]), frozen(planes[1]) if len(planes) > 1 else None, n_samples)


def covering(source: Source, rows: range) -> range:
    """The whole words that hold these rows, as a range that `block` takes."""
    return range(rows.start // 64 * 64, min(-(-rows.stop // 64) * 64, source.n_samples))


def read_rows(source: Source, spins: range, rows: range, offset: int = 0) -> Block:
    """Consecutive rows that may start and end anywhere. They come after `offset` < 64 rows of zeros."""
    whole = covering(source, rows)
    block = source.block(spins, whole)
    if rows == whole and not offset:
        return block
    planes = planes_of(block, 1 + source.has_missing)
    return as_block(
        [_shifted(plane, rows.start - whole.start, len(rows), offset) for plane in planes], offset + len(rows)
    )


def _shifted(plane: Words, start: int, n_rows: int, offset: int) -> Words:
    """So many rows from bit `start` on, moved to bit `offset`."""
    n_words = -(-(offset + n_rows) // 64)
    padded = np.zeros((len(plane), plane.shape[1] + 3), np.uint64)
    padded[:, 1:-2] = plane
    first, shift = divmod(64 + start - offset, 64)
    moved = padded[:, first : first + n_words] >> np.uint64(shift)
    if shift:
        moved |= padded[:, first + 1 : first + 1 + n_words] << np.uint64(64 - shift)
    moved[:, 0] &= ~np.uint64(0) << np.uint64(offset)
    return trimmed(moved, offset + n_rows)


def changes_of(plane: Words) -> Words:
    """For each row but the first, whether its bit differs from that of the row before. The padding holds rubbish."""
    before = plane << np.uint64(1)
    before[:, 1:] |= plane[:, :-1] >> np.uint64(63)
    before[:, 0] |= plane[:, 0] & np.uint64(1)
    return np.asarray(plane ^ before)


def gather(source: Source, spins: range, index: Integers) -> Block:
    """The rows at `index`. Each strip that holds some of them is read once, by a worker if this is not one."""
    depth = row_ranges(source.n_samples, len(spins) if source.stored else source.n_spins).step
    if index.max() - index.min() < 2 * depth:
        return as_block(_pick(source, spins, [index], 0), len(index))
    strips = index // depth
    order = np.argsort(strips, kind="stable")
    bounds = np.flatnonzero(np.diff(strips[order], prepend=-1, append=-1))
    picks = [index[order[start:stop]] for start, stop in pairwise(bounds)]
    parts = list(each(partial(_pick, source, spins, picks), len(picks), "rows", most=16))
    # Each strip's rows have been packed into words of their own.
    sizes = np.diff(bounds)
    padding = -sizes % 64
    places = np.empty_like(index)
    places[order] = np.arange(len(index)) + np.repeat(np.cumsum(padding) - padding, sizes)
    return as_block([take_samples(np.hstack(plane), places) for plane in zip(*parts, strict=True)], len(index))


def _pick(source: Source, spins: range, picks: list[Integers], number: int) -> list[Words]:
    index = picks[number]
    rows = covering(source, range(index.min(), index.max() + 1))
    planes = planes_of(source.block(spins, rows), 1 + source.has_missing)
    return [take_samples(plane, index - rows.start) for plane in planes]
