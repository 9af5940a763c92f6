import numpy as np
import pytest

import rayising as ri
from benchmarks import levels
from benchmarks.levels import identity as nulls
from benchmarks.levels.independence import few_slow
from rayising.data.loading import load
from rayising.inference.identity.exchangeable_pairs import swap_tests
from rayising.inference.identity.residuals import Conditionals, Partners
from tests.oracles import frequency_pvalue

M = ri.models
ROUTES = pytest.mark.parametrize("method", ["resampling", "one-pass"])
TORUS = M.grid((4, 4), 0.25, field=0.05, periodic=True)


@pytest.mark.parametrize(
    "cell", [cell for cell in nulls.CELLS if "strong" in cell.name or "cold" in cell.name], ids=str
)
def test_level(cell):
    assert levels.check(cell, 50).passed


def test_the_level_check_fails_on_a_wrong_model():
    cell = levels.Cell("control", ri.identity_test, TORUS, 400, {"model": TORUS.scaled(0.6), "method": "one-pass"})
    assert not levels.check(cell, 5).passed


def test_scores_equal_numpy():
    model = M.erdos_renyi(23, 0.3, 0.7, field=np.linspace(-2, 1, 23), seed=0)
    spins = np.random.default_rng(0).choice([-1, 1], (2113, 23))
    local, (u, v) = spins @ model.couplings + model.fields, np.triu_indices(23, 1)
    mean = np.tanh(0.8 * local)
    pairs = (spins - mean).T @ spins
    found = Conditionals.of(model).scores(ri.Samples.from_numpy(spins), Partners.of(23, u, v), 0.8)
    sums = ((spins - mean) * local).sum(), ((1 - mean**2) * local**2).sum()
    expected = (spins - mean).sum(axis=0), (1 - mean**2).sum(axis=0), [pairs[u, v], pairs[v, u]], *sums
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=5e-3)


def test_a_row_and_its_partner_are_exchangeable_but_not_after_a_one_way_sweep():
    model = M.curie_weiss(3, [0.8, -0.5, 0.6], field=[0.2, 0, -0.3])
    x = ri.sample(model, 200_000, seed=0)

    def asymmetry(legs):
        moved = load(Conditionals.of(model).moved(x, legs, key=1))
        assert frequency_pvalue(moved.to_numpy(), model) > 1e-3
        before, after = ((rows.to_numpy() > 0) @ [1, 2, 4] for rows in (x, moved))
        counts = np.bincount(8 * before + after, minlength=64).reshape(8, 8)
        return ((counts - counts.T) ** 2 / (counts + counts.T + 1e-9)).sum() / 2

    assert asymmetry((1, 1)) < 56.9 < asymmetry((1, 0))  # the 0.1% point at 28 degrees of freedom


def test_swap_statistics_equal_numpy():
    x, y = (ri.sample(TORUS, 20_000, seed=seed) for seed in (0, 1))
    u, v, _ = TORUS.edges
    a, b = x.to_numpy().astype(float), y.to_numpy().astype(float)
    gaps = [(a - b) / 2, (a[:, u] * a[:, v] - b[:, u] * b[:, v]) / 2]
    expected = [(gap.sum(axis=0) ** 2 / (abs(gap).sum(axis=0) + 1)).sum() for gap in gaps]
    (found,) = swap_tests(x, {"global": y}, TORUS, 0, 99, True)
    assert found.observed == pytest.approx([*expected, abs(TORUS.energy(a).mean() - TORUS.energy(b).mean())])
    assert found.null[:, :2].mean(axis=0) == pytest.approx([16, 32], rel=0.2)


@ROUTES
def test_an_extra_edge_is_named_with_its_size(method):
    truth = ri.IsingModel(TORUS.couplings + ri.IsingModel.from_edges(16, [0], [10], -0.2).couplings, TORUS.fields)
    result = ri.identity_test(ri.sample(truth, 4000, seed=0), TORUS, method=method, seed=0)
    assert result.reject
    assert result.witnesses.select(["u", "v", "effect"]).to_pylist()[0] == {
        "u": 0,
        "v": 10,
        "effect": pytest.approx(-0.2, abs=0.06),
    }


@ROUTES
def test_weak_dependence_off_the_edges_is_seen(method):
    rng = np.random.default_rng(0)
    hidden = np.outer(rng.choice([-1, 1], 200), rng.choice([-1, 1], 300))
    cells = rng.random(hidden.shape) < 0.5 + 0.1 * hidden
    assert ri.identity_test(cells, M.empty(300), method=method, seed=0).pvalue < 0.01


