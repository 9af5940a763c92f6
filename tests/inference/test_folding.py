"""The routes of large data, on tables that are small: the limits that tell the two apart are lowered."""

from dataclasses import dataclass

import numpy as np
import pytest

import rayising as ri
from rayising.data import ranges, rereadable
from rayising.data.loading import load
from rayising.data.sorting import by_strata, in_order_of
from rayising.data.views import View
from rayising.inference.independence import permutation
from rayising.inference.two_sample.chunks import _spread
from rayising.inference.two_sample.selection import find_selection
from rayising.kernels.bits.packing import unpack
from rayising.kernels.resampling.dealing import dealt_rows, random_cells
from rayising.scan import tiles
from rayising.scan.strata import pooled_tables
from rayising.scan.tiles import Tile
from rayising.stats.order import memory

MODEL = ri.models.chain(5, 0.3, field=0.2)
N_ROWS = 5003
STRIP = 512


def make_large(monkeypatch):
    monkeypatch.setattr(ranges, "SMALL_BYTES", 0)
    monkeypatch.setattr(ranges, "MAX_STRIP_ROWS", STRIP)
    monkeypatch.setattr(rereadable, "LOAD_BYTES", 0)
    monkeypatch.setattr(tiles, "SHALLOW", 0)
    monkeypatch.setattr(memory, "_READ_BITS", 0)
    monkeypatch.setattr(permutation, "MAX_PERMUTED_SPINS", 0)


@pytest.fixture
def large(monkeypatch, tmp_path):
    make_large(monkeypatch)
    monkeypatch.setenv("RAYISING_SPOOL", str(tmp_path))


@dataclass(frozen=True, eq=False)
class InStrips(View):
    def block(self, spins, samples):
        assert len(samples) <= 2 * STRIP + 128
        return self.source.block(spins, samples)


def table(kind, seed):
    rng = np.random.default_rng(seed)
    cells = ri.sample(MODEL, N_ROWS, seed=seed).to_numpy().astype(float)
    if "missing" in kind:
        cells[rng.random(cells.shape) < 0.1 + 0.1 * seed] = np.nan
    if "gated" in kind and seed:
        cells[cells[:, 0] < 0, 3:] = np.nan
    strata = rng.choice(40, N_ROWS, p=[0.3, 0.32] + [0.01] * 38) if "strata" in kind else None
    return ri.Samples.from_numpy(cells, rows="time-series" if "series" in kind else "independent", strata=strata)


TESTS = {
    "independence": lambda x, y: ri.independence_test(x, method="one-pass", seed=0),
    "identity": lambda x, y: ri.identity_test(x, MODEL, method="one-pass", seed=0),
    "two-sample": lambda x, y: ri.two_sample_test(x, y, method="one-pass", seed=0),
    "learn dependence": lambda x, y: ri.independence_test(x, method="learn-then-test", seed=0),
    "learn departure": lambda x, y: ri.identity_test(x, MODEL, method="learn-then-test", seed=0),
}


@pytest.mark.parametrize("kind", ["plain", "series", "missing", "gated", "strata", "series, missing, strata"])
@pytest.mark.parametrize("name", TESTS)
def test_memory_files_and_streams_agree_strip_by_strip(name, kind, large, tmp_path):
    groups = [table(kind, seed) for seed in (0, 1)]
    answer = TESTS[name](*groups)
    assert answer.reject == ("dependence" in name)
    for seed, group in enumerate(groups):
        ri.write_samples(group, tmp_path / f"{seed}.parquet")
    files = [InStrips(ri.open_samples(tmp_path / f"{seed}.parquet")) for seed in (0, 1)]
    assert TESTS[name](*files).to_dict() == answer.to_dict()
    if kind == "plain":
        streams = [ri.stream(MODEL, N_ROWS, seed=seed) for seed in (0, 1)]
        assert TESTS[name](*streams).to_dict() == answer.to_dict()


