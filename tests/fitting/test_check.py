"""The check of a fit: its table by enumeration, and what becomes of a model that fails."""

from dataclasses import replace

import numpy as np
import pytest

import rayising as ri
from rayising.fitting import draws as fresh
from rayising.fitting import exact
from rayising.fitting.check import check_fit
from rayising.fitting.estimate import RIDGE, Estimate
from tests.fitting.test_estimators import draws
from tests.fitting.test_moment_matching import curie_weiss
from tests.oracles import enumerate_model


def moment(row, cells, probabilities):
    sums = cells.sum(axis=1)
    if row["kind"] == "rate":
        return probabilities @ cells[:, row["u"]]
    if row["kind"] == "sum":
        return probabilities @ (sums == row["count"])
    if row["kind"] == "variance of the sum":
        return probabilities @ (sums - probabilities @ sums) ** 2
    spins = [row[end] for end in "uvw" if row[end] is not None]
    return probabilities @ (cells - probabilities @ cells)[:, spins].prod(axis=1)


def test_the_table_holds_the_moments_of_the_data_and_of_the_model():
    cells = draws(5, 333)[1] > 0
    found = ri.fit(cells, method="l1")
    states, probabilities = enumerate_model(found.model)
    rows = found.check.to_pylist()
    assert [row["kind"] for row in rows].count("triplet") == 10
    for row in rows:
        assert row["data"] == pytest.approx(moment(row, cells, np.full(333, 1 / 333)), abs=1e-12)
        assert row["model"] == pytest.approx(moment(row, states > 0, probabilities), abs=0.5 * row["se"])
        assert row["z"] == pytest.approx((row["data"] - row["model"]) / row["se"])
    rate = cells[:, 0].mean()
    assert rows[0]["se"] == pytest.approx(np.sqrt(rate * (1 - rate) / 333), rel=0.03)


def test_a_phase_that_the_data_never_show_is_found():
    """Glauber chains from the data would stay among the rare ones for ever, and agree with them."""
    data = ri.Samples.from_numpy(np.random.default_rng(0).random((500, 30)) < 0.003)
    u, v = np.triu_indices(30, 1)
    assert check_fit(Estimate((u, v, np.full(435, 0.3)), np.full((1, 30), -5.9), 0, 0), data, 0).failure is None
    assert "rates" in check_fit(Estimate((u, v, np.full(435, 0.45)), np.full((1, 30), -5.9), 0, 0), data, 0).failure


@pytest.mark.parametrize("name", ["model.csv", "model.parquet"])
def test_a_named_fit_that_fails_says_so_first_and_in_its_file(tmp_path, name):
    found = ri.fit(curie_weiss(24, 300), method="l1")
    assert str(found).startswith("FAILED ITS CHECK, as its pair moments are off by")
    ri.write_model(found.model, tmp_path / name)
    model = ri.read_model(tmp_path / name)
    assert model.info["fit"]["failure"] == found.failure
    notes = ri.identity_test(curie_weiss(24, 200, seed=1), model, seed=0).notes
    assert "is an estimate" in notes[0]
    assert "does not reproduce" in notes[1]


def test_a_default_fit_that_fails_raises(monkeypatch):
    spins = draws(5, 2000)[1]
    right = exact.exact_fit(ri.Samples.from_numpy(spins), RIDGE)
    monkeypatch.setattr(exact, "exact_fit", lambda *_: replace(right, thresholds=right.thresholds + 0.3))
    with pytest.raises(ri.InputError, match=r"its rates are off.*method='exact'"):
        ri.fit(spins)
    assert "rates" in ri.fit(spins, method="exact").failure


def test_a_model_that_cannot_be_drawn_from_fails(monkeypatch):
    monkeypatch.setattr(fresh, "BUDGET", 1e-9)
    found = ri.fit(curie_weiss(40, 300), method="pseudo-likelihood")
    assert found.failure.startswith("it cannot be drawn from")
    assert found.check.num_rows == 0
    assert "FAILED" in str(found)


def test_dependent_rows_widen_the_standard_errors():
    spins = draws(5, 500)[1]
    once, four_times = ri.fit(spins), ri.fit(np.repeat(spins, 4, axis=0))
    assert 350 < four_times.effective_samples < 650
    assert four_times.check["se"][0].as_py() == pytest.approx(once.check["se"][0].as_py(), rel=0.2)


@pytest.mark.parametrize("n_spins", [1, 6])
def test_the_figure_shows_the_table(n_spins, tmp_path):
    found = ri.fit(draws(n_spins, 300)[1])
    figure = ri.plot(found)
    figure.savefig(tmp_path / "fit.png")
    rates = [[row["data"], row["model"]] for row in found.check.to_pylist() if row["kind"] == "rate"]
    assert figure.axes[0].collections[0].get_offsets().tolist() == rates
    assert "passed its check" in figure.get_suptitle()
