"""Which spins may be compared between two groups on the rows in which they are observed.

Those rows are a selection. It does no harm if it ignores the values (MCAR, at any rates), or if it selects alike in
both groups (one rule of skip logic, and one law). It does if, say, only one group skips an item after a "no". So each
spin's mask is tested against every other spin: does it shift that spin's mean more in one group than in the other?
A spin that does the selecting is a gate. Among rows that agree on the gates, the selection ignores the values again.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.data.samples import observed_cells
from rayising.data.source import Block, Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, fold, joined
from rayising.kernels.bits.packing import unpack
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.statistics.deviations import FLOOR
from rayising.kernels.statistics.selection import strongest_selection
from rayising.scan.margins import margins_of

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

    `pooled` is stored, and sorted by stratum and then group; `sizes` (strata, 2) counts its rows. Rows that depend on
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
        found = fold(partial(_test_panel, pooled, sizes, panels), joined, len(panels), "masks")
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
    lengths = sizes.ravel()
    starts = np.cumsum(lengths) - lengths
    n_missing = np.zeros(pooled.n_samples)
    for _, seen in _columns(pooled, masked):
        n_missing += 1 - seen
    n_missing -= np.repeat(np.add.reduceat(n_missing, starts) / lengths, lengths)
    sums = np.zeros(pooled.n_samples)
    for values, seen in _columns(pooled, np.arange(pooled.n_spins)):
        ones, rows = (np.add.reduceat(column, starts, dtype=np.int64) for column in (values, seen))
        sums += values - seen * np.repeat(ones / np.maximum(rows, 1), lengths)
    signs = sizes[:, ::-1] * [1, -1] / sizes.sum(axis=1, keepdims=True)
    terms = np.repeat(signs.ravel(), lengths) * n_missing * sums
    return float(terms.sum() / math.sqrt((terms**2).sum() + FLOOR))


def _columns(pooled: Source, spins: Integers) -> Iterator[tuple[Array, Array]]:
    """The values and the observed cells of at most _JOINT_SPINS of these spins, evenly spaced."""
    chosen = take_spins(pooled, spins[:: -(-len(spins) // _JOINT_SPINS)])
    planes = _planes(chosen.block(range(chosen.n_spins), range(pooled.n_samples)))
    for u in range(chosen.n_spins):
        values, seen = unpack(planes[u :: chosen.n_spins], pooled.n_samples).T
        yield values, seen


def _planes(block: Block) -> Words:
    """The block's bits, and below them its observed cells."""
    return np.vstack([block.bits, observed_cells(block)])


def _test_panel(pooled: Source, sizes: Integers, panels: list[Integers], index: int) -> Summary:
    rows = range(pooled.n_samples)
    order = np.arange(pooled.n_samples)
    tested = take_spins(pooled, panels[index])
    masks = _planes(tested.block(range(tested.n_spins), rows))[tested.n_spins :]
    missing, starts = take_groups(~masks, order, sizes.ravel())
    gates = np.zeros(len(masks), np.int64)
    scores = np.zeros(len(masks))
    for first in range(0, pooled.n_spins, _PANEL):
        spins = range(pooled.n_spins)[first : first + _PANEL]
        planes, _ = take_groups(_planes(pooled.block(spins, rows)), order, sizes.ravel())
        strongest_selection(missing, planes, starts, first, scores, gates)
    return {"gates": gates, "scores": scores}
