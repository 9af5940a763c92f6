"""What commit ec34eee wrote still opens whole, and the examples in its manual still run.

The two folders beside this file are never edited. In ec34eee/, expected.npz holds the numbers that the files stand for.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rayising as ri
from rayising.studies.runner import run_job
from tests.examples import run_examples

FILES = Path(__file__).parent / "ec34eee"
DOCS = Path(__file__).parent / "ec34eee-docs"
EXPECTED = dict(np.load(FILES / "expected.npz"))
LABELS = tuple(EXPECTED["labels"].tolist())
JOBS = ["tests", "study"]


@pytest.fixture
def copied(tmp_path):
    """A copy of the files, for what writes beside them."""
    return shutil.copytree(FILES, tmp_path / "files")


@pytest.mark.parametrize(
    ("name", "cells"),
    [("drawn.parquet", "drawn"), ("drawn.csv", "drawn"), ("missing-strata-series.parquet", "missing")],
)
def test_samples_keep_their_cells_and_labels(name, cells):
    samples = ri.read_samples(FILES / name)
    assert_array_equal(samples.to_numpy(), EXPECTED[cells])
    assert samples.labels == LABELS


@pytest.mark.parametrize("read", [ri.read_samples, ri.open_samples])
def test_parquet_samples_keep_what_is_known_of_their_rows(read):
    drawn = read(FILES / "drawn.parquet")
    assert (drawn.rows, drawn.strata, drawn.has_missing) == ("independent", None, False)
    assert (drawn.info["guarantee"], drawn.info["seed"]) == ("exact", 0)
    series = read(FILES / "missing-strata-series.parquet")
    assert (series.rows, series.has_missing, series.info["strata_names"]) == ("time-series", True, [0, 1, 2])
    assert_array_equal(series.strata, EXPECTED["strata"])


@pytest.mark.parametrize("name", ["model.parquet", "model-edges.csv", "model-matrix.csv"])
def test_models_keep_their_numbers_and_labels(name):
    model = ri.read_model(FILES / name)
    assert_array_equal(model.couplings.toarray(), EXPECTED["couplings"])
    assert_array_equal(model.fields, EXPECTED["fields"])
    assert model.labels == LABELS


def test_a_fitted_model_still_knows_its_rows():
    model = ri.read_model(FILES / "fitted-to-drawn.parquet")
    assert_array_equal(model.couplings.toarray(), EXPECTED["fitted"])
    assert (model.labels, model.info["fit"]["method"]) == (LABELS, "exact")
    means = ri.moments(model)["moment"].to_numpy()[: len(LABELS)]
    assert_allclose(means, EXPECTED["drawn"].mean(axis=0), atol=1e-9)  # So the fields are the fitted ones too.
    with pytest.raises(ri.InputError, match="fitted to these same rows"):
        ri.identity_test(ri.read_samples(FILES / "drawn.parquet"), model, seed=0)


@pytest.mark.parametrize("job", JOBS)
def test_a_run_folder_gives_every_stored_row(job):
    folder = FILES / f"run-{job}"
    run = ri.read_run(folder)
    assert run.finished
    assert run.manifest == json.loads((folder / "finished.json").read_text())
    assert len(run.results) == 2
    for kind in ("results", "witnesses", "components", "hypotheses"):
        parts = [pq.read_table(path) for path in sorted(folder.glob(f"parts/*/*-{kind}.parquet"))]
        table = getattr(run, kind)
        assert len(table) == sum(map(len, parts))
        if parts:
            stored = pa.concat_tables(parts)
            assert table.select(stored.column_names).to_pylist() == stored.to_pylist()


@pytest.mark.parametrize(("job", "shown"), [("tests", "consistent with the model"), ("study", "0.25")])
def test_a_run_folder_gives_its_report(job, shown, copied, cli):
    assert cli("report", copied / f"run-{job}")[0] == 0
    page = (copied / f"run-{job}" / "report.html").read_text("utf-8")
    assert shown in page
    assert "data:image/png" in page


@pytest.mark.parametrize("job", JOBS)
def test_a_finished_run_is_recognised_and_left_alone(job, copied):
    said = []
    folder = copied / f"run-{job}"
    before = sorted(folder.rglob("*"))
    run = run_job(copied / f"{job}.toml", ri.threads(1), said.append, output=str(folder))
    assert said == [f"{folder} is already finished."]
    assert run.results == ri.read_run(FILES / f"run-{job}").results
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("job", "columns"),
    [("tests", ["name", "test", "n_samples", "n_spins", "reject"]), ("study", ["name", "n_samples", "replicates"])],
)
def test_a_job_file_runs_the_same_steps(job, columns, copied):
    """P-values are not compared, since the methods may improve."""
    run = run_job(copied / f"{job}.toml", ri.threads(1), lambda _: None, output=str(copied / "again"))
    released = ri.read_run(FILES / f"run-{job}")
    assert run.finished
    assert set(released.results.column_names) <= set(run.results.column_names)
    assert run.results.select(columns).to_pylist() == released.results.select(columns).to_pylist()


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_the_released_examples_run(page, request):
    run_examples(page, DOCS / "quickstart.toml", request)
