"""Score statistics for terms that a pairwise model lacks, within one spin's regression."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.engine.run import Summary, add
from rayising.fitting.estimate import RIDGE
from rayising.inference.goodness_of_fit.patterns import Table
from rayising.inference.goodness_of_fit.regressions import Design, Regression, Solution, regress

CELL_SIGNS = np.array([1.0, -1.0, -1.0, 1.0])
"""The interaction contrast over a pair's cells 00, 01, 10 and 11."""
_EMPTY = 1e-9


class RowScores(NamedTuple):
    """Scores for some terms. Those of several regressions add up, and so do those of several chunks."""

    total: Floats
    own_squares: Floats
    """The sum of the squares of the rows' scores, taken within each regression."""
    seen: Floats
    expected: Floats
    """The score's variance within the regression: from the residuals (HC2), and as the fit expects it."""

    def covariance(self, products: Floats, floor: float = 0.8) -> Floats:
        """That of the `total` of several regressions, from the `products` of the rows' summed scores (HC3).

        Where rare events failed to occur the residuals are all small. So a variance that is under `floor` times what
        the fit expects is raised to that, as if in three regressions that agree.
        """
        shortfall = np.maximum(floor * self.expected - self.seen, 0)
        return np.asarray(products + np.diag(3 * shortfall))


class Terms(NamedTuple):
    """What a regression is tested for: the bends of the activity and then, if wanted, every pair's product.

    The pairs are those of the other spins, in the order of `np.triu_indices`.
    """

    bends: Floats
    """(n, terms): their values for each number of other spins at +1."""
    all_triplets: bool

    def at(self, design: Design) -> Floats:
        bends: Floats = self.bends[design.others.sum(axis=1).astype(int)]
        if not self.all_triplets:
            return bends
        v, w = pairs_among(design.others.shape[1])
        return np.hstack([bends, design.others[:, v] * design.others[:, w]])


class SpinFit(NamedTuple):
    """What one regression gives. Nothing in it grows with the rows."""

    solution: Solution
    projection: Floats
    """The coefficients of the `Terms` on the whitened predictors."""
    triplet_z: Array
    activity_in_halves: Floats
    """The sum of the activity's scores in two halves of the rows, each fitted on its own."""


def fit_spin(table: Table, terms: Terms, u: int) -> SpinFit:
    solution, fits = regress(table, u)
    sums = reduce(add, (_term_sums(terms, fit) | {"cells": _expected_cells(terms, fit)} for fit in fits))
    exact = None
    if terms.all_triplets:
        # The information about a term less what the predictors take from it. Their prior gives a little of it back.
        coefficients = solution.basis[: table.data.n_spins - 1] @ sums["projection"]
        variance = sums["squares"] - (sums["projection"] ** 2).sum(axis=0) - RIDGE * (coefficients**2).sum(axis=0)
        exact = np.array([_total(sums), variance])[:, terms.bends.shape[1] :]
    in_halves = np.zeros(terms.bends.shape[1])
    for half in (True, False):
        fits = regress(table, u, half, solution)[1]
        in_halves += _total(reduce(add, (_term_sums(terms._replace(all_triplets=False), fit) for fit in fits)))
    return SpinFit(solution, sums["projection"], _triplet_z(sums["cells"], exact).astype(np.float32), in_halves)


def _term_sums(terms: Terms, fit: Regression) -> Summary:
    values = terms.at(fit.design)
    residuals = fit.design.counts * fit.residuals
    return {
        "projection": fit.projection(values),
        "terms": residuals @ values,
        "predictors": residuals @ fit.whitened,
        "squares": (fit.design.counts * fit.variances) @ values**2,
    }


def _total(sums: Summary) -> Floats:
    """The score of the part of each term that the predictors cannot stand in for."""
    return np.asarray(sums["terms"] - sums["predictors"] @ sums["projection"])


def row_scores(fit: Regression, terms: Terms, projection: Floats) -> tuple[Floats, Floats]:
    """What one row of each pattern would add to the scores, had it been left out; and the `RowScores` as an array."""
    counts = fit.design.counts
    novel = terms.at(fit.design) - fit.whitened @ projection
    kept = 1 - np.minimum(fit.leverages, 0.9)
    rows = novel * (fit.residuals / kept)[:, None]
    own_squares, seen = np.array([counts, counts * kept]) @ rows**2
    return rows, np.array([(counts * fit.residuals) @ novel, own_squares, seen, (counts * fit.variances) @ novel**2])


def _expected_cells(terms: Terms, fit: Regression) -> Floats:
    """Of the expected ones and zeros and, unless the triplets have exact scores, of the variances and residuals."""
    counts = fit.design.counts
    others = fit.design.others
    weights = [fit.probabilities, 1 - fit.probabilities]
    if not terms.all_triplets:
        weights.append(fit.variances)
    sums = []
    for own in weights:
        scaled = others * np.sqrt(counts * own)[:, None]  # A matrix times its own transpose takes half the work.
        sums.append(_cell_sums(scaled.T @ scaled, counts @ own))
    if not terms.all_triplets:
        sums.append(_cell_sums(others.T @ (others * (counts * fit.residuals)[:, None]), counts @ fit.residuals))
    return np.array(sums)


@lru_cache(maxsize=4)
def pairs_among(n_spins: int) -> Integers:
    return frozen(np.array(np.triu_indices(n_spins, 1)))


def _cell_sums(products: Floats, total: Floats) -> Floats:
    """(4, pairs): the sum of some values in each of a pair's cells, from their sums where two spins are 1."""
    v, w = pairs_among(len(products))
    both = products[v, w]
    first = products.diagonal()[v] - both
    second = products.diagonal()[w] - both
    return np.array([total - both - first - second, second, first, both])


def _triplet_z(cells: Floats, exact: Floats | None) -> Floats:
    """For each pair of other spins, the signed root of the deviance for their product.

    The score is a count of rows, and is skewed where one of the eight cells is small. So it is turned into the
    deviance of the 2 x 2 x 2 table that it implies, scaled to the score's own variance. Without `exact` scores and
    variances, it allows for the fit of just the pair's own two coefficients, which can only overstate it.
    """
    ones, zeros = np.maximum(cells[:2], _EMPTY)
    if exact is None:
        weights = np.maximum(cells[2], _EMPTY)
        variance = 1 / (1 / weights).sum(axis=0)
        score = variance * (CELL_SIGNS @ (cells[3] / weights))
    else:
        score, variance = exact
    expected = np.vstack([ones, zeros])
    observed = np.maximum(expected + np.append(CELL_SIGNS, -CELL_SIGNS)[:, None] * score, 0)
    deviance = 2 * kl_div(observed, expected).sum(axis=0)
    table_variance = 1 / (1 / expected).sum(axis=0)
    return np.asarray(np.sign(score) * np.sqrt(np.maximum(deviance, 0) * table_variance / np.maximum(variance, 1e-3)))
