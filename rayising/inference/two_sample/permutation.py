"""Two groups by resampling: permute the rows' labels within strata, and count every pair again."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.core.seeds import derive
from rayising.data.samples import Samples, observed_cells
from rayising.data.source import Source
from rayising.inference.question import Question
from rayising.inference.two_sample.means import (
    EFFECT,
    Comparison,
    changed_means,
    group_counts,
    leverage,
    spin_deviations,
)
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.resampling import permute_labels
from rayising.kernels.statistics import two_sample_incomplete
from rayising.kernels.statistics.deviations import scores
from rayising.scan.tiles import overlaps
from rayising.stats.evidence import Witnesses, highest
from rayising.stats.monte_carlo import Resamples, resample
from rayising.stats.schemes import Resampler

STATISTICS = ("spin max", "spin squares", "spin sum", "pair max", "pair squares", "pair sum")
MAX_RELABELLED_SPINS = 4096


def most_spins(pooled: Source, sizes: Integers) -> int:
    """The most spins that can be resampled. With missing cells, every stratum keeps the moments of all pairs."""
    return int(MAX_RELABELLED_SPINS / len(sizes) ** 0.5) if pooled.has_missing else MAX_RELABELLED_SPINS


def resample_nanoseconds(pooled: Source, sizes: Integers) -> float:
    """The rough cost of one resample, from the shape alone."""
    if pooled.has_missing:
        return pooled.n_spins**2 * (4 * len(sizes) + pooled.n_samples / 750) + 0.4 * pooled.n_samples + 500 * len(sizes)
    return pooled.n_spins**2 * (2 + pooled.n_samples / 3000) + 0.2 * pooled.n_samples + 100 * len(sizes)


@dataclass(frozen=True)
class LabelPermutations:
    """The pooled rows as `kernels.resampling.permute_labels` takes them."""

    bits: Words
    sizes: Integers
    rates: Floats
    moments: Floats
    key: int

    @classmethod
    def of(cls, pooled: Samples, sizes: Integers, seed: int) -> Self:
        rates = count_ones(pooled.bits) / pooled.n_samples
        moments = np.zeros((2, pooled.n_spins * (pooled.n_spins + 1) // 2))
        permute_labels.null_moments(pooled.bits, sizes, rates, moments)
        return cls(pooled.bits, sizes, rates, moments, derive(seed, "relabellings"))

    def _run(self, resamples: range) -> tuple[Floats, Floats]:
        deviations = np.empty(self.moments.shape[1])
        out = np.empty((len(resamples), len(STATISTICS)))
        permute_labels.permuted_statistics(
            self.bits, self.sizes, self.rates, self.moments, self.key, resamples.start, deviations, out
        )
        return deviations, out

    def __call__(self, resamples: range) -> Floats:
        return self._run(resamples)[1]

    def statistics(self, bits: Words) -> Floats:
        """Those of the pooled rows in another order."""
        return np.asarray(replace(self, bits=frozen(bits))(range(-1, 0))[0])

    def deviations(self) -> Floats:
        """(2, counts): the data's own counts less their means, and their variances."""
        return np.array([self._run(range(-1, 0))[0], self.moments[1]])


@dataclass(frozen=True)
class IncompleteLabelPermutations:
    """The same for rows with missing cells, as `kernels.statistics.two_sample_incomplete` takes them."""

    pooled: Samples
    planes: Words
    starts: Integers
    sizes: Integers
    rates: Floats
    moments: Floats
    key: int

    @classmethod
    def of(cls, pooled: Samples, sizes: Integers, seed: int) -> Self:
        observed = observed_cells(pooled)
        planes, starts = take_groups(np.vstack([pooled.bits, observed]), np.arange(len(pooled)), sizes.sum(axis=1))
        rates = count_ones(pooled.bits) / np.maximum(count_ones(observed), 1)
        moments = np.empty((len(sizes), 3, pooled.n_spins * (pooled.n_spins + 1) // 2))
        for out, (start, stop) in zip(moments, pairwise(starts), strict=True):
            stratum = planes[:, start:stop]
            two_sample_incomplete.stratum_moments(overlaps(stratum, stratum, upper=True), rates, out)
        return cls(pooled, planes, starts, sizes, rates, moments, derive(seed, "relabellings"))

    def _run(self, resamples: range) -> tuple[Floats, Floats]:
        last = np.empty((2, self.moments.shape[2]))
        out = np.empty((len(resamples), len(STATISTICS)))
        planes, starts, sizes, rates, moments = map(
            frozen, (self.planes, self.starts, self.sizes, self.rates, self.moments)
        )
        two_sample_incomplete.permuted_statistics(
            planes, starts, sizes, rates, moments, self.key, resamples.start, last, out
        )
        return last, out

    def __call__(self, resamples: range) -> Floats:
        return self._run(resamples)[1]

    def statistics(self, bits: Words) -> Floats:
        """Those of other values in the same observed cells."""
        return np.asarray(self.of(self.pooled.replace(bits=bits), self.sizes, 0)(range(-1, 0))[0])

    def deviations(self) -> Floats:
        return self._run(range(-1, 0))[0]


def permutation_test(pooled: Samples, sizes: Integers, question: Question) -> Comparison:
    n_spins = pooled.n_spins
    kind = IncompleteLabelPermutations if pooled.has_missing else LabelPermutations
    resamples = kind.of(pooled, sizes, question.seed)
    null: Resamples = resamples
    if scheme := question.scheme:
        null = Resampler(scheme(pooled, question.seed), resamples.statistics)
    observed = resamples(range(-1, 0))[0]
    found = resample(STATISTICS, observed, null, draws=question.draws, nanoseconds=resample_nanoseconds(pooled, sizes))
    spins, effect = changed_means(pooled, sizes, spin_deviations(pooled, sizes))
    deviations, variances = resamples.deviations()[:, n_spins:]
    u, v = np.triu_indices(n_spins, 1)
    top = highest(score := scores(deviations, variances))
    seen = observed_cells(pooled)
    leverages = np.maximum(leverage(group_counts(seen[u[top]] & seen[v[top]], sizes)), 1e-12)
    pairs = Witnesses(u[top], v[top], 4 * deviations[top] / leverages, found.tail("pair max", score[top]))
    return Comparison(found.evidence(effect=effect, effect_name=EFFECT), spins, pairs)
