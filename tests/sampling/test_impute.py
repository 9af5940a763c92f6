"""Clamped chains against enumeration of the conditional law."""

import numpy as np
import pytest

import rayising as ri
from rayising.core.binary import thresholds
from rayising.sampling.impute import ClampedGlauber, impute
from tests.oracles import frequency_pvalue

HIDDEN = np.array([0, 2, 3, 7])


def random_model(n_spins):
    rng = np.random.default_rng(n_spins)
    half = np.triu(rng.normal(0, 0.25, (n_spins, n_spins)), 1)
    return ri.IsingModel(half + half.T, rng.normal(0, 0.3, n_spins))


def conditional(model, row, shift=0.0):
    """The model of the HIDDEN spins, given the others' values in `row`."""
    seen = np.where(np.isin(np.arange(model.n_spins), HIDDEN), 0, row)
    fields = model.fields + shift + model.couplings @ seen
    return ri.IsingModel(model.couplings[HIDDEN][:, HIDDEN], fields[HIDDEN])


def whole(data):
    return data.block(range(data.n_spins), range(data.n_samples))


@pytest.mark.parametrize("n_spins", [8, 20])  # The sparse kernel, and the dense one.
def test_missing_cells_follow_the_conditional_law_of_their_stratum(n_spins):
    model = random_model(n_spins)
    rng = np.random.default_rng(0)
    row = rng.choice([-1.0, 1.0], n_spins)
    kinds = rng.integers(3, size=30_001)  # Two strata with missing cells, and complete rows.
    cells = np.tile(row, (len(kinds), 1))
    cells[np.ix_(kinds < 2, HIDDEN)] = np.nan
    chains = ClampedGlauber.from_binary(4 * model.couplings, thresholds(model) + np.array([[0.0], [0.8]]))
    assert bool(len(chains.tables)) == (n_spins == 20)
    bits = impute(chains, whole(ri.Samples.from_numpy(cells)), key=5, strata=kinds % 2)
    filled = ri.Samples(bits, len(cells)).to_numpy()
    assert (filled == cells)[~np.isnan(cells)].all()
    first, second = (filled[kinds == kind][:, HIDDEN] for kind in (0, 1))
    assert frequency_pvalue(first, conditional(model, row)) > 1e-3
    assert frequency_pvalue(second, conditional(model, row, 0.4)) > 1e-3
    assert frequency_pvalue(second, conditional(model, row)) < 1e-9


def test_a_row_gets_the_same_cells_in_any_block():
    chains = ClampedGlauber.of(random_model(8))
    data = ri.Samples.from_numpy(np.random.default_rng(0).choice([0, 1, np.nan], (300, 8)))
    later = impute(chains, data.block(range(8), range(128, 300)), key=1, first_word=2)
    np.testing.assert_array_equal(impute(chains, whole(data), key=1)[:, 2:], later)
