"""A test that many sums are 0 on average, on rows that depend on each other: their largest, squares and plain sum."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, ndtri

from rayising.arrays import Floats, Integers
from rayising.core.seeds import numpy_generator
from rayising.kernels.statistics.deviations import DAMPING, bennett
from rayising.stats.design_effect import DesignEffects
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.stats.long_run import Estimate, Spectra, n_independent_series
from rayising.stats.multiplicity import bonferroni
from rayising.stats.routes import SETTLED

MAX_SUMMED_SPINS = 512
MAX_PAIRED_SPINS = 64
"""The sums take at most so many spins, and all pairs among so many. The largest is sought among all."""
_SUM_RISK = 0.01


@dataclass(frozen=True)
class Family:
    """Counts of one kind, such as the pairs' overlaps, less their means under the null."""

    deviation: Floats
    variance: Floats
    """What it would be for independent rows."""
    effects: DesignEffects
    n_tests: int
    """The number of such counts in the data, of which these may be a few."""
    n_unselected: int
    """The first so many were chosen without a look at the data. Only they enter the sums."""

    def pvalues(self) -> Floats:
        """Each count's family-wise p-value. Counts move in steps of the design effect, so half of one is allowed."""
        excess = np.maximum(abs(self.deviation) - np.maximum(self.effects.value, 1) / 2, 0)
        return bonferroni(self.effects.tail(_signed_root(excess, self.variance + 1e-9)), self.n_tests)

    def components(self, prefix: str = "") -> list[Component]:
        """The largest count and, if there are several, their squares and their sum."""
        largest = self.largest(f"{prefix}max")
        if self.n_unselected == 1:
            return [largest]
        return [largest, self.squares(f"{prefix}squares"), self.weighted_sum(f"{prefix}sum")]

    def largest(self, name: str) -> Component:
        pvalues = self.pvalues()
        best = int(np.argmin(pvalues))
        z = self.deviation[best] / np.sqrt(self.variance[best] * self.effects.value[best] + 1e-9)
        return Component(name, abs(float(z)), float(pvalues[best]))

    def squares(self, name: str) -> Component:
        """The mean squared normal score, against the F distribution that the counts' own correlations give."""
        used = slice(self.n_unselected)
        effects = self.effects
        damped = self.variance + DAMPING * np.maximum(effects.value, 1)
        scores = ndtri(np.maximum(effects.tail(_signed_root(self.deviation, damped)), 1e-300) / 2)
        statistic = float((scores[used] ** 2).sum() / ((self.variance / damped)[used].sum() + 1e-9))
        weights = 1 / (damped * np.maximum(effects.value, 1e-6))
        weights[self.n_unselected :] = 0
        gram = effects.spectra.gram(weights)
        by_variance = n_independent_series(gram, self.n_unselected)
        by_skewness = n_independent_series(gram, self.n_unselected, cumulant=3)
        # Pearson's approximation: the law with the right skewness, moved to the right mean and variance.
        stretch = by_variance / by_skewness
        ratio = max(1 + (statistic - 1) * np.sqrt(stretch), 0.0)
        pvalue = fdtrc(by_skewness, effects.pooled.freedom[0] / stretch, ratio)
        return Component(name, statistic, float(pvalue))

    def weighted_sum(self, name: str, weights: Floats | None = None) -> Component:
        """A t test of the counts' sum. Its variance is at least what their own variances and correlations give."""
        effects = self.effects
        padded = np.zeros(len(self.deviation))
        padded[: self.n_unselected] = 1 if weights is None else weights
        spectra = Spectra.of((padded @ effects.spectra.residuals)[None])
        own, _ = effects.shares.long_run(spectra, 1, _SUM_RISK, effects.drift)
        by_correlation = spectra.power[0, -1] / (padded**2 @ effects.spectra.power[:, -1] + 1e-12)
        least = max(by_correlation, 1) * (padded**2 @ (self.variance * effects.value))
        total = float(padded @ self.deviation)
        # Counts move in steps of the design effect, hence half of one.
        excess = max(abs(total) - float((abs(padded) * np.maximum(effects.value, 1)).max()) / 2, 0.0)
        floor = Estimate(np.array([least]), effects.pooled.freedom[:1])
        pvalue = max(each.tail(np.array([excess]))[0] for each in (own, floor))
        return Component(name, total, float(pvalue))

    @property
    def design_effect(self) -> float:
        """That of a typical count."""
        return float(self.effects.pooled.value[0])


def _signed_root(deviation: Floats, variance: Floats) -> Floats:
    """The size of a z-score, from Bennett's exponent: the usual one for common events, and less for rare ones."""
    return np.asarray(np.sqrt(2 * np.maximum(bennett(deviation, variance), 0)))


class Candidates(NamedTuple):
    """The spins and pairs that are examined. The first of each were chosen without a look at the data."""

    spins: Integers
    u: Integers
    v: Integers
    n_unselected_spins: int
    n_unselected_pairs: int

    @classmethod
    def of(cls, n_spins: int, strongest: Witnesses, seed: int, edges: tuple[Integers, Integers] | None = None) -> Self:
        """All of them or a random choice, with the `edges` of a model, and then the `strongest`."""
        shuffled = numpy_generator(seed, "candidates").permutation(n_spins)
        spins = np.sort(shuffled[:MAX_SUMMED_SPINS])
        paired = np.sort(shuffled[:MAX_PAIRED_SPINS])
        u, v = (paired[ends] for ends in np.triu_indices(len(paired), 1))
        pairs = u * n_spins + v
        if edges is not None:
            pairs = np.union1d(pairs, edges[0] * n_spins + edges[1])
        single = strongest.v < 0
        more_pairs = np.setdiff1d((strongest.u * n_spins + strongest.v)[~single], pairs)
        u, v = np.divmod(np.concatenate([pairs, more_pairs]), n_spins)
        return cls(np.concatenate([spins, np.setdiff1d(strongest.u[single], spins)]), u, v, len(spins), len(pairs))

    @property
    def ends(self) -> tuple[Integers, Integers]:
        """The spins and then the pairs, as witnesses list them."""
        return np.concatenate([self.spins, self.u]), np.concatenate([np.full(len(self.spins), -1), self.v])


def places_among(u: Integers, v: Integers, wanted_u: Integers, wanted_v: Integers) -> Integers:
    """Where the wanted pairs stand among these."""
    places = {pair: place for place, pair in enumerate(zip(u.tolist(), v.tolist(), strict=True))}
    return np.array([places[pair] for pair in zip(wanted_u.tolist(), wanted_v.tolist(), strict=True)], np.int64)


def reassessed(witnesses: Witnesses, u: Integers, v: Integers, pvalues: Floats) -> Witnesses:
    """The witnesses, each under the larger of its own p-value and that of its pair among these, strongest first."""
    larger = np.maximum(witnesses.pvalue, pvalues[places_among(u, v, witnesses.u, witnesses.v)])
    return witnesses._replace(pvalue=larger).take(np.argsort(larger, kind="stable")).notable()


def either_way(corrected: Evidence, independent: Evidence, *, paired: bool = False) -> Evidence:
    """The answer that holds whether or not the rows depend on each other: the larger of the two p-values.

    Paired groups vary less than independent ones, so there the corrected p-value stands by itself.
    """
    pvalue = corrected.pvalue if paired else max(corrected.pvalue, independent.pvalue)
    return replace(
        corrected,
        pvalue=pvalue,
        calibration="approximate",
        route="design-effect",
        independent_pvalue=independent.pvalue,
        effect=independent.effect,
        effect_name=independent.effect_name,
        notes=tuple(note for note in independent.notes if note != SETTLED),
    )
