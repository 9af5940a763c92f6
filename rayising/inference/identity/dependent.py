"""Identity for rows that depend on each other. The null is that each row, by itself, is a draw from the model.

Each row is compared with a partner that then follows the model too: one reversible step from it and, if the model can
be sampled, fresh draws.
"""

import math
from dataclasses import replace

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import some
from rayising.core.model import IsingModel
from rayising.core.rows import RowDesign
from rayising.core.seeds import derive, numpy_generator
from rayising.data.loading import load
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import TwoGroups
from rayising.inference.identity.residuals import Conditionals
from rayising.kernels.pairs.counts import count_ones
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.stream import Stream
from rayising.stats.batch_test import Candidates, either_way, reassessed
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import moment_effects
from rayising.stats.contrast import Contrast
from rayising.stats.evidence import Evidence, combine_components
from rayising.stats.multiplicity import bonferroni

_MAX_EDGES = 2048
"""The sums take a random choice of this many of the model's edges."""
_FEW_RUNS = 30
_SMALL_CELLS = 2**22
_DRAWS_PER_ROW = 3
"""Small data are compared with this many fresh draws a row, whose noise then adds little to their own."""


def dependent_rows_test(
    source: Source, batches: Batches, model: IsingModel, independent: Evidence, seed: int
) -> Evidence:
    """`independent` is the same test as if the rows were independent. It has the temperature, if one was fitted."""
    data = load(source)
    factor = independent.details.get("inverse_temperature")
    if factor is not None:
        model = model.scaled(factor)
    candidates = Candidates.of(data.n_spins, independent.witnesses, seed, _some_edges(model, seed))
    couplings = np.asarray(model.couplings[candidates.u, candidates.v]).ravel() if len(candidates.u) else np.empty(0)
    partners = {"local": Conditionals.of(model).moved(data, (1, 1), derive(seed, "partners"))}
    # A fitted temperature is too rough for a comparison with fresh draws, and leaves no energy to test.
    if factor is None and (trusted := trusted_sampler(model)):
        n_draws = len(data) * (_DRAWS_PER_ROW if math.prod(data.shape) <= _SMALL_CELLS else 1)
        partners["fresh"] = load(Stream(trusted[0], derive(seed, "fresh"), data.labels, n_draws, {}))
    of_means = moment_effects(data, batches, candidates.spins, np.full(len(candidates.spins), -1))
    of_pairs = moment_effects(data, batches, candidates.u, candidates.v) if len(candidates.u) else of_means
    if "seen" in (of_means.drift, of_pairs.drift):
        of_means = replace(of_means, drift="seen")
        if "fresh" in partners:
            # A step undoes most of a drift, and what it leaves can look steady.
            del partners["local"]
    least = _unseen_memory(data, [*partners.values()][-1], source.design)
    components = []
    pvalues = []
    for name, partner in partners.items():
        contrast = replace(_contrast(data, partner, batches, paired=name == "local"), least=least)
        spins, pairs = contrast.families(candidates, of_means)
        components += [spins.largest(f"{name} spin max"), spins.squares(f"{name} spin squares")]
        pvalues.append(spins.pvalues())
        if pairs:
            components += [pairs.largest(f"{name} pair max"), pairs.squares(f"{name} pair squares")]
            pvalues.append(pairs.pvalues())
        if pairs and factor is None and model.n_edges:
            components.append(pairs.weighted_sum(f"{name} energy", couplings[: pairs.n_unselected]))
    adjusted = bonferroni(np.concatenate(pvalues), len(pvalues)).reshape(len(partners), -1).min(axis=0)
    corrected = combine_components(
        components,
        calibration="approximate",
        witnesses=reassessed(independent.witnesses, *candidates.ends, adjusted),
        design_effect=float(max(of_means.pooled.value[0], of_pairs.pooled.value[0])),
        n_effective_batches=spins.effects.shares.n_effective,
    )
    evidence = replace(either_way(corrected, independent), details=independent.details)
    if stuck := [repr(data.labels[u]) for u in np.flatnonzero(least > data.n_samples / _FEW_RUNS)]:
        return evidence.noting(
            f"These spins hardly change, so a wrong one cannot be told from a slow one: {some(stuck)}."
        )
    return evidence


def _unseen_memory(data: Samples, partner: Samples, design: RowDesign) -> Floats:
    """For each spin that shows under half of the variance that it should, the design effect that would explain it.

    A spin that is stuck shows no memory of its own. It may keep its value within each subject, or move as a chain of
    two states that changes as seldom as it was seen to. Rows that are not declared to depend get no such benefit.
    """
    rates = np.array([count_ones(each.bits) / len(each) for each in (data, partner)])
    seen, expected = rates * (1 - rates)
    unseen = np.maximum(1 - 2 * seen / (expected + 1e-12), 0) * (expected > 0)
    if design.subjects is not None:
        sizes = np.unique(design.subjects, return_counts=True)[1]
        return np.asarray(unseen * (sizes @ sizes / len(data) - 1))
    if design.order != "time-series" or len(data) < 2:
        return np.zeros(data.n_spins)
    later, earlier = (data.take(rows).bits for rows in (np.arange(1, len(data)), np.arange(len(data) - 1)))
    n_runs = 1 + count_ones(later ^ earlier)
    return np.asarray(unseen * np.maximum(4 * len(data) * expected / n_runs - 2, 0))


def _some_edges(model: IsingModel, seed: int) -> tuple[Integers, Integers]:
    u, v, _ = model.edges
    chosen = numpy_generator(seed, "some edges").permutation(len(u))[:_MAX_EDGES]
    return u[chosen], v[chosen]


def _contrast(data: Samples, partner: Samples, batches: Batches, *, paired: bool) -> Contrast:
    both = load(TwoGroups(data, partner, RowDesign()))
    shared = replace(batches, of_row=np.resize(batches.of_row, len(both)))
    return Contrast.of(both, np.arange(len(both)) < len(data), shared, paired=paired)
