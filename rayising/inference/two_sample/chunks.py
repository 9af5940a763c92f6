"""The rows of two groups, dealt at random into chunks that are exchangeable under the null.

A family is a set of chunks of one size, whose labels may be permuted. A large stratum is one family. The rows of small
strata are matched one to one, and each run of such strata is a family of two chunks.

The rows are dealt a hand at a time, as they are read: some whole strata, or a piece of each group of a long one. Only
the number of rows that each hand gives to each chunk is held.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.core.seeds import derive, numpy_generator
from rayising.data.gathering import covering, planes_of
from rayising.data.runs import stretches
from rayising.data.source import Source
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.resampling.dealing import dealt_rows
from rayising.scan.tiles import tile_strips

_CHUNKS = 32
_FEWEST = 6
_MOST = 64
"""The usual number of chunks, the fewest for the smaller group, and about the most in all."""


class Pieces(NamedTuple):
    """What the cells, 2 * stratum + group, give to the parts. They are in the order of their cells."""

    cell: Integers
    part: Integers
    size: Integers

    def of_cells(self, first: int, stop: int) -> Self:
        start, end = np.searchsorted(self.cell, [first, stop])
        return type(self)(self.cell[start:end], self.part[start:end], self.size[start:end])


class Hand(NamedTuple):
    spans: list[range]
    """Its rows: one range of whole strata, or one for each group that has any."""
    pieces: Pieces


class Dealt(NamedTuple):
    """A hand's rows in their parts, of which part p starts at word `starts[p]`."""

    starts: Integers
    planes: list[Words]
    """For each range of spins, the bits and below them, if the chunks are `pairwise`, the observed cells."""


