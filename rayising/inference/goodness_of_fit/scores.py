"""Score statistics for terms that a pairwise model lacks, within one spin's regression."""

from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from rayising.arrays import Array, Floats
from rayising.inference.goodness_of_fit.regressions import Patterns, Regression, regress

CELL_SIGNS = np.array([1.0, -1.0, -1.0, 1.0])
"""The interaction contrast over a pair's cells 00, 01, 10 and 11."""
_EMPTY = 1e-9


class RowScores(NamedTuple):
    """Scores for some terms. Those of several regressions add up."""

    total: Floats
    rows: Floats
    """(patterns, terms): what one row of each pattern would add to the score, had it been left out of the fit."""
    own_squares: Floats
    """The sum of the squares of `rows`, taken within each regression."""
    seen: Floats
    expected: Floats
    """The score's variance within the regression: from the residuals (HC2), and as the fit expects it."""

    def covariance(self, counts: Floats, floor: float = 0.8) -> Floats:
        """That of the `total` of several regressions, from the rows' products (HC3).

        Where rare events failed to occur the residuals are all small. So a variance that is under `floor` times what
        the fit expects is raised to that, as if in three regressions that agree.
        """
        shortfall = np.maximum(floor * self.expected - self.seen, 0)
        return np.asarray((self.rows.T * counts) @ self.rows + np.diag(3 * shortfall))


class SpinScores(NamedTuple):
    """What one regression gives. Its pairs are those of the other spins, in the order of `np.triu_indices`."""

    triplet_z: Array
    activity: RowScores
    activity_in_halves: Floats
    """The sum of the activity's scores in two halves of the rows, each fitted on its own."""
    triplets: RowScores | None
    residuals: Array
    variances: Array


def spin_scores(
    patterns: Patterns, halves: list[Patterns], activity_terms: Floats, all_triplets: bool, u: int
) -> SpinScores:
    """`activity_terms` (n, terms) has the terms' values for each number of other spins at +1.

    With `all_triplets`, every triplet's score is kept pattern by pattern.
    """

    def activity(fit: Regression) -> RowScores:
        return _row_scores(fit, activity_terms[fit.predictors[:, : patterns.n_spins - 1].sum(axis=1).astype(int)])

    fit = regress(patterns, u)
    others = fit.predictors[:, : patterns.n_spins - 1]
    triplets = None
    if all_triplets:
        v, w = np.triu_indices(others.shape[1], 1)
        triplets = _row_scores(fit, others[:, v] * others[:, w])
    return SpinScores(
        triplet_z=_triplet_z(fit, others, triplets).astype(np.float32),
        activity=activity(fit),
        activity_in_halves=np.sum([activity(regress(half, u)).total for half in halves], axis=0),
        triplets=triplets,
        residuals=fit.residuals.astype(np.float32),
        variances=fit.variances.astype(np.float32),
    )


def _row_scores(fit: Regression, terms: Floats) -> RowScores:
    novel = fit.residualised(terms)
    kept = 1 - np.minimum(fit.leverages, 0.9)
    rows = novel * (fit.residuals / kept)[:, None]
    return RowScores(
        total=(fit.counts * fit.residuals) @ novel,
        rows=rows,
        own_squares=fit.counts @ rows**2,
        seen=(fit.counts * kept) @ rows**2,
        expected=(fit.counts * fit.variances) @ novel**2,
    )


def _cell_sums(others: Floats, values: Floats) -> Floats:
    """(4, pairs): the sum of `values` over the patterns in each of a pair's cells."""
    v, w = np.triu_indices(others.shape[1], 1)
    sums = others.T @ (others * values[:, None])
    both = sums[v, w]
    first = sums[v, v] - both
    second = sums[w, w] - both
    return np.array([values.sum() - both - first - second, second, first, both])


def _triplet_z(fit: Regression, others: Floats, exact: RowScores | None) -> Floats:
    """For each pair of other spins, the signed root of the deviance for their product.

    The score is a count of rows, and is skewed where one of the eight cells is small. So it is turned into the
    deviance of the 2 x 2 x 2 table that it implies, scaled to the score's own variance. Without `exact` scores, that
    variance allows for the fit of just the pair's own two coefficients, which can only overstate it.
    """
    ones = np.maximum(_cell_sums(others, fit.counts * fit.probabilities), _EMPTY)
    zeros = np.maximum(_cell_sums(others, fit.counts * (1 - fit.probabilities)), _EMPTY)
    if exact is None:
        weights = np.maximum(_cell_sums(others, fit.counts * fit.variances), _EMPTY)
        variance = 1 / (1 / weights).sum(axis=0)
        score = variance * (CELL_SIGNS @ (_cell_sums(others, fit.counts * fit.residuals) / weights))
    else:
        variance = exact.expected
        score = exact.total
    expected = np.vstack([ones, zeros])
    observed = np.maximum(expected + np.append(CELL_SIGNS, -CELL_SIGNS)[:, None] * score, 0)
    deviance = 2 * kl_div(observed, expected).sum(axis=0)
    table_variance = 1 / (1 / expected).sum(axis=0)
    return np.asarray(np.sign(score) * np.sqrt(np.maximum(deviance, 0) * table_variance / np.maximum(variance, 1e-3)))
