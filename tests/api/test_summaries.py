"""Correlations and moments within strata, and the energy of data in any form."""

import numpy as np
import pandas as pd
import pytest

import rayising as ri


def two_sites(n_spins, missing):
    """Spins that are independent at each site, and strongly correlated when the sites are pooled."""
    rng = np.random.default_rng(0)
    sites = rng.choice(["north", "south"], 2000)
    cells = rng.random((2000, n_spins)) < np.where(sites == "north", 0.95, 0.05)[:, None]
    return np.where(rng.random(cells.shape) < missing, np.nan, cells), sites


def partial_correlation(cells, sites, u, v):
    frame = pd.DataFrame({"u": cells[:, u], "v": cells[:, v], "site": sites}).dropna()
    centred = frame[["u", "v"]] - frame.groupby("site").transform("mean")
    return centred["u"].corr(centred["v"])


@pytest.mark.parametrize(("n_spins", "missing"), [(5, 0), (5, 0.2), (1100, 0), (1100, 0.2)])
def test_correlations_are_given_the_stratum(n_spins, missing):
    cells, sites = two_sites(n_spins, missing)
    assert ri.correlations(cells, top=1)["correlation"][0].as_py() > 0.75
    data = ri.Samples.from_numpy(cells, strata=sites)
    found = ri.correlations(data, top=10).to_pylist()
    assert found == ri.correlations(data).slice(0, 10).to_pylist()
    assert abs(found[0]["correlation"]) < 0.2
    for pair in found:
        assert pair["correlation"] == pytest.approx(partial_correlation(cells, sites, pair["u"], pair["v"]))


def test_each_stratum_has_its_own_moments():
    cells, sites = two_sites(3, 0.1)
    table = ri.moments(ri.Samples.from_numpy(cells, strata=sites)).to_pandas()
    assert list(table["stratum"].unique()) == ["north", "south"]
    for site, rows in table.groupby("stratum"):
        assert np.allclose(rows["moment"], ri.moments(cells[sites == site])["moment"])


def test_energy_takes_what_the_tests_take():
    model = ri.IsingModel([[0, 0.5, 0], [0.5, 0, -1], [0, -1, 0]], [0.1, 0.2, 0.3], labels="abc")
    spins = np.array([[1, 1, -1], [-1, -1, -1], [1, -1, 1]])
    expected = [-1.5, 1.1, -0.7]
    frame = pd.DataFrame(np.where(spins > 0, "yes", "no"), columns=list("abc"))[["c", "a", "b"]]
    for data in (spins, spins > 0, (spins > 0).astype(int).tolist(), ri.as_samples(spins), frame):
        assert model.energy(data) == pytest.approx(expected)
    assert model.energy([0, 0, 0]) == pytest.approx(1.1)
    assert np.array_equal(model.energy(ri.stream(model, 700, seed=0)), model.energy(ri.sample(model, 700, seed=0)))
    assert np.isnan(model.energy([[1, 1, np.nan], [1, 0, 1]])).tolist() == [True, False]
    with pytest.raises(ri.InputError, match="holds"):
        model.energy([[0, 1, 2], [1, 0, 3]])
