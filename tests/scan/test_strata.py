"""Pairs within strata, against tables that are counted and convolved one by one."""

import math
from functools import reduce
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom

import rayising as ri
from benchmarks.levels.strata import confounded
from rayising.kernels.pairs.within_strata import row_variances
from rayising.kernels.tails.pooled import tables_neg_log_p
from rayising.scan import strata as within
from rayising.scan.tiles import Tile, scan


def tables(data, u, v, given=None):
    spins = data.to_numpy()
    cells = (
        data.strata if given is None else np.where(spins[:, given] == 0, -1, 2 * data.strata + (spins[:, given] > 0))
    )
    seen = (spins[:, u] != 0) & (spins[:, v] != 0) & (cells >= 0)
    for cell in np.unique(cells[seen]):
        left, right = spins[seen & (cells == cell)][:, [u, v]].T > 0
        yield (left & right).sum(), left.sum(), right.sum(), len(left)


def exact(found):
    """The deviation of the summed overlap, its variance, and twice its tail."""
    law = reduce(np.convolve, (hypergeom.pmf(np.arange(k + 1), k, a, b) for _, a, b, k in found))
    total = sum(table[0] for table in found)
    mean = law @ np.arange(len(law))
    tail = law[total:].sum() if total >= mean else law[: total + 1].sum()
    return total - mean, law @ (np.arange(len(law)) - mean) ** 2, min(1.0, 2 * tail)


def sorted_rows(data):
    return within.SortedRows.of(data.block(range(data.n_spins), range(data.n_samples)), data.strata)


@pytest.fixture(params=[0.0, 0.3], ids=["complete", "missing cells"])
def data(request):
    return confounded(5, [1, 63, 2, 130, 64, 7], 267, seed=0, missing=request.param)


@pytest.mark.parametrize("given", [None, 4])
def test_named_pairs_match_the_convolved_tables(data, given):
    rows = sorted_rows(data)
    for u, v in combinations(range(4), 2):
        spins = (u, v) if given is None else (u, v, given)
        pooled, _ = rows.pooled(*spins)
        found = pooled.deviation[0], pooled.variance[0], math.exp(-rows.neg_log_ps(*spins)[0])
        assert found == pytest.approx(exact(list(tables(data, u, v, given))))


@pytest.mark.parametrize("both", [0, 40, 75, 110, 130, 150])
def test_far_tails_are_exact_or_on_the_safe_side(both):
    found = [(both, 150, 160, 320), (3, 3, 4, 9), (0, 0, 5, 6)]
    truth = -math.log(exact(found)[2])
    score = tables_neg_log_p(np.array(found))
    assert score == pytest.approx(truth, abs=1e-4) if truth < 45 else 45 < score <= truth


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_a_tile_matches_its_named_pairs(missing, monkeypatch):
    monkeypatch.setattr(within, "_STRATA_AT_ONCE", 4)
    data = confounded(400, [1, 63, 2, 130, 64, 7], 267, seed=1, missing=missing)
    tile = within.pooled_tables(Tile(data, range(70), range(100, 400)), data.strata)
    named, _ = sorted_rows(data).pooled(np.arange(70)[:, None], np.arange(100, 400))
    for ours, theirs in zip(tile, named, strict=True):
        np.testing.assert_allclose(np.broadcast_to(ours, (70, 300)).ravel(), theirs, atol=1e-9)


def test_the_screen_sees_each_pair_once():
    data = confounded(1100, [20], 40, seed=2)
    pooled, _ = sorted_rows(data).pooled(*np.triu_indices(1100, 1))
    sums = within.PooledSums(*scan(data, within.ScreenWithinStrata(5))["sums"])
    squares = ((pooled.deviation**2 - pooled.variance) / (pooled.variance + 0.5)).sum()
    assert (sums.squares, sums.deviations, sums.variance) == pytest.approx(
        (squares, pooled.deviation.sum(), pooled.variance.sum())
    )


def test_row_variances_count_observed_cells(data):
    order = np.argsort(data.strata, kind="stable")
    spins = data.to_numpy()[order]
    same = data.strata[order] == data.strata[order, None]
    rates = same @ (spins > 0).astype(float) / np.maximum(same @ abs(spins).astype(float), 1)
    cells = rates * (1 - rates) * abs(spins)
    rows = sorted_rows(data)
    expected = [cells.sum(axis=1), cells @ (1 / (1 + cells.sum(axis=0)))]
    np.testing.assert_allclose(row_variances(rows.bits, rows.observed, rows.ends), expected, atol=1e-12)


@pytest.mark.parametrize("method", ["auto", "one-pass", "localization"])
def test_one_pair_is_found_among_more_spins_than_resampling_takes(method):
    data = confounded(4200, [60], 180, seed=3)
    spins = data.to_numpy()
    spins[:, 4100] = spins[:, 7] = np.random.default_rng(0).choice([-1, 1], 180)
    result = ri.independence_test(ri.as_samples(spins, strata=data.strata, rows="independent"), method=method, seed=0)
    blamed = [(pair["u"], pair["v"]) for pair in result.witnesses.to_pylist() if pair["pvalue"] <= 0.05]
    assert (result.reject, blamed) == (True, [(7, 4100)])
