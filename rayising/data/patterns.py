"""Tables that count the rows with each pattern of a few spins. They add up over strips, so one pass fills many."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.data.folding import fold_chunks
from rayising.data.gathering import planes_of
from rayising.data.ranges import row_ranges
from rayising.data.runs import RowLabels
from rayising.data.source import Block, Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary
from rayising.kernels.bits.codes import Codings, count_codes

NO_GROUPS = frozen(np.empty(0, np.int32))
_UNIT_CODES = 2**25
_MOST_UNITS = 256


class Patterns(NamedTuple):
    """The cells of a table that hold any rows."""

    codes: Integers
    values: Array
    """int8 (spins, patterns) of -1 and +1, with 0 for a missing cell."""
    group: Array
    repeats: Integers


def n_values(data: Source) -> int:
    """A missing cell counts as a third value."""
    return 3 if data.has_missing else 2


def n_units(n_codes: int) -> int:
    """How many units should share a pass that works out this many codes, or does as much for other numbers."""
    return min(n_codes // _UNIT_CODES, _MOST_UNITS)


@dataclass(frozen=True)
class Tabulation:
    """Sets of spins, each with a cell for every pattern in every group of rows."""

    data: Source
    """The spins that are read."""
    group: RowLabels
    """Each row's group, or NO_GROUPS."""
    codings: Codings
    offsets: Integers
    """Where each table begins among the cells of all, and where the last one ends."""

    @classmethod
    def of(cls, data: Source, sets: Sequence[Sequence[int]], group: RowLabels = NO_GROUPS, n_groups: int = 1) -> Self:
        sizes = np.array([len(spins) for spins in sets], np.int64)
        spins, lines = np.unique(np.fromiter(chain.from_iterable(sets), np.int64), return_inverse=True)
        starts = np.append(0, np.cumsum(sizes))
        strides = (n_values(data) ** (np.arange(len(lines)) - np.repeat(starts[:-1], sizes))).astype(np.int32)
        if data.has_missing:  # A digit is the sum of a cell's bit and of whether it is observed.
            lines = np.column_stack([lines, lines + len(spins)]).ravel()
            strides = np.repeat(strides, 2)
            starts *= 2
        cells = n_values(data) ** sizes
        codings = Codings(*map(frozen, (starts, lines, strides, cells)))
        read = data if len(spins) == data.n_spins else take_spins(data, spins)
        return cls(read, group, codings, frozen(np.append(0, np.cumsum(n_groups * cells))))

    def read(self, rows: range) -> tuple[Words, Array]:
        """These rows' lines of bits and their groups, as the kernels of `codes` take them."""
        group = frozen(np.asarray(self.group[rows.start : rows.stop], np.int32))
        return _lines_of(self.data.block(range(self.data.n_spins), rows), self.data), group

    def counts(self) -> list[Integers]:
        """Each table's counts, from one pass over the rows."""
        starts = row_ranges(self.data.n_samples, self.data.n_spins)
        work = (len(self.offsets) + self.data.n_spins // 16) * self.data.n_samples
        counts = fold_chunks(partial(_count, self), starts, n_units(work), "tables")["counts"]
        return np.split(counts, self.offsets[1:-1])

    def patterns(self, table: int, counts: Integers) -> Patterns:
        codes = np.flatnonzero(counts)
        group, rest = np.divmod(codes, self.codings.group_strides[table])
        base = n_values(self.data)
        values = np.empty((np.diff(self.codings.starts)[table] // (base - 1), len(codes)), np.int8)
        meanings = np.array([0, -1, 1][-base:], np.int8)
        for spin in values:
            rest, digits = np.divmod(rest, base)
            spin[:] = meanings[digits]
        return Patterns(codes, values, group.astype(np.int32), counts[codes])


def _lines_of(block: Block, data: Source) -> Words:
    """A block of these data as its bits and, below them if the data have missing cells, its observed cells."""
    return frozen(np.vstack(planes_of(block, 2)) if data.has_missing else np.ascontiguousarray(block.bits))


def _count(tabulation: Tabulation, strips: list[range]) -> Summary:
    counts = np.zeros(tabulation.offsets[-1], np.int64)
    for rows in strips:
        count_codes(tabulation.codings, *tabulation.read(rows), len(rows), tabulation.offsets, counts)
    return {"counts": counts}
