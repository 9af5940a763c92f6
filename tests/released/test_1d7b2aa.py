"""What commit 1d7b2aa wrote still opens whole: samples 2, models 1 and run folders 1. Its folder is never edited."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import rayising as ri
from rayising.studies.runner import run_job

FILES = Path(__file__).parent / "1d7b2aa"
EXPECTED = dict(np.load(FILES / "expected.npz"))


def test_samples_keep_their_subjects_also_when_written_anew(tmp_path):
    ri.write_samples(ri.open_samples(FILES / "subjects.parquet"), tmp_path / "new.parquet")
    for path in (FILES / "subjects.parquet", tmp_path / "new.parquet"):
        samples = ri.read_samples(path)
        assert_array_equal(samples.to_numpy(), EXPECTED["cells"])
        assert_array_equal(samples.subjects, EXPECTED["subjects"])
        assert_array_equal(samples.strata, EXPECTED["strata"])


def test_samples_without_a_seal_must_not_change_under_their_reader(tmp_path):
    path = shutil.copy(FILES / "subjects.parquet", tmp_path)
    source = ri.open_samples(path)
    source.block(range(3), range(64))
    shutil.copystat(FILES / "subjects.parquet", path)
    with pytest.raises(ri.InputError, match="has changed"):
        source.block(range(3), range(64))


def test_a_model_keeps_its_numbers():
    model = ri.read_model(FILES / "model.parquet")
    assert_array_equal(model.couplings.toarray(), EXPECTED["couplings"])
    assert_array_equal(model.fields, EXPECTED["fields"])
    assert model.labels == ("a", "b", "é")


def test_a_finished_run_gives_its_pairs_and_is_left_alone(tmp_path):
    copied = shutil.copytree(FILES, tmp_path / "files")
    said = []
    run = run_job(copied / "job.toml", ri.threads(1), said.append, output=str(copied / "run"))
    assert said == [f"{copied / 'run'} is already finished."]
    parts = [pq.read_table(path) for path in sorted(copied.glob("run/parts/*/*-pairs.parquet"))]
    assert run.pairs["u"].to_pylist() == [label for part in parts for label in part["u"].to_pylist()]
    assert (len(run.results), len(run.pairs)) == (2, 6)
