"""Which spins may be compared between two groups on the rows in which they are observed.

Those rows are a selection. It does no harm if it ignores the values (MCAR, at any rates), or if it selects alike in
both groups (one rule of skip logic, and one law). It does if, say, only one group skips an item after a "no". So each
spin's mask is tested against every other spin: does it shift that spin's mean more in one group than in the other?
A spin that does the selecting is a gate. Among rows that agree on the gates, the selection ignores the values again.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.data.folding import fold_outer, fold_rows, fold_strata
from rayising.data.gathering import read_rows
from rayising.data.ranges import row_ranges
from rayising.data.runs import Runs
from rayising.data.samples import observed_cells
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, joined
from rayising.inference.two_sample.means import cell_counts
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics import deviations
from rayising.kernels.statistics.deviations import FLOOR
from rayising.kernels.statistics.selection import add_strata, add_stratum, weighted_row_sums
from rayising.scan.margins import margins_of
from rayising.scan.tiles import overlaps

_FEWEST_MISSING = 6
"""So few missing cells can show no selection."""
_RISK = 0.5
"""Bennett's bound on the probability of a false alarm. The bound is loose, and an alarm costs only power."""
_JOINT_BAR = 2.33
"""The z-score of the joint test that chance passes 2% of the time."""
_JOINT_SPINS = 64
_PANEL = 256


class Selection(NamedTuple):
    """For each spin: whether it may be compared, the spin that its mask shifts most unequally, and that score."""

    comparable: Array
    gates: Integers
    scores: Floats


def comparable_spins(pooled: Source, sizes: Integers) -> Array:
    """For each spin, whether the groups may be compared on its observed rows. A pair may if both its spins may.

    `pooled` is sorted by stratum and then group; `sizes` (strata, 2) counts its rows. Rows that depend on
    each other make false alarms likelier, so that too few spins are compared, never too many.
    """
    return find_selection(pooled, sizes).comparable


