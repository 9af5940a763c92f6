"""Each spin's counts among the rows of each label, such as a stratum or a batch."""

from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.statistics.batch_sums import add_segment_counts


class Segments(NamedTuple):
    """Some rows sorted by label, as the kernels of `batch_sums` take them. `order` is None if they already are."""

    order: Integers | None
    ends: Integers
    labels: Integers

    @classmethod
    def of(cls, labels: Array) -> Self:
        order = None
        changes = np.flatnonzero(labels[1:] != labels[:-1])
        if (labels[changes + 1] < labels[changes]).any():
            order = np.argsort(labels, kind="stable")
            labels = labels[order]
            changes = np.flatnonzero(labels[1:] != labels[:-1])
        ends = np.append(changes + 1, len(labels))
        return cls(order, ends, labels[ends - 1].astype(np.int64))

    def add_counts(self, bits: Words, out: Array) -> None:
        """Add each spin's set bits to `out`, which is (spins, labels) and int64."""
        in_order = bits if self.order is None else take_samples(bits, self.order)
        add_segment_counts(frozen(in_order), self.ends, self.labels, out)

    def add_sizes(self, out: Array) -> None:
        """The same for spins whose bits are all set."""
        out[:, self.labels] += np.diff(self.ends, prepend=0)
