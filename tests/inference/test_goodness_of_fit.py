"""The goodness-of-fit test: its parts against plain formulas, its level in small, its power, and its limits."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import rayising as ri
from benchmarks import levels
from benchmarks.levels.fitting import law
from benchmarks.levels.goodness_of_fit import CELLS
from rayising.fitting.estimate import RIDGE
from rayising.inference.goodness_of_fit import patterns, regressions, triplets
from rayising.inference.goodness_of_fit.scores import RowScores, Terms, fit_spin, row_scores


def planted(n_samples, *, seed, strength=0.2):
    """A pairwise model of 7 spins with one three-spin term, on spins 1, 3 and 4."""
    states, probabilities = law(7, 0.0, 0.0, 0.15)
    weights = probabilities * np.exp(strength * (2 * states[:, [1, 3, 4]] - 1).prod(axis=1))
    return states[np.random.default_rng(seed).choice(len(states), n_samples, p=weights / weights.sum())]


def cell(name):
    return next(cell for cell in CELLS if cell.name == f"fit: {name}")


def test_the_regression_and_its_scores_match_firths_on_plain_rows(monkeypatch):
    monkeypatch.setattr(regressions, "_TOLERANCE", 1e-7)
    cells = planted(400, seed=0).astype(float)
    design = np.column_stack([cells[:, 1:], np.ones(400)])
    ridge = np.diag([RIDGE] * 6 + [0])

    def information(probabilities):
        return (design.T * probabilities * (1 - probabilities)) @ design + ridge

    def loss(coefficients):
        log_odds = design @ coefficients
        penalty = coefficients @ ridge @ coefficients - np.linalg.slogdet(information(expit(log_odds)))[1]
        return (np.logaddexp(0, log_odds) - cells[:, 0] * log_odds).sum() + penalty / 2

    fitted = expit(design @ minimize(loss, np.zeros(7)).x)
    data = ri.Samples.from_numpy(cells)
    table = patterns.Table.of(data, None, 0)
    assert expit(design @ regressions.regress(table, 0)[0].coefficients) == pytest.approx(fitted, abs=1e-5)

    products = np.column_stack([cells[:, v] * cells[:, w] for v, w in combinations(range(1, 7), 2)])
    roots = np.sqrt(fitted * (1 - fitted))[:, None]
    variances = np.linalg.lstsq(roots * design, roots * products)[1]
    terms = Terms(np.ones((7, 1)), all_triplets=True)
    exact, rough = (fit_spin(table, terms._replace(all_triplets=kept), 0) for kept in (True, False))
    (fit,) = regressions.regress(table, 0)[1]
    scores = RowScores(*row_scores(fit, terms, exact.projection)[1][:, 1:])
    np.testing.assert_allclose(scores.expected, variances, rtol=0.01)
    np.testing.assert_allclose(exact.triplet_z, scores.total / np.sqrt(variances), atol=0.1)
    np.testing.assert_allclose(rough.triplet_z, exact.triplet_z, atol=0.1)


@pytest.mark.parametrize("rows", ["independent", "time-series"])
@pytest.mark.parametrize("table_cells", [0, 2**21], ids=["rows", "table"])
def test_chunks_of_rows_or_of_a_table_give_the_answer_of_held_patterns(rows, table_cells, monkeypatch):
    data = ri.as_samples(planted(3000, seed=1, strength=0.05), rows=rows, strata=np.arange(3000) % 2)
    held = ri.fit_test(data, seed=0)
    limits = {"MOST_SORTED_ROWS": 0, "MOST_TABLE_CELLS": table_cells, "HELD_CELLS": 0, "CHUNK_CELLS": 1}
    for name, limit in limits.items():
        monkeypatch.setattr(patterns, name, limit)
    chunked = ri.fit_test(data, seed=0)
    for found, expected in zip(chunked.components.to_pylist(), held.components.to_pylist(), strict=True):
        assert found["statistic"] == pytest.approx(expected["statistic"], abs=0.15)
    assert chunked.effect == pytest.approx(held.effect, abs=1e-3)


def test_triplets_keep_their_places():
    for u in range(6):
        found = [triplets.spins_of(place) for place in triplets.places_of(u, 6)]
        assert found == [sorted([u, *pair]) for pair in combinations(np.delete(range(6), u), 2)]


@pytest.mark.parametrize(
    "name", ["5 spins, rare items", "8 spins, skip logic", "8 spins, 3 strata", "5 spins, undeclared AR(0.9)"]
)
def test_true_nulls_are_rejected_no_more_than_alpha(name):
    assert levels.check(cell(name), 60).passed


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("8 spins, 3 strata", {"strata": None, "rows": "independent"}),
        ("5 spins, undeclared AR(0.9)", {"rows": "independent"}),
    ],
)
def test_the_level_check_catches_a_test_that_ignores_the_design(name, spoil):
    def naive(data, **options):
        return ri.fit_test(data.replace(**spoil), **options)

    assert not levels.measure(replace(cell(name), test=naive, n_samples=6000), 20).passed


def test_a_three_spin_interaction_is_found_and_named():
    results = [ri.fit_test(planted(1000, seed=seed), seed=seed) for seed in range(20)]
    assert sum(result.reject and result.triplets[0]["spins"] == [1, 3, 4] for result in results) >= 17
    assert results[0].calibration == "approximate"
    assert "1 - 3 - 4" in str(results[0])
    assert ri.fit_test(planted(50_000, seed=0), seed=0).effect == pytest.approx(0.2, abs=0.02)


def test_it_is_found_through_missing_cells_and_repeated_rows():
    cells = planted(3000, seed=0).astype(float)
    cells[np.random.default_rng(0).random(cells.shape) < 0.1] = np.nan
    result = ri.fit_test(np.repeat(cells, 3, axis=0), seed=0)
    assert (result.reject, result.triplets[0]["spins"]) == (True, [1, 3, 4])
    assert 2000 < result.effective_samples < 5000


def test_a_hidden_common_input_is_named():
    rng = np.random.default_rng(0)
    result = ri.fit_test(0.55 * rng.normal(size=(3000, 1)) + 0.835 * rng.normal(size=(3000, 25)) > 1.2, seed=0)
    assert result.pvalue < 1e-4
    assert result.notes[0].startswith("The collective activity fails")


def test_constant_and_duplicate_columns_are_left_out():
    cells = planted(300, seed=0, strength=0)
    wider = ri.fit_test(np.column_stack([cells, cells[:, 0], np.ones(300)]), seed=1)
    assert wider.components == ri.fit_test(cells, seed=1).components
    assert [note.split(": ")[1] for note in wider.notes] == ["8.", "7 = 0."]


@pytest.mark.parametrize(
    ("shape", "reading", "reason"),
    [
        ((30, 8), {}, "8 spins need 32"),
        ((100, 4), {"strata": np.arange(100) // 2}, "no stratum has 8 rows"),
        ((100, 4), {"subjects": np.zeros(100)}, "one subject"),
    ],
)
def test_too_few_rows_get_p_1_and_the_reason(shape, reading, reason):
    result = ri.fit_test(ri.Samples.from_numpy(np.random.default_rng(0).random(shape) < 0.5, **reading), seed=0)
    assert result.pvalue == 1
    assert result.conclusion.startswith("too few")
    assert reason in " ".join(result.notes)


@pytest.mark.parametrize(("shape", "message"), [((900, 201), "at most 200 spins"), ((100, 2), "at least 3 spins")])
def test_data_past_its_limits_are_refused(shape, message):
    with pytest.raises(ri.InputError, match=message):
        ri.fit_test(np.random.default_rng(0).random(shape) < 0.5)


def test_the_commands_fit_and_test(cli, tmp_path):
    np.savetxt(path := tmp_path / "x.csv", planted(3000, seed=0), "%d", ",", header=",".join("abcdefg"), comments="")
    status, out, _ = cli("fit", path, "-o", tmp_path / "model.parquet", "--form", "0/1", "--json")
    assert (status, json.loads(out)["method"]) == (0, "exact")
    assert ri.read_model(tmp_path / "model.parquet") == ri.fit(ri.read_samples(path)).model
    assert "L1" in cli("fit", path, "--gamma", 0.5)[1]
    status, out, _ = cli("test", "fit", path, "--seed", 0, "--json", "--fail-on-reject")
    assert (status, json.loads(out)["details"]["triplets"][0]["spins"]) == (3, ["b", "d", "e"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lsat_is_dependent_but_pairwise(real_data):
    cells = pytest.importorskip("rdata").read_rda(real_data / "psych" / "LSAT.rda")["LSAT"].to_numpy(float)
    assert ri.independence_test(cells, seed=0).reject
    assert ri.fit_test(cells, seed=0).pvalue > 0.2
    np.testing.assert_allclose(
        ri.fit(cells, prior=np.inf).model.fields, [1.1738, 0.2326, -0.1804, 0.4092, 0.8239], atol=1e-4
    )
