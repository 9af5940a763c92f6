"""The identity test on incomplete rows: the draw of the missing cells, and the test that follows it."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare

import rayising as ri
from rayising.data.views import View
from rayising.inference.identity.imputation import imputed


def random_model(n_spins, density, scale, seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0, scale, (n_spins, n_spins)) * (rng.random((n_spins, n_spins)) < density), 1)
    return ri.IsingModel(upper + upper.T, rng.normal(0, 0.3, n_spins))


def skipping(cells):
    """The follow-up items are asked only if item 0 or item 1 is yes."""
    cells = cells.astype(float)
    cells[(cells[:, :2] < 0).all(axis=1), 2:] = np.nan
    return ri.as_samples(cells, rows="independent")


@pytest.mark.parametrize(
    ("model", "exact"),
    [
        (ri.models.chain(17, 1.5), True),
        (random_model(9, 1.0, 0.6, seed=0), True),
        (random_model(17, 0.17, 0.8, seed=1), True),
        (random_model(16, 1.0, 0.1, seed=2), True),
        (ri.IsingModel(0.3 * (1 - np.eye(16)), np.linspace(-0.1, 0.15, 16)), False),
    ],
    ids=["leaves", "enumerated", "leaves and cycles", "from the past", "annealed"],
)
def test_missing_cells_follow_the_conditional_law(model, exact):
    n_rows = 20_000 if exact else 2000
    n_missing = model.n_spins - 2
    cells = np.full((n_rows, model.n_spins), np.nan)
    cells[:, :2] = [1, -1]
    filled = imputed(ri.as_samples(cells), model, seed=0)
    drawn = filled.data.to_numpy()
    assert filled.exact == exact
    assert (drawn[:, :2] == [1, -1]).all()
    states = np.array([(1, -1, *state) for state in product((-1, 1), repeat=n_missing)])
    weights = np.exp(((states @ model.couplings.toarray()) * states).sum(axis=1) / 2 + states @ model.fields)
    expected = n_rows * weights / weights.sum()
    seen = np.bincount((drawn[:, 2:] > 0) @ 2 ** np.arange(n_missing)[::-1], minlength=len(states))
    order = np.argsort(expected)
    _, bins = np.unique(np.cumsum(expected[order]) // (n_rows / 37.3), return_inverse=True)
    assert chisquare(np.bincount(bins, seen[order]), np.bincount(bins, expected[order])).pvalue > 0.001


def test_a_lazy_source_is_filled_like_samples_in_memory():
    model = random_model(8, 0.5, 0.5, seed=0)
    data = skipping(ri.sample(model, 1000, seed=0).to_numpy())
    block = imputed(View(data), model, seed=3).data.block(range(2, 7), range(512, 1000))
    assert np.array_equal(block.bits, imputed(data, model, seed=3).data.bits[2:7, 8:])


@pytest.mark.parametrize("method", ["resampling", "one-pass", "localization", "learn-then-test", "forest"])
def test_skip_logic_keeps_the_right_model_and_rejects_a_wrong_one(method):
    model = ri.models.chain(8, 0.4)
    tables = [skipping(ri.sample(model, 1000, seed=seed).to_numpy()) for seed in range(20)]
    options = {"method": method, "resamples": 99}
    assert sum(ri.identity_test(x, model, seed=seed, **options).reject for seed, x in enumerate(tables)) <= 4
    assert ri.identity_test(tables[0].complete(), model, seed=0, **options).reject
    assert ri.identity_test(tables[0], ri.models.chain(8, 0.1), seed=0, **options).reject


def test_the_temperature_and_its_error_allow_for_missing_cells():
    rng = np.random.default_rng(0)
    scores = []
    for seed in range(40):
        cells = ri.sample(ri.models.chain(12, 0.6), 400, seed=seed).to_numpy()
        x = ri.as_samples(np.where(rng.random(cells.shape) < 0.5, np.nan, cells), rows="independent")
        found = ri.identity_test(x, ri.models.chain(12, 1.0), fit_temperature=True, resamples=39, seed=seed).details
        scores.append((found["inverse_temperature"] - 0.6) / found["inverse_temperature_error"])
    assert abs(np.mean(scores)) < 0.5
    assert 0.65 < np.std(scores) < 1.35


def test_an_unproved_draw_is_marked_approximate():
    model = ri.IsingModel(0.3 * (1 - np.eye(16)))
    cells = ri.sample(model, 100, seed=0).to_numpy().astype(float)
    cells[:10, 1:] = np.nan
    result = ri.identity_test(ri.as_samples(cells, rows="independent"), model, resamples=99, seed=0)
    assert result.calibration == "approximate"
    assert any("In 10 rows" in note for note in result.notes)
