"""Counts, correlations and moments against numpy, at sizes that fall between the kernels' blocks."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from rayising.kernels.bits.packing import pack, row_sums
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.tails.hypergeometric import familywise, neg_log_p
from rayising.scan import tiles
from rayising.scan.margins import Scannable
from rayising.scan.strongest import Strongest

SHAPES = [(2, 3), (5, 63), (65, 65), (129, 257), (200, 1000), (1030, 70), (7, 16385), (170, 20001), (170, 66_000)]


def cells(n, k, missing=0.0):
    rng = np.random.default_rng([n, k])
    values = (rng.random((k, n)) < rng.uniform(0.02, 0.98, n)).astype(float)
    values[rng.random((k, n)) < missing] = np.nan
    return values


def pairwise_correlations(values):
    seen = np.isfinite(values).astype(float)
    x = np.nan_to_num(values)
    both = x.T @ x
    a = x.T @ seen
    k = seen.T @ seen
    with np.errstate(invalid="ignore"):
        return (k * both - a * a.T) / np.sqrt(a * (k - a) * a.T * (k - a.T))


@pytest.mark.parametrize(("n", "k"), SHAPES)
def test_overlaps_equal_numpy(n, k):
    x = cells(n, k)
    y = cells(n // 2 + 1, k)
    x[:, 0] = y[:, 0] = 1  # the fullest counters
    left = ri.Samples.from_numpy(x)
    right = ri.Samples.from_numpy(y)
    np.testing.assert_array_equal(tiles.overlaps(left.bits, right.bits), x.T @ y)
    np.testing.assert_array_equal(np.triu(tiles.overlaps(left.bits, left.bits, upper=True)), np.triu(x.T @ x))
    np.testing.assert_array_equal(row_sums(left.bits, k), x.sum(axis=1))


@pytest.mark.parametrize(("n", "k"), SHAPES)
def test_taken_samples_equal_numpy(n, k):
    x = np.vstack([cells(n, k), np.zeros(n)]) > 0
    rng = np.random.default_rng(k)
    for index in (rng.permutation(k), rng.integers(-1, k, 2 * k + 1), np.arange(k // 2, k), np.array([-1]), [k - 1]):
        np.testing.assert_array_equal(take_samples(pack(x[:-1]), np.asarray(index)), pack(x[index]))


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize(("n", "k"), SHAPES)
def test_correlations_equal_numpy(n, k, missing):
    values = cells(n, k, missing)
    expected = pairwise_correlations(values)
    sizes = np.sort(abs(expected[np.triu_indices(n, 1)]))
    sizes = sizes[np.isfinite(sizes)][::-1]
    for options, wanted in (({}, sizes), ({"top": 7}, sizes[:7]), ({"above": 0.0123}, sizes[sizes > 0.0123])):
        u, v, found = (
            column.to_numpy() for column in ri.correlations(ri.Samples.from_numpy(values), **options).columns
        )
        np.testing.assert_allclose(abs(found), wanted, atol=1e-12)
        np.testing.assert_allclose(found, expected[u, v], atol=1e-12)


def test_ties_go_to_the_smaller_pair():
    duplicates = np.tile(cells(1, 50), (1, 2100))
    assert ri.correlations(duplicates, top=3).select("uv").to_pydict() == {"u": [0, 0, 0], "v": [1, 2, 3]}


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize(("n", "k"), [(5, 63), (1030, 70), (7, 16385)])
def test_moments_equal_numpy(n, k, missing):
    x = ri.Samples.from_numpy(cells(n, k, missing))
    spins = np.column_stack([x.to_numpy(), np.ones(k)])
    expected = (spins.T @ spins) / (abs(spins).T @ abs(spins))
    for pairs, n_pairs in ((None, n * (n - 1) // 2), ([(3, 1), (0, 4)], 2)):
        table = ri.moments(x, pairs)
        assert len(table) == n + n_pairs
        np.testing.assert_allclose(table["moment"], expected[table["u"], table["v"].fill_null(n)], atol=1e-12)


@pytest.mark.parametrize(("n", "k", "missing"), [(40, 30, 0), (140, 300, 0), (30, 17000, 0), (40, 100, 0.3)])
def test_the_screen_loses_no_significant_pair(n, k, missing):
    values = cells(n, k, missing)
    seen = np.isfinite(values).astype(int)
    x = np.nan_to_num(values).astype(int)
    u, v = np.triu_indices(n, 1)
    both = (x.T @ x)[u, v]
    a = (x.T @ seen)[u, v]
    b = (x.T @ seen)[v, u]
    total = (seen.T @ seen)[u, v]
    law = stats.hypergeom(total, a, b)
    expected = np.sort(-np.log(2 * np.minimum(law.cdf(both), law.sf(both - 1))))[::-1][:20]
    pairs, _ = Strongest.result(tiles.scan(ri.Samples.from_numpy(values), Strongest(20, exact=True)))
    np.testing.assert_allclose(pairs.score, expected, rtol=1e-7)


@pytest.mark.parametrize("rare", [True, False])
def test_fused_and_tabled_sums_agree_with_numpy(rare):
    values = cells(150, 90) if rare else np.random.default_rng(0).integers(2, size=(90, 150)).astype(float)
    data = Scannable(ri.Samples.from_numpy(values))
    k = len(values)
    weights = data.margins.weights
    upper = np.triu_indices(150, 1)
    squares = np.nansum((np.outer(weights, weights) * k * (pairwise_correlations(values) ** 2 - 1 / (k - 1)))[upper])
    reducer = Strongest(1, weights=weights)
    for summary in (data.scan(reducer), reducer.reduce(tiles.whole_tile(data.source))):
        sums = Strongest.result(summary)[1]
        assert sums.squares == pytest.approx(squares)
        assert sums.deviations == pytest.approx((k - 1) * np.cov(values.T)[upper].sum())


def test_familywise_is_the_sum_of_exact_null_probabilities():
    k = 25
    margins = np.array([1, 2, 7, 12])
    repeats = np.array([3, 1, 2, 2])
    levels = np.array([1e-4, 0.01, 0.3])
    every = np.repeat(margins, repeats)
    expected = np.zeros(3)
    for a, b in every[np.transpose(np.triu_indices(len(every), 1))]:
        for both in range(a + 1):
            expected += stats.hypergeom.pmf(both, k, a, b) * (np.exp(-neg_log_p(both, a, b, k)) <= levels)
    np.testing.assert_allclose(familywise(levels, margins, repeats, k, 10**6), np.maximum(expected, levels))
    np.testing.assert_allclose(familywise(levels, margins, repeats, k, 0), 28 * levels)


def test_too_many_pairs_are_refused_at_once():
    wide = ri.Samples(np.zeros((20_000, 1), np.uint64), 8)
    for call in (ri.correlations, ri.moments):
        with pytest.raises(ri.InputError, match="past the limit"):
            call(wide)


def test_threads_count_their_tiles_at_the_same_time(monkeypatch):
    meeting = threading.Barrier(2, timeout=30)
    count = tiles.count_tables
    monkeypatch.setattr(tiles, "count_tables", lambda *blocks: (meeting.wait(), count(*blocks))[1])
    x = ri.Samples.from_numpy(cells(5, 63))
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: tiles.Tile(x, range(5), range(5)).tables, range(2))
    np.testing.assert_array_equal(one.both, other.both)
