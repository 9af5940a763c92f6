"""The regressions on tables of counts, and their tails, against plain row-by-row calculations."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, ndtr

from rayising.kernels.regression.contrasts import FOURTH, INFLATED, LIMIT, PRECISION, SCORE, WEIGHTED, regress
from rayising.kernels.regression.neighbourhoods import fill_residuals, select
from rayising.kernels.regression.stratified import RIDGE
from rayising.kernels.regression.tables import Background, tabulate
from rayising.kernels.tails.saddlepoint import add_product_moments, normal_score, normal_scores

N_ROWS = 1500
TERMS = np.array([1, 2, 3])
NO_FACTORS = np.empty((0, N_ROWS), np.float32)


def rows(seed=0):
    """Spin 0 depends on spins 1 and 2, on 3 strata and on a covariate. Some cells are missing."""
    rng = np.random.default_rng(seed)
    values = rng.choice(np.int8([-1, 1]), (8, N_ROWS), p=[0.7, 0.3])
    strata = rng.integers(3, size=N_ROWS)
    covariate = rng.normal(size=N_ROWS)
    logits = 0.6 * values[1] - 0.4 * values[2] + 0.5 * strata + 0.5 * covariate - 1
    values[0] = np.where(rng.random(N_ROWS) < expit(logits), 1, -1)
    values[rng.random(values.shape) < 0.03] = 0
    return Background(np.arange(N_ROWS, dtype=np.int32), strata, covariate[None]), values


def oracle(background, values, terms, firth=False):
    """(coefficients, covariance, design, residuals, rows used), with the strata's fields last."""
    used = (values[[0, *terms]] != 0).all(axis=0)
    design = np.column_stack([values[terms].T / 2, background.covariates.T, np.eye(3)[background.stratum]])[used]
    ones = values[0, used] > 0
    ridge = RIDGE * (np.arange(design.shape[1]) <= len(terms))

    def information(coefficients):
        probability = expit(design @ coefficients)
        return design.T * (probability * (1 - probability)) @ design + np.diag(ridge)

    def loss(coefficients):
        logits = design @ coefficients
        plain = (np.logaddexp(0, logits) - ones * logits).sum() + ridge @ coefficients**2 / 2
        return plain - np.linalg.slogdet(information(coefficients))[1] / 2 if firth else plain

    best = optimize.minimize(loss, np.zeros(design.shape[1])).x
    return best, np.linalg.inv(information(best)), design, ones - expit(design @ best), used


def test_a_table_counts_each_pattern_of_the_complete_rows():
    _, values = rows()
    plain = Background(np.zeros(N_ROWS, np.int32), np.zeros(1, np.int64), np.empty((0, 1)))
    many = np.vstack([values] * 3)
    table = tabulate(plain, many, 0, np.arange(1, 24))
    used = (values != 0).all(axis=0)
    assert np.array_equal(table.cell >= 0, used)
    assert len(table.total) == len(np.unique(values[:, used].T, axis=0))
    assert np.array_equal(2 * table.columns[:, table.cell[used]], many[1:, used])
    assert np.array_equal(table.total, np.bincount(table.cell[used]))
    assert np.array_equal(table.ones, np.bincount(table.cell[used], values[0, used] > 0))


def test_estimates_and_variances_are_those_of_firths_penalised_likelihood():
    background, values = rows()
    best, covariance, design, _, _ = oracle(background, values, TERMS, firth=True)
    contrasts = np.vstack([np.eye(4), [1, -0.5, -0.5, -0.5]])
    found = regress(background, values, 0, TERMS, np.zeros(3), contrasts, np.empty(0), NO_FACTORS)
    full = np.column_stack([contrasts[:, 1:], np.zeros(5), np.outer(contrasts[:, 0], design[:, -3:].mean(axis=0))])
    assert found[WEIGHTED] / found[PRECISION] == pytest.approx(full @ best, abs=1e-3)
    assert 1 / found[PRECISION] == pytest.approx(np.diag(full @ covariance @ full.T), rel=2e-3)


@pytest.mark.parametrize("term", range(3))
def test_scores_are_nearly_raos_where_events_are_common(term):
    background, values = rows()
    values[0, (values[TERMS] == 0).any(axis=0)] = 0
    _, covariance, design, residuals, used = oracle(background, values, np.delete(TERMS, term))
    column = values[TERMS[term], used] / 2
    weights = abs(residuals) * (1 - abs(residuals))
    crossed = design.T @ (weights * column)
    rao = residuals @ column / np.sqrt(weights @ column**2 - crossed @ covariance @ crossed)
    found = regress(background, values, 0, TERMS, np.zeros(3), np.eye(4)[1:], np.zeros(3), NO_FACTORS)
    z = normal_scores(found[SCORE : FOURTH + 1], found[INFLATED], found[LIMIT])
    assert z[term] == pytest.approx(rao, rel=0.07, abs=0.05)


def test_residuals_are_those_of_the_ridge_fit_and_0_on_unused_rows():
    background, values = rows()
    _, _, design, residuals, used = oracle(background, values, TERMS)
    found = np.empty(N_ROWS, np.float32)
    inflated, variance = fill_residuals(background, values, 0, TERMS, found)
    assert found[used] == pytest.approx(residuals, abs=1e-3)
    assert not found[~used].any()
    assert inflated[0] / variance[0] - 1 == pytest.approx(design.shape[1] / len(design), rel=0.15)


def test_selection_takes_the_true_terms_strongest_first():
    background, values = rows()
    assert select(background, values, 0, TERMS[:0], np.arange(1, 8), 3.5, 10).tolist() == [1, 2]
    assert select(background, values, 0, np.array([5]), np.arange(1, 5), 3.5, 2).tolist() == [5, 1]


@pytest.mark.parametrize(("count", "mean"), [(1, 1e-3), (2, 4e-3), (5, 0.5), (20, 8.0), (600, 500.0)])
def test_the_tail_is_just_above_poissons_where_the_normal_tail_is_far_below(count, mean):
    exact = stats.poisson.sf(count - 1, mean)
    assert exact <= ndtr(-normal_score(count - mean, mean, 1.0, 1.0, 1.0)) <= 12 * exact
    assert ndtr(-(count - mean) / np.sqrt(mean)) < 0.6 * exact


def test_products_of_common_spins_score_as_their_correlation():
    ones = np.random.default_rng(1).random((2, 4000)) < 0.5
    ones[1, :300] = ones[0, :300]
    residuals = (ones - ones.mean(axis=1, keepdims=True)).astype(np.float32)
    sums = np.zeros((4, 1))
    add_product_moments(residuals, np.array([0]), np.array([1]), sums)
    score = normal_scores(sums, sums[1], np.ones(1))[0]
    assert score == pytest.approx(np.corrcoef(ones)[0, 1] * np.sqrt(4000), abs=0.03)