@pytest.mark.parametrize("kind", ["strata", "missing, strata"])
def test_sums_over_strata_are_those_of_one_block(kind, monkeypatch):
    data = table(kind, 0)
    sizes = np.array([[900, 1500], [100, 3], [200, 250], [1000, 1050]])

    def sums(source):
        pooled = np.broadcast_arrays(*pooled_tables(Tile(source, range(2), range(2, 5)), source.strata))
        return np.append(pooled, find_selection(source, sizes).scores)

    expected = sums(data)
    make_large(monkeypatch)
    np.testing.assert_allclose(sums(InStrips(data)), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("n_strata", [2, 300])
def test_rows_are_sorted_by_stratum_or_put_in_any_order(n_strata, large):
    rng = np.random.default_rng(0)
    data = table("missing", 0).replace(strata=rng.integers(n_strata, size=N_ROWS))
    assert load(by_strata(InStrips(data))) == data.take(np.argsort(data.strata, kind="stable"))
    rows = rng.permutation(N_ROWS)[:-70]
    assert np.array_equal(load(in_order_of(InStrips(data), rows)).to_numpy(), data.to_numpy()[rows])


def test_hands_are_dealt_as_a_shuffle_of_all_rows_would_deal_them():
    rng = np.random.default_rng(0)
    lengths, quotas = np.array([3, 5, 4]), np.array([2, 2, 8])
    tables = np.array([_spread(lengths, quotas, rng) for _ in range(3000)])
    assert (tables.sum(axis=1) == quotas).all()
    assert (tables.sum(axis=2) == lengths).all()
    means = np.outer(lengths, quotas) / 12
    np.testing.assert_allclose(tables.mean(axis=0), means, atol=0.05)
    np.testing.assert_allclose(tables.var(axis=0), means * np.outer(12 - lengths, 12 - quotas) / 132, rtol=0.1)
    pieces = np.array([[0, 0, 5], [1, 2, 1], [0, 2, 5]])
    deals, counts = np.unique([dealt_rows(pieces, 6, 0, number) for number in range(1200)], axis=0, return_counts=True)
    assert (np.sort(deals) == [-1, -1, 0, 1, 2, 5]).all()
    np.testing.assert_allclose(counts, [200] * 6, atol=50)


def test_random_cells_have_their_rates_in_any_block():
    rates = np.array([[0.0, 0.3, 1.0], [0.75, 0.01, 0.5]])
    whole = random_cells(rates, np.array([9001, 20_000, 30_000]), 7, 0, 0)
    found = [part.mean(axis=0) for part in np.split(unpack(whole, 30_000), [9001, 20_000])]
    np.testing.assert_allclose(np.transpose(found), rates, atol=0.015)
    assert np.array_equal(random_cells(rates[1:, :2].copy(), np.array([41, 640]), 7, 1, 140), whole[1:, 140:150])


def test_sorted_rows_keep_the_level_and_the_power(large):
    def by_sum(model, seed):
        data = ri.sample(model, 4096, seed=seed)
        return data.take(np.argsort(data.to_numpy().sum(axis=1), kind="stable"))

    free = ri.models.empty(5)
    tests = {name: TESTS[name] for name in ("two-sample", "identity")}
    for test in tests.values():
        pvalues = [
            test(by_sum(MODEL, seed), by_sum(MODEL, 100 + seed)).components["pvalue"][0].as_py() for seed in range(15)
        ]
        assert 0.03 < np.median(pvalues) < 0.6
        assert test(by_sum(free, 0), by_sum(MODEL, 1)).reject
    assert not any(TESTS["learn dependence"](by_sum(free, seed), None).reject for seed in range(3))


def test_resampling_refuses_a_large_file_before_reading_it(monkeypatch):
    monkeypatch.setattr(ranges, "SMALL_BYTES", 0)
    monkeypatch.setattr(rereadable, "HELD_BYTES", 0)
    unreadable = InStrips(table("plain", 0))
    for test, second in ((ri.independence_test, []), (ri.identity_test, [MODEL]), (ri.two_sample_test, [unreadable])):
        with pytest.raises(ri.InputError, match="holds its data in memory"):
            test(unreadable, *second, method="resampling")
