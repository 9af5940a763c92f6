"""Moment matching against exact summation, and the default fit on missing cells, strata and many spins."""

from itertools import combinations

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels import goodness_of_fit
from rayising.fitting import estimators
from rayising.fitting.procedure import checked_fit
from rayising.fitting.terms import Rows, Terms
from rayising.inference.fit_edges import network_edges
from tests.fitting.test_estimators import draws
from tests.oracles import enumerate_model

ALL_METHODS = ["auto", "moment-matching", "pseudo-likelihood", "l1"]


def curie_weiss(n_spins, n_samples, seed=0):
    return goodness_of_fit.curie_weiss(n_samples, seed=seed, n_spins=n_spins, strength=1.04)


def test_products_with_the_terms_match_their_matrix():
    rng = np.random.default_rng(0)
    cells = (rng.random((150, 6)) < 0.4).astype(float)
    strata = (np.arange(150) % 3).astype(np.int32)
    u, v = np.array(list(combinations(range(6), 2))[::4]).T.copy()
    terms = Terms(u, v, rng.random((3, 6)))
    rows = Rows(ri.Samples.from_numpy(cells).bits, strata)
    spins = (np.eye(3)[strata][:, :, None] * cells[:, None]).reshape(150, -1)
    centred = cells - terms.centres[strata]
    matrix = np.hstack([spins, centred[:, u] * centred[:, v]])
    np.testing.assert_array_equal(terms.counts(rows), np.hstack([spins, cells[:, u] * cells[:, v]]).sum(axis=0))

    def within_strata(values):
        return values - (np.bincount(strata, values) / 50)[strata]

    vector = rng.normal(size=terms.size)
    expected = within_strata(matrix @ vector)
    np.testing.assert_allclose(within_strata(terms.exponents(rows, vector)), expected, atol=1e-5)
    np.testing.assert_allclose(terms.sums(rows, expected), expected @ matrix, atol=1e-3)


@pytest.mark.parametrize("missing", [0.0, 0.25])
def test_it_agrees_with_the_exact_fit_to_a_fraction_of_a_standard_error(missing):
    cells = draws(10, 1000)[1].astype(float)
    cells[np.random.default_rng(1).random(cells.shape) < missing] = np.nan
    exact, matched = (ri.fit(cells, method=method).model for method in ("exact", "moment-matching"))
    states, probabilities = enumerate_model(exact)
    u, v, _ = exact.edges
    information = 1000 * np.cov(np.hstack([states, states[:, u] * states[:, v]]).T, aweights=probabilities, ddof=0)
    errors = np.sqrt(np.linalg.inv(information).diagonal())  # Those of complete data, which are the smaller.
    differences = np.append(exact.fields - matched.fields, exact.edges[2] - matched.edges[2])
    assert abs(differences / errors).max() < 0.5


def test_the_exact_fit_maximises_the_likelihood_of_the_observed_cells():
    spins = draws(4, 300)[1].astype(float)
    spins[np.random.default_rng(0).random(spins.shape) < 0.3] = np.nan
    found = ri.fit(spins, prior=np.inf)

    def log_likelihood(model):
        states, probabilities = enumerate_model(model)
        return np.log(((spins[:, None] == states) | np.isnan(spins)[:, None]).all(axis=2) @ probabilities).sum()

    assert found.log_likelihood == pytest.approx(log_likelihood(found.model))
    assert all(log_likelihood(found.model.scaled(factor)) < found.log_likelihood for factor in (0.998, 1.002))


def test_a_dense_ferromagnet_keeps_its_dependence_past_twenty_spins():
    cells = curie_weiss(30, 500)
    found = ri.fit(cells)
    fresh = ri.sample(found.model, 8000, seed=1).to_numpy() > 0
    assert (found.method, found.failure) == ("moment-matching", None)
    assert fresh.sum(axis=1).var() == pytest.approx(cells.sum(axis=1).var(), rel=0.1)
    assert np.sqrt(np.mean((np.cov(fresh.T) - np.cov(cells.T)) ** 2)) < 0.5 * 0.25 / np.sqrt(500)


