import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from benchmarks import levels
from benchmarks.levels import independence as nulls
from rayising.inference.independence.permutation import ColumnPermutations
from rayising.kernels.resampling import permute_columns
from rayising.stats import cumulants
from rayising.stats.monte_carlo import resample

M = ri.models
QUICK = (
    "1% columns",
    "n >> k",
    "n = 2",
    "sorted rows",
    "25% missing 20",
    "3 strata",
    "both codings 40 x 20000",
    "half-rate",
    "two slow",
    "shared missing",
)


@pytest.mark.parametrize("cell", [cell for cell in nulls.CELLS if any(name in cell.name for name in QUICK)], ids=str)
def test_level(cell):
    assert levels.check(cell, 100).passed


def test_the_level_check_fails_when_a_time_series_is_called_independent():
    series = partial(nulls.autoregressive, 8, 0.9, rows="independent")
    assert not levels.check(
        levels.Cell("control", ri.independence_test, series, 500, {"method": "one-pass"}), 20
    ).passed


def test_the_level_check_fails_when_strata_are_ignored():
    def pooled(k, *, seed):
        return nulls.stratified(10, 3, k, seed=seed).replace(strata=None, rows="independent")

    assert not levels.check(
        levels.Cell("control", ri.independence_test, pooled, 300, {"method": "one-pass"}), 20
    ).passed


@pytest.mark.parametrize("method", ["resampling", "one-pass"])
@pytest.mark.parametrize(
    ("model", "statistic"),
    [
        (ri.IsingModel.from_edges(40, [3], [17], 0.2), "max"),
        (M.sherrington_kirkpatrick(40, 0.15, seed=1), "squares"),
        (M.curie_weiss(40, 0.005), "sum"),
    ],
)
def test_each_statistic_finds_its_alternative(model, statistic, method):
    result = ri.independence_test(ri.sample(model, 1500, seed=0), method=method, seed=0)
    assert result.reject
    assert {row["name"]: row["pvalue"] for row in result.components.to_pylist()}[statistic] < 0.01
    assert statistic != "max" or result.witnesses.select("uv").to_pylist()[0] == {"u": 3, "v": 17}


def test_cumulants_match_enumeration():
    k, ones, weights = 7, np.array([1, 2, 3, 5]), np.array([0.4, 1.0, 0.7, 0.9])
    layouts = [[np.isin(range(k), rows) for rows in itertools.combinations(range(k), a)] for a in ones]
    x = np.array(list(itertools.product(layouts[0][:1], *layouts[1:])), float) - (ones / k)[:, None]
    u, v = np.triu_indices(4, 1)
    gaps, spread = (x[:, u] * x[:, v]).sum(axis=2), ones * (k - ones) / k
    squares = (weights[u] * weights[v] * k * (gaps**2 / (spread[u] * spread[v]) - 1 / (k - 1))).sum(axis=1)
    assert cumulants.squares_shape(ones / k, weights, k) == pytest.approx((squares.var(), stats.skew(squares)))
    total = (gaps * np.sign(k - 2 * ones[u]) * np.sign(k - 2 * ones[v])).sum(axis=1)  # all rare values made ones
    assert cumulants.sum_shape(ones / k, k, 1) == pytest.approx((total.var(), stats.skew(total)))


def test_the_statistics_match_numpy():
    x = ri.sample(M.curie_weiss(21, 0.03, field=np.linspace(-1.5, 0, 21)), 300, seed=0)
    resamples = ColumnPermutations.of(x, 4, seed=0)
    z = np.sqrt(299) * (np.corrcoef(x.to_numpy().T) - np.eye(21)) * np.outer(resamples.roots, resamples.roots)
    covariances = np.triu(np.cov(x.to_numpy().T), 1).sum() * 299 / 4
    expected = [(z**2).sum() / 2, abs(covariances), np.linalg.eigvalsh(z)[-1]]
    assert resamples(range(-1, 0))[0, 1:] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("ones", [1, 2, 4])
