"""Sample sizes: the lemmas behind them by enumeration, their rates, and the power that they promise."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from benchmarks import planned_power
from rayising.kernels.tails.hypergeometric import neg_log_p
from rayising.stats.chaos import chaos_tail
from rayising.theory import detection, variances
from rayising.theory.distribution_sizes import forest_stiffness
from tests.oracles import enumerate_model


def divergence(p, q):
    ours = enumerate_model(p)[1]
    theirs = enumerate_model(q)[1]
    return (ours - theirs) @ np.log(ours / theirs)


def pair_moments(model):
    states, probabilities = enumerate_model(model)
    return states.T * probabilities @ states


def variance(values, probabilities):
    return probabilities @ values**2 - (probabilities @ values) ** 2


@pytest.mark.parametrize("field", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("influence", [0.0, 0.3, 0.9])
def test_variance_bounds_hold(field, influence):
    n = 7
    rng = np.random.default_rng(0)
    for signs in (np.ones((n, n)), *rng.choice([-1, 1], (3, n, n))):
        c = np.triu(signs, 1)
        x, probabilities = enumerate_model(ri.IsingModel((c + c.T) * np.arctanh(influence / (n - 1)), field))
        d = ((x[:, None] - x) / 2).reshape(-1, n)
        assert variance(x @ signs[0], probabilities) <= variances.linear_variance(n, influence) + 1e-9
        assert variance((x @ c * x).sum(1), probabilities) <= variances.bilinear_variance(n, influence, field)
        assert variance(
            (d @ c * d).sum(1), np.outer(probabilities, probabilities).ravel()
        ) <= variances.centred_variance(n, influence)


@pytest.mark.parametrize("cap", [0.05, 0.5, 2.0])
def test_close_moments_mean_close_forests(cap):
    rng = np.random.default_rng(0)
    for _ in range(200):
        p, q = (
            ri.models.random_tree(4, cap * rng.choice([-1, 0, 0.9, 1, 1, 1], 3), seed=int(s))
            for s in rng.integers(99, size=2)
        )
        deviation = abs(pair_moments(p) - pair_moments(q)).max()
        assert abs((p.couplings - q.couplings).toarray()).max() <= forest_stiffness(cap) * deviation + 1e-12


def test_a_ferromagnets_row_sum_has_a_light_fourth_moment():
    rng = np.random.default_rng(0)
    for scale in (0.02, 0.2, 2.0):
        x, probabilities = enumerate_model(ri.models.curie_weiss(7, scale * rng.random(21) ** 3))
        assert probabilities @ x.sum(1) ** 4 <= 3 * (probabilities @ x.sum(1) ** 2) ** 2


@pytest.mark.parametrize("n_terms", [2, 4, 5, 16, 101])
def test_a_short_fold_leans_the_right_way(n_terms):
    for deviation, share in itertools.product(np.geomspace(1e-4, 2, 20), (0, 0.01, 0.5, 1)):
        mean = deviation / 2
        active = mean + share * (1 - mean)
        law = np.ones(1)
        for _ in range(n_terms):
            law = np.convolve(law, [(active - mean) / 2, 1 - active, (active + mean) / 2])
        lean = law[n_terms + 1 :].sum() - law[:n_terms].sum()
        assert (
            lean >= min(0.59, 0.35 * deviation * math.sqrt(n_terms - 1)) >= detection.learned_share(n_terms, deviation)
        )


def test_the_thresholds_that_plans_assume_are_met_by_the_tails_in_use():
    for rows, n, alpha in itertools.product((2, 50, 10**6), (2, 30, 5000), (0.5, 0.01, 1e-12)):
        for size in (2, n):
            value = np.array([detection._chaos_threshold(rows, n, alpha)])
            assert chaos_tail(value, rows * np.bincount([size]))[0] <= alpha
    k = 24
    for a, b in itertools.product(range(1, k), repeat=2):
        for both in range(max(0, a + b - k), min(a, b) + 1):
            covariance = 4 * (both / k - a * b / k**2)
            assert neg_log_p(both, a, b, k) >= (k - 2) * covariance**2 / 2 - math.log(2)
    ups = np.arange(k + 1)
    for drawn in range(4 * k + 1):
        deviations = 2 * (ups / k - drawn / (4 * k))
        tails = stats.hypergeom.sf(ups - 1, 5 * k, ups + drawn, k)
        assert (tails <= np.exp(-(k - 1) * deviations**2 / (2 * detection.DRAWN_VARIANCE)) + 1e-12)[
            deviations > 0
        ].all()


@pytest.mark.parametrize(
    ("test", "method", "field", "dense", "exponent"),
    [
        ("independence", "localization", None, False, 2),
        ("independence", "localization", None, True, 2),
        ("independence", "learn-then-test", 0, True, 4 / 3),
        ("independence", "learn-then-test", None, True, 4 / 3),
        ("independence", "forest", None, False, 1),
        ("independence", "forest", 1.0, False, 2),
        ("independence", "ferromagnet", None, False, 1),
        ("independence", "high-temperature-ferromagnet", None, False, 1),
        ("independence", "high-temperature-ferromagnet", 1.0, True, 4 / 3),
        ("identity", "localization", 1.0, False, 2),
        ("identity", "learn-then-test", 0, True, 4 / 3),
        ("identity", "learn-then-test", 0.5, True, 5 / 3),
        ("identity", "forest", None, False, 1),
        ("identity", "forest", 1.0, False, 2),
    ],
)
def test_sizes_grow_as_in_table_1(test, method, field, dense, exponent):
    """A dense model has couplings of 1 / 2n, which takes 2 from the exponent."""

    def size(n):
        bounds = {"max_coupling": 0.5 / n} if dense else {"max_coupling": 0.2, "max_degree": 4}
        return ri.sample_size(test, method=method, n_spins=n, epsilon=0.01, max_field=field, **bounds)

    assert math.log(size(10**9) / size(10**6), 1000) == pytest.approx(exponent + 0.03, abs=0.05)


def test_a_size_is_an_int_with_its_grounds():
    options = {"method": "forest", "n_spins": 1000, "epsilon": 1.0}
    size = pickle.loads(pickle.dumps(ri.sample_size("independence", **options)))
    assert (size, json.dumps(size), size.rate) == (65721, "65721", "n / epsilon")
    assert [bound.source for bound in size.lower_bounds] == ["Theorem 14", "Remark 4"]
    assert (
        ri.sample_size("independence", power=0.99, **options)
        > size
        > ri.sample_size("independence", alpha=0.2, **options)
    )
    assert not size.notes
    assert "empty" in ri.sample_size("independence", max_coupling=0.01, **options).notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give max_coupling"),
        ({"max_coupling": 0}, "No model"),
        ({"max_coupling": 1, "power": 0.9999}, "at most 0.999"),
        ({"max_coupling": 1, "epsilon": 1e-200}, "more than"),
        ({"max_coupling": 1, "epsilon": -1}, "epsilon must be"),
        ({"max_coupling": 1, "n_spins": 1}, "n_spins must be"),
        ({"beta": 1}, "max_coupling"),
    ],
)
def test_bad_plans_are_named(options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.sample_size("independence", **{"n_spins": 10, "epsilon": 1} | options)


@pytest.mark.parametrize("case", [case for case in planned_power.CASES if case.size < 30_000], ids=str)
def test_the_planned_size_gives_the_power(case):
    with ri.threads(1):
        assert planned_power.rejections(case, case.truth, 20) >= 0.8


def test_a_hundredth_of_the_planned_size_does_not():
    case = next(case for case in planned_power.CASES if case.options["method"] == "forest")
    assert planned_power.rejections(case, case.truth, 40, n_samples=case.size // 100) < 0.5


@pytest.mark.parametrize("method", ["auto", "localization", "learn-then-test", "forest"])
def test_streams_draw_what_is_needed_and_results_say_if_it_was_had(method):
    model = ri.models.random_matching(8, 0.5, seed=0)
    stated = {"method": method, "epsilon": 0.5, "max_coupling": 0.5, "max_field": 0, "max_degree": 1}
    for name, test, more in (
        ("independence", ri.independence_test, {}),
        ("identity", ri.identity_test, {"model": ri.models.empty(8)}),
    ):
        k = ri.sample_size(name, n_spins=8, **stated)
        drawn = test(ri.stream(model, seed=0), seed=0, **stated, **more)
        assert (drawn.n_samples, drawn.power_guaranteed, drawn.reject) == (k, True, True)
        assert test(ri.sample(model, k, seed=0), seed=0, **stated, **more).power_guaranteed
        short = test(ri.sample(model, k - 1, seed=0), seed=0, **stated, **more)
        assert short.power_guaranteed is False
        assert f"{k:,} rows" in short.notes[-1]


def test_what_cannot_be_promised_is_said():
    with pytest.raises(ri.InputError, match="out of reach"):
        ri.independence_test(ri.stream(ri.models.empty(1000), seed=0), epsilon=0.1, max_coupling=1.0)
    x = ri.sample(ri.models.empty(3), 5000, seed=0).replace(strata=np.arange(5000) % 2)
    assert ri.independence_test(x, method="localization", epsilon=1.0, max_coupling=1.0).power_guaranteed is False
    assert ri.independence_test(x, method="localization").power_guaranteed is None


def test_hard_instances_are_as_far_as_they_say():
    uniform = ri.models.empty(8)
    for model in (ri.models.random_fields(8, 0.5, seed=0), ri.models.random_matching(8, 0.5, seed=0)):
        assert 0.5 <= divergence(model, uniform) <= 0.75
    for pair in (ri.models.hidden_coupling, ri.models.frozen_coupling, ri.models.frozen_field):
        assert divergence(*pair(4.0, 0.1)) == pytest.approx(0.1)
        with pytest.raises(ri.InputError, match="at most"):
            pair(0.1, 1.0)
    with pytest.raises(ri.InputError, match="even"):
        ri.models.random_matching(7, 0.1)
    with pytest.raises(ri.InputError, match="Lower epsilon"):
        ri.models.random_fields(2, 10.0)


def test_the_plan_command(cli):
    status, out, _ = cli("plan", "independence", "--spins", 1000, "--epsilon", 1)
    assert status == 0
    assert all(text in out for text in ("65,721", "--max-coupling", "Theorem 14", "Remark 4"))
    graph = "--spins", 3000, "--min-coupling", 0.5, "--max-coupling", 0.5, "--samples", 20
    answer = json.loads(cli("plan", "cycle", *graph, "--method", "screening", "--json")[1])
    assert answer["methods"][0]["n_samples"] == ri.sample_size("cycle", n_spins=3000, coupling=0.5)
    assert answer["risk_lower_bound"] == ri.risk_lower_bound("cycle", n_spins=3000, n_samples=20, coupling=0.5)
    assert cli("plan", "identity", "--spins", 10)[0] == 2
