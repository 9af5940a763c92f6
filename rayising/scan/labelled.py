"""Each spin's counts among the rows of each label, such as a stratum or a batch."""

from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.statistics.batch_sums import add_segment_counts

_SHORT_RUN = 16


class Segments(NamedTuple):
    """Runs of rows with one label, as the kernels of `batch_sums` take them. Scattered rows are put in `order`."""

    order: Integers | None
    ends: Integers
    labels: Integers

    @classmethod
    def of(cls, labels: Array) -> Self:
        order = None
        changes = np.flatnonzero(labels[1:] != labels[:-1])
        if len(changes) > len(labels) // _SHORT_RUN and (labels[changes + 1] < labels[changes]).any():
            order = np.argsort(labels, kind="stable")
            labels = labels[order]
            changes = np.flatnonzero(labels[1:] != labels[:-1])
        ends = np.append(changes + 1, len(labels))
        return cls(order, ends, labels[ends - 1].astype(np.int64))

    @classmethod
    def between(cls, bounds: Integers, rows: range) -> Self:
        """For these rows of a table whose label i runs from row `bounds[i]` to `bounds[i + 1]`."""
        labels = np.flatnonzero((bounds[1:] > rows.start) & (bounds[:-1] < rows.stop))
        return cls(None, np.minimum(bounds[labels + 1], rows.stop) - rows.start, labels)

    def in_order(self, bits: Words) -> Words:
        return frozen(bits if self.order is None else take_samples(bits, self.order))

    def add_counts(self, bits: Words, out: Array) -> None:
        """Add each spin's set bits to `out`, which is (spins, labels) and int64."""
        add_segment_counts(self.in_order(bits), self.ends, self.labels, out)

    def add_sizes(self, out: Array) -> None:
        """The same for spins whose bits are all set."""
        out += np.bincount(self.labels, np.diff(self.ends, prepend=0), out.shape[1]).astype(np.int64)
