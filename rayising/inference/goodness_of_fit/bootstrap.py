"""Is a pairwise model enough? Fit one, measure what it leaves, and compare with draws from it that are refitted.

The best fit is more extreme than the truth, so its draws would be sparser than the data and leave less to measure.
They come from the fit with Firth's correction instead.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError, Refusal
from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples
from rayising.fitting.estimate import RIDGE, NotConverged
from rayising.fitting.exact import firth_counts, independent_start, model_terms, state_counts
from rayising.kernels.regression import likelihood
from rayising.kernels.statistics.deviations import scores
from rayising.stats.evidence import Evidence
from rayising.stats.monte_carlo import resample

STATISTICS = ("triplet max", "triplet squares", "active spins")
MAX_BOOTSTRAP_SPINS = 12
ROWS_PER_PARAMETER = 2
MARGIN = 1.5
"""The factor on every p-value. Without it some small and sparse tables reject 7% of true nulls at 5%."""
_FIRTH_ROUNDS = 3
_LISTED = 10


@dataclass(frozen=True)
class Refits:
    """The fit to the data, in the terms of `kernels.regression.likelihood`, as a source of null copies."""

    terms: Integers
    triplets: Integers
    parameters: Floats
    probabilities: Floats
    n_samples: int
    seed: int

    @classmethod
    def of(cls, data: Samples, seed: int) -> tuple[Self, Floats, Floats]:
        """Also the data's statistics, and its triplets' gaps and variances."""
        table, terms = state_counts(data), model_terms(data.n_spins)
        triplets = (1 << np.array(list(combinations(range(data.n_spins), 3)))).sum(axis=1)
        parameters = independent_start(likelihood.superset_sums(table), terms)
        statistics, deviations = _misfit(table, terms, triplets, parameters)
        for _ in range(_FIRTH_ROUNDS):
            _misfit(firth_counts(table, terms, _probabilities(parameters, table)), terms, triplets[:1], parameters)
        return (
            cls(terms, triplets, parameters, _probabilities(parameters, table), data.n_samples, seed),
            statistics,
            deviations,
        )

    def __call__(self, resamples: range) -> Floats:
        tables = (
            numpy_generator(self.seed, "refits", copy).multinomial(self.n_samples, self.probabilities)
            for copy in resamples
        )
        return np.array(
            [_misfit(t.astype(float), self.terms, self.triplets, self.parameters.copy())[0] for t in tables]
        )


def _probabilities(parameters: Floats, table: Floats) -> Floats:
    likelihood.fill_weights(parameters, weights := np.empty_like(table))
    return np.asarray(weights / weights.sum())


def _misfit(table: Floats, terms: Integers, triplets: Integers, parameters: Floats) -> tuple[Floats, Floats]:
    statistics, deviations = np.empty(len(STATISTICS)), np.empty((2, len(triplets)))
    if not likelihood.misfit(table, terms, triplets, RIDGE, parameters, deviations, statistics):
        raise NotConverged("A fit inside the fit test did not converge. Leave out nearly constant columns.")
    return statistics, deviations


def check_size(data: Samples) -> None:
    """Refuse data of a shape at which the bootstrap's level has not been shown."""
    n_spins = data.n_spins
    if n_spins > MAX_BOOTSTRAP_SPINS:
        raise InputError(
            f"The fit test takes at most {MAX_BOOTSTRAP_SPINS} spins, not {n_spins:,}. Choose fewer columns."
        )
    if n_spins < 3:
        raise Refusal(f"The fit test needs 3 spins that vary and differ from each other, but the data have {n_spins}.")
    if data.n_samples < (least := ROWS_PER_PARAMETER * n_spins * (n_spins + 1) // 2):
        raise Refusal(
            f"The fit test needs {least:,} complete rows for {n_spins} spins ({ROWS_PER_PARAMETER} a parameter), "
            f"but the data have {data.n_samples:,}. Choose fewer columns."
        )


def bootstrap_test(data: Samples, *, seed: int, draws: int) -> Evidence:
    """`data` is complete, with 3 to MAX_SPINS spins, none constant and none a copy of another."""
    n_spins, n_samples = data.n_spins, data.n_samples
    resamples, observed, (deviations, variances) = Refits.of(data, seed)
    found = resample(STATISTICS, observed, resamples, draws=draws, nanoseconds=3e4 + 50 * 2**n_spins + n_spins**7 / 200)
    score = scores(deviations, variances)
    top = np.argsort(-score, kind="stable")[:_LISTED]
    # A gap is counted on 0/1 spins; a product of three +-1 spins moves 8 times as far.
    triplets = [
        {
            "spins": [data.labels[u] for u in range(n_spins) if resamples.triplets[t] >> u & 1],
            "effect": 8 * float(deviations[t]) / n_samples,
            "pvalue": min(1.0, MARGIN * float(adjusted)),
        }
        for t, adjusted in zip(top, found.tail("triplet max", score[top]), strict=True)
    ]
    evidence = found.evidence(
        pvalue=MARGIN * found.pvalue,
        calibration="approximate",
        effect=8 * float(np.sqrt(max(np.mean(deviations**2 - variances), 0.0))) / n_samples,
        effect_name="root mean square error in the triplets' moments beyond chance",
        details={"triplets": triplets},
    )
    components = [component._replace(pvalue=MARGIN * component.pvalue) for component in evidence.components]
    return replace(evidence, components=components, mc_error=MARGIN * evidence.mc_error)
