import json
import math

import numpy as np
import pytest

import rayising as ri
from benchmarks import levels
from benchmarks.levels import distance as known
from benchmarks.levels.distance import SMALL_GRID, changed, crosstalk, noisy

M = ri.models
QUICK = ("3 spins, far", "4 x 4 grid, crosstalk 0.02", "fitted temperature, noise", "sticky rows, 0.5, at 0")


@pytest.mark.parametrize("cell", [cell for cell in known.CELLS if cell.name.partition(": ")[2] in QUICK], ids=str)
def test_intervals_cover(cell):
    for title, level in levels.measure_claims(cell, 60).items():
        assert level.rates[0] <= 0.05 + 3 * math.sqrt(0.05 / 60), title


def test_the_check_fails_where_repeated_rows_are_called_independent():
    def rows(source, n_samples, seed):
        return known.sticky(source, n_samples, seed, 0.5, "independent")

    assert not any(
        one.passed
        for one in levels.measure_claims(known.cell("", SMALL_GRID, SMALL_GRID, 2000, rows=rows), 10).values()
    )


def test_the_errors_in_the_couplings_and_fields_are_covered():
    source = noisy(SMALL_GRID, 0.08, 0.05)
    found = ri.distance(ri.sample(source, 20_000, seed=0), SMALL_GRID, alpha=0.001)
    for interval, errors in (
        (found.coupling_error, source.edges[2] - SMALL_GRID.edges[2]),
        (found.field_error, source.fields - SMALL_GRID.fields),
    ):
        assert interval.low < np.sqrt(np.mean(errors**2)) < interval.high < 2 * interval.low
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["lacking"] == []


@pytest.mark.parametrize("n_spins", [20, 1300])
def test_a_lacking_coupling_is_counted_and_named_by_label(n_spins):
    model = ri.IsingModel(M.chain(n_spins, 0.3).couplings, labels=[f"s{u}" for u in range(n_spins)])
    source = ri.IsingModel(changed(model, 2, 17, -0.9).couplings, labels=model.labels)
    found = ri.distance(ri.sample(source, 1000, seed=0).subset(np.arange(n_spins)[::-1]), model, alpha=0.001)
    [row] = found.lacking.to_pylist()
    assert {row["u"], row["v"]} == {"s2", "s17"}
    assert row["coupling"] == pytest.approx(-0.9, abs=0.15)
    assert 0 < found.low < ri.symmetric_kl(source, model) < found.high


def test_couplings_too_faint_to_name_are_not_within():
    model = M.chain(20, 0.2)
    source = crosstalk(model, 0.025)
    result = ri.identity_test(
        ri.sample(source, 2000, seed=0), model, tolerance=ri.symmetric_kl(source, model) / 2, seed=0
    )
    assert result.reject
    assert result.within is False


def test_three_verdicts_and_the_rows_that_settle_one():
    source = noisy(SMALL_GRID, 0.05)
    truth = ri.symmetric_kl(source, SMALL_GRID)

    def verdict(n_rows, tolerance):
        return ri.identity_test(ri.sample(source, n_rows, seed=1), SMALL_GRID, tolerance=tolerance, seed=0)

    assert verdict(20_000, truth / 2).conclusion.startswith("farther than")
    assert verdict(20_000, 2 * truth).within
    undecided = verdict(300, 2 * truth)
    assert not undecided.reject
    assert undecided.conclusion == f"undecided: about {undecided.rows_needed:,} rows would settle it"
    assert 300 < undecided.rows_needed < 20_000


def test_a_dead_coupler_is_farther_and_named_alone():
    rows = ri.sample(changed(SMALL_GRID, 5, 6, -0.3), 20_000, seed=0)
    result = ri.identity_test(rows, SMALL_GRID, tolerance=0.01, seed=0)
    assert [(row["u"], row["v"]) for row in result.witnesses.to_pylist() if row["pvalue"] <= 0.05] == [(5, 6)]


def test_a_three_spin_coupling_is_not_within_though_all_pairs_agree():
    rng = np.random.default_rng(0)
    spins = rng.choice([-1, 1], (5000, 12))
    assert ri.identity_test(spins, M.empty(12), tolerance=0.1, seed=0).within
    spins[:, 0] = spins[:, 4] * spins[:, 9] * rng.choice([-1, 1], 5000, p=[0.25, 0.75])
    result = ri.identity_test(spins, M.empty(12), tolerance=0.1, seed=0)
    assert result.reject
    assert result.distance_high is None
    assert "triplets" in result.notes[0]


@pytest.mark.parametrize("fit_temperature", [False, True])
def test_rows_that_are_stuck_in_a_mode_differ_and_are_not_within(fit_temperature):
    model = M.grid((5, 5), 0.9, 0.05)
    stuck = ri.sample(model, 2000, method="glauber", sweeps=100, seed=0)
    assert ri.identity_test(stuck, model, fit_temperature=fit_temperature, method="one-pass", seed=0).reject
    assert not ri.identity_test(stuck, model, fit_temperature=fit_temperature, tolerance=0.3, seed=0).within
    mixed = ri.sample(model, 20_000, seed=0)
    assert ri.identity_test(mixed, model, fit_temperature=fit_temperature, tolerance=0.3, seed=0).within


