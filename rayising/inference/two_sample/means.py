"""The spins whose means differ between two groups, and exact tests of single pairs. Both routes report them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.data.folding import fold_outer
from rayising.data.ranges import row_ranges, rows_of
from rayising.data.runs import Runs
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, joined
from rayising.kernels.resampling.permute_labels import stratified_fisher
from rayising.kernels.statistics.deviations import scores
from rayising.kernels.statistics.two_sample import LOPSIDED
from rayising.kernels.statistics.two_sample_incomplete import count_runs
from rayising.scan.labelled import label_counts
from rayising.scan.strata import many_rows_neg_log_p
from rayising.stats.evidence import Evidence, Witnesses, highest
from rayising.stats.multiplicity import bonferroni

EFFECT = "root mean square difference in means beyond chance"
_MOST_COUNTS = 2**20
_PANEL = 4096
_CONVOLVED_ROWS = 2**18
"""Convolving the strata's laws takes time in proportion to their rows."""


class Comparison(NamedTuple):
    """A route's evidence, and what stands out. The pairs' tables differ for whatever reason, in their covariance."""

    evidence: Evidence
    spins: Witnesses
    pairs: Witnesses


def group_counts(bits: Words, sizes: Integers) -> Integers:
    """(spins, strata, 2): the set bits of each group in each stratum."""
    return count_runs(frozen(bits), frozen(sizes.ravel())).reshape(len(bits), *sizes.shape)


def leverage(sizes: Integers) -> Floats:
    """The deviation of a count when the groups' rates differ by 1 in every stratum. `sizes` is (..., strata, 2)."""
    return np.asarray((sizes.prod(axis=-1, dtype=float) / np.maximum(sizes.sum(axis=-1), 1)).sum(axis=-1))


class Deviations(NamedTuple):
    """The first group's counts of 1s less their means over permutations, with their variances and `leverage`."""

    deviations: Floats
    variances: Floats
    leverages: Floats
    rates: Floats
    """Each spin's share of 1s in both groups together."""
    counts: Integers | None = None
    """The `cell_counts` of all spins, if they are few enough to keep."""

    @property
    def differences(self) -> Floats:
        """The first group's rates less the second's."""
        return np.asarray(self.deviations / np.maximum(self.leverages, 1e-12))


def _deviations(ones: Integers, seen: Integers) -> Floats:
    """The first fields of `Deviations`, from counts (..., strata, 2) of the 1s and of the observed rows."""
    rows = seen.sum(axis=-1)
    rates = ones.sum(axis=-1) / np.maximum(rows, 1)
    variances = seen.prod(axis=-1, dtype=float) * rates * (1 - rates) / np.maximum(rows - 1, 1)
    deviations = ones[..., 0] - seen[..., 0] * rates
    overall = ones.sum(axis=(-2, -1)) / np.maximum(rows.sum(axis=-1), 1)
    return np.array([deviations.sum(axis=-1), variances.sum(axis=-1), leverage(seen), overall])


def cell_counts(pooled: Source, sizes: Integers, spins: range | None = None) -> Integers:
    """(2, spins, strata, 2): the 1s and the observed rows of each group in each stratum."""
    return label_counts(pooled, Runs.of(sizes.ravel()), sizes.size, spins).reshape(2, -1, *sizes.shape)


def spin_deviations(pooled: Source, sizes: Integers) -> Deviations:
    """Each spin, on the rows in which it is observed."""
    panels = range(0, pooled.n_spins, int(np.clip(_MOST_COUNTS // sizes.size, 1, _PANEL)))
    if len(panels) == 1:
        counts = cell_counts(pooled, sizes)
        return Deviations(*_deviations(*counts))._replace(counts=counts)
    n_strips = len(row_ranges(pooled.n_samples, panels.step))
    found = fold_outer(partial(_panel_deviations, pooled, sizes, panels), joined, len(panels), n_strips, "means")
    return Deviations(*found["deviations"])


def _panel_deviations(pooled: Source, sizes: Integers, panels: range, index: int) -> Summary:
    return {"deviations": _deviations(*cell_counts(pooled, sizes, rows_of(panels, index)))}


def _fisher(ones: Integers, seen: Integers) -> float:
    """The exact test of counts (strata, 2) of the 1s and of the observed rows."""
    mixed = seen.min(axis=1) > 0
    if seen.sum() > _CONVOLVED_ROWS:
        tables = np.column_stack([ones[:, 0], ones.sum(axis=1), seen[:, 0], seen.sum(axis=1)])[mixed]
        return math.exp(-many_rows_neg_log_p(tables))
    return stratified_fisher(ones[mixed, 0].sum(), ones[mixed].sum(axis=1), seen[mixed])


def changed_means(pooled: Source, sizes: Integers, spins: Deviations) -> tuple[Witnesses, float]:
    """Fisher's exact test of each spin, times the number that vary, and EFFECT. It holds however dependence differs."""
    deviations, variances, leverages, *_ = spins
    top = highest(scores(deviations, variances))
    counts = cell_counts(take_spins(pooled, top), sizes) if spins.counts is None else spins.counts[:, top]
    own = list(map(_fisher, *counts))
    tries = max(1, int(np.count_nonzero(variances)))
    excess = float((deviations**2 - variances).sum()) / max(float((leverages**2).sum()), 1e-12)
    witnesses = Witnesses(top, np.full(len(top), -1), 2 * spins.differences[top], bonferroni(own, tries))
    return witnesses, 2 * math.sqrt(max(excess, 0.0))


def compare_pair(tables: Integers) -> tuple[float, float]:
    """From a pair's `pair_tables` by cell: an exact p-value, and the difference in its covariance.

    As in `kernels.statistics.two_sample.compare_pairs`, v's agreements with u are counted within each value of u.
    """
    both, given, other, seen = tables.T.reshape(4, -1, 2)
    n_seen = max(int(seen.sum()), 1)
    if abs(other.sum() / n_seen - 0.5) > abs(given.sum() / n_seen - 0.5):
        given, other = other, given
    rate = given.sum() / n_seen
    rows = np.array([given, seen - given])
    agreements = np.array([both, seen - given - other + both])
    deviation = _deviations(agreements, rows)[0] @ [1 - rate, rate]
    used = np.array([rate <= 1 - LOPSIDED, rate >= LOPSIDED])
    pvalue = _fisher(agreements[used].reshape(-1, 2), rows[used].reshape(-1, 2))
    return pvalue, float(4 * deviation / max(float(leverage(rows.sum(axis=0))), 1e-12))
