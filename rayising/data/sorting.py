"""The rows of a source in the order of their labels, and otherwise in their own order: an external sort.

Each strip is sorted by itself. A label's rows in one strip are then a piece that can be read whole, and the sorted
table is the pieces in order. Only the list of pieces is held.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.rows import RowDesign
from rayising.data.folding import fold_rows
from rayising.data.gathering import as_block, gather, planes_of
from rayising.data.ranges import is_small, row_ranges, rows_of
from rayising.data.rereadable import copied
from rayising.data.runs import Runs
from rayising.data.source import Block, Source
from rayising.data.spool import spool
from rayising.data.views import View, take_rows, with_design
from rayising.engine.run import Summary, joined
from rayising.kernels.bits.reorder import take_samples

Labeller: TypeAlias = Callable[[range], Array]
"""The labels of a strip's rows, as whole numbers from 0 up. It must pickle."""

_MOST_READS = 4
"""If reading the sorted rows would read the source more often than this, they are stored."""


def stable_order(labels: Array) -> Integers:
    """numpy sorts small types by radix, which is several times as fast."""
    return np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")


@dataclass(frozen=True, eq=False)
class _SortedStrips(View):
    labeller: Labeller
    starts: range

    def block(self, spins: range, samples: range) -> Block:
        parts = []
        for index in range(samples.start // self.starts.step, -(-samples.stop // self.starts.step)):
            rows = rows_of(self.starts, index)
            order = stable_order(self.labeller(rows))[max(samples.start - rows.start, 0) : samples.stop - rows.start]
            planes = planes_of(self.source.block(spins, rows), 1 + self.has_missing)
            parts.append([take_samples(plane, order) for plane in planes])
        return as_block([np.hstack(plane) for plane in zip(*parts, strict=True)], len(samples))


@dataclass(frozen=True, eq=False)
class _Pieces(View):
    shifts: Runs
    """For each row, how far on it stands in the source."""

    @property
    def n_samples(self) -> int:
        return len(self.shifts)

    @property
    def design(self) -> RowDesign:
        return RowDesign("independent")

    def block(self, spins: range, samples: range) -> Block:
        shifts = np.asarray(self.shifts[samples.start : samples.stop])
        return gather(self.source, spins, np.arange(samples.start, samples.stop) + shifts)


@dataclass(frozen=True)
class Census:
    """How many rows of each label every strip has."""

    strips: _SortedStrips
    labels: Integers
    counts: Integers
    """Those of the pieces, strip after strip."""

    @classmethod
    def of(cls, source: Source, labeller: Labeller) -> Self:
        starts = row_ranges(source.n_samples, source.n_spins)
        pieces = fold_rows(partial(_count_pieces, labeller), starts, "labels", joined)["pieces"]
        return cls(_SortedStrips(source, labeller, starts), *pieces)

    @property
    def sizes(self) -> Integers:
        """The number of rows with each label."""
        return np.bincount(self.labels, self.counts).astype(np.int64)

    def sorted(self, kept: Array | None = None) -> Source:
        """The rows, or those whose label is `kept`, with no strata or subjects."""
        order = np.argsort(self.labels, kind="stable")
        if kept is not None:
            order = order[kept[self.labels[order]]]
        counts = self.counts[order]
        origins = (np.cumsum(self.counts) - self.counts)[order]
        places = np.cumsum(counts) - counts
        pieces = _Pieces(self.strips, Runs.of(counts, origins - places))
        if is_small(pieces):
            return copied(pieces)
        starts = self.strips.starts
        n_reads = len(np.unique(places // starts.step * len(starts) + origins // starts.step))
        if n_reads <= _MOST_READS * len(starts):
            return pieces
        return copied(replace(pieces, source=spool(self.strips, by_rows=True)))


def _count_pieces(labeller: Labeller, rows: range) -> Summary:
    counts = np.bincount(labeller(rows))
    labels = np.flatnonzero(counts)
    return {"pieces": np.array([labels, counts[labels]])}


def slice_of(labels: Array, rows: range) -> Array:
    """With `partial`, the `Labeller` for labels that are held."""
    return labels[rows.start : rows.stop]


def by_strata(source: Source) -> Source:
    """The rows sorted by stratum, for a method that takes them as independent. Only their strata are kept."""
    strata = source.strata
    if strata is None or (strata[1:] >= strata[:-1]).all():
        return source
    census = Census.of(source, partial(slice_of, strata))
    sorted_strata = np.asarray(Runs.of(census.sizes), np.int32)
    return with_design(census.sorted(), RowDesign("independent", sorted_strata))


def in_order_of(source: Source, rows: Integers) -> Source:
    """These distinct rows in this order, stored, with no strata or subjects."""
    starts = row_ranges(source.n_samples, source.n_spins)
    # Rows are first sorted by the strip that they go to, and then within it.
    destinations = np.full(source.n_samples, len(starts), np.min_scalar_type(len(starts)))
    destinations[rows] = np.arange(len(rows)) // starts.step
    by_strip = Census.of(source, partial(slice_of, destinations)).sorted()
    places = np.empty(source.n_samples, np.int64)
    places[stable_order(destinations)] = np.arange(source.n_samples)
    return View(copied(take_rows(View(by_strip), places[rows])))
