"""Is a pairwise model enough? Score tests for what it lacks, within each spin's logistic regression on the others.

A law is pairwise exactly if each of those regressions is linear, so no sum over states and no sampler is needed.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr

from rayising.arrays import Array
from rayising.data.source import Source
from rayising.engine.run import each
from rayising.inference.goodness_of_fit.activity import Activity, activity_scores, activity_terms
from rayising.inference.goodness_of_fit.patterns import Chunks, Patterns, Table
from rayising.inference.goodness_of_fit.scores import RowScores, Terms, fit_spin
from rayising.inference.goodness_of_fit.triplets import JointScores, Scored, Triplets, triplet_z
from rayising.stats.batches import Batches
from rayising.stats.design_effect import BatchShares, DesignEffects, Factors, product_sums
from rayising.stats.evidence import SMALLEST_PVALUE, Component, Evidence, combine_components, highest
from rayising.stats.multiplicity import bonferroni

ACTIVITY, TRIPLET_MAX, TRIPLET_SQUARES = "collective activity", "triplet max", "triplet squares"
ROWS_PER_COEFFICIENT = 4
"""The effective rows that a regression needs for each spin and stratum. The level has been shown down to here."""
_MAX_SPINS_FOR_SQUARES = 16
_LISTED = 10


def score_test(data: Source, batches: Batches | None, seed: int) -> Evidence:
    """`data` is complete, with no column constant or a copy of another. `batches` is None for independent rows."""
    n_spins = data.n_spins
    needed = ROWS_PER_COEFFICIENT * (n_spins - 1 + data.design.n_strata)
    if data.n_samples < needed:
        return undecided(f"{n_spins:,} spins need {needed:,}, and the data have {data.n_samples:,}")
    if batches is not None and batches.n_batches < 2:
        return undecided("they all belong to one subject", design_effect=data.n_samples)
    table = Table.of(data, batches, seed)
    # The sum of squares must know its mean to a few parts in a thousand, which no estimated design effect allows.
    jointly = n_spins <= _MAX_SPINS_FOR_SQUARES and batches is None
    terms = Terms(activity_terms(table), jointly)
    spins = list(each(partial(fit_spin, table, terms), n_spins, "regressions"))
    width = n_spins + data.design.n_strata + (math.comb(n_spins, 3) if jointly else 0)
    score = partial(Scored.of, spins, terms)
    chunks = Chunks(table, width, score)
    sums = chunks.total(Scored.sums, "scores")
    of_bends, of_triplets = np.split(sums["by_spin"], [terms.bends.shape[1]], axis=2)
    components = []
    z = triplet_z(spins)
    if jointly:
        joint = JointScores.of(of_triplets, sums["triplets"])
        z /= np.sqrt(joint.z_variances())
        if n_spins > 4:
            components.append(Component(TRIPLET_SQUARES, *joint.sum_of_squares(chunks)))
    places = highest(abs(z))[: _LISTED if batches is None else None]
    triplets = Triplets.at(places, chunks)
    activity = activity_scores(RowScores(*of_bends.sum(axis=0)), sums["activity"], spins)
    design_effect = 1.0
    if batches is None:
        tails = 2 * ndtr(-abs(z[places]))
        activity_pvalue = chdtrc(len(activity.z), activity.z @ activity.z)
    else:
        series = partial(_series, data, score, triplets, activity)
        effects, activity_effects = _design_effects(series, len(places), len(activity.z), batches)
        design_effect = float(np.median(effects.value))
        if (worth := data.n_samples / design_effect) < needed:
            return undecided(f"{n_spins:,} spins need {needed:,}, and these are worth {worth:,.0f}", design_effect)
        tails = effects.tail(z[places])
        activity_pvalue = len(activity.z) * activity_effects.tail(activity.z).min()
    if n_spins > 3:  # With three spins, the only bend is the only triplet.
        components.append(Component(ACTIVITY, math.hypot(*activity.z), min(1.0, float(activity_pvalue))))
    adjusted = bonferroni(tails, len(z))
    worst = np.argsort(tails, kind="stable")[:_LISTED]
    components.append(Component(TRIPLET_MAX, float(abs(z[places[worst[0]]])), float(adjusted[worst[0]])))
    listed = [
        {
            "spins": [data.labels[u] for u in triplets.spins[i]],
            "effect": float(triplets.couplings[i]),
            "pvalue": max(float(adjusted[i]), SMALLEST_PVALUE),
        }
        for i in worst
    ]
    return combine_components(
        components,
        calibration="approximate",
        route="score",
        effect=listed[0]["effect"],
        effect_name="three-spin coupling of the triplet that fits worst",
        details={"triplets": listed},
        design_effect=design_effect,
        n_effective_batches=math.inf if batches is None else BatchShares.of(batches).n_effective,
    )


def undecided(reason: str, design_effect: float = 1.0) -> Evidence:
    """p = 1, because the data cannot show anything."""
    return Evidence(
        pvalue=1.0,
        calibration="bound",
        route="score",
        components=[Component(TRIPLET_MAX, 0.0, 1.0)],
        notes=(f"There are too few rows to test: {reason}. So p = 1.",),
        details={"triplets": []},
        design_effect=design_effect,
    )


def _design_effects(series: Factors, n_triplets: int, n_bends: int, batches: Batches) -> list[DesignEffects]:
    """Those of the triplets, and those of the activity."""
    n_series = n_triplets + n_bends
    sums = product_sums(batches, series, np.arange(n_series), np.full(n_series, n_series))
    shares = BatchShares.of(batches)
    return [DesignEffects.of(own, shares, n_rows=len(batches.of_row)) for own in sums.split(n_triplets)]


def _series(
    data: Source, score: Callable[[Patterns], Scored], triplets: Triplets, activity: Activity, rows: range
) -> Array:
    """What each of these rows adds to the triplets' scores and, with a variance near 1, to the activity's; and ones."""
    patterns, places = Patterns.of_rows(data, rows, np.zeros(len(rows))).distinct()
    chunk = score(patterns)
    bends = activity.whitening @ chunk.activity.T * math.sqrt(data.n_samples)
    return np.vstack([triplets.rows(chunk), bends, np.ones(len(patterns.counts))]).astype(np.float32)[:, places]
