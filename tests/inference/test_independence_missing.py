"""The independence test where cells are missing at random, and on spins that are seen on a few rows."""

from functools import partial

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels import missing
from rayising.inference.independence.combined import one_pass_test
from rayising.inference.independence.selection import selected_spins

FAIR = ri.models.empty(12)


@pytest.mark.parametrize(
    ("mechanism", "first_selected"), [(missing.skip_logic, 2), (missing.extremes, 6), (missing.HALF, 12)]
)
def test_selected_spins_are_found(mechanism, first_selected):
    data = missing.table(5000, seed=0, model=FAIR, mechanism=mechanism)
    assert np.flatnonzero(selected_spins(data)).tolist() == list(range(first_selected, 12))


@pytest.mark.parametrize("method", missing.ROUTES)
@pytest.mark.parametrize("pair", [(0, 1), (0, 8), (8, 9)])
def test_dependence_is_found_on_either_side_of_a_selection_and_across_it(method, pair):
    couplings = np.zeros((12, 12))
    couplings[pair] = couplings[pair[::-1]] = 0.4
    data = missing.table(2000, seed=0, model=ri.IsingModel(couplings), mechanism=missing.extremes)
    result = ri.independence_test(data, method=method, resamples=199, seed=0)
    assert result.reject
    assert result.witnesses.select(["u", "v"]).to_pylist()[0] == {"u": pair[0], "v": pair[1]}


def test_measuring_the_extremes_alone_is_no_dependence():
    tables = (missing.table(600, seed=seed, model=FAIR, mechanism=missing.extremes) for seed in range(400))
    assert np.mean([ri.independence_test(x, method="one-pass", seed=0).reject for x in tables]) <= 0.07


@pytest.mark.parametrize("n_rows", [4, 10])
def test_the_squares_of_spins_seen_on_a_few_rows_get_a_heavy_tail(n_rows):
    """By chance, 80 spins on so few rows sometimes have much larger squares than a normal law allows."""
    null = partial(missing.table, 256, model=ri.models.empty(100), mechanism=partial(missing.pilot, n_rows=n_rows))
    tables = (one_pass_test(null(seed=seed)).components for seed in range(600))
    pvalues = np.array([own.pvalue for table in tables for own in table if own.name == "squares"])
    assert len(pvalues) == 600
    assert (pvalues <= 0.001).sum() <= 3
