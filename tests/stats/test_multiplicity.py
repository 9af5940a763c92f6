"""Adjusted p-values against their definitions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from rayising.stats.multiplicity import benjamini_hochberg, bonferroni, holm

PVALUES = st.lists(st.floats(1e-12, 1), min_size=1, max_size=12).map(np.array)


@given(PVALUES, st.integers(0, 5))
def test_benjamini_hochberg_equals_scipy_with_the_others_as_one(pvalues, n_others):
    expected = false_discovery_control(np.append(pvalues, np.ones(n_others)))[: len(pvalues)]
    assert np.allclose(benjamini_hochberg(pvalues, len(pvalues) + n_others), expected)


@given(PVALUES, st.floats(0.001, 0.9))
def test_holm_rejects_what_the_step_down_procedure_does(pvalues, alpha):
    left = sorted(pvalues)
    while left and left[0] * len(left) <= alpha:
        left.pop(0)
    assert sorted(pvalues[holm(pvalues) > alpha]) == left


@given(PVALUES)
def test_each_is_at_most_the_stricter_one(pvalues):
    assert (pvalues <= benjamini_hochberg(pvalues) * (1 + 1e-12)).all()
    assert (benjamini_hochberg(pvalues) <= holm(pvalues) * (1 + 1e-12)).all()
    assert (holm(pvalues) <= bonferroni(pvalues)).all()
