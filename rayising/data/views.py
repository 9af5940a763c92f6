"""Lazy views of a source: other rows, other spins, another design, or two sources end to end.

A view reads only the blocks that it is asked for. The functions here give samples that are already in memory back as
`Samples`, since a copy of bits is cheaper than picking them out again at every read.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.labels import Labels
from rayising.core.rows import RowDesign
from rayising.data.gathering import as_block, gather, planes_of, read_rows
from rayising.data.ranges import is_small, read_range, sample_ranges, strip_depth
from rayising.data.samples import Samples, check_complete_rows, info_of_rows, is_complete
from rayising.data.source import Block, Designed, Source
from rayising.engine.run import each

_READ_BITS = 2**28
"""The most bits that a view reads from its source at once."""
_PANEL = 1024
"""A file's blocks hold this many spins, so reading fewer at a time saves nothing."""


@dataclass(frozen=True, eq=False)
class View(Designed):
    """A source that is the same as `source`. Subclasses say what differs."""

    source: Source

    @property
    def n_spins(self) -> int:
        return self.source.n_spins

    @property
    def n_samples(self) -> int:
        return self.source.n_samples

    @property
    def labels(self) -> Labels:
        return self.source.labels

    @property
    def design(self) -> RowDesign:
        return self.source.design

    @property
    def info(self) -> dict[str, Any]:
        return self.source.info

    @property
    def has_missing(self) -> bool:
        return self.source.has_missing

    @property
    def stored(self) -> bool:
        return self.source.stored

    def block(self, spins: range, samples: range) -> Block:
        return self.source.block(spins, samples)


@dataclass(frozen=True, eq=False)
class _Redesigned(View):
    new_design: RowDesign

    @property
    def design(self) -> RowDesign:
        return self.new_design


@dataclass(frozen=True, eq=False)
class _SomeSpins(View):
    spins: Integers

    @property
    def n_spins(self) -> int:
        return len(self.spins)

    @cached_property
    def labels(self) -> Labels:
        labels = self.source.labels
        return range(self.n_spins) if isinstance(labels, range) else tuple(labels[u] for u in self.spins)

    def block(self, spins: range, samples: range) -> Block:
        wanted = self.spins[spins.start : spins.stop]
        planes = np.empty((1 + self.has_missing, len(wanted), -(-len(samples) // 64)), np.uint64)
        width = max(_PANEL, _READ_BITS // len(samples)) if self.stored else self.source.n_spins
        depth = strip_depth(2 * _READ_BITS // min(width, self.source.n_spins))
        panels = wanted // width
        for panel in np.unique(panels):
            here = np.flatnonzero(panels == panel)
            span = range(wanted[here].min(), wanted[here].max() + 1)
            for start in range(0, len(samples), depth):
                block = self.source.block(span, samples[start : start + depth])
                for plane, read in zip(planes, planes_of(block, len(planes)), strict=True):
                    plane[here, start // 64 : start // 64 + read.shape[1]] = read[wanted[here] - span.start]
        return as_block(planes, len(samples))


@dataclass(frozen=True, eq=False)
class _SomeRows(View):
    index: Integers | range
    complete: bool = False
    """Whether these are the source's complete rows."""

    @property
    def n_samples(self) -> int:
        return len(self.index)

    @cached_property
    def design(self) -> RowDesign:
        design = self.source.design
        return design if design.strata is None and design.subjects is None else design.take(_listed(self.index))

    @cached_property
    def info(self) -> dict[str, Any]:
        if self.source.strata is None and not self.complete:
            return self.source.info
        return info_of_rows(self.source, _listed(self.index), dropped=self.complete)

    @property
    def has_missing(self) -> bool:
        return self.source.has_missing and not self.complete

    def block(self, spins: range, samples: range) -> Block:
        rows = self.index[samples.start : samples.stop]
        if isinstance(rows, range) and rows.step == 1:
            return read_rows(self.source, spins, rows)
        block = gather(self.source, spins, _listed(rows))
        return block._replace(observed=None) if self.complete else block


def _listed(rows: Integers | range) -> Integers:
    return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


@dataclass(frozen=True, eq=False)
class TwoGroups(View):
    """The rows of `source`, and then those of `second`, which has the same spins in the same order."""

    second: Source
    joint_design: RowDesign

    @property
    def n_samples(self) -> int:
        return self.source.n_samples + self.second.n_samples

    @property
    def labels(self) -> Labels:
        return self.second.labels if isinstance(self.source.labels, range) else self.source.labels

    @property
    def design(self) -> RowDesign:
        return self.joint_design

    @cached_property
    def info(self) -> dict[str, Any]:
        infos = (self.source.info, self.second.info)
        return {
            "dropped_rows": sum(info.get("dropped_rows", 0) for info in infos),
            "notes": list(dict.fromkeys(note for info in infos for note in info.get("notes", ()))),
        }

    @property
    def has_missing(self) -> bool:
        return self.source.has_missing or self.second.has_missing

    @property
    def stored(self) -> bool:
        return self.source.stored and self.second.stored

    def block(self, spins: range, samples: range) -> Block:
        planes = np.zeros((1 + self.has_missing, len(spins), -(-len(samples) // 64)), np.uint64)
        for group, first_row in ((self.source, 0), (self.second, self.source.n_samples)):
            rows = range(max(samples.start - first_row, 0), min(samples.stop - first_row, group.n_samples))
            if rows:
                word, offset = divmod(first_row + rows.start - samples.start, 64)
                block = read_rows(group, spins, rows, offset)
                for plane, read in zip(planes, planes_of(block, len(planes)), strict=True):
                    plane[:, word + 1 : word + read.shape[1]] = read[:, 1:]
                    plane[:, word] |= read[:, 0] & ~np.uint64(0) << np.uint64(offset)
        return as_block(planes, len(samples))


def with_design(source: Source, design: RowDesign) -> Source:
    """The same cells, under another design."""
    if isinstance(source, Samples):
        return source.replace(rows=design.order, strata=design.strata, subjects=design.subjects, info=source.info)
    return _Redesigned(source, design)


def take_spins(source: Source, spins: Integers) -> Source:
    """These spins, by position, in this order."""
    return source.subset(spins) if isinstance(source, Samples) else _SomeSpins(source, spins)


def take_rows(source: Source, rows: Integers | range) -> Source:
    """These rows, by position, in this order. A range takes no memory for each row."""
    if isinstance(source, Samples) and (is_small(source) or not isinstance(rows, range)):
        return source.take(_listed(rows))
    return _SomeRows(source, rows)


def pick_rows(source: Source, rows: Integers) -> Samples:
    """A subsample, in memory. The workers read the strips that hold it."""
    view = _SomeRows(source, rows)
    bits, observed, _ = view.block(range(source.n_spins), range(len(rows)))
    described: dict[str, Any] = {name: getattr(view, name) for name in ("labels", "rows", "strata", "subjects", "info")}
    return Samples(bits, len(rows), observed=observed, **described)


def complete_rows(source: Source, least: int = 1) -> Source:
    """The rows with no missing cell, of which there must be `least`. `info["dropped_rows"]` counts the others."""
    if not source.has_missing:
        return source
    if isinstance(source, Samples):
        return source.complete(least)
    starts = sample_ranges(source)
    flags = each(partial(_complete_in_range, source, starts), len(starts), "complete rows")
    rows = np.flatnonzero(np.concatenate(list(flags)))
    check_complete_rows(len(rows), source.n_samples, least)
    return _SomeRows(source, rows, complete=True)


def _complete_in_range(source: Source, starts: range, index: int) -> Array:
    return is_complete(read_range(source, starts, index))
