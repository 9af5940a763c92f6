"""Identity for rows that depend on each other. The null is that each row, by itself, is a draw from the model.

Each row is compared with a partner that then follows the model too: one reversible step from it and, if the model can
be sampled, fresh draws.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import some
from rayising.core.model import IsingModel
from rayising.core.rows import RowDesign
from rayising.core.seeds import derive, numpy_generator
from rayising.data.folding import fold_rows
from rayising.data.gathering import changes_of, read_rows
from rayising.data.ranges import sample_ranges
from rayising.data.rereadable import held_if_small, make_rereadable
from rayising.data.runs import end_to_end
from rayising.data.source import Source
from rayising.data.views import TwoGroups
from rayising.engine.run import Summary
from rayising.engine.workers import one_blas_thread
from rayising.inference.identity.residuals import Conditionals
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.pairs.counts import count_ones
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.stream import Stream
from rayising.scan.margins import margins_of
from rayising.stats.batch_test import Candidates, either_way, reassessed
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import Series, moment_effects
from rayising.stats.contrast import Contrast
from rayising.stats.evidence import Evidence, combine_components
from rayising.stats.multiplicity import bonferroni

_MAX_EDGES = 2048
"""The sums take a random choice of this many of the model's edges."""
_FEW_RUNS = 30
_SMALL_CELLS = 2**22
_DRAWS_PER_ROW = 3
"""Small data are compared with this many fresh draws a row, whose noise then adds little to their own."""


@one_blas_thread
def dependent_rows_test(
    source: Source, batches: Batches, model: IsingModel, independent: Evidence, seed: int
) -> Evidence:
    """`independent` is the same test as if the rows were independent. It has the temperature, if one was fitted."""
    data = make_rereadable(held_if_small(source))
    factor = independent.details.get("inverse_temperature")
    if factor is not None:
        model = model.scaled(factor)
    candidates = Candidates.of(data.n_spins, independent.witnesses, seed, _some_edges(model, seed))
    couplings = np.asarray(model.couplings[candidates.u, candidates.v]).ravel() if len(candidates.u) else np.empty(0)
    partners = {"local": Conditionals.of(model).moved(data, (1, 1), derive(seed, "partners"))}
    # A fitted temperature is too rough for a comparison with fresh draws, and leaves no energy to test.
    if factor is None and (trusted := trusted_sampler(model)):
        n_draws = data.n_samples * (_DRAWS_PER_ROW if data.n_samples * data.n_spins <= _SMALL_CELLS else 1)
        partners["fresh"] = Stream(trusted[0], derive(seed, "fresh"), data.labels, n_draws, {})
    series = [Series.alone(candidates.spins), Series(candidates.u, candidates.v)]
    effects = moment_effects(data, batches, [each for each in series if len(each.u)])
    of_means = effects[0]
    of_pairs = effects[-1]
    if "seen" in (of_means.drift, of_pairs.drift):
        of_means = replace(of_means, drift="seen")
        if "fresh" in partners:
            # A step undoes most of a drift, and what it leaves can look steady.
            del partners["local"]
    partners = {name: make_rereadable(partner) for name, partner in partners.items()}
    least = _unseen_memory(data, [*partners.values()][-1], source.design)
    components = []
    pvalues = []
    for name, partner in partners.items():
        contrast = replace(_contrast(data, partner, batches, paired=name == "local"), least=least)
        spins, pairs, _ = contrast.differences(candidates, of_means)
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


def _unseen_memory(data: Source, partner: Source, design: RowDesign) -> Floats:
    """For each spin that shows under half of the variance that it should, the design effect that would explain it.

    A spin that is stuck shows no memory of its own. It may keep its value within each subject, or move as a chain of
    two states that changes as seldom as it was seen to. Rows that are not declared to depend get no such benefit.
    """
    if design.subjects is None and (design.order != "time-series" or data.n_samples < 2):
        return np.zeros(data.n_spins)
    rates = np.array([margins_of(each).ones / each.n_samples for each in (data, partner)])
    seen, expected = rates * (1 - rates)
    unseen = np.maximum(1 - 2 * seen / (expected + 1e-12), 0) * (expected > 0)
    if not unseen.any():
        return np.zeros(data.n_spins)
    if design.subjects is not None:
        sizes = np.unique(design.subjects, return_counts=True)[1].astype(float)
        return np.asarray(unseen * (sizes @ sizes / data.n_samples - 1))
    n_runs = 1 + fold_rows(partial(_count_changes, data), sample_ranges(data), "changes")["changes"]
    return np.asarray(unseen * np.maximum(4 * data.n_samples * expected / n_runs - 2, 0))


def _count_changes(data: Source, rows: range) -> Summary:
    """How many of these rows each spin has changed in since the row before."""
    bits, _, n_rows = read_rows(data, range(data.n_spins), range(max(rows.start - 1, 0), rows.stop))
    return {"changes": count_ones(trimmed(changes_of(bits), n_rows))}


def _some_edges(model: IsingModel, seed: int) -> tuple[Integers, Integers]:
    u, v, _ = model.edges
    chosen = numpy_generator(seed, "some edges").permutation(len(u))[:_MAX_EDGES]
    return u[chosen], v[chosen]


def _contrast(data: Source, partner: Source, batches: Batches, *, paired: bool) -> Contrast:
    """The partner has as many rows as the data, or a few times as many. Each is in the batch of its own row."""
    both = held_if_small(TwoGroups(data, partner, RowDesign()))
    shared = replace(batches, of_row=reduce(end_to_end, [batches.of_row] * (both.n_samples // data.n_samples)))
    return Contrast.of(both, np.array([[data.n_samples, partner.n_samples]]), shared, paired=paired)
