"""Memory is found where it is, sorted tables are recognised, and a file is read once."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels import _series as series
from benchmarks.levels import independence as nulls
from rayising.data.views import View
from rayising.stats.order.memory import has_memory
from rayising.stats.order.sorting import is_sorted
from rayising.stats.order.thinning import thinned_rows

M = ri.models
table = ri.Samples.from_numpy


def signs_at_random(rng):
    """Each row is followed by itself or by its opposite, so only products remember."""
    return np.repeat(rng.random((300, 1100)) < 0.5, 2, axis=0) ^ (rng.random((600, 1)) < 0.5)


MEMORIES = {
    "long weak drift": lambda rng: nulls.drifting(8, 0.02, 100_000, seed=0, waves=2),
    "one slow spin among 3,000": lambda rng: nulls.few_slow(3000, 1, 1000, seed=0),
    "cluster flips": lambda rng: table(series.cluster_flips(M.grid((8, 8), 0.44, periodic=True), rng, 500)[0]),
    "products alone": lambda rng: table(signs_at_random(rng)),
    "alternating spins": lambda rng: table(series.autoregressive(-0.8, rng, 1000, 10).cells > 0),
    "interleaved chains": lambda rng: table(series.autoregressive(0.8, rng, 250, 40).cells.reshape(1000, 10) > 0),
    "ten repeated rows": lambda rng: table(np.repeat(rng.random((990, 1000)) < 0.5, 1 + (np.arange(990) % 99 == 0), 0)),
}


@pytest.mark.parametrize("name", MEMORIES)
def test_memory_is_found(name):
    assert has_memory(MEMORIES[name](np.random.default_rng(0)), seed=0)


@pytest.mark.parametrize("model", [M.curie_weiss(10, 0.3), M.chain(30, 0.3, -1.5), M.empty(100)], ids=str)
def test_dependent_or_rare_columns_are_seldom_taken_for_memory(model):
    assert np.mean([has_memory(ri.sample(model, 300, seed=seed), seed) for seed in range(200)]) < 0.15


def test_strata_that_differ_are_not_memory():
    tables = [nulls.stratified(10, 3, 600, seed=seed) for seed in range(100)]
    assert np.mean([has_memory(each, 0) for each in tables]) < 0.15
    assert all(has_memory(each.replace(strata=None), 0) for each in tables[:2])


def test_only_a_table_that_starts_over_counts_as_sorted():
    cells = nulls.columns(np.full(4, 0.5), 300, seed=0, missing=0.2).to_numpy()
    for keys in (cells.T, -cells.T[::-1], cells.T % 3):
        assert is_sorted(table(np.where(cells, cells, np.nan)[np.lexsort(keys)]))
    assert not is_sorted(table(np.arange(100)[:, None] > [30, 70]))
    assert not is_sorted(nulls.half_rate(1000, seed=0))


@pytest.mark.parametrize("n_spins", [4, 6, 10])
def test_an_expanded_frequency_table_is_recognised_in_any_order(n_spins):
    rng = np.random.default_rng(0)
    rows = ri.sample(M.chain(n_spins, 0.3), 1000, seed=0).to_numpy()
    patterns, counts = np.unique(rows, axis=0, return_counts=True)
    for order in (rng.permutation(len(counts)), np.argsort(-counts)):
        result = ri.independence_test(np.repeat(patterns[order], counts[order], axis=0), seed=0)
        assert result.pvalue == ri.independence_test(table(rows, rows="independent"), seed=0).pvalue
        assert result.effective_samples == 1000


def test_repeated_rows_are_no_frequency_table():
    rng = np.random.default_rng(0)
    rows = rng.random((200, 30)) < 0.4
    assert not is_sorted(table(np.repeat(rows, rng.integers(1, 7, 200), axis=0)))
    assert not is_sorted(table(np.repeat(rows[np.lexsort(rows.T)], 2, axis=0)))


def test_thinning_leaves_one_row_of_each_run_at_most():
    rng = np.random.default_rng(0)
    assert np.diff(thinned_rows(table(np.repeat(rng.random((500, 10)) < 0.5, 4, axis=0)), 0)).min() >= 4
    assert thinned_rows(table(np.arange(1000)[:, None] > rng.integers(1000, size=10)), 0) is None


@dataclass(frozen=True, eq=False)
class Metered(View):
    cells: list = field(default_factory=list)

    def block(self, spins, samples):
        self.cells.append(len(spins) * len(samples))
        return self.source.block(spins, samples)


def test_the_search_for_memory_reads_each_cell_once():
    metered = Metered(ri.sample(M.empty(1100), 140_000, seed=0))
    has_memory(metered, 0)
    assert sum(metered.cells) == 1100 * 140_000
