"""Spins that cannot have edges of their own: constant ones, and copies or opposites of an earlier one."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers, Words, frozen
from rayising.core.errors import some
from rayising.core.labels import Labels
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import View, take_spins
from rayising.engine.run import Summary, joined
from rayising.kernels.bits.hashing import line_hashes
from rayising.kernels.bits.packing import all_up
from rayising.kernels.pairs.counts import count_ones

_PANEL = 4096


class Digests(NamedTuple):
    """For each spin, a 64-bit hash of the rows in which it is +1 and of those in which it is -1, and their numbers."""

    up: Words
    down: Words
    observed: Words
    """The hash of both kinds together. It is 0 for complete data."""
    n_up: Words
    n_down: Words

    @classmethod
    def of(cls, data: Source) -> Self:
        starts = row_ranges(data.n_samples, min(data.n_spins, _PANEL))
        unit = partial(_digest_panel, data, starts)
        return cls(*fold_outer(unit, joined, -(-data.n_spins // _PANEL), len(starts), "duplicates")["digests"])


def _digest_panel(data: Source, starts: range, index: int) -> Summary:
    spins = range(data.n_spins)[index * _PANEL : (index + 1) * _PANEL]
    return fold_rows(partial(_digest_strip, data, spins), starts, "duplicates")


def _digest_strip(data: Source, spins: range, rows: range) -> Summary:
    up, observed, n_rows = data.block(spins, rows)
    seen = all_up(n_rows) if observed is None else observed
    down = up ^ seen
    digests = np.zeros((len(Digests._fields), len(spins)), np.uint64)
    for place, plane in enumerate((up, down, seen) if data.has_missing else (up, down)):
        digests[place] = line_hashes(frozen(np.ascontiguousarray(plane)), rows.start // 64)
    digests[3] = count_ones(up)
    digests[4] = count_ones(down)
    return {"digests": digests}


def first_equals(*keys: Array) -> Integers:
    """For each item, the first one that agrees with it in all these keys."""
    order = np.lexsort(keys)
    is_first = np.append(True, (np.diff(np.array(keys)[:, order]) != 0).any(axis=0))
    firsts = np.empty(len(order), np.int64)
    firsts[order] = order[is_first][np.cumsum(is_first) - 1]
    return firsts


@dataclass(frozen=True)
class Distinct:
    """For each spin, the first that has its missing cells and equals it up to sign, or -1 if it is constant."""

    originals: Integers
    signs: Array
    """For a constant spin its value, or 0 if it is never observed. For any other, -1 if it is minus its original."""

    @classmethod
    def of(cls, data: Source) -> Self:
        digests = Digests.of(data)
        firsts = first_equals(np.minimum(digests.up, digests.down), np.maximum(digests.up, digests.down))
        is_constant = (digests.n_up == 0) | (digests.n_down == 0)
        values = np.sign(digests.n_up.astype(np.int64) - digests.n_down.astype(np.int64))
        signs = np.where(digests.up == digests.up[firsts], 1, -1)
        return cls(np.where(is_constant, -1, firsts), np.where(is_constant, values, signs))

    @classmethod
    def every(cls, n_spins: int) -> Self:
        """All spins, taken as they are."""
        return cls(np.arange(n_spins), np.ones(n_spins, np.int64))

    @property
    def free(self) -> Integers:
        return np.flatnonzero(self.originals == np.arange(len(self.originals)))

    @property
    def constant(self) -> Integers:
        return np.flatnonzero(self.originals < 0)

    @property
    def copies(self) -> Integers:
        return np.flatnonzero((self.originals >= 0) & (self.originals != np.arange(len(self.originals))))

    def equations(self, labels: Labels) -> str:
        """The first few copies, each as "'b' = not 'a'" or the like."""
        return some(
            f"{labels[u]!r} = {'not ' if self.signs[u] < 0 else ''}{labels[self.originals[u]]!r}" for u in self.copies
        )


@dataclass(frozen=True, eq=False)
class _Labelled(View):
    new_labels: Labels

    @property
    def labels(self) -> Labels:
        return self.new_labels


def labelled_spins(data: Source, spins: Integers) -> Source:
    """`take_spins`, with the labels that the spins have in the data even if those are only their positions."""
    if len(spins) == data.n_spins:
        return data
    labels = tuple(data.labels[u] for u in spins)
    taken = take_spins(data, spins)
    return taken.replace(labels=labels) if isinstance(taken, Samples) else _Labelled(taken, labels)
