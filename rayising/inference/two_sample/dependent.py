"""Two groups whose rows depend on each other, within a group or, if the groups share subjects, between them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import some
from rayising.core.seeds import numpy_generator
from rayising.data.ranges import is_small
from rayising.data.runs import Runs
from rayising.inference.prepare import Prepared
from rayising.inference.two_sample.combined import one_family
from rayising.inference.two_sample.pooling import Pooled
from rayising.inference.two_sample.selection import comparable_spins
from rayising.stats.batch_test import Candidates, Family, either_way, places_among
from rayising.stats.batches import MAX_BATCHES, Batches, by_first_appearance, even_bounds
from rayising.stats.contrast import Contrast
from rayising.stats.evidence import Evidence, Witnesses, combine_components
from rayising.stats.multiplicity import bonferroni
from rayising.stats.order.memory import is_plainly_ordered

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
    spins, pairs, leverage = contrast.differences(candidates)
    families = {"spin": spins, "pair": pairs} if pairs else {"spin": spins}
    components = [component for name, family in families.items() for component in family.components(f"{name} ")]
    corrected = combine_components(
        components,
        calibration="approximate",
        design_effect=max(family.design_effect for family in families.values()),
        n_effective_batches=contrast.shares.n_effective,
    )
    evidence = either_way(corrected, independent, paired=paired)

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
    ordered = not (first.exchangeable and second.exchangeable)
    # Exchangeable rows may be sorted, so they get random times, unless they are many and show no order.
    shuffled = [
        group.exchangeable and (is_small(group.data) or is_plainly_ordered(group.data, seed))
        for group in (first, second)
    ]
    if any(shuffled) or first.data.subjects is not None or second.data.subjects is not None:
        clusters = _clusters(first, second)[pooled.rows()]
        batches = Batches.of_clusters(_in_order_of(clusters, _times(pooled.sizes, shuffled, seed)), ordered=ordered)
    else:
        batches = Batches(_side_by_side(pooled.sizes), ordered)
    return Contrast.of(pooled.data, pooled.sizes, batches, paired=paired)


def _side_by_side(sizes: Integers) -> Runs:
    """The batches of rows that are each a cluster by themselves, and in the order of their time."""
    ends = np.cumsum(sizes.sum(axis=1))
    bounds = even_bounds(int(ends[-1]), MAX_BATCHES)[1:]
    # A piece is what a stratum and a batch share. It ends after `ranks` rows of the stratum, of both groups.
    piece_ends = np.union1d(ends, bounds)
    strata = np.searchsorted(ends, piece_ends)
    ours, theirs = sizes[strata].T
    starts = ends[strata] - ours - theirs
    ranks = piece_ends - starts
    in_first = np.floor(ranks * (ours / (ours + theirs)) + 0.5).astype(np.int64)
    run_ends = np.concatenate([starts + in_first, starts + ours + ranks - in_first])
    order = np.argsort(np.concatenate([2 * strata, 2 * strata + 1]), kind="stable")
    return Runs.of(np.diff(run_ends[order], prepend=0), np.tile(np.searchsorted(bounds, piece_ends), 2)[order])


def _times(sizes: Integers, shuffled: list[bool], seed: int) -> Floats:
    """Each row's stratum, plus the share of its group's rows there that come before it."""
    cells = np.repeat(np.arange(sizes.size), sizes.ravel())
    starts = np.cumsum(sizes) - sizes.ravel()
    times = (np.arange(len(cells)) - starts[cells] + 0.5) / sizes.ravel()[cells]
    for group in np.flatnonzero(shuffled):
        times[cells % 2 == group] = numpy_generator(seed, "times", int(1 - group)).random(sizes[:, group].sum())
    return np.asarray(cells // 2 + times)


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
