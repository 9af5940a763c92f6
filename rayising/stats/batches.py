"""The rows in a few hundred batches, whose sums show how much a statistic varies when rows depend on each other."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.rows import RowDesign
from rayising.data.runs import RowLabels, Runs, count_labels, label_sizes, relabelled
from rayising.data.sorting import stable_order
from rayising.data.source import Source
from rayising.data.views import with_design

MAX_BATCHES = 512
WINDOW_BATCHES = 32


@dataclass(frozen=True, eq=False)
class Batches:
    """Batches of consecutive rows or, if subjects are declared, of whole subjects in their order of appearance."""

    of_row: RowLabels
    """Each row's batch, from 0 up. None is empty."""
    ordered: bool
    """Whether neighbouring batches may depend on each other."""

    @classmethod
    def of(cls, design: RowDesign, n_samples: int) -> Self:
        if design.subjects is None:
            return cls(Runs.of(np.diff(even_bounds(n_samples, MAX_BATCHES))), ordered=True)
        return cls.of_clusters(by_first_appearance(design.subjects), ordered=design.order != "independent")

    @classmethod
    def of_clusters(cls, clusters: Integers, *, ordered: bool) -> Self:
        """Batches of about one size, made of whole clusters of rows. The clusters are numbered from 0, in order."""
        sizes = np.bincount(clusters)
        if len(sizes) <= MAX_BATCHES:
            return cls(clusters.astype(np.int16), ordered)
        places = (np.cumsum(sizes) - sizes) * MAX_BATCHES // len(clusters)
        return cls(np.unique(places, return_inverse=True)[1].astype(np.int16)[clusters], ordered)

    @cached_property
    def sizes(self) -> Integers:
        return label_sizes(self.of_row)

    @cached_property
    def n_batches(self) -> int:
        return count_labels(self.of_row)


def even_bounds(n_samples: int, most: int) -> Integers:
    """Where each of at most so many batches of consecutive rows starts, and where the last one ends."""
    n_batches = min(most, n_samples)
    return np.arange(n_batches + 1) * n_samples // n_batches


def windows(data: Source, batches: Batches) -> RowLabels | None:
    """The data's strata with windows of time crossed into them, so that slow drift is a field for each stratum.

    Independent rows that were sorted by their sum depend on each other within such windows. So a test within them
    never stands alone: it is joined with the test for independent rows.
    """
    n_windows = batches.n_batches // WINDOW_BATCHES
    if n_windows < 2 or not batches.ordered:
        return data.strata
    if data.strata is None:
        return relabelled(batches.of_row, np.arange(batches.n_batches, dtype=np.int32) * n_windows // batches.n_batches)
    # A stratum is cut only into windows that keep enough of its rows to show anything.
    sizes = np.bincount(data.strata)
    counts = np.clip(sizes // WINDOW_BATCHES, 1, n_windows)
    stratum = np.repeat(np.arange(len(sizes)), counts)
    place = np.arange(len(stratum)) - (np.cumsum(counts) - counts)[stratum]
    first_ranks, next_ranks = (-(-at * sizes[stratum] // counts[stratum]) for at in (place, place + 1))
    strata = np.empty(data.n_samples, np.int32)
    strata[stable_order(data.strata)] = np.asarray(Runs.of(next_ranks - first_ranks), np.int32)
    return strata


def within_windows(data: Source, batches: Batches) -> Source:
    """The data with `windows` as their strata, which takes a number for each row."""
    if (strata := windows(data, batches)) is data.strata:
        return data
    return with_design(data, replace(data.design, strata=np.asarray(strata, np.int32)))


def by_first_appearance(values: Array) -> Integers:
    """The values as numbers from 0 up, in the order in which they first appear."""
    _, first, index = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[index]
