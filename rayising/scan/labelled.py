"""Each spin's counts among the rows of each label, such as a stratum or a batch."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.data.folding import fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.runs import RowLabels, Runs
from rayising.data.sorting import stable_order
from rayising.data.source import Block, Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.statistics.batch_sums import add_segment_counts

_SHORT_RUN = 16
_MOST_TABLES = 2**19


class Segments(NamedTuple):
    """Runs of rows with one label, as the kernels of `batch_sums` take them. Scattered rows are put in `order`."""

    order: Integers | None
    ends: Integers
    labels: Integers

    @classmethod
    def of(cls, labels: RowLabels) -> Self:
        if isinstance(labels, Runs):
            return cls(None, labels.ends.copy(), labels.labels.copy())
        order = None
        changes = np.flatnonzero(labels[1:] != labels[:-1])
        if len(changes) > len(labels) // _SHORT_RUN and (labels[changes + 1] < labels[changes]).any():
            order = stable_order(labels)
            labels = labels[order]
            changes = np.flatnonzero(labels[1:] != labels[:-1])
        ends = np.append(changes + 1, len(labels))
        return cls(order, ends, labels[ends - 1].astype(np.int64))

    def in_order(self, bits: Words) -> Words:
        return frozen(bits if self.order is None else take_samples(bits, self.order))

    def add_counts(self, bits: Words, out: Array) -> None:
        """Add each spin's set bits to `out`, which is (spins, labels) and int64."""
        add_segment_counts(self.in_order(bits), self.ends, self.labels, out)

    def add_margins(self, block: Block, out: Array) -> None:
        """Add each spin's +1s and its observed cells to `out`, which is (2, spins, labels) and int64."""
        self.add_counts(block.bits, out[0])
        if block.observed is None:
            out[1] += np.bincount(self.labels, np.diff(self.ends, prepend=0), out.shape[2]).astype(np.int64)
        else:
            self.add_counts(block.observed, out[1])


def label_counts(source: Source, labels: RowLabels, n_labels: int, spins: range | None = None) -> Integers:
    """(2, spins, labels): the +1s and the observed cells of these spins, or of all."""
    spins = range(source.n_spins) if spins is None else spins
    starts = row_ranges(source.n_samples, len(spins))
    return fold_rows(partial(_count_strip, source, labels, n_labels, spins), starts, "counts")["counts"]


def _count_strip(source: Source, labels: RowLabels, n_labels: int, spins: range, rows: range) -> Summary:
    counts = np.zeros((2, len(spins), n_labels), np.int64)
    Segments.of(labels[rows.start : rows.stop]).add_margins(source.block(spins, rows), counts)
    return {"counts": counts}


def spins_of(*ends: Integers) -> tuple[Integers, list[Integers]]:
    """The distinct spins among these lists, rising, and each list as places among them."""
    spins = np.unique(np.concatenate(ends))
    return spins, [np.searchsorted(spins, each) for each in ends]


def pair_tables(source: Source, labels: RowLabels, n_labels: int, u: Integers, v: Integers) -> Iterator[Integers]:
    """For each pair in turn, its tables (labels, 4) on its observed rows: both are +1, u is, v is, and all."""
    for slab in pair_table_slabs(source, labels, n_labels, u, v):
        yield from slab


def pair_table_slabs(source: Source, labels: RowLabels, n_labels: int, u: Integers, v: Integers) -> Iterator[Integers]:
    """The same, as (pairs, labels, 4) for as many pairs as each pass takes."""
    step = max(1, _MOST_TABLES // n_labels)
    for first in range(0, len(u), step):
        spins, (left, right) = spins_of(u[first : first + step], v[first : first + step])
        count = partial(_tabulate_strip, take_spins(source, spins), labels, n_labels, left, right)
        tables = fold_rows(count, row_ranges(source.n_samples, len(left) + len(spins)), "tables")["tables"]
        yield np.ascontiguousarray(tables.transpose(1, 2, 0))


def _tabulate_strip(source: Source, labels: RowLabels, n_labels: int, u: Integers, v: Integers, rows: range) -> Summary:
    segments = Segments.of(labels[rows.start : rows.stop])
    block = source.block(range(source.n_spins), rows)
    bits = segments.in_order(block.bits)
    tables = np.zeros((4, len(u), n_labels), np.int64)
    if block.observed is None:
        margins = np.zeros((2, len(bits), n_labels), np.int64)
        segments._replace(order=None).add_margins(block._replace(bits=bits), margins)
        tables[1:] = margins[0, u], margins[0, v], margins[1, u]
        planes = [(bits, bits)]
    else:
        seen = segments.in_order(block.observed)
        planes = [(bits, bits), (bits, seen), (seen, bits), (seen, seen)]
    for table, (left, right) in zip(tables, planes, strict=False):
        add_segment_counts(frozen(left[u] & right[v]), segments.ends, segments.labels, table)
    return {"tables": tables}