def test_a_shuffled_column_is_uniform_over_its_allowed_cells(ones):
    allowed, state = np.array([0b10101 << 58, 0b1011], np.uint64), np.array([1, 2, 3, 4], np.uint64) * 2**40 + 99
    drawn = np.empty((6000, 2), np.uint64)
    for out in drawn:
        permute_columns.scatter(out, allowed, 68, 6, ones, state)
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert not (drawn & ~allowed).any()
    assert (np.bitwise_count(drawn).sum(axis=1) == ones).all()
    assert len(counts) == {1: 6, 2: 15, 4: 15}[ones]
    assert stats.chisquare(counts).pvalue > 1e-3


def test_resampling_stops_early_and_never_gives_zero():
    def resamples(numbers):
        return np.array([[number % 10] for number in numbers], float)

    plain = resample(["one"], np.array([5.0]), resamples, draws=999, nanoseconds=1)
    assert (plain.pvalue, plain.n_compared) == (0.5, 50)
    assert resample(["one"], np.array([10.0]), resamples, draws=999, nanoseconds=1).pvalue == 0.001


@pytest.mark.parametrize("method", ["auto", "one-pass", "localization"])
def test_constant_duplicate_and_rare_columns_abort_nothing(method):
    cells = np.zeros((50, 5))
    assert ri.independence_test(cells, method=method, seed=0).pvalue == 1
    cells[:, 1] = cells[:, 3] = np.random.default_rng(0).random(50) < 0.5
    cells[7, 2], cells[:, 4] = 1, np.nan
    result = ri.independence_test(cells, method=method, seed=0)
    assert result.reject
    assert result.witnesses.select(["u", "v", "effect"]).to_pylist() == [{"u": 1, "v": 3, "effect": 1.0}]


def test_dependent_series_are_found():
    noise = nulls.autoregressive(6, 0.8, 2000, seed=0).to_numpy()
    noise[:, 1] = np.where(noise[:, 2] > 0, noise[:, 0], noise[:, 1])
    assert ri.independence_test(ri.Samples.from_numpy(noise, rows="time-series"), seed=0).reject


def test_a_result_prints_and_becomes_one_row():
    result = ri.independence_test(ri.sample(M.chain(3, 1.0), 100, seed=0).replace(labels="abc"), seed=5)
    assert "dependent" in str(result)
    assert result.to_arrow().select(["reject", "seed"]).to_pylist() == [{"reject": True, "seed": 5}]
    assert result.witnesses["u"][0].as_py() in "ab"
    assert not replace(result, alpha=1e-19).reject


def test_a_decisive_bound_spares_dear_resamples():
    model, free = ri.models.chain(200, 0.3), ri.models.empty(200)
    x, y, sites = ri.sample(model, 3000, seed=0), ri.sample(free, 3000, seed=1), np.arange(3000) % 3
    for test, dependent, null in (
        (ri.independence_test, [x], [y]),
        (ri.independence_test, [x.grouped(sites)], [y.grouped(sites)]),
        (ri.identity_test, [x, free], [y, free]),
        (ri.two_sample_test, [x, y], [y, ri.sample(free, 3000, seed=2)]),
    ):
        settled = test(*dependent, seed=0)
        assert (
            settled.pvalue < 1e-12,
            settled.calibration,
            "decisive" in settled.notes[0],
        ) == (True, "bound", True)
        assert test(*null, seed=0).calibration == "exact"
        assert settled.route == ("one-pass" if test is ri.two_sample_test else "bound")
        forced = test(*dependent, method="resampling", resamples=39, seed=0)
        assert (forced.route, len(forced.null_distribution)) == ("resampling", 128 + 39)


def test_no_bound_settles_what_strata_or_time_explain():
    rng, sites = np.random.default_rng(0), np.arange(3000) // 1000
    x = ri.Samples.from_numpy(rng.random((3000, 200)) < 0.2 + 0.3 * sites[:, None], rows="independent")
    slow = (rng.integers(2, size=200) + np.cumsum(rng.random((3000, 200)) < 0.02, axis=0)) % 2
    for data, wrong in (
        (x.grouped(sites), x),
        (ri.as_samples(slow, rows="time-series"), ri.as_samples(slow, rows="independent")),
    ):
        assert ri.independence_test(wrong, seed=0).pvalue < 1e-12
        assert ri.independence_test(data, seed=0).pvalue > 0.01