def test_with_no_sampler_a_quench_is_held_against_annealing_and_nothing_is_within():
    model = M.sherrington_kirkpatrick(40, 3.0, seed=0)
    options = {"budget": 0.02, "seed": 0, "method": "one-pass"}
    quenched = ri.sample(model, 300, method="glauber", sweeps=30, seed=0)
    assert ri.identity_test(quenched, model, **options).reject
    good = ri.sample(model, 320, method="tempering", sweeps=100, seed=0)
    assert ri.identity_test(good, model, **options).conclusion.endswith("modes could not be examined")
    result = ri.identity_test(good, model, tolerance=1000.0, budget=0.02, seed=0)
    assert result.conclusion == "undecided: the weights of the model's modes could not be examined"


def test_threads_do_not_change_the_distance():
    rows = ri.sample(noisy(SMALL_GRID, 0.05), 150_000, seed=0)
    with ri.threads(1):
        alone = ri.distance(rows, SMALL_GRID)
    with ri.threads(3):
        assert ri.distance(rows, SMALL_GRID).to_dict() == alone.to_dict()


@pytest.mark.parametrize("cells", [np.ones((100, 3)), np.tile([1, -1, 1], (100, 1)), np.arange(100)[:, None] % 2])
def test_degenerate_rows_get_limits(cells):
    found = ri.distance(ri.as_samples(cells, rows="independent"), M.chain(cells.shape[1], 0.2))
    assert 0 <= found.low <= found.estimate <= found.high
    assert (found.low > 0.5) == (cells.shape[1] > 1)


@pytest.mark.parametrize("tolerance", [0, -1, math.nan, "small"])
def test_a_tolerance_must_be_positive(tolerance):
    with pytest.raises(ri.InputError, match="tolerance"):
        ri.identity_test(ri.sample(SMALL_GRID, 100, seed=0), SMALL_GRID, tolerance=tolerance)


def test_limits_are_refused_at_once():
    with pytest.raises(ri.Refusal, match="needs 40 rows"):
        ri.distance(ri.sample(SMALL_GRID, 39, seed=0), SMALL_GRID)
    with pytest.raises(ri.InputError, match="too dense"):
        ri.distance(ri.sample(M.empty(400), 10, seed=0), M.curie_weiss(400, 1e-3))


def test_the_commands_and_their_gate(cli, tmp_path):
    data, model = tmp_path / "x.csv", tmp_path / "q.parquet"
    ri.write_samples(rows := ri.sample(noisy(SMALL_GRID, 0.05), 2000, seed=0), data)
    ri.write_model(SMALL_GRID, model)
    status, out, _ = cli("distance", data, "--model", model, "--json")
    assert (status, json.loads(out)["estimate"]) == (0, ri.distance(rows, SMALL_GRID).estimate)
    gate = ["test", "identity", data, "--model", model, "--seed", 0, "--fail-unless-within"]
    assert [cli(*gate, "--tolerance", size)[0] for size in (1, json.loads(out)["estimate"], 1e-4)] == [0, 3, 3]
    assert cli(*gate)[0] == 2


def test_patterns_that_never_occur_are_no_evidence_unless_they_should():
    rare = M.chain(50, 0.2, -1.5)
    for seed in range(5):
        found = ri.distance(ri.sample(rare, 300, seed=seed), rare, alpha=0.01)
        assert found.low == found.coupling_error.low == 0
    stuck = ri.sample(SMALL_GRID, 2000, seed=0).to_numpy()
    stuck[:, 3] = 1
    found = ri.distance(stuck, SMALL_GRID)
    assert (found.low > 0.5, found.high) == (True, math.inf)


def test_a_burst_of_bad_reads_counts_against_within():
    cells = ri.sample(model := M.grid((4, 4), 0.2), 20_000, seed=0).to_numpy()
    assert ri.identity_test(cells, model, tolerance=0.02, seed=0).within
    cells[5000:5200] = np.resize([1, -1, 1, -1, -1, 1, -1, 1], 16)
    assert not ri.identity_test(cells, model, tolerance=0.02, seed=0).within


def test_coin_flips_are_not_within_a_model_at_some_temperature():
    result = ri.identity_test(ri.sample(M.empty(16), 5000, seed=0), SMALL_GRID, tolerance=0.1, fit_temperature=True)
    assert result.conclusion == "undecided: the rows show no trace of the model"


def test_reads_that_are_sorted_by_energy_are_independent_draws():
    cells = ri.sample(SMALL_GRID.scaled(1.3), 1000, seed=0).to_numpy()
    cells = cells[np.argsort(SMALL_GRID.energy(cells))]
    result = ri.identity_test(cells, SMALL_GRID, seed=0)
    assert (result.reject, result.effective_samples) == (True, 1000)
    assert ri.distance(cells, SMALL_GRID).low > 0.1
    assert ri.Monitor(SMALL_GRID, seed=0).update(cells).alarm


def test_one_spin_can_differ():
    assert ri.identity_test(ri.sample(M.empty(1, 0.5), 500, seed=0), M.empty(1), tolerance=0.01, seed=0).reject
