"""A label for each row, such as its batch or its group, that takes no memory for each row."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np

from rayising.arrays import Array, Integers


@dataclass(frozen=True, eq=False)
class Runs:
    """Run r ends before row `ends[r]`, and its rows have the label `labels[r]`. None is empty.

    It can be sliced like the array that it stands for, and `np.asarray` makes that array.
    """

    ends: Integers
    labels: Integers

    @classmethod
    def of(cls, lengths: Array, labels: Array | None = None) -> Self:
        """By default the runs are labelled 0, 1, 2 and so on."""
        labels = np.arange(len(lengths)) if labels is None else labels
        return cls(np.cumsum(lengths[lengths > 0], dtype=np.int64), labels[lengths > 0].astype(np.int64))

    @classmethod
    def single(cls, n_rows: int) -> Self:
        """So many rows, all with the label 0."""
        return cls(np.array([n_rows]), np.zeros(1, np.int64))

    @property
    def lengths(self) -> Integers:
        lengths = self.ends.copy()
        lengths[1:] -= self.ends[:-1]
        return lengths

    def __len__(self) -> int:
        return int(self.ends[-1])

    def __getitem__(self, rows: slice) -> Self:
        start, stop, _ = rows.indices(len(self))
        first, last = np.searchsorted(self.ends, [start, stop - 1], side="right")
        return type(self)(np.minimum(self.ends[first : last + 1], stop) - start, self.labels[first : last + 1])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.repeat(np.asarray(self.labels, dtype), self.lengths)


RowLabels: TypeAlias = Array | Runs
"""A whole number from 0 up for each row."""


def as_runs(labels: RowLabels) -> Runs:
    if isinstance(labels, Runs):
        return labels
    ends = np.append(np.flatnonzero(labels[1:] != labels[:-1]) + 1, len(labels))
    return Runs(ends, labels[ends - 1].astype(np.int64))


def label_sizes(labels: RowLabels, n_labels: int = 0) -> Integers:
    """The number of rows with each label."""
    if isinstance(labels, Runs):
        return np.bincount(labels.labels, labels.lengths, n_labels).astype(np.int64)
    return np.bincount(labels, minlength=n_labels)


def count_labels(labels: RowLabels) -> int:
    return int((labels.labels if isinstance(labels, Runs) else labels).max()) + 1


def relabelled(labels: RowLabels, new: Array) -> RowLabels:
    """With `new[i]` in place of each label i."""
    return (
        Runs(labels.ends, new[labels.labels].astype(np.int64)) if isinstance(labels, Runs) else np.asarray(new[labels])
    )


def crossed(first: RowLabels, second: RowLabels, n_second: int) -> RowLabels:
    """For each row, its first label times `n_second`, plus its second."""
    if isinstance(first, Runs) and isinstance(second, Runs):
        ends = np.union1d(first.ends, second.ends)
        one, two = (runs.labels[np.searchsorted(runs.ends, ends)] for runs in (first, second))
        return Runs(ends, one * n_second + two)
    return np.asarray(np.asarray(first, np.int64) * n_second + np.asarray(second))


def end_to_end(first: RowLabels, second: RowLabels) -> RowLabels:
    if isinstance(first, Runs) and isinstance(second, Runs):
        return Runs(np.append(first.ends, len(first) + second.ends), np.append(first.labels, second.labels))
    return np.append(np.asarray(first), np.asarray(second))


def stretches(sizes: Integers, depth: int) -> list[range]:
    """Runs of these sizes, put together into stretches of about `depth` rows. A longer run is one by itself."""
    is_long = sizes > depth
    strip = (np.cumsum(sizes) - sizes) // depth
    cuts = np.flatnonzero((strip[1:] != strip[:-1]) | is_long[1:] | is_long[:-1]) + 1
    return [range(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(sizes)])]
