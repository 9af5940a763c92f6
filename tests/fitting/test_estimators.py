"""The exact and the nodewise estimators against enumeration, their optimality conditions and other people's answers."""

import numpy as np
import pytest
from scipy.special import expit

import rayising as ri
from rayising.fitting import nodewise
from rayising.fitting.design import Design
from rayising.fitting.provenance import refuse_if_fitted_to
from rayising.kernels.regression import likelihood
from tests.oracles import enumerate_model

METHODS = ["exact", "pseudo-likelihood", "l1"]


def draws(n_spins, n_samples, seed=0):
    rng = np.random.default_rng(seed)
    half = np.triu(rng.normal(0, 0.3, (n_spins, n_spins)) * (rng.random((n_spins, n_spins)) < 0.5), 1)
    model = ri.IsingModel(half + half.T, rng.normal(0, 0.4, n_spins))
    states, probabilities = enumerate_model(model)
    return model, states[rng.choice(len(states), n_samples, p=probabilities)]


def gradient(cells, u, found):
    residuals = cells[:, u] - expit(found.intercept + cells[:, found.spins] @ found.weights)
    return residuals.sum(), residuals @ cells


@pytest.mark.parametrize("n_spins", [1, 2, 3, 7])
def test_the_exact_fit_matches_every_moment(n_spins):
    spins = draws(n_spins, 1500)[1]
    found = ri.fit(spins, prior=np.inf)
    states, probabilities = enumerate_model(found.model)
    np.testing.assert_allclose(probabilities @ states, spins.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose((states.T * probabilities) @ states, spins.T @ spins / len(spins), atol=1e-6)
    assert found.log_likelihood == pytest.approx(
        np.log(probabilities[(spins > 0) @ (1 << np.arange(n_spins)[::-1])]).sum()
    )
    assert (found.method, found.notes) == ("exact", ())


@pytest.mark.parametrize("method", METHODS)
def test_a_large_sample_gives_back_its_model(method):
    model, spins = draws(7, 100_000)
    fitted = ri.fit(spins, method=method).model
    assert abs(fitted.couplings - model.couplings).max() < 0.03
    assert abs(fitted.fields - model.fields).max() < 0.03
    assert (fitted.n_edges < 21) == (method == "l1")


@pytest.mark.parametrize("n_samples", [63, 64, 777])
def test_each_regression_meets_its_optimality_conditions(n_samples):
    cells = (draws(6, n_samples)[1] > 0).astype(float)
    design = Design.of(ri.Samples.from_numpy(cells))
    for u in range(6):
        plain = nodewise.plain_neighbourhood(design, u)
        own, slopes = gradient(cells, u, plain)
        np.testing.assert_allclose([own, *slopes[plain.spins] - plain.ridged * plain.weights / 16], 0, atol=1e-3)
        sparse = nodewise.l1_neighbourhood(design, u, gamma=0.25)
        own, slopes = gradient(cells, u, sparse)
        limits = sparse.path[sparse.path[:, 2].argmin(), 0] * cells.std(axis=0)
        np.testing.assert_allclose(slopes[sparse.spins], limits[sparse.spins] * np.sign(sparse.weights), atol=1e-3)
        assert abs(own) < 1e-3
        assert np.delete(abs(slopes) <= limits + 1e-3, u).all()


@pytest.mark.parametrize(("n_spins", "n_samples", "loading"), [(30, 3000, 0.0), (30, 3000, 1.0), (60, 50, 1.5)])
def test_ending_the_path_early_changes_nothing(n_spins, n_samples, loading):
    rng = np.random.default_rng(0)
    cells = rng.logistic(size=(n_samples, n_spins)) < loading * rng.standard_normal((n_samples, 1)) - 0.5
    design = Design.of(ri.Samples.from_numpy(cells))
    for u in range(n_spins):
        early, whole = (
            nodewise.l1_neighbourhood(design, u, gamma=0.25, patience=p) for p in (nodewise.PATIENCE, 1e300)
        )
        np.testing.assert_array_equal(early.weights, whole.weights)


def test_the_or_rule_keeps_more_edges_and_a_larger_gamma_fewer():
    spins = draws(10, 300)[1]
    either, both, strict = (ri.fit(spins, **o).model.n_edges for o in ({"rule": "or"}, {"rule": "and"}, {"gamma": 5}))
    assert either > both > strict


@pytest.mark.parametrize("method", METHODS)
def test_recoding_a_column_only_flips_its_signs(method):
    spins, signs = draws(6, 500)[1], np.array([1, -1, 1, 1, -1, 1])
    plain, flipped = (ri.fit(x, method=method).model for x in (spins, spins * signs))
    np.testing.assert_allclose(flipped.fields, plain.fields * signs, atol=1e-4)
    np.testing.assert_allclose(
        flipped.couplings.toarray(), plain.couplings.toarray() * np.outer(signs, signs), atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_duplicate_columns_are_named_and_leave_the_rest_alone(method):
    spins = draws(4, 500)[1]
    wider = np.column_stack([spins, -np.ones(500), spins[:, 1], -spins[:, 2]])
    found, plain = ri.fit(ri.Samples.from_numpy(wider, labels="abcdefg"), method=method), ri.fit(spins, method=method)
    assert found.notes[0].endswith(": 'e'.")
    assert found.notes[1].endswith(": 'f' = 'b', 'g' = not 'c'.")
    states, probabilities = enumerate_model(found.model)
    np.testing.assert_allclose(probabilities.reshape(16, 8).sum(axis=1), enumerate_model(plain.model)[1])
    assert probabilities @ ((states[:, 4] < 0) & (states[:, 5] == states[:, 1]) & (states[:, 6] != states[:, 2])) > 0.99


@pytest.mark.parametrize("method", METHODS[:2])
def test_missing_patterns_leave_the_fit_finite(method):
    spins = draws(4, 500)[1]
    never = ri.fit(spins[(spins[:, 0] < 0) | (spins[:, 1] < 0)], method=method)
    assert -3 < never.model.couplings[0, 1] < -0.5
    assert "0 - 1" in never.notes[0]
    frustrated = ri.fit(spins[abs(spins[:, :3].sum(axis=1)) == 1], method=method)
    assert method == "exact" or "some patterns never occur" in frustrated.notes[0]
    assert abs(frustrated.model.couplings).max() < 3


def test_a_fit_that_does_not_converge_is_an_error(monkeypatch):
    spins = draws(4, 200)[1]
    monkeypatch.setattr(likelihood, "maximise", lambda *_: (None, -1, 0.0, 0.0))
    monkeypatch.setattr(nodewise.logistic, "minimise", lambda *_: False)
    for method in METHODS[:2]:
        with pytest.raises(ri.InputError, match="did not converge"):
            ri.fit(spins, method=method)


def test_the_two_forms_describe_one_law():
    found = ri.fit(draws(3, 300)[1])
    states, probabilities = enumerate_model(found.model)
    on = states > 0
    rows = found.to_arrow("0/1").to_pylist()
    weights = np.exp(sum(row["value"] * (on[:, row["u"]] & on[:, row["v"] or row["u"]]) for row in rows))
    np.testing.assert_allclose(weights / weights.sum(), probabilities)
    assert "thresholds" in found.to_text("0/1")
    assert "exact maximum likelihood" in str(found)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.eye(21), {"method": "exact"}, "at most 20 spins"),
        (np.eye(4), {"method": "exact", "gamma": 1}, "belong to"),
        (np.eye(4), {"gamma": -1}, "gamma must be"),
        (np.ones((9, 3)), {}, "Every column is constant"),
        (ri.Samples.from_numpy(np.eye(4), strata=[0, 0, 1, 1]), {"method": "l1"}, "have strata"),
        (np.eye(4), {"prior": 0}, "prior must be"),
        (np.eye(4), {"prior": 1, "method": "l1"}, "prior belongs"),
        (np.eye(4), {"prior": np.inf}, "no finite fit"),
        (np.eye(21), {"prior": np.inf}, "needs a prior"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.fit(data, **options)


@pytest.mark.parametrize("name", ["model.parquet", "model.csv"])
def test_a_model_knows_its_rows_after_saving_and_reordering(tmp_path, name):
    cells = draws(5, 400)[1].astype(float)
    cells[::50, 2] = np.nan
    data = ri.Samples.from_numpy(cells, labels="abcde")
    ri.write_model(ri.fit(data).model, tmp_path / name)
    model = ri.read_model(tmp_path / name)
    for same in (data, data.complete(), data.take(np.arange(400)[::-1]).subset(np.array([4, 2, 0, 1, 3]))):
        with pytest.raises(ri.InputError, match="fit_test"):
            refuse_if_fitted_to(model, same)
    cells[1, 0] *= -1
    refuse_if_fitted_to(model, ri.Samples.from_numpy(cells))


def test_threads_do_not_change_the_fit():
    spins = draws(10, 500)[1]
    with ri.threads(1):
        one = ri.fit(spins, method="l1").model
    with ri.threads(3):
        assert ri.fit(spins, method="l1").model == one


def test_the_supreme_court_fit_is_the_published_one(real_data):
    folder = real_data / "scotus"
    model = ri.fit(ri.read_samples(folder / "SCOTUS_n9_N895_Data.dat"), prior=np.inf).model
    np.testing.assert_allclose(model.fields, np.loadtxt(folder / "hi_ussc_unsorted.txt"), atol=1e-3)
    np.testing.assert_allclose(model.edges[2], np.loadtxt(folder / "Jij_ussc_unsorted.txt"), atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_neurons_that_never_fire_together_get_a_finite_fit(real_data, method):
    with pytest.importorskip("h5py").File(real_data / "spikes" / "example15.mat") as file:
        found = ri.fit(file["spikes15"][:], method=method)
    assert abs(found.model.couplings).max() < 1
    assert method == "l1" or "1 - 11, 10 - 11" in found.notes[0]
