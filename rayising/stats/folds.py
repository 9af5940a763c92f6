"""The rows in folds that are independent of each other, or nearly so if they are stretches of a series."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_rows
from rayising.data.ranges import is_small, row_ranges, rows_of
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.kernels.bits.packing import all_up
from rayising.kernels.bits.reorder import take_groups
from rayising.stats.batches import Batches

_MOST_STRIP_ROWS = 2**16


class SortedStrip(NamedTuple):
    """`bits` has a last row that marks the samples that are there. Fold j starts at word `folds[j]`."""

    bits: Words
    folds: Integers


@dataclass(frozen=True, eq=False)
class RowFolds:
    """Complete, stored rows. Independent ones go to folds at random, and others in whole `batches`."""

    source: Source
    n_folds: int
    batches: Batches | None
    seed: int
    sizes: Integers
    kept: tuple[SortedStrip, ...] = ()
    """The strips of small data, which are sorted only once."""

    @classmethod
    def of(cls, source: Source, n_folds: int, batches: Batches | None, seed: int) -> Self:
        rows = cls(source, n_folds, batches, seed, np.zeros(n_folds, np.int64))
        rows = replace(rows, sizes=fold_rows(partial(_count_sizes, rows), rows.starts, "folds")["sizes"])
        return rows._keeping()

    def beside(self, source: Source) -> Self:
        """Other rows, each of which belongs to the fold of the row at its position."""
        return replace(self, source=source, kept=())._keeping()

    def _keeping(self) -> Self:
        if not is_small(self.source):
            return self
        return replace(self, kept=tuple(self.strip(rows_of(self.starts, i)) for i in range(len(self.starts))))

    @property
    def n_samples(self) -> int:
        return self.source.n_samples

    @property
    def shares(self) -> Floats:
        return self.sizes / self.n_samples

    @property
    def ordered(self) -> bool:
        """Whether neighbouring folds may depend on each other."""
        return self.batches is not None and self.batches.ordered

    @property
    def starts(self) -> range:
        return range(0, self.n_samples, min(row_ranges(self.n_samples, self.source.n_spins).step, _MOST_STRIP_ROWS))

    def labels(self, rows: range) -> Array:
        """The fold of each row of a strip."""
        if self.batches is None:
            return numpy_generator(self.seed, "folds", rows.start).integers(
                self.n_folds, size=len(rows), dtype=np.uint8
            )
        batch = np.asarray(self.batches.of_row[rows.start : rows.stop], np.int64)
        return (batch * self.n_folds // self.batches.n_batches).astype(np.uint8)

    def strip(self, rows: range) -> SortedStrip:
        if self.kept:
            return self.kept[rows.start // self.starts.step]
        labels = self.labels(rows)
        bits = np.vstack([self.source.block(range(self.source.n_spins), rows).bits, all_up(len(rows))])
        bits, folds = take_groups(bits, np.argsort(labels, kind="stable"), np.bincount(labels, minlength=self.n_folds))
        return SortedStrip(frozen(bits), folds)


def _count_sizes(folded: RowFolds, rows: range) -> Summary:
    return {"sizes": np.bincount(folded.labels(rows), minlength=folded.n_folds)}