@dataclass(frozen=True)
class Chunks:
    """The rows in parts: the chunks, family by family, and then what is left of each group, which only maxima see."""

    pooled: Source
    hands: list[Hand]
    sizes: Integers
    in_first: Array
    families: Integers
    """The first chunk of each family, and the number of chunks."""
    n_large: int
    """So many families come before those of matches."""
    pairwise: bool
    """False for complete data in one stratum."""
    key: int

    @classmethod
    def of(cls, pooled: Source, sizes: Integers, seed: int) -> Self:
        pieces, families, n_large = _plan(sizes)
        in_first = np.bincount(pieces.part, pieces.cell % 2) == 0
        depth = tile_strips(pooled.n_samples, pooled.n_spins).step
        hands = _hands(pieces, sizes, depth, families[n_large], seed)
        part_sizes = np.bincount(pieces.part, pieces.size).astype(np.int64)
        pairwise = pooled.has_missing or len(sizes) > 1
        return cls(pooled, hands, part_sizes, in_first, families, n_large, pairwise, derive(seed, "chunks"))

    def deal(self, number: int, spins: list[range]) -> Dealt:
        """One hand, for each of these ranges of spins."""
        spans, (cell, part, size) = self.hands[number]
        read = [covering(self.pooled, span) for span in spans]
        firsts = (np.cumsum(size) - size)[np.searchsorted(cell, cell)] + spans[0].start - read[0].start
        if len(spans) == 2:
            firsts[cell % 2 == 1] = -(-len(read[0]) // 64) * 64 + spans[1].start - read[1].start
        part_sizes = np.bincount(part, size, len(self.sizes)).astype(np.int64)
        starts = np.append(0, np.cumsum(-(-part_sizes // 64)))
        by_part = np.argsort(part, kind="stable")
        places = np.empty_like(size)
        places[by_part] = np.cumsum(size[by_part]) - size[by_part]
        places += (64 * starts[:-1] - (np.cumsum(part_sizes) - part_sizes))[part]
        index = dealt_rows(np.array([firsts, size, places]), 64 * starts[-1], self.key, number)
        return Dealt(starts, [self._dealt(own, read, index, starts) for own in spins])

    def _dealt(self, spins: range, read: list[range], index: Integers, starts: Integers) -> Words:
        blocks = [planes_of(self.pooled.block(spins, rows), 1 + self.pairwise) for rows in read]
        planes = take_samples(np.block([list(plane) for plane in zip(*blocks, strict=True)]), index)
        if self.pooled.has_missing:
            # A family of matches mixes strata, so a cell counts only if its match is observed too.
            bits, observed = np.split(planes, 2)
            for chunk in self.families[self.n_large : -1]:
                one = slice(starts[chunk], starts[chunk + 1])
                two = slice(starts[chunk + 1], starts[chunk + 2])
                observed[:, one] = observed[:, two] = observed[:, one] & observed[:, two]
            bits &= observed
        return planes


def _plan(sizes: Integers) -> tuple[Pieces, Integers, int]:
    """What each cell gives to each part; the first chunk of each family; and the number of large strata."""
    matches = sizes.min(axis=1)
    smaller = int(matches.sum())
    usual = max(1, smaller // max(_FEWEST, round(_CHUNKS * smaller / sizes.sum())))
    large = np.flatnonzero(matches >= usual)
    fewer = matches[large] // usual
    chunk_sizes = matches[large] // fewer
    most = np.maximum(fewer, fewer * _MOST // (smaller // usual) - fewer)
    n_chunks = np.minimum(sizes[large] // chunk_sizes[:, None], most[:, None])
    small = np.flatnonzero(matches < usual)
    _, run = np.unique((np.cumsum(matches[small]) - matches[small] // 2) // usual, return_inverse=True)
    families = np.cumsum([0, *n_chunks.sum(axis=1), *[2] * (run.max(initial=-1) + 1)])

    cells = np.arange(sizes.size).reshape(-1, 2)
    n_large_chunks = families[len(large)]
    cell = np.append(np.repeat(cells[large].ravel(), n_chunks.ravel()), cells[small])
    part = np.append(np.arange(n_large_chunks), n_large_chunks + 2 * run[:, None] + [0, 1])
    size = np.append(np.repeat(chunk_sizes, n_chunks.sum(axis=1)), np.repeat(matches[small], 2))
    rests = sizes.ravel() - np.bincount(cell, size).astype(np.int64)
    pieces = np.hstack([[cell, part, size], [cells.ravel(), families[-1] + cells.ravel() % 2, rests]])
    return Pieces(*pieces[:, np.argsort(pieces[0], kind="stable")]), families, len(large)


def _hands(pieces: Pieces, sizes: Integers, depth: int, first_match: int, seed: int) -> list[Hand]:
    ends = np.append(0, np.cumsum(sizes.sum(axis=1)))
    hands = []
    for strata in stretches(sizes.sum(axis=1), depth):
        own = pieces.of_cells(2 * strata.start, 2 * strata.stop)
        rows = range(ends[strata.start], ends[strata.stop])
        if len(strata) > 1 or len(rows) <= depth:
            hands.append(Hand([rows], own))
            continue
        n_hands = -(-len(rows) // depth)
        lengths = sizes[strata.start] // n_hands + (np.arange(n_hands)[:, None] < sizes[strata.start] % n_hands)
        if own.part[0] >= first_match:
            matched = lengths.min(axis=1)
            table = np.column_stack([matched, lengths[:, 0] - matched, matched, lengths[:, 1] - matched])
        else:
            rng = numpy_generator(seed, "hands", strata.start)
            table = np.hstack([_spread(lengths[:, group], own.size[own.cell % 2 == group], rng) for group in (0, 1)])
        stops = np.cumsum(lengths, axis=0) + rows.start + [0, sizes[strata.start, 0]]
        for stop, length, counts in zip(stops.tolist(), lengths.tolist(), table, strict=True):
            spans = [range(stop[group] - length[group], stop[group]) for group in (0, 1)]
            hands.append(Hand([span for span in spans if span], own._replace(size=counts)))
    return hands


def _spread(lengths: Integers, quotas: Integers, rng: np.random.Generator) -> Integers:
    """(hands, parts): how many rows each hand gives to each part, when all are dealt uniformly into these quotas.

    Every row first picks a part by itself. Random rows of the parts that are too full then go to those that are short.
    No step tells one row from another, so every dealing is equally likely.
    """
    table = rng.multinomial(lengths, quotas / quotas.sum())
    surplus = table.sum(axis=0) - quotas
    freed = [np.empty(0, np.int64)]
    for part in np.flatnonzero(surplus > 0):
        rows = rng.choice(quotas[part] + surplus[part], surplus[part], replace=False)
        freed.append(np.searchsorted(np.cumsum(table[:, part]), rows, side="right"))
        table[:, part] -= np.bincount(freed[-1], minlength=len(lengths))
    short = np.repeat(np.arange(len(quotas)), np.maximum(-surplus, 0))
    np.add.at(table, (rng.permutation(np.concatenate(freed)), short), 1)
    return table