def test_a_spread_out_error_has_its_size():
    model = M.chain(400, 0.3)
    truth = M.chain(400, 0.3 + 0.03 * (-1) ** np.arange(399), field=0.03 * (-1) ** (np.arange(400) // 3))
    result = ri.identity_test(ri.sample(truth, 1500, seed=0), model, method="one-pass", seed=0)
    assert result.reject
    assert result.effect_name.startswith("root mean square")
    assert result.effect == pytest.approx(0.03, rel=0.25)


def test_one_slow_spin_among_many_is_allowed_for():
    result = ri.identity_test(few_slow(100, 1, 1000, seed=0), M.empty(100), seed=0)
    assert (result.route, result.reject) == ("design-effect", False)


def test_an_extra_edge_survives_the_screen_among_many_spins():
    model = M.chain(1100, 0.3)
    truth = ri.IsingModel(model.couplings + ri.IsingModel.from_edges(1100, [5], [1090], 0.25).couplings)
    result = ri.identity_test(ri.sample(truth, 2048, seed=0), model, method="one-pass", seed=0)
    assert result.reject
    assert result.witnesses.select("uv").to_pylist() == [{"u": 5, "v": 1090}]


@ROUTES
def test_rows_that_keep_to_one_mode_are_rejected(method):
    model = M.grid((4, 4), 0.9, periodic=True)
    spins = ri.sample(model, 300, seed=0).to_numpy()
    assert ri.identity_test(
        spins * np.where(spins.sum(axis=1) < 0, -1, 1)[:, None], model, method=method, seed=0
    ).reject


@ROUTES
def test_a_temperature_is_fitted_and_forgiven(method):
    x = ri.sample(TORUS, 3000, seed=0)
    assert ri.identity_test(x, TORUS.scaled(4), method=method, seed=0).reject
    result = ri.identity_test(x, TORUS.scaled(4), method=method, fit_temperature=True, seed=0)
    assert result.temperature == pytest.approx(4, rel=0.05)
    options = {"model": TORUS.scaled(4), "method": method, "fit_temperature": True}
    assert levels.check(levels.Cell("hotter", ri.identity_test, TORUS, 500, options), 20).passed
    assert ri.identity_test(x, TORUS.scaled(-1), method=method, fit_temperature=True, seed=0).reject


def test_frozen_rows_have_no_temperature():
    with pytest.raises(ri.Refusal, match="temperature is zero"):
        ri.identity_test(np.ones((50, 16)), TORUS, fit_temperature=True, seed=0)


@ROUTES
def test_a_model_that_cannot_be_sampled_is_tested_all_the_same(method):
    glass = M.sherrington_kirkpatrick(60, 2.0, seed=0)
    result = ri.identity_test(ri.sample(M.empty(60), 100, seed=0), glass, method=method, seed=0)
    assert result.reject


def test_the_synthetic_annealer_data_follow_their_model(real_data):
    x = ri.read_samples(real_data / "annealer/synthetic_output_samples.csv", counts=0)
    matrix = np.loadtxt(real_data / "annealer/synthetic_input_adjacency.csv", delimiter=",")
    fields, couplings = matrix.diagonal(), matrix - np.diag(matrix.diagonal())
    assert ri.identity_test(x, ri.IsingModel(couplings, fields), seed=0).pvalue > 0.01
    assert ri.identity_test(x, ri.IsingModel(-couplings, -fields), seed=0).reject
    couplings[[3, 4], [4, 3]] += 0.02
    moved = ri.identity_test(x, ri.IsingModel(couplings, fields), seed=0)
    assert moved.reject
    assert moved.witnesses.select("uv").to_pylist()[0] == {"u": 4, "v": 5}  # Column 0 holds the counts.


def test_a_model_fitted_to_the_same_rows_is_caught(tmp_path):
    x, other = (ri.sample(M.chain(5, 0.4), 500, seed=seed) for seed in (0, 1))
    ri.write_model(ri.fit(x).model, tmp_path / "fit.parquet")
    fitted = ri.read_model(tmp_path / "fit.parquet")
    with pytest.raises(ri.InputError, match="fitted to these same rows"):
        ri.identity_test(x.take(np.arange(500)[::-1]), fitted, seed=0)
    assert ri.identity_test(other, fitted, seed=0).n_samples == 500
