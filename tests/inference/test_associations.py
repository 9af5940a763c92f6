"""The list of dependent pairs, against scipy."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from rayising.inference.associations import run
from rayising.inference.associations.attainable import Attainable


def table_of(spins, u, v):
    return np.array([[np.sum((spins[:, u] == a) & (spins[:, v] == b)) for b in (1, -1)] for a in (1, -1)])


def fisher(table):
    return min(1, 2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater")))


@pytest.mark.parametrize("share_missing", [0, 0.1])
@pytest.mark.parametrize("chance_pairs", [2**16, 0.01])
def test_it_is_fishers_test_with_benjamini_and_hochberg(share_missing, chance_pairs, monkeypatch):
    monkeypatch.setattr(run, "_CHANCE_PAIRS", chance_pairs)
    cells = ri.sample(ri.models.chain(12, 0.35), 400, seed=0).to_numpy().astype(float)
    cells[np.random.default_rng(0).random(cells.shape) < share_missing] = np.nan
    tables = {pair: table_of(cells, *pair) for pair in combinations(range(12), 2)}
    adjusted = dict(zip(tables, stats.false_discovery_control([*map(fisher, tables.values())]), strict=True))
    found = ri.associations(ri.as_samples(cells, rows="independent")).to_pylist()
    assert len(found) == sum(value <= 0.05 for value in adjusted.values()) > 11
    assert [row["pvalue"] for row in found] == sorted(row["pvalue"] for row in found)
    for row in found:
        table = tables[row["u"], row["v"]]
        assert [row[name] for name in ("both", "only_u", "only_v", "neither")] == table.ravel().tolist()
        assert row["odds_ratio"] == pytest.approx(stats.fisher_exact(table).statistic)
        assert row["adjusted"] == pytest.approx(adjusted[row["u"], row["v"]])


def test_within_strata_it_is_a_little_more_cautious_than_the_exact_conditional_test():
    parts = [ri.sample(ri.models.matching(4, 0.45, field), 150, seed=0).to_numpy() for field in (-0.7, 0.0, 0.4)]
    data = ri.as_samples(np.vstack(parts), strata=np.repeat([2, 0, 1], 150), rows="independent")
    assert ri.associations(data.replace(strata=None)).num_rows == 6
    found = ri.associations(data, error="fwer").to_pylist()
    assert {(row["u"], row["v"]) for row in found} == {(0, 1), (2, 3)}
    correlations = {(row["u"], row["v"]): row["correlation"] for row in ri.correlations(data).to_pylist()}
    for row in found:
        tables = np.array([table_of(part, row["u"], row["v"]) for part in parts])
        law = np.ones(1)
        for table in tables:
            law = np.convolve(law, stats.hypergeom.pmf(np.arange(151), 150, table[0].sum(), table[:, 0].sum()))
        exact = stats.norm.isf(law[row["both"] :].sum())
        assert 0.9 * exact < stats.norm.isf(row["pvalue"] / 2) <= exact
        assert row["odds_ratio"] == pytest.approx(
            tables[:, 0, 0] @ tables[:, 1, 1] / (tables[:, 0, 1] @ tables[:, 1, 0])
        )
        assert row["correlation"] == pytest.approx(correlations[row["u"], row["v"]])


@pytest.mark.parametrize("strata", [None, np.arange(500) % 2])
def test_columns_with_a_single_event_cost_nothing_and_are_not_listed(strata):
    common = ri.sample(ri.models.matching(4, 0.3), 500, seed=1).to_numpy() > 0
    single = np.eye(500, dtype=bool)[:, np.arange(600) // 2]
    alone, among = (
        ri.associations(ri.as_samples(cells, strata=strata, rows="independent"), error="fwer")
        for cells in (common, np.hstack([common, single]))
    )
    assert alone.num_rows == 2
    assert among.to_pylist() == alone.to_pylist()


def test_the_count_of_attainable_pairs_is_that_of_their_most_extreme_tables():
    counts = [0, 1, 1, 2, 3, 7, 20, 38]
    data = ri.as_samples(np.arange(40)[:, None] < counts, rows="independent")
    least = [
        min(fisher([[both, a - both], [b - both, 40 - a - b + both]]) for both in (max(0, a + b - 40), min(a, b)))
        for a, b in combinations(counts, 2)
    ]
    for level in (1e-4, 3e-3, 0.06, 0.4):
        assert Attainable.of(data).n_tests(np.array([level]))[0] == max(1, sum(value <= level for value in least))
