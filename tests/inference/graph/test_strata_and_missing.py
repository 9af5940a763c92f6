"""Connectivity and cycles within strata, and where other spins decide which cells are missing."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels import check
from benchmarks.levels.graphs import SKIP_LOGIC, skipping
from benchmarks.levels.strata import CELLS, PATH, confounded, with_own_fields
from rayising.inference.graph.drivers import Drivers
from rayising.inference.graph.missing import MissingCells
from rayising.inference.graph.pairs import sorted_rows
from rayising.inference.graph.separators import full_scores
from rayising.scan.edges import Edges

RING = ri.models.chain(6, 0.5, periodic=True)


def edges(result):
    return {(pair["u"], pair["v"]) for pair in result.witnesses.to_pylist()}


def ring_edges(n_spins):
    return {(u, u + 1) for u in range(n_spins - 1)} | {(0, n_spins - 1)}


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_level_within_strata(cell):
    assert check(cell, 40).passed


@pytest.mark.parametrize("test", [ri.connectivity_test, ri.cycle_test])
def test_strata_that_are_pooled_pass_for_edges(test):
    data = confounded(5, [100], 5000, seed=0)
    assert not test(data).reject
    assert test(data.replace(strata=None)).reject


@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_a_ring_is_found_within_strata(missing):
    data = with_own_fields(RING, 30, 1500, seed=0, missing=missing)
    assert ri.connectivity_test(data).reject
    assert ri.cycle_test(data).reject
    assert edges(ri.cycle_test(data)) == ring_edges(6)


def test_a_ring_that_spans_tiles_is_found_within_strata():
    data = ri.sample(ri.models.chain(1100, 0.6, periodic=True), 600, seed=0).grouped(np.arange(600) % 3)
    assert ri.connectivity_test(data).reject
    assert edges(ri.cycle_test(data)) == ring_edges(1100)


def test_the_full_search_finds_the_least_score_over_all_third_spins():
    data = with_own_fields(PATH, 5, 400, seed=1, missing=0.1)
    u, v = np.array(list(combinations(range(5), 2))).T
    rows = sorted_rows(data)
    least = [rows.neg_log_ps(*pair, np.delete(np.arange(5), pair)).min() for pair in zip(u, v, strict=True)]
    assert full_scores(data, Edges(u, v, np.zeros(10)), np.inf, data.strata) == pytest.approx(least)


@pytest.mark.parametrize(
    ("chance", "drivers"),
    [
        (lambda x: 0.3, set()),
        (lambda x: x[3] < 0, {3}),
        (lambda x: (x[0] < 0) & (x[4] < 0), {0, 4}),
        (lambda x: x[2] != x[5], {2, 5}),
    ],
)
def test_the_drivers_of_a_mask_are_found(chance, drivers):
    assert Drivers(skipping(RING, [1], chance, 2000, seed=0)).of(1) == (drivers, True)


@pytest.mark.parametrize("name", ["either neighbour is yes", "either end is yes", "either group says yes"])
def test_skip_logic_invents_edges_unless_it_is_allowed_for(name, monkeypatch):
    (cell,) = (cell for cell in SKIP_LOGIC if name in cell.name)
    monkeypatch.setattr(MissingCells, "lowered", lambda self, u, v, thirds, score, *_: score)
    assert not check(cell, 10).passed


@pytest.mark.parametrize("chance", [lambda x: (x[0] < 0) & (x[3] < 0), lambda x: 0.6 * (x[0] < 0)])
def test_a_ring_is_found_under_skip_logic(chance):
    data = skipping(RING, [1], chance, 3000, seed=0)
    cycle = ri.cycle_test(data)
    assert (cycle.reject, cycle.calibration, edges(cycle)) == (True, "approximate", ring_edges(6))
    assert "depends on other columns (for 1: 0" in cycle.notes[0]
    assert ri.connectivity_test(data).reject


def test_a_few_missing_cells_hide_no_edge_whatever_drives_them():
    data = skipping(RING, [3], lambda x: 0.06 * (x[0] < 0) * (x[1] < 0) + 0.02 * (x[0] < 0), 20_000, seed=0)
    assert Drivers(data).of(3).spins == {0, 1}
    assert ri.cycle_test(data).reject


def test_a_column_that_is_never_observed_hides_no_cycle():
    cells = np.insert(ri.sample(RING, 1000, seed=0).to_numpy().astype(float), 0, np.nan, axis=1)
    result = ri.cycle_test(ri.Samples.from_numpy(cells, rows="independent"))
    assert (result.reject, edges(result)) == (True, {(u + 1, v + 1) for u, v in ring_edges(6)})
    assert "no observed cell were left out: 0." in result.notes[0]


def test_the_spanning_tree_goes_round_an_edge_that_selection_hides():
    ring = ri.IsingModel.from_edges(5, [0, 1, 2, 3, 0], [1, 2, 3, 4, 4], [0.6, 0.6, 0.6, 0.6, 0.3])
    result = ri.connectivity_test(skipping(ring, [0], lambda x: x[1] != x[3], 3000, seed=0))
    assert (result.reject, edges(result)) == (True, ring_edges(5) - {(0, 1)})


@pytest.mark.parametrize(
    "test", [ri.connectivity_test, ri.cycle_test, partial(ri.independence_test, method="one-pass")]
)
def test_odd_little_tables_get_a_p_value(test):
    rng = np.random.default_rng(0)
    for _ in range(100):
        shape = rng.integers(1, 80), rng.integers(3, 7)
        cells = (rng.random((shape[0], 1)) < rng.choice([0, 0.1, 0.5], shape[1])).astype(float)
        cells[rng.random(shape) < rng.choice([0, 0.5, 1], shape[1]) * cells[:, :1]] = np.nan
        strata = rng.integers(rng.choice([1, 3, 100]), size=shape[0])
        assert 0 < test(ri.Samples.from_numpy(cells, strata=strata, rows="independent")).pvalue <= 1
