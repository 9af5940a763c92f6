"""The tests on rows that depend on each other: their level, their power, and what they say."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import rayising as ri
from benchmarks import levels
from benchmarks.levels import _series as series
from benchmarks.levels import dependent_rows, subjects

M = ri.models
AR = partial(series.autoregressive, 0.8)
QUICK = [
    *(cell for cell in dependent_rows.CELLS if cell.name.endswith(("undeclared: AR(0.9)", "undeclared: random walks"))),
    *(cell for cell in subjects.CELLS if cell.name.endswith(": 8 subjects")),
]


def declared_independent(null, k, *, seed):
    drawn = null(k, seed=seed)
    if isinstance(drawn, ri.Samples):
        return drawn.replace(rows="independent")
    return [group.replace(rows="independent") for group in drawn]


@pytest.mark.parametrize("cell", QUICK, ids=str)
def test_level(cell):
    assert levels.check(cell, 40).passed


@pytest.mark.parametrize("cell", QUICK[:4], ids=str)
def test_the_level_check_fails_when_such_rows_are_called_independent(cell):
    assert not levels.measure(replace(cell, null=partial(declared_independent, cell.null)), 40).passed


def chain_series(rate, lengths, seed, k=4000):
    return series.chains(AR, rate, lengths, np.random.default_rng(seed), k)[0]


@pytest.mark.parametrize("rows", [None, "time-series"])
def test_real_departures_are_found_in_a_series(rows):
    x, y, ring = (
        ri.as_samples(cells, rows=rows)
        for cells in (
            chain_series(0.4, [4], 0),
            chain_series(0.55, [4], 1),
            series.cluster_flips(M.chain(4, 0.5, periodic=True), np.random.default_rng(0), 4000)[0],
        )
    )
    results = [
        ri.independence_test(x, seed=0),
        ri.identity_test(x, series.chain_model(0.55, 4), seed=0),
        ri.two_sample_test(x, y, seed=0),
        ri.connectivity_test(x, seed=0),
        ri.cycle_test(ring, seed=0),
    ]
    for result in results:
        assert (result.reject, result.route, result.calibration) == (True, "design-effect", "approximate")
        assert result.effective_samples < 0.9 * result.n_samples
    assert results[2].differs == ["means"]


def test_dependence_is_found_under_drift():
    rng = np.random.default_rng(0)
    cells = 3 * series.random_walks(rng, 2000, 6).cells
    cells[:, :2] += 3 * rng.normal(size=(2000, 1))
    result = ri.independence_test(ri.as_samples(cells > 0, rows="time-series"), seed=0)
    blamed = [(row["u"], row["v"]) for row in result.witnesses.to_pylist() if row["pvalue"] <= 0.05]
    assert blamed == [(0, 1)]


def test_the_note_gives_the_pvalue_for_independent_rows_and_a_hint_that_selects_it(cli, tmp_path):
    data = chain_series(0.4, [1] * 6, 0, k=1000)
    result = ri.independence_test(data, seed=0)
    hint = result.notes[0].partition("use ")[2].removesuffix(".")
    plain = ri.independence_test(eval(hint, {"as_samples": ri.as_samples, "data": data}), seed=0)
    assert (result.conclusion, plain.conclusion) == ("undecided, unless the rows are independent", "dependent")
    assert f"would give p = {plain.pvalue:.3g}" in result.notes[0]
    ri.write_samples(data, path := tmp_path / "x.csv")
    hint = cli("test", "independence", path, "--seed", 0)[1].partition("use ")[2].splitlines()[0].removesuffix(".")
    assert f"p = {plain.pvalue:.3g}" in cli("test", "independence", path, "--seed", 0, *hint.split())[1]


@pytest.mark.parametrize("n_subjects", [1, 3])
@pytest.mark.parametrize("method", ["auto", "forest"])
def test_too_few_subjects_give_a_pvalue_of_one_and_the_reason(n_subjects, method):
    x = ri.sample(M.chain(4, 1.0), 600, seed=0).replace(subjects=np.arange(600) % n_subjects)
    results = [ri.independence_test(x, method=method), ri.identity_test(x, M.empty(4), method=method)]
    if method == "auto":
        results += [
            ri.two_sample_test(x, ri.sample(M.empty(4), 600, seed=0)),
            ri.connectivity_test(x),
            ri.cycle_test(x),
        ]
    for result in results:
        assert (result.pvalue, result.conclusion) == (1, "too few effective rows to tell")
        assert "More subjects" in result.notes[0]


def test_eight_chains_are_enough_to_reject_a_wrong_model():
    x = ri.sample(M.chain(6, 0.5), 4000, seed=0).replace(subjects=np.arange(4000) // 500)
    assert ri.identity_test(x, M.chain(6, 0.2), seed=0).reject
    assert not ri.identity_test(x, M.chain(6, 0.5), seed=0).reject


def test_a_paired_test_sees_a_change_of_coupling():
    people = np.arange(5000)
    before, after = (ri.sample(M.chain(2, size), 5000, seed=seed) for seed, size in enumerate((0.1, 0.6)))
    result = ri.two_sample_test(before.replace(subjects=people), after.replace(subjects=people[::-1]), seed=0)
    assert (result.pvalue < 1e-6, result.differs) == (True, ["dependence"])


def test_pairing_finds_a_change_that_separate_groups_hide():
    rng = np.random.default_rng(0)
    before = rng.random((600, 5)) < 0.5
    after = before ^ (rng.random((600, 5)) < 0.01)
    after[::10, 0] = True
    assert not ri.two_sample_test(before, after, seed=0).reject
    paired = ri.two_sample_test(*(ri.as_samples(wave, subjects=np.arange(600)) for wave in (before, after)), seed=0)
    assert (paired.differs, paired.witnesses["u"][0].as_py()) == (["means"], 0)


@pytest.mark.parametrize("rows", [None, "time-series", "independent"])
def test_the_errors_of_moments_cover(rows):
    truth = np.array(ri.moments(series.chain_model(0.4, 4))["moment"])
    tables = [ri.moments(ri.as_samples(chain_series(0.4, [4], seed, 2000), rows=rows)) for seed in range(100)]
    covered = np.mean([abs(np.array(each["moment"]) - truth) <= 1.96 * np.array(each["error"]) for each in tables])
    assert covered < 0.7 if rows == "independent" else 0.93 <= covered <= 0.99


@pytest.mark.parametrize("strata", [np.arange(2000) % 400, np.maximum(np.arange(2000) - 299, 0)], ids=["small", "lone"])
def test_small_strata_keep_their_power_in_a_series(strata):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(2000, 4)) + rng.normal(size=(2000, 1)) > 0
    assert ri.independence_test(ri.as_samples(cells, strata=strata, rows="time-series"), seed=0).reject


def test_the_column_that_a_file_is_sorted_by_hides_no_other():
    cells = np.random.default_rng(0).random((5000, 10)) < [0.5, 0.7, *[0.5] * 8]
    result = ri.identity_test(cells[np.argsort(cells[:, 0], kind="stable")], M.empty(10), seed=0)
    assert (result.route, result.reject, result.witnesses["u"][0].as_py()) == ("design-effect", True, 1)


def test_a_stuck_spin_in_a_series_is_named_and_not_blamed():
    cells = np.random.default_rng(0).random((1000, 5)) < [0, *[0.5] * 4]
    result = ri.identity_test(ri.as_samples(cells, rows="time-series"), M.empty(5), seed=0)
    assert not result.reject
    assert "hardly change" in result.notes[0]
    assert ri.identity_test(cells, M.empty(5), seed=0).reject


def test_tables_with_nothing_to_vary_get_an_answer():
    cells = np.random.default_rng(0).random((100, 2)) < [0, 0.5]
    people = ri.as_samples(cells, subjects=np.arange(100))
    assert ri.independence_test(ri.as_samples(cells, rows="time-series"), seed=0).pvalue == 1
    assert ri.two_sample_test(people, people, seed=0).pvalue == 1
