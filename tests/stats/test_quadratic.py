import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from rayising.stats.quadratic import Folded, Quadratic, products


def squared_length(rows, n_folds=32, ordered=False):
    shares = np.full(n_folds, 1 / n_folds)
    mean = Folded.of_parts(rows.reshape(n_folds, -1, rows.shape[1]).sum(axis=1) / len(rows), shares)
    return Quadratic.of(products(mean, mean), shares, ordered=ordered)


def test_the_estimate_is_the_mean_product_of_different_folds():
    rows = np.random.default_rng(0).normal(0.3, 1, (64, 5))
    gram = (means := rows.reshape(8, 8, 5).mean(axis=1)) @ means.T
    assert squared_length(rows, 8).estimate == pytest.approx((gram.sum() - gram.trace()) / 56)


@pytest.mark.parametrize(("shift", "memory"), [(0, 0), (0.1, 0), (0, 0.8), (0.5, 0.8)])
def test_intervals_cover_and_would_not_with_the_rows_order_ignored(shift, memory):
    rng = np.random.default_rng(1)
    truth = 20 * shift**2
    misses = np.zeros(2)
    for _ in range(150):
        rows = shift + lfilter([1], [1, -memory], rng.normal(size=(1024, 20)), axis=0)
        for place, found in enumerate(
            [squared_length(rows, ordered=memory > 0), squared_length(rng.permutation(rows))]
        ):
            misses[place] += not found.low(0.025) <= truth <= found.high(0.025)
    assert misses[0] <= 150 * 0.05 + 3 * math.sqrt(150 * 0.05)
    assert (misses[1] > 50) == (memory > 0)


def test_a_random_walk_sets_no_limits():
    found = squared_length(np.random.default_rng(0).normal(size=(1024, 30)).cumsum(axis=0), ordered=True)
    assert (found.low(0.025), found.high(0.025)) == (0, math.inf)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.floats(-10, 1000), st.floats(0, 100), st.floats(0, 10), st.floats(1e-6, 0.4))
def test_limits_are_in_order_and_agree_with_the_pvalues(estimate, noise, unit, risk):
    found = Quadratic(estimate, noise, unit, 20, 10)
    low, high = found.low(risk), found.high(risk)
    assert 0 <= low <= high * (1 + 1e-6) + 1e-9
    assert found.floored().below(1.001 * high + 1e-9) <= risk * 1.001
