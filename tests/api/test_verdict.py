"""A verdict agrees with its own grounds."""

import pytest

import rayising as ri

GRID = ri.models.grid((8, 8), 0.05)
CALLS = {
    "independence": lambda: ri.independence_test(ri.sample(GRID, 10_000, seed=0), seed=0),
    "identity": lambda: ri.identity_test(ri.sample(ri.models.chain(4, 0.3), 900, seed=0), ri.models.empty(4), seed=0),
    "two-sample": lambda: ri.two_sample_test(
        ri.sample(ri.models.empty(4, 0.3), 900, seed=0), ri.sample(ri.models.empty(4), 900, seed=1), seed=0
    ),
}


@pytest.mark.parametrize("test", CALLS)
def test_the_pvalue_is_not_above_that_of_a_witness_past_the_reach_of_resampling(test):
    result = CALLS[test]()
    assert result.n_resamples > 999
    assert result.pvalue <= min(result.witnesses["pvalue"].to_pylist()) < 1e-6
    assert (result.calibration, result.mc_error) == ("bound", 0)
