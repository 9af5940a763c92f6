"""The paper's independence and identity tests: p-values, power, assumptions and the command line."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from benchmarks import levels
from benchmarks.levels import papers
from rayising.inference.identity.expected import Expected
from rayising.kernels.tails.binomial import moment_neg_log_ps
from rayising.theory.alternatives import ZERO_FIELD_METHODS
from rayising.theory.distribution_sizes import METHODS
from tests.oracles import enumerate_model

HIGH = "high-temperature-ferromagnet"
SMALL = ("balanced", "1% columns", "n = 2", "sorted rows", "cold", "faint")


def own_pvalue(result, name):
    return next(row["pvalue"] for row in result.components.to_pylist() if row["name"] == name)


@pytest.mark.parametrize("cell", [c for c in papers.CELLS if any(f": {word}" in c.name for word in SMALL)], ids=str)
def test_level(cell):
    with ri.threads(1):
        assert levels.check(cell, 60).passed


def test_the_level_check_fails_a_test_that_takes_draws_for_exact_moments(monkeypatch):
    cell = next(cell for cell in papers.CELLS if cell.name.startswith("identity localization: estimated"))
    monkeypatch.setattr("rayising.inference.identity.expected.DRAWS_PER_ROW", 1)
    assert levels.measure(cell, 100).passed
    careless = lambda seen, wanted, k, n_drawn, *rest: moment_neg_log_ps(seen, wanted, k, 0, *rest)  # noqa: E731
    monkeypatch.setattr("rayising.inference.identity.localization.moment_neg_log_ps", careless)
    assert not levels.measure(cell, 100).passed


@pytest.mark.parametrize(
    ("k", "probability", "n_drawn"), [(30, 0.5, 0), (200, 0.003, 0), (5000, 0.9, 0), (60, 0.1, 240)]
)
def test_surprises_equal_scipy_and_the_floor_hides_none(k, probability, n_drawn):
    ups = np.arange(k + 1)
    law = (
        stats.hypergeom(k + n_drawn, ups + round(n_drawn * probability), k) if n_drawn else stats.binom(k, probability)
    )
    tails = np.minimum(1, 2 * np.where(ups < k * probability, law.cdf(ups), law.sf(ups - 1)))
    neg_log_ps = partial(
        moment_neg_log_ps, 2 * ups[None] / k - 1, np.full((1, k + 1), 2 * probability - 1), k, n_drawn, 1
    )
    found, clear = neg_log_ps(0.0)[0], (tails > 1e-250) & (abs(ups - k * probability) > 1e-6)
    assert found[clear] == pytest.approx(-np.log(tails[clear]), rel=1e-6, abs=1e-6)
    for floor in (5.0, 12.0, 30.0):
        assert np.array_equal(neg_log_ps(floor)[0][found >= floor], found[found >= floor])


@pytest.mark.parametrize("field", [0.0, 0.4])
def test_expected_moments_equal_enumeration(field):
    couplings = np.random.default_rng(0).normal(0, 1, 9) * (np.arange(9) != 4)
    model = ri.models.random_tree(10, couplings, field, seed=0)
    states, probabilities = enumerate_model(model)
    truth = np.triu(states.T * probabilities @ states, 1) + np.diag(probabilities @ states)
    moments = Expected(model, 0).moments(1, "any")
    assert np.triu(moments(range(10), range(10))) == pytest.approx(truth, abs=1e-12)
    if not field:
        assert moments(range(1, 4), range(5, 9)) == pytest.approx(truth[1:4, 5:9], abs=1e-12)


@pytest.mark.parametrize("field", [0.0, 0.1])
def test_tiles_name_a_pair_among_many_spins(field):
    model = ri.models.chain(2100, 0.3, field)
    planted = ri.IsingModel.from_edges(2100, [5], [2090], 0.6).couplings
    x = ri.sample(ri.IsingModel(model.couplings + planted, field), 400, seed=0)
    result = ri.identity_test(x, model, method="learn-then-test", hypotheses=2, seed=0)
    assert result.reject
    assert result.witnesses.select(["u", "v"]).to_pylist()[0] == {"u": 5, "v": 2090}
    assert bool(field) == any("estimated" in note for note in result.notes)
    assert not ri.identity_test(ri.sample(model, 400, seed=0), model, method="localization", alpha=0.001, seed=0).reject


def test_signed_sums_see_what_no_single_pair_shows():
    model, uniform = ri.models.sherrington_kirkpatrick(200, 0.2, seed=0), ri.models.empty(200)
    x, options = ri.sample(model, 3000, seed=0, sweeps=20), {"method": "learn-then-test", "hypotheses": 1, "seed": 0}
    for result in (
        ri.independence_test(x, **options),
        ri.independence_test(x, max_field=0, **options),
        ri.identity_test(x, uniform, max_field=0, **options),
    ):
        assert own_pvalue(result, "signed pairs") < 1e-4 < own_pvalue(result, "max")
    result = ri.identity_test(
        ri.sample(ri.models.random_fields(1000, 0.4, seed=0), 2000, seed=0), ri.models.empty(1000), **options
    )
    assert own_pvalue(result, "signed means") < 1e-6 < own_pvalue(result, "max")


def test_the_ferromagnets_statistic_is_the_variance_of_the_row_sums():
    x = ri.sample(ri.models.curie_weiss(60, 0.004), 1000, seed=0)
    result = ri.independence_test(x, method=HIGH)
    assert result.statistic == pytest.approx(1000 * (x.to_numpy().sum(axis=1).var() - 60) / 2)
    assert result.pvalue < 1e-4 < ri.independence_test(x, method="ferromagnet").pvalue


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        *((ri.models.empty(6, 0.2), {"method": method}, "zero field") for method in ZERO_FIELD_METHODS),
        (ri.models.empty(6, 0.2), {"method": "learn-then-test", "max_field": 0}, "zero field"),
        (ri.models.chain(6, [0.5, 0.5, -0.3, 0.5, 0.5]), {"method": "ferromagnet"}, "opposed"),
        (ri.models.chain(6, [0.5, 0.5, -0.3, 0.5, 0.5]), {"method": HIGH}, "opposed"),
        (ri.models.grid((12, 12), 0.2), {"method": "forest"}, "cycle"),
    ],
)
def test_data_that_contradict_a_method_are_refused(model, options, cause):
    with pytest.raises(ri.Refusal, match=cause):
        ri.independence_test(ri.stream(model, 20_000, seed=0), **options)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ri.models.random_tree(12, np.linspace(-2, 2.5, 11), seed=0), "forest"),
        (ri.models.chain(8, 3.0), "forest"),
        (ri.models.grid((3, 3), 0.9), "ferromagnet"),
        (ri.models.matching(12, 0.8), HIGH),
    ],
)
def test_dependent_data_of_the_assumed_class_are_not_refused(model, method):
    row = ri.power(ri.independence_test, model, n_samples=3000, replicates=100, seed=0, method=method).to_pylist()[0]
    assert (row["refusals"], row["power"]) == (0, 1)


def test_an_allowed_field_hands_over_to_a_general_method():
    x = ri.sample(ri.models.chain(8, 0.4, field=0.5), 2000, seed=0)
    for method, general in (("forest", "localization"), (HIGH, "learn-then-test")):
        result = ri.independence_test(x, method=method, max_field=0.5, seed=0)
        assert result.pvalue == ri.independence_test(x, method=general, seed=0).pvalue
        assert general in result.notes[-1]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ri.models.chain(4, 0.3, periodic=True), {"method": "forest"}, "has a cycle"),
        (ri.models.chain(4, 0.3, field=0.1), {"method": "forest"}, "has fields"),
        (ri.models.chain(4, 0.3, field=0.1), {"method": "learn-then-test", "max_field": 0}, "max_field=0.1"),
        (ri.models.chain(4, 0.3), {"max_coupling": 0.2, "max_degree": 1}, "max_degree=2, max_coupling=0.3"),
        (ri.models.chain(4, 0.3), {"epsilon": 1.0, "max_coupling": 1.0}, "Give max_field"),
        (ri.models.chain(4, 0.3), {"method": "forest", "fit_temperature": True}, "fit_temperature"),
        (ri.models.chain(4, 0.3), {"hypotheses": 3}, "belongs to"),
        (ri.models.chain(4, 0.3), {"method": "learn-then-test", "hypotheses": 30}, "fewer hypotheses"),
        (ri.models.chain(5, 0.3), {}, "4 spins in the data and 5"),
        ("model.uai", {}, "read_model"),
    ],
)
def test_bad_questions_of_identity_are_named(model, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.identity_test(ri.sample(ri.models.empty(4), 100, seed=0), model, **options)


def test_a_model_without_moments_is_refused():
    glass = ri.models.sherrington_kirkpatrick(60, 3.0, seed=0)
    with pytest.raises(ri.Refusal, match='method="auto"'):
        ri.identity_test(ri.sample(ri.models.empty(60), 50, seed=0), glass, method="localization")


@pytest.mark.parametrize("method", METHODS["identity"])
def test_labels_are_matched_and_incomplete_rows_used(method):
    model = ri.IsingModel(ri.models.chain(3, [1.0, -0.5]).couplings, labels="abc")
    spins = ri.sample(model, 2000, seed=0).to_numpy().astype(float)
    spins[:7, 0] = np.nan
    test = partial(ri.identity_test, model=model, method=method, alpha=0.001, seed=0)
    result = test(ri.as_samples(spins[:, [2, 0, 1]], labels="cab"))
    assert (result.reject, result.n_samples) == (False, 2000)
    assert any("drawn from the model" in note for note in result.notes)
    assert test(ri.as_samples(spins, labels="cab")).reject


@pytest.mark.parametrize("method", METHODS["identity"])
def test_one_spin_and_constant_columns(method):
    result = ri.identity_test(np.ones((40, 1)), ri.models.empty(1), method=method, seed=0)
    assert result.witnesses.to_pylist() == [{"u": 0, "v": None, "effect": 1.0, "pvalue": pytest.approx(2.0**-39)}]


def test_threads_do_not_change_the_answer():
    model = papers.dense
    answers = []
    for n_threads in (1, 2):
        with ri.threads(n_threads):
            answers.append(ri.identity_test(ri.stream(model, 9000, seed=0), model, method="learn-then-test", seed=0))
    assert answers[0].to_dict() == answers[1].to_dict()


@pytest.mark.parametrize("method", ["localization", "learn-then-test"])
def test_the_synthetic_annealer_data(real_data, method):
    x = ri.read_samples(real_data / "annealer/synthetic_output_samples.csv", counts=0)
    matrix = np.loadtxt(real_data / "annealer/synthetic_input_adjacency.csv", delimiter=",")
    fields, couplings = matrix.diagonal(), matrix - np.diag(matrix.diagonal())
    test = partial(ri.identity_test, x, method=method, alpha=0.01, seed=0)
    assert not test(ri.IsingModel(couplings, fields)).reject
    assert test(ri.IsingModel(-couplings, -fields)).reject
    couplings[[3, 4], [4, 3]] += 0.02
    assert test(ri.IsingModel(couplings, fields)).reject


def test_commands(cli, tmp_path):
    data, model = tmp_path / "x.parquet", tmp_path / "q.parquet"
    ri.write_samples(ri.sample(ri.models.chain(6, 0.5), 3000, seed=0), data)
    ri.write_model(ri.models.chain(6, 0.2), model)
    shared = "--method", "forest", "--epsilon", 1, "--max-coupling", 0.5, "--json", "--fail-on-reject"
    for arguments in (("independence", data), ("identity", data, "--model", model)):
        status, out, _ = cli("test", *arguments, *shared)
        assert (status, json.loads(out)["power_guaranteed"]) == (3, True)
    assert cli("test", "identity", data, "--model", model, "--method", "ferromagnet")[0] == 2
