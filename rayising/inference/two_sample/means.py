"""The spins whose means differ between two groups. Both routes of the test report them."""

import math
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.samples import Samples
from rayising.kernels.bits.packing import unpack
from rayising.kernels.resampling.permute_labels import stratified_fisher
from rayising.kernels.statistics.deviations import scores
from rayising.stats.evidence import Evidence, Witnesses, highest
from rayising.stats.multiplicity import bonferroni

EFFECT = "root mean square difference in means beyond chance"


class Comparison(NamedTuple):
    """A route's evidence, and what stands out. The pairs' tables differ for whatever reason, in their covariance."""

    evidence: Evidence
    spins: Witnesses
    pairs: Witnesses


def leverage(sizes: Integers) -> float:
    """The deviation of a count when the groups' rates differ by 1 in every stratum."""
    return float((sizes.prod(axis=1) / sizes.sum(axis=1)).sum())


def changed_means(pooled: Samples, sizes: Integers, deviations: Floats, variances: Floats) -> tuple[Witnesses, float]:
    """Fisher's exact test of each spin, times the number that vary, and EFFECT. It holds however dependence differs.

    `deviations` are the first group's counts less their means over permutations.
    """
    top = highest(scores(deviations, variances))
    starts = np.cumsum(sizes) - sizes.ravel()
    own = []
    for u in top:
        ones = np.add.reduceat(unpack(pooled.bits[u : u + 1], len(pooled))[:, 0], starts, dtype=np.int64)
        own.append(stratified_fisher(ones[::2].sum(), ones[::2] + ones[1::2], sizes))
    tries = max(1, int(np.count_nonzero(variances)))
    scale = 2 / leverage(sizes)
    effect = scale * math.sqrt(max(float(np.mean(deviations**2 - variances)), 0.0))
    return Witnesses(top, np.full(len(top), -1), scale * deviations[top], bonferroni(own, tries)), effect
