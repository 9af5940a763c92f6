"""A small form of the level check, and wrong tests that it must catch."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels import check
from benchmarks.levels.graphs import CELLS
from rayising.inference.graph import cycles
from rayising.theory.graph_sizes import threshold


def cell_named(name):
    (cell,) = (cell for cell in CELLS if cell.name == name)
    return cell


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_level(cell):
    assert check(cell, 60).passed


def test_the_papers_rule_fails_the_check():
    def papers_rule(data, alpha, seed):
        weakest = ri.connectivity_test(data, method="screening").statistic
        reject = weakest > math.tanh(0.3) - threshold(data.n_spins, data.n_samples, alpha)
        return SimpleNamespace(pvalue=float(not reject))

    assert not check(replace(cell_named("connectivity auto: two dense blocks, k=40"), test=papers_rule), 10).passed


def test_a_cycle_test_that_skips_the_third_spins_fails_the_check(monkeypatch):
    def marginal(data, pairs, *_):
        return np.array(pairs.score)

    monkeypatch.setattr(cycles, "hopeful_scores", lambda *given: np.tile(marginal(*given), (2, 1)))
    monkeypatch.setattr(cycles, "full_scores", marginal)
    assert not check(cell_named("cycle auto: cold path, k=100"), 10).passed


@pytest.mark.parametrize(
    ("test", "model", "options"),
    [
        ("connectivity", ri.models.chain(10, 0.3), {"method": "screening", "min_coupling": 0.3}),
        (
            "cycle",
            ri.models.chain(8, 0.5, periodic=True),
            {"method": "screening", "min_coupling": 0.5, "max_coupling": 0.5},
        ),
    ],
)
def test_power_at_the_planned_size(test, model, options):
    planned, run = ri.sample_size(test, n_spins=model.n_spins, **options), getattr(ri, f"{test}_test")
    assert ri.power(run, model, n_samples=planned, replicates=100, seed=0, **options)["power"][0].as_py() >= 0.8
    for k in (planned - 1, planned):
        assert run(ri.sample(model, k, seed=0), **options).power_guaranteed == (k == planned)
