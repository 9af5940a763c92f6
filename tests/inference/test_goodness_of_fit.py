"""The fit test: its statistics by enumeration, its power, and its refusals."""

import json
from itertools import combinations

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels.fitting import law
from rayising.fitting.estimate import RIDGE
from rayising.fitting.exact import firth_counts, model_terms, state_counts
from rayising.kernels.regression import likelihood


def planted(n_samples, *, seed, strength=0.2):
    """A pairwise model of 7 spins with one three-spin term, on spins 1, 3 and 4."""
    states, probabilities = law(7, 0.0, 0.0, 0.15)
    weights = probabilities * np.exp(strength * (2 * states[:, [1, 3, 4]] - 1).prod(axis=1))
    return states[np.random.default_rng(seed).choice(len(states), n_samples, p=weights / weights.sum())]


def test_the_statistics_match_enumeration():
    table, terms = state_counts(ri.Samples.from_numpy(planted(400, seed=0))), model_terms(7)
    triplets = np.array([sum(1 << u for u in spins) for spins in combinations(range(7), 3)])
    parameters, gaps, out = np.zeros(len(terms)), np.empty((2, len(triplets))), np.empty(3)
    assert likelihood.misfit(table, terms, triplets, 1e-9, parameters, gaps, out)
    states = np.arange(128)
    pairs, threes = ((states[:, None] & sets == sets).astype(float) for sets in (terms, triplets))
    fitted = np.exp(pairs @ parameters)
    fitted *= 400 / fitted.sum()
    np.testing.assert_allclose(fitted @ pairs, table @ pairs, atol=0.5)
    np.testing.assert_allclose(gaps[0], (table - fitted) @ threes, atol=1e-8)
    design, roots = np.column_stack([np.ones(128), pairs]), np.sqrt(fitted)[:, None]
    np.testing.assert_allclose(gaps[1], np.linalg.lstsq(roots * design, roots * threes)[1], rtol=1e-6)
    seen, expected = (np.bincount(np.bitwise_count(states), counts) for counts in (table, fitted))
    assert out[2] == pytest.approx(2 * sum(o * np.log(o / e) for o, e in zip(seen, expected, strict=True) if o))
    information = (design.T * fitted) @ design + np.diag([0, *[RIDGE] * len(terms)])
    leverage = fitted * (design @ np.linalg.inv(information) * design).sum(axis=1)
    np.testing.assert_allclose(firth_counts(table, terms, fitted / 400), table + leverage / 2, atol=1e-8)


def test_a_three_spin_interaction_is_found_and_named():
    results = [ri.fit_test(planted(1000, seed=seed), seed=seed, resamples=99) for seed in range(20)]
    assert sum(result.reject and result.triplets[0]["spins"] == [1, 3, 4] for result in results) >= 17
    assert results[0].calibration == "approximate"
    assert "1 - 3 - 4" in str(results[0])
    assert results[0].triplets[0]["effect"] > 0


def test_constant_and_duplicate_columns_are_left_out():
    cells = planted(300, seed=0, strength=0)
    wider = ri.fit_test(np.column_stack([cells, cells[:, 0], np.ones(300)]), seed=1)
    assert wider.components == ri.fit_test(cells, seed=1).components
    assert [note.split(": ")[1] for note in wider.notes] == ["8.", "7 = 0."]


@pytest.mark.parametrize(
    ("shape", "reading", "options", "message"),
    [
        ((5000, 13), {}, {}, "at most 12 spins"),
        ((100, 2), {}, {}, "at least 3 spins"),
        ((50, 8), {}, {}, "needs 72 complete rows"),
        ((100, 4), {"strata": np.arange(100) % 2}, {}, "have strata"),
        ((100, 4), {}, {"resamples": 19}, "cannot give"),
    ],
)
def test_data_past_its_limits_are_refused(shape, reading, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.fit_test(ri.Samples.from_numpy(np.random.default_rng(0).random(shape) < 0.5, **reading), **options)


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
