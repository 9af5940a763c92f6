"""Fits of more rows than are held. The limits are lowered to show it."""

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels._tall import as_if_tall
from rayising.fitting import precision

RING = ri.models.chain(6, 0.4, periodic=True, field=-0.2)


def with_missing_cells(data):
    cells = data.to_numpy().astype(float)
    cells[:, 1] = np.where((cells[:, 0] > 0) & (np.arange(len(cells)) % 3 == 0), np.nan, cells[:, 1])
    return ri.Samples.from_numpy(cells, rows="independent")


@pytest.mark.parametrize("spoil", [lambda data: data, with_missing_cells], ids=["complete", "missing"])
def test_the_exact_fit_and_the_likelihood_count_the_same_in_strips(spoil, tmp_path):
    data = spoil(ri.sample(RING, 5000, seed=0))
    held = ri.fit(data)
    ri.write_samples(data, tmp_path / "ring.parquet")
    with as_if_tall():
        file = ri.open_samples(tmp_path / "ring.parquet")
        folded = ri.fit(file)
        assert ri.log_likelihood(held.model, file) == pytest.approx(held.log_likelihood / 5000)
    assert (folded.model.couplings != held.model.couplings).nnz == 0
    assert folded.model.info["fitted_to"] == held.model.info["fitted_to"]


@pytest.mark.parametrize("spoil", [lambda data: data, with_missing_cells], ids=["complete", "missing"])
def test_moment_matching_aims_at_all_rows_and_not_at_those_it_holds(spoil, monkeypatch):
    data = spoil(ri.sample(RING, 100_000, seed=0))
    exact = ri.fit(data).model.couplings.toarray()
    monkeypatch.setattr(precision, "MOST_ROWS", 1000)
    found = ri.fit(data, method="moment-matching")
    of_held_rows = ri.fit(precision.matched_rows(data, 0)).model.couplings.toarray()
    assert np.linalg.norm(found.model.couplings.toarray() - exact) < np.linalg.norm(of_held_rows - exact) / 3
    assert any("1,000 rows" in note for note in found.notes)


def test_strata_keep_their_fields_when_few_of_their_rows_are_held(monkeypatch):
    models = [ri.IsingModel(RING.couplings, np.full(6, field)) for field in (-0.4, 0.3)]
    cells = np.vstack(
        [ri.sample(model, size, seed=0).to_numpy() for model, size in zip(models, (60_000, 20_001), strict=True)]
    )
    monkeypatch.setattr(precision, "MOST_ROWS", 4000)
    found = ri.fit(ri.as_samples(cells, strata=np.arange(len(cells)) >= 60_000, rows="independent"))
    assert abs(found.model.couplings - RING.couplings).max() < 0.03
    assert [fields.mean() for fields in found.stratum_fields.values()] == pytest.approx([-0.4, 0.3], abs=0.03)
