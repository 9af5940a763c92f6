"""The 2 x 2 tables of named pairs within strata, and given other spins too, added up over strips of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Floats, Integers, frozen
from rayising.data.folding import fold_rows
from rayising.data.gathering import planes_of
from rayising.data.patterns import n_values
from rayising.data.ranges import is_small, row_ranges
from rayising.data.runs import RowLabels, Runs, count_labels
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, each
from rayising.kernels.bits.packing import all_up, unpack
from rayising.kernels.tails.pooled import NO_SPIN, add_tables, moments_of_tables, tables_neg_log_p
from rayising.scan.labelled import Segments
from rayising.scan.strata import Pooled, SortedRows

_MOST_TABLES = 2**19
_UNIT_TAILS = 64
_WORD_NANOSECONDS = 1.5


@dataclass(frozen=True)
class FoldedRows:
    """What `SortedRows` tells of pairs, for rows that are too many to hold. Each question takes a pass over them."""

    data: Source
    strata: RowLabels | None
    given: Source | None = None
    """Spins whose patterns divide each stratum. A missing cell counts as a third value, so its row is not lost."""

    def labels(self, rows: range) -> RowLabels:
        """A number for each row's stratum and pattern. Past 39 spins it wraps around, and is a hash."""
        labels = Runs.single(len(rows)) if self.strata is None else self.strata[rows.start : rows.stop]
        if self.given is None:
            return labels
        codes = np.asarray(labels, np.int64)
        for planes in zip(*planes_of(self.given.block(range(self.given.n_spins), rows), 2), strict=True):
            codes = 3 * codes + unpack(np.stack(planes), len(rows)).sum(axis=1, dtype=np.int64)
        return codes & np.iinfo(np.int64).max

    def tables(self, u: ArrayLike, v: ArrayLike, third: ArrayLike = NO_SPIN) -> Iterator[Integers]:
        """For some of the pairs at a time, (pairs, tables, 4): the rows in which both are +1, u is, v is, and all.

        There is a table for each label and each value of the pair's third spin. Some may be empty.
        """
        triples = np.array(np.broadcast_arrays(u, v, third), np.int64).reshape(3, -1)
        n_labels = 1 if self.strata is None else count_labels(self.strata)
        if self.given is not None:
            n_labels *= n_values(self.given) ** self.given.n_spins
        step = max(1, _MOST_TABLES // (2 * n_labels))
        for first in range(0, triples.shape[1], step):
            some = triples[:, first : first + step]
            spins = np.unique(some[some != NO_SPIN])
            places = np.where(some == NO_SPIN, NO_SPIN, np.searchsorted(spins, some))
            data = self.data if len(spins) == self.data.n_spins else take_spins(self.data, spins)
            starts = row_ranges(data.n_samples, len(spins), _WORD_NANOSECONDS * some.shape[1] / 64)
            tables = fold_rows(partial(self._count, data, frozen(places)), starts, "tables", _merge)["tables"]
            yield tables.reshape(len(tables), -1, 4)

    def _count(self, data: Source, triples: Integers, rows: range) -> Summary:
        segments = Segments.of(self.labels(rows))
        labels, places = np.unique(segments.labels, return_inverse=True)
        bits, observed, _ = data.block(range(data.n_spins), rows)
        observed = frozen(all_up(len(rows))) if observed is None else segments.in_order(observed)
        tables = np.zeros((triples.shape[1], 1 if (triples[2] == NO_SPIN).all() else 2, len(labels), 4), np.int64)
        add_tables(segments.in_order(bits), observed, segments.ends, places, frozen(triples), tables)
        return {"labels": labels, "tables": tables}

    def pooled(self, u: ArrayLike, v: ArrayLike, given: ArrayLike = NO_SPIN) -> tuple[Pooled, Floats]:
        *sums, n_rows = np.vstack([np.empty((0, 5)), *map(moments_of_tables, self.tables(u, v, given))]).T
        return Pooled(*sums), n_rows

    def neg_log_ps(self, u: ArrayLike, v: ArrayLike, given: ArrayLike = NO_SPIN) -> Floats:
        found = [np.empty(0)]
        for tables in self.tables(u, v, given):
            found += each(partial(_exact_tails, frozen(tables)), -(-len(tables) // _UNIT_TAILS), "exact tails")
        return np.concatenate(found)


def _exact_tails(tables: Integers, index: int) -> Floats:
    some = tables[index * _UNIT_TAILS : (index + 1) * _UNIT_TAILS]
    return np.array([tables_neg_log_p(own[own[:, 3] > 0]) for own in some])


def _merge(left: Summary, right: Summary) -> Summary:
    if np.array_equal(left["labels"], right["labels"]):
        return {"labels": left["labels"], "tables": left["tables"] + right["tables"]}
    labels = np.union1d(left["labels"], right["labels"])
    tables = np.zeros((*left["tables"].shape[:2], len(labels), 4), np.int64)
    for side in (left, right):
        tables[:, :, np.searchsorted(labels, side["labels"])] += side["tables"]
    return {"labels": labels, "tables": tables}


def rows_within(data: Source, strata: RowLabels | None, given: Source | None = None) -> SortedRows | FoldedRows:
    """The rows, ready for questions about pairs. If they are few, they are sorted once and held."""
    folded = FoldedRows(data, strata, given)
    if not is_small(data):
        return folded
    rows = range(data.n_samples)
    labels = None if strata is None and given is None else np.asarray(folded.labels(rows))
    return SortedRows.of(data.block(range(data.n_spins), rows), labels)
