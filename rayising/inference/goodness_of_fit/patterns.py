"""The rows as the regressions read them: distinct patterns with their counts, a bounded chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_rows
from rayising.data.patterns import Tabulation
from rayising.data.ranges import rows_of, strip_depth
from rayising.data.runs import RowLabels, Runs, crossed, relabelled
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.kernels.bits.packing import unpack
from rayising.stats.batches import Batches

T = TypeVar("T")

MOST_SORTED_ROWS = 2**20
"""Up to this many rows are sorted to find the distinct ones."""
MOST_TABLE_CELLS = 2**21
HELD_CELLS = 2**23
"""What is worked out for each pattern is kept if it has at most this many numbers in all."""
CHUNK_CELLS = 2**19
_SORTED_CELLS = 2**26
_STRETCHES = 16
"""Rows that depend on each other go to the two halves in turn, in this many stretches."""


class Patterns(NamedTuple):
    cells: Array
    """(patterns, n) bytes of 0 and 1."""
    strata: Array
    counts: Floats
    in_first_half: Floats

    @classmethod
    def of_rows(cls, data: Source, rows: range, in_first_half: Array) -> Self:
        """Each row as a pattern of its own."""
        cells = unpack(data.block(range(data.n_spins), rows).bits, len(rows))
        strata = np.zeros(len(rows), np.int32) if data.strata is None else data.strata[rows.start : rows.stop]
        return cls(cells, strata.astype(np.int32), np.ones(len(rows)), in_first_half.astype(float))

    def distinct(self) -> tuple[Self, Integers]:
        """The same with equal patterns joined, and where each one went."""
        keys = np.ascontiguousarray(np.hstack([np.packbits(self.cells, axis=1), self.strata[:, None].view(np.uint8)]))
        _, first, places = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
        counts = (np.bincount(places, own).astype(float) for own in (self.counts, self.in_first_half))
        return type(self)(self.cells[first], self.strata[first], *counts), places

    def take(self, index: Array | slice) -> Self:
        return type(self)(*(column[index] for column in self))

    def half(self, first: bool) -> Self:
        counts = self.in_first_half if first else self.counts - self.in_first_half
        return self._replace(counts=counts).take(np.flatnonzero(counts))


@dataclass(frozen=True)
class Table:
    """Complete data in two halves. If their distinct patterns are too many to hold, the rows are read at each pass."""

    data: Source
    halves: RowLabels | None
    """Whether each row is in the first half, unless that is left to chance."""
    seed: int
    held: Patterns | None = None

    @classmethod
    def of(cls, data: Source, batches: Batches | None, seed: int) -> Self:
        """The halves depend on each other as little as can be."""
        halves = None
        if batches is not None:
            stretches = np.arange(batches.n_batches) * min(_STRETCHES, batches.n_batches) // batches.n_batches
            halves = relabelled(batches.of_row, (stretches % 2 == 0).astype(np.int8))
        table = cls(data, halves, seed)
        if data.n_samples <= min(MOST_SORTED_ROWS, _SORTED_CELLS // data.n_spins):
            return cls(data, halves, seed, table.patterns(range(data.n_samples)).distinct()[0])
        if data.design.n_strata << (data.n_spins + 1) <= MOST_TABLE_CELLS:
            return cls(data, halves, seed, table._counted())
        return table

    def __len__(self) -> int:
        return self.data.n_samples if self.held is None else len(self.held.counts)

    def patterns(self, places: range) -> Patterns:
        if self.held is not None:
            return self.held.take(slice(places.start, places.stop))
        if self.halves is not None:
            return Patterns.of_rows(self.data, places, np.asarray(self.halves[places.start : places.stop]))
        # Independent rows may be split in any way, and a chunk cannot see a permutation of them all.
        if len(places) < self.data.n_samples:
            return Patterns.of_rows(self.data, places, np.arange(len(places)) % 2)
        order = numpy_generator(self.seed, "halves").permutation(len(places))
        return Patterns.of_rows(self.data, places, order < len(places) // 2)

    def _counted(self) -> Patterns:
        data = self.data
        one_label = Runs.single(data.n_samples)
        strata = one_label if data.strata is None else data.strata
        groups = strata if self.halves is None else crossed(strata, self.halves, 2)
        n_sides = 1 if self.halves is None else 2
        tabulation = Tabulation.of(data, [range(data.n_spins)], groups, n_sides * data.design.n_strata)
        sides = tabulation.counts()[0].reshape(data.design.n_strata, n_sides, -1)
        found = tabulation.patterns(0, sides.sum(axis=1).ravel())
        if self.halves is None:
            in_first_half = numpy_generator(self.seed, "halves").binomial(found.repeats, 0.5)
        else:
            in_first_half = sides[:, 1].ravel()[found.codes]
        cells = np.ascontiguousarray(found.values.T > 0).view(np.uint8)
        return Patterns(cells, found.group, found.repeats.astype(float), in_first_half.astype(float))


class Chunks(Generic[T]):
    """What `make` gives for each chunk of a table, with about `width` numbers a pattern. A lone chunk is made once."""

    def __init__(self, table: Table, width: int, make: Callable[[Patterns], T]) -> None:
        self._table = table
        self._make = make
        self._starts = range(0, len(table), strip_depth(CHUNK_CELLS // width))
        self.only = make(table.patterns(range(len(table)))) if len(table) * width <= HELD_CELLS else None

    def __iter__(self) -> Iterator[T]:
        if self.only is not None:
            return iter([self.only])
        return (self._make(self._table.patterns(rows_of(self._starts, i))) for i in range(len(self._starts)))

    def total(self, add_up: Callable[[T], Summary], label: str) -> Summary:
        """The sum over the chunks, which the workers share."""
        if self.only is not None:
            return add_up(self.only)
        return fold_rows(partial(self._on_chunk, add_up), self._starts, label)

    def _on_chunk(self, add_up: Callable[[T], Summary], places: range) -> Summary:
        return add_up(self._make(self._table.patterns(places)))
