"""Two groups whose rows depend on each other, within a group or, if the groups share subjects, between them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import some
from rayising.core.rows import RowDesign
from rayising.core.seeds import numpy_generator
from rayising.data.views import with_design
from rayising.inference.prepare import Prepared
from rayising.inference.two_sample.combined import one_family
from rayising.inference.two_sample.pooling import Pooled
from rayising.inference.two_sample.selection import comparable_spins
from rayising.stats.batch_test import Candidates, Family, either_way, places_among
from rayising.stats.batches import Batches, by_first_appearance
from rayising.stats.contrast import Contrast
from rayising.stats.evidence import Evidence, Witnesses, combine_components
from rayising.stats.multiplicity import bonferroni

_LEFT_OUT = "As the rows may depend on each other, {} could not be compared that way and did not count."
_NONE_LEFT = (
    "The groups differ in who has a value for each spin, and the rows may depend on each other: none was compared."
)


def are_paired(first: Prepared, second: Prepared) -> bool:
    """Whether the groups share a subject."""
    ours = first.data.subjects
    theirs = second.data.subjects
    return ours is not None and theirs is not None and bool(np.isin(ours, theirs).any())


def dependent_rows_test(
    pooled: Pooled, first: Prepared, second: Prepared, independent: Evidence, *, alpha: float, seed: int
) -> Evidence:
    """`independent` is the same test as if the rows were independent. Its witnesses are among the candidates here."""
    paired = are_paired(first, second)
    contrast = _contrast(pooled, first, second, seed, paired=paired)
    comparable = comparable_spins(pooled.data, pooled.sizes)
    if not comparable.any():
        details: dict[str, Any] = {"means_pvalue": 1.0, "dependence_pvalue": None, "differs": []}
        return replace(independent, pvalue=1.0, witnesses=Witnesses.none(), details=details, notes=(_NONE_LEFT,))
    witnesses = independent.witnesses
    witnesses = witnesses.take(comparable[witnesses.u] & ((witnesses.v < 0) | comparable[witnesses.v]))
    candidates = _candidates(comparable, witnesses, seed)
    spins, pairs = contrast.families(candidates)
    families = {"spin": spins, "pair": pairs} if pairs else {"spin": spins}
    components = [component for name, family in families.items() for component in family.components(f"{name} ")]
    corrected = combine_components(
        components,
        calibration="approximate",
        design_effect=max(family.design_effect for family in families.values()),
        n_effective_batches=contrast.shares.n_effective,
    )
    evidence = either_way(corrected, independent, paired=paired)

    leverage = contrast.leverage(candidates.spins)
    means = Witnesses(candidates.spins, np.full(len(leverage), -1), 2 * spins.deviation / leverage, spins.pvalues())
    couplings = _couplings(witnesses, candidates, pairs, pooled.data.n_spins) if pairs else Witnesses.none()
    pvalues = {"means": float(means.pvalue.min()), "dependence": independent.details["dependence_pvalue"]}
    if pvalues["dependence"] is not None:
        pvalues["dependence"] = max(pvalues["dependence"], float(couplings.pvalue.min(initial=1.0)))
    differs = [kind for kind, own in pvalues.items() if own is not None and max(own, evidence.pvalue) <= alpha]
    details = {f"{kind}_pvalue": own for kind, own in pvalues.items()} | {"differs": differs}
    evidence = replace(evidence, witnesses=one_family(means, couplings), details=details)
    if not comparable.all():
        evidence = evidence.noting(_LEFT_OUT.format(some(pooled.data.labels[u] for u in np.flatnonzero(~comparable))))
    return evidence.noting("The groups share subjects, so they were compared as paired.") if paired else evidence


def _candidates(comparable: Array, witnesses: Witnesses, seed: int) -> Candidates:
    """Candidates among the spins that may be compared on their observed rows, as those of the `witnesses` may."""
    spins = np.flatnonzero(comparable)
    places = np.cumsum(comparable) - 1
    witnesses = witnesses._replace(u=places[witnesses.u], v=np.where(witnesses.v < 0, -1, places[witnesses.v]))
    found = Candidates.of(len(spins), witnesses, seed)
    return found._replace(spins=spins[found.spins], u=spins[found.u], v=spins[found.v])


def _couplings(witnesses: Witnesses, candidates: Candidates, pairs: Family, n_spins: int) -> Witnesses:
    """The pairs that were blamed as if the rows were independent, under the design effects of their products."""
    blamed = witnesses.take(witnesses.v >= 0)
    places = places_among(candidates.u, candidates.v, blamed.u, blamed.v)
    n_pairs = math.comb(n_spins, 2)
    neg_log_ps = np.zeros(len(candidates.u))
    # These p-values were adjusted for the pairs, and doubled for the spins.
    neg_log_ps[places] = -np.log(np.maximum(blamed.pvalue / (2 * n_pairs), 1e-300))
    corrected = bonferroni(pairs.effects.corrected(neg_log_ps)[places], n_pairs)
    return blamed._replace(pvalue=np.maximum(corrected, blamed.pvalue / 2))


def _contrast(pooled: Pooled, first: Prepared, second: Prepared, seed: int, *, paired: bool) -> Contrast:
    """Batches follow the strata, and within a stratum each group's own time, so that they mix the groups evenly."""
    cells = np.repeat(np.arange(pooled.sizes.size), pooled.sizes.ravel())
    strata = cells // 2
    in_first = cells % 2 == 0
    starts = np.cumsum(pooled.sizes) - pooled.sizes.ravel()
    times = (np.arange(len(cells)) - starts[cells] + 0.5) / pooled.sizes.ravel()[cells]
    for group, own in ((first, in_first), (second, ~in_first)):
        if group.exchangeable:  # Its rows may be sorted.
            times[own] = numpy_generator(seed, "times", int(own[0])).random(own.sum())
    clusters = _clusters(first, second)[pooled.rows]
    batches = Batches.of_clusters(
        _in_order_of(clusters, strata + times), ordered=not (first.exchangeable and second.exchangeable)
    )
    data = with_design(pooled.data, RowDesign(strata=strata.astype(np.int32) if len(pooled.sizes) > 1 else None))
    return Contrast.of(data, in_first, batches, paired=paired)


def _clusters(first: Prepared, second: Prepared) -> Integers:
    """A number for each row's subject, in both groups end to end. A row with no subject is one by itself."""
    groups = [first.data, second.data]
    clusters = -1 - np.arange(sum(group.n_samples for group in groups))
    declared = np.repeat([group.subjects is not None for group in groups], [group.n_samples for group in groups])
    if declared.any():
        subjects = np.concatenate([group.subjects for group in groups if group.subjects is not None])
        clusters[declared] = np.unique(subjects, return_inverse=True)[1]
    return clusters


def _in_order_of(clusters: Array, times: Floats) -> Integers:
    """The clusters numbered from 0, by the time of their first rows."""
    order = np.argsort(times, kind="stable")
    numbers = np.empty(len(order), np.int64)
    numbers[order] = by_first_appearance(clusters[order])
    return numbers
