"""Is a pairwise model enough? Score tests for what it lacks, within each spin's logistic regression on the others.

A law is pairwise exactly if each of those regressions is linear, so no sum over states and no sampler is needed.
"""

import math
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr

from rayising.arrays import Array, Floats, Integers
from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples
from rayising.engine.run import each
from rayising.inference.goodness_of_fit.activity import activity_scores, activity_terms
from rayising.inference.goodness_of_fit.regressions import Patterns
from rayising.inference.goodness_of_fit.scores import spin_scores
from rayising.inference.goodness_of_fit.triplets import JointScores, describe_triplet, triplet_z
from rayising.stats.batches import Batches
from rayising.stats.design_effect import BatchShares, DesignEffects, product_sums
from rayising.stats.evidence import SMALLEST_PVALUE, Component, Evidence, combine_components, highest
from rayising.stats.multiplicity import bonferroni

ACTIVITY, TRIPLET_MAX, TRIPLET_SQUARES = "collective activity", "triplet max", "triplet squares"
ROWS_PER_COEFFICIENT = 4
"""The effective rows that a regression needs for each spin and stratum. The level has been shown down to here."""
_MAX_SPINS_FOR_SQUARES = 16
_LISTED = 10
_STRETCHES = 16
"""Rows that depend on each other go to the two halves in turn, in this many stretches."""


def score_test(data: Samples, batches: Batches | None, seed: int) -> Evidence:
    """`data` is complete, with no column constant or a copy of another. `batches` is None for independent rows."""
    n_spins = data.n_spins
    needed = ROWS_PER_COEFFICIENT * (n_spins - 1 + data.design.n_strata)
    if data.n_samples < needed:
        return undecided(f"{n_spins:,} spins need {needed:,}, and the data have {data.n_samples:,}")
    if batches is not None and batches.n_batches < 2:
        return undecided("they all belong to one subject", design_effect=data.n_samples)
    patterns = Patterns.of(data)
    first_half = _first_half(data.n_samples, batches, seed)
    halves = [patterns.among(first_half), patterns.among(~first_half)]
    # The sum of squares must know its mean to a few parts in a thousand, which no estimated design effect allows.
    jointly = n_spins <= _MAX_SPINS_FOR_SQUARES and batches is None
    regression = partial(spin_scores, patterns, halves, activity_terms(patterns), jointly)
    spins = list(each(regression, n_spins, "regressions"))

    components = []
    z = triplet_z(spins)
    if jointly:
        joint = JointScores.of(patterns, [spin.triplets for spin in spins if spin.triplets is not None])
        z /= np.sqrt(joint.z_variances())
        if n_spins > 4:
            components.append(Component(TRIPLET_SQUARES, *joint.sum_of_squares()))
    places = highest(abs(z))[: _LISTED if batches is None else None]
    triplets = [describe_triplet(patterns, spins, int(place)) for place in places]
    activity = activity_scores(patterns, spins)

    design_effect = 1.0
    if batches is None:
        tails = 2 * ndtr(-abs(z[places]))
        activity_pvalue = chdtrc(len(activity.z), activity.z @ activity.z)
    else:
        effects = _design_effects(np.array([triplet.rows for triplet in triplets]), patterns, batches)
        design_effect = float(np.median(effects.value))
        if (worth := data.n_samples / design_effect) < needed:
            return undecided(f"{n_spins:,} spins need {needed:,}, and these are worth {worth:,.0f}", design_effect)
        tails = effects.tail(z[places])
        activity_pvalue = len(activity.z) * _design_effects(activity.rows.T, patterns, batches).tail(activity.z).min()
    if n_spins > 3:  # With three spins, the only bend is the only triplet.
        components.append(Component(ACTIVITY, math.hypot(*activity.z), min(1.0, float(activity_pvalue))))
    adjusted = bonferroni(tails, len(z))
    worst = np.argsort(tails, kind="stable")[:_LISTED]
    components.append(Component(TRIPLET_MAX, float(abs(z[places[worst[0]]])), float(adjusted[worst[0]])))
    listed = [
        {
            "spins": [data.labels[u] for u in triplets[i].spins],
            "effect": triplets[i].coupling,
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


def _first_half(n_samples: int, batches: Batches | None, seed: int) -> Array:
    """A mask of half of the rows, which depend as little as can be on the other half."""
    if batches is None:
        return numpy_generator(seed, "halves").permutation(n_samples) < n_samples // 2
    n_stretches = min(_STRETCHES, batches.n_batches)
    return np.asarray(np.asarray(batches.of_row, np.int64) * n_stretches // batches.n_batches % 2 == 0)


def _design_effects(by_pattern: Floats, patterns: Patterns, batches: Batches) -> DesignEffects:
    """For series (series, patterns) whose value in a row is that of the row's pattern."""
    n_series = len(by_pattern)
    factors = np.vstack([by_pattern, np.ones(len(patterns.counts))]).astype(np.float32)
    of_rows = partial(_in_rows, factors, patterns.of_rows)
    sums = product_sums(batches, of_rows, np.arange(n_series), np.full(n_series, n_series))
    return DesignEffects.of(sums, BatchShares.of(batches), n_rows=len(patterns.of_rows))


def _in_rows(factors: Array, of_rows: Integers, rows: range) -> Array:
    return factors[:, of_rows[rows.start : rows.stop]]