def find_selection(pooled: Source, sizes: Integers) -> Selection:
    """Test each incomplete spin's mask against the values of all spins."""
    gates = np.zeros(pooled.n_spins, np.int64)
    scores = np.zeros(pooled.n_spins)
    tested = np.empty(0, np.int64)
    if pooled.has_missing:
        seen = margins_of(pooled).total
        tested = np.flatnonzero((seen > 0) & (pooled.n_samples - seen >= _FEWEST_MISSING))
    if len(tested):
        panels = np.array_split(tested, -(-len(tested) // _PANEL))
        n_strips = len(row_ranges(pooled.n_samples, _PANEL))
        found = fold_outer(partial(_test_panel, pooled, sizes, panels), joined, len(panels), n_strips, "masks")
        gates[tested] = found["gates"]
        scores[tested] = found["scores"]
    n_tests = max(1, len(tested) * (pooled.n_spins - 1))
    comparable = scores <= math.log(2 * n_tests / _RISK)
    passed = tested[comparable[tested]]
    if len(passed) and abs(_joint_selection(pooled, sizes, passed)) > _JOINT_BAR:
        comparable[passed] = False
    return Selection(comparable, gates, scores)


def _joint_selection(pooled: Source, sizes: Integers, masked: Integers) -> float:
    """The z-score of the shifts summed over these masks and over the spins, for a selection too diffuse to pin on one.

    That sum is the covariance of a row's missing cells with its centred spins, in one group less that in the other.
    """
    masks, spins = (
        take_spins(pooled, own[:: -(-len(own) // _JOINT_SPINS)]) for own in (masked, np.arange(pooled.n_spins))
    )
    usually_seen = (cell_counts(masks, sizes)[1].sum(axis=0) / sizes).ravel()
    ones, seen = cell_counts(spins, sizes).reshape(2, spins.n_spins, -1)
    signs = (sizes[:, ::-1] * [1, -1] / sizes.sum(axis=1, keepdims=True)).ravel()
    terms = _JointTerms(masks, spins, Runs.of(sizes.ravel()), usually_seen, ones / np.maximum(seen, 1), signs)
    total, squares = fold_rows(terms, row_ranges(pooled.n_samples, 4 * _JOINT_SPINS), "masks")["sums"]
    return float(total / math.sqrt(squares + FLOOR))


@dataclass(frozen=True)
class _JointTerms:
    """Adds up, for a strip of rows, the terms of `_joint_selection` and their squares. The arrays are by cell."""

    masks: Source
    spins: Source
    cells: Runs
    usually_seen: Floats
    rates: Floats
    signs: Floats

    def __call__(self, rows: range) -> Summary:
        cells = self.cells[rows.start : rows.stop]
        masks, spins = (source.block(range(source.n_spins), rows) for source in (self.masks, self.spins))
        rates = np.ascontiguousarray(self.rates[:, cells.labels])
        terms = weighted_row_sums(~observed_cells(spins), rates, cells.ends)
        terms += row_sums(frozen(spins.bits), len(rows)) - np.repeat(rates.sum(axis=0), cells.lengths)
        seen = row_sums(frozen(observed_cells(masks)), len(rows))
        terms *= np.repeat(self.usually_seen[cells.labels], cells.lengths) - seen
        terms *= np.repeat(self.signs[cells.labels], cells.lengths)
        return {"sums": np.array([terms.sum(), np.square(terms).sum()])}


@dataclass(frozen=True)
class _Shifts:
    """How some masks shift some spins, added up over strata as `add_stratum` has it."""

    masks: Source
    pooled: Source
    spins: range
    sizes: Integers

    def total(self) -> Floats:
        depth = row_ranges(self.pooled.n_samples, _PANEL).step
        return fold_strata(self._of_short, self._of_long, self.sizes.sum(axis=1), depth, "masks")["sums"]

    def _read(self, rows: range) -> tuple[Words, Words]:
        """The masks' missing cells; and the spins' bits, with their observed cells below."""
        masks = read_rows(self.masks, range(self.masks.n_spins), rows)
        block = read_rows(self.pooled, self.spins, rows)
        return ~observed_cells(masks), np.vstack([block.bits, observed_cells(block)])

    def _of_short(self, strata: range) -> Summary:
        lengths = self.sizes[strata.start : strata.stop].ravel()
        first = int(self.sizes[: strata.start].sum())
        (missing, starts), (planes, _) = (
            take_groups(plane, np.arange(lengths.sum()), lengths)
            for plane in self._read(range(first, first + lengths.sum()))
        )
        sums = np.zeros((2, len(missing), len(self.spins)))
        add_strata(missing, planes, starts, sums)
        return {"sums": sums}

    def _of_long(self, stratum: int) -> Summary:
        bounds = int(self.sizes[:stratum].sum()) + np.append(0, np.cumsum(self.sizes[stratum]))
        depth = row_ranges(self.pooled.n_samples, _PANEL).step
        groups = [fold_rows(self._count, range(start, stop, depth), "masks") for start, stop in pairwise(bounds)]
        sums = np.zeros((2, self.masks.n_spins, len(self.spins)))
        add_stratum(
            np.array([group["counts"] for group in groups]), np.array([group["ones"] for group in groups]), sums
        )
        return {"sums": sums}

    def _count(self, rows: range) -> Summary:
        missing, planes = self._read(rows)
        return {"counts": overlaps(missing, planes).astype(np.int64), "ones": count_ones(planes)}


def _test_panel(pooled: Source, sizes: Integers, panels: list[Integers], index: int) -> Summary:
    """For each mask of a panel, the spin that it shifts most unequally, and Bennett's score for that."""
    masks = take_spins(pooled, panels[index])
    gates = np.zeros(masks.n_spins, np.int64)
    best = np.zeros(masks.n_spins)
    for first in range(0, pooled.n_spins, _PANEL):
        found = deviations.scores(*_Shifts(masks, pooled, range(pooled.n_spins)[first : first + _PANEL], sizes).total())
        gates = np.where(found.max(axis=1) > best, first + found.argmax(axis=1), gates)
        best = np.maximum(best, found.max(axis=1))
    return {"gates": gates, "scores": best}
