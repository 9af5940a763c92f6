"""Two groups by resampling: permute the rows' labels within strata, and count every pair again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.core.seeds import derive
from rayising.data.samples import Samples
from rayising.inference.question import Question
from rayising.inference.two_sample.means import EFFECT, Comparison, changed_means, leverage
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.resampling import permute_labels
from rayising.kernels.statistics.deviations import scores
from rayising.stats.evidence import Witnesses, highest
from rayising.stats.monte_carlo import Resamples, resample
from rayising.stats.schemes import Resampler

STATISTICS = ("spin max", "spin squares", "spin sum", "pair max", "pair squares", "pair sum")
MAX_RELABELLED_SPINS = 4096


def resample_nanoseconds(pooled: Samples, sizes: Integers) -> float:
    """The rough cost of one resample, from the shape alone."""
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
        """The data's own counts less their means."""
        return self._run(range(-1, 0))[0]


def permutation_test(pooled: Samples, sizes: Integers, question: Question) -> Comparison:
    n_spins = pooled.n_spins
    resamples = LabelPermutations.of(pooled, sizes, question.seed)
    null: Resamples = resamples
    if scheme := question.scheme:
        null = Resampler(scheme(pooled, question.seed), resamples.statistics)
    observed = resamples.statistics(pooled.bits)
    found = resample(STATISTICS, observed, null, draws=question.draws, nanoseconds=resample_nanoseconds(pooled, sizes))
    own, deviations = np.split(resamples.deviations(), [n_spins])
    spins, effect = changed_means(pooled, sizes, own, resamples.moments[1, :n_spins])
    u, v = np.triu_indices(n_spins, 1)
    top = highest(score := scores(deviations, resamples.moments[1, n_spins:]))
    pairs = Witnesses(u[top], v[top], 4 * deviations[top] / leverage(sizes), found.tail("pair max", score[top]))
    return Comparison(found.evidence(effect=effect, effect_name=EFFECT), spins, pairs)
