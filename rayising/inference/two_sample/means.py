"""The spins whose means differ between two groups, and exact tests of single pairs. Both routes report them."""

import math
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.data.samples import Samples, observed_cells
from rayising.kernels.resampling.permute_labels import stratified_fisher
from rayising.kernels.statistics.deviations import scores
from rayising.kernels.statistics.two_sample import LOPSIDED
from rayising.kernels.statistics.two_sample_incomplete import count_runs
from rayising.stats.evidence import Evidence, Witnesses, highest
from rayising.stats.multiplicity import bonferroni

EFFECT = "root mean square difference in means beyond chance"
_MOST_COUNTS = 2**20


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
    return np.asarray((sizes.prod(axis=-1) / np.maximum(sizes.sum(axis=-1), 1)).sum(axis=-1))


class Deviations(NamedTuple):
    """The first group's counts of 1s less their means over permutations, with their variances and `leverage`."""

    deviations: Floats
    variances: Floats
    leverages: Floats

    @property
    def differences(self) -> Floats:
        """The first group's rates less the second's."""
        return np.asarray(self.deviations / np.maximum(self.leverages, 1e-12))


def _deviations(ones: Integers, seen: Integers) -> Floats:
    """The fields of `Deviations`, from counts (..., strata, 2) of the 1s and of the observed rows."""
    rows = seen.sum(axis=-1)
    rates = ones.sum(axis=-1) / np.maximum(rows, 1)
    variances = seen.prod(axis=-1) * rates * (1 - rates) / np.maximum(rows - 1, 1)
    return np.array([(ones[..., 0] - seen[..., 0] * rates).sum(axis=-1), variances.sum(axis=-1), leverage(seen)])


def spin_deviations(pooled: Samples, sizes: Integers) -> Deviations:
    """Each spin, on the rows in which it is observed."""
    planes = pooled.bits, observed_cells(pooled)
    step = max(1, _MOST_COUNTS // max(sizes.size, pooled.bits.shape[1]))
    panels = [
        _deviations(*(group_counts(plane[start : start + step], sizes) for plane in planes))
        for start in range(0, pooled.n_spins, step)
    ]
    return Deviations(*np.hstack(panels))


def _fisher(ones: Integers, seen: Integers) -> float:
    """The exact test of counts (strata, 2) of the 1s and of the observed rows."""
    mixed = seen.min(axis=1) > 0
    return stratified_fisher(ones[mixed, 0].sum(), ones[mixed].sum(axis=1), seen[mixed])


def changed_means(pooled: Samples, sizes: Integers, spins: Deviations) -> tuple[Witnesses, float]:
    """Fisher's exact test of each spin, times the number that vary, and EFFECT. It holds however dependence differs."""
    deviations, variances, leverages = spins
    top = highest(scores(deviations, variances))
    own = list(map(_fisher, group_counts(pooled.bits[top], sizes), group_counts(observed_cells(pooled)[top], sizes)))
    tries = max(1, int(np.count_nonzero(variances)))
    excess = float((deviations**2 - variances).sum()) / max(float((leverages**2).sum()), 1e-12)
    witnesses = Witnesses(top, np.full(len(top), -1), 2 * spins.differences[top], bonferroni(own, tries))
    return witnesses, 2 * math.sqrt(max(excess, 0.0))


def compare_pair(pooled: Samples, sizes: Integers, u: int, v: int) -> tuple[float, float]:
    """An exact p-value for a pair's table on its observed rows, and the difference in its covariance.

    As in `kernels.statistics.two_sample.compare_pairs`, v's agreements with u are counted within each value of u.
    """
    observed = observed_cells(pooled)
    seen = observed[u] & observed[v]
    spins = pooled.bits[[u, v]] & seen
    rates = np.bitwise_count(spins).sum(axis=1) / max(int(np.bitwise_count(seen).sum()), 1)
    order = np.argsort(-abs(rates - 0.5), kind="stable")
    given, other = spins[order]
    rate = rates[order[0]]
    rows = group_counts(np.array([given, seen & ~given]), sizes)
    agreements = group_counts(np.array([given & other, seen & ~given & ~other]), sizes)
    deviation = _deviations(agreements, rows)[0] @ [1 - rate, rate]
    used = np.array([rate <= 1 - LOPSIDED, rate >= LOPSIDED])
    pvalue = _fisher(agreements[used].reshape(-1, 2), rows[used].reshape(-1, 2))
    return pvalue, float(4 * deviation / max(float(leverage(rows.sum(axis=0))), 1e-12))
