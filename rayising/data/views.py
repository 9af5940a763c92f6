"""Lazy views of a source: other rows, other spins, another design, or two sources end to end.

A view reads only the blocks that it is asked for. The functions here give samples that are already in memory back as
`Samples`, since a copy of bits is cheaper than picking them out again at every read.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.core.labels import Labels
from rayising.core.rows import RowDesign
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.samples import Samples, check_complete_rows, info_of_rows, is_complete
from rayising.data.source import ALIGNMENT, Block, Designed, Source
from rayising.engine.run import each
from rayising.kernels.bits.packing import all_up
from rayising.kernels.bits.reorder import take_samples

_READ_BITS = 2**28
"""The most bits that a view reads from its source at once."""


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
        panels = wanted // max(1, _READ_BITS // len(samples))
        for panel in np.unique(panels):
            here = np.flatnonzero(panels == panel)
            span = range(wanted[here].min(), wanted[here].max() + 1)
            for plane, read in zip(planes, _planes(self.source.block(span, samples), len(planes)), strict=True):
                plane[here] = read[wanted[here] - span.start]
        return _block(planes, len(samples))


@dataclass(frozen=True, eq=False)
class _SomeRows(View):
    index: Integers
    complete: bool = False
    """Whether these are the source's complete rows."""

    @property
    def n_samples(self) -> int:
        return len(self.index)

    @cached_property
    def design(self) -> RowDesign:
        return self.source.design.take(self.index)

    @cached_property
    def info(self) -> dict[str, Any]:
        return info_of_rows(self.source, self.index, dropped=self.complete)

    @property
    def has_missing(self) -> bool:
        return self.source.has_missing and not self.complete

    def block(self, spins: range, samples: range) -> Block:
        planes = np.zeros((1 + self.has_missing, len(spins), -(-len(samples) // 64)), np.uint64)
        _add_rows(planes, self.source, spins, self.index[samples.start : samples.stop])
        return _block(planes, len(samples))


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
        rows = np.arange(samples.start, samples.stop)
        split = self.source.n_samples
        _add_rows(planes, self.source, spins, np.where(rows < split, rows, -1))
        _add_rows(planes, self.second, spins, rows - split)
        return _block(planes, len(samples))


def _add_rows(planes: Words, source: Source, spins: range, index: Integers) -> None:
    """Set in `planes` the bits of the source's rows at `index`, skipping its negative entries."""
    wanted = index[index >= 0]
    if not len(wanted):
        return
    depth = max(1, _READ_BITS // len(spins) // ALIGNMENT) * ALIGNMENT
    span = range(wanted.min() // 64 * 64, min((wanted.max() // 64 + 1) * 64, source.n_samples))
    for start in span[::depth]:
        rows = range(start, min(start + depth, span.stop))
        inside = np.where((rows.start <= index) & (index < rows.stop), index - rows.start, -1)
        if inside.max() >= 0:
            for plane, read in zip(planes, _planes(source.block(spins, rows), len(planes)), strict=True):
                plane |= take_samples(read, inside)


def _planes(block: Block, n_planes: int) -> list[Words]:
    """The block's bits and, if there are to be two planes, its observed cells."""
    if n_planes == 1:
        return [block.bits]
    if block.observed is None:
        return [block.bits, np.broadcast_to(all_up(block.n_samples), block.bits.shape)]
    return [block.bits, block.observed]


def _block(planes: Words, n_samples: int) -> Block:
    planes = frozen(planes)
    return Block(planes[0], planes[1] if len(planes) > 1 else None, n_samples)


def with_design(source: Source, design: RowDesign) -> Source:
    """The same cells, under another design."""
    if isinstance(source, Samples):
        return source.replace(rows=design.order, strata=design.strata, subjects=design.subjects, info=source.info)
    return _Redesigned(source, design)


def take_spins(source: Source, spins: Integers) -> Source:
    """These spins, by position, in this order."""
    return source.subset(spins) if isinstance(source, Samples) else _SomeSpins(source, spins)


def take_rows(source: Source, rows: Integers) -> Source:
    """These rows, by position, in this order."""
    return source.take(rows) if isinstance(source, Samples) else _SomeRows(source, rows)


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