@pytest.mark.parametrize("method", ALL_METHODS)
def test_skip_logic_invents_no_coupling(method):
    cells = (np.random.default_rng(0).random((2000, 8)) < 0.5).astype(float)
    cells[cells[:, 0] + cells[:, 1] == 0, 2:] = np.nan
    found = ri.fit(cells, method=method)
    assert abs(found.model.couplings).max() < 0.15
    assert found.n_samples == 2000
    assert "MAR" in found.notes[0]
    assert ri.fit(ri.as_samples(cells).complete()).model.couplings[0, 1] < -0.5


@pytest.mark.parametrize("method", ALL_METHODS)
def test_couplings_come_back_when_no_row_is_complete(method):
    cells = ri.sample(ri.models.chain(6, 0.5), 6000, seed=0).to_numpy().astype(float)
    cells[np.arange(6000), np.arange(6000) % 6] = np.nan
    np.testing.assert_allclose(ri.fit(cells, method=method).model.couplings.diagonal(1), 0.5, atol=0.08)


def test_empty_constant_and_duplicate_columns_may_have_missing_cells():
    spins = draws(3, 400)[1].astype(float)
    spins[:70, 1] = np.nan
    wider = np.column_stack([spins, np.full(400, np.nan), abs(spins[:, 1]), -spins[:, 1]])
    found = ri.fit(ri.Samples.from_numpy(wider))
    assert [note.split(": ")[1] for note in found.notes[1:]] == ["4.", "3.", "5 = not 1."]
    assert found.model.fields[3] == 0 < found.model.fields[4]


@pytest.mark.parametrize("n_strata", [2, 12])
def test_strata_get_their_own_fields_and_invent_no_coupling(n_strata):
    chain = ri.models.chain(6, 0.3)
    shifts = np.linspace(-0.4, 0.4, n_strata)
    size = 6000 // n_strata
    models = [ri.IsingModel(chain.couplings, shift) for shift in shifts]
    cells = np.vstack([ri.sample(model, size, seed=seed).to_numpy() for seed, model in enumerate(models)])
    order = np.random.default_rng(0).permutation(6000)
    found = ri.fit(ri.as_samples(cells[order], strata=[f"site {row // size}" for row in order]))
    assert abs(found.model.couplings - chain.couplings).max() < 0.07
    fields = [found.stratum_model(f"site {stratum}").fields.mean() for stratum in range(n_strata)]
    np.testing.assert_allclose(fields, shifts, atol=0.07)
    assert abs(ri.fit(cells).model.couplings - chain.couplings).max() > 0.07
    with pytest.raises(ri.InputError, match="site 0,"):
        found.stratum_model("elsewhere")


def test_a_sparse_fit_gains_the_edges_that_its_check_finds_lacking():
    chain = ri.models.chain(estimators.MAX_DENSE_SPINS + 4, 0.4)
    data = ri.sample(chain, 1000, seed=0)
    u, v, _ = chain.edges
    found = checked_fit(data, estimators.MomentMatching(edges=(u[9:], v[9:])), prior=None, seed=0)
    assert found.failure is None
    assert found.model.n_edges < 5 * chain.n_edges
    np.testing.assert_allclose(found.model.couplings.diagonal(1), 0.4, atol=0.17)


def test_far_fewer_rows_than_parameters_get_a_narrower_prior():
    found = ri.fit(np.random.default_rng(0).random((20, 30)) < 0.5)
    assert found.failure is None
    assert "20 rows are few" in found.notes[-1]


def test_threads_do_not_change_the_fit():
    cells = curie_weiss(8, 300)
    cells[::7, 2] = np.nan
    with ri.threads(1):
        one = ri.fit(cells, method="moment-matching")
    with ri.threads(2):
        two = ri.fit(cells, method="moment-matching")
    assert (one.model, one.check) == (two.model, two.check)


def test_a_fit_of_many_spins_starts_with_the_edges_of_the_network():
    chain = ri.models.chain(estimators.MAX_DENSE_SPINS + 4, 0.4)
    u, v = network_edges(ri.sample(chain, 1000, seed=0), 0)
    assert (v - u == 1).sum() == chain.n_edges
    assert len(u) < 1.5 * chain.n_edges
