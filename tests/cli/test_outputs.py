"""What the commands write, and what they must not overwrite."""

import csv
import os

import numpy as np
import pytest

import rayising as ri

MODEL = ri.models.chain(4, 0.5, field=0.2)


def other_name(path, kind):
    if kind == "same":
        return path
    if kind == "dots":
        return path.parent / ".." / path.parent.name / path.name
    if kind == "uri":
        return path.as_uri()
    link = path.with_name("link.csv")
    {"symlink": os.symlink, "hard link": os.link}[kind](path, link)
    return link


@pytest.mark.parametrize("kind", ["same", "dots", "uri", "symlink", "hard link"])
@pytest.mark.parametrize("command", ["correlations", "fit", "sample"])
def test_an_output_never_destroys_an_input(command, kind, cli, tmp_path):
    path = tmp_path / "input.csv"
    if command == "sample":
        ri.write_model(MODEL, path)
    else:
        ri.write_samples(ri.sample(MODEL, 200, seed=0), path)
    before = path.read_bytes()
    size = ["--samples", 10] if command == "sample" else []
    status, _, error = cli(command, path, *size, "-o", other_name(path, kind))
    assert (status, path.read_bytes()) == (2, before)
    assert "would destroy the input" in error
    assert cli(command, path, *size, "-o", tmp_path / "other.csv")[0] == 0


def test_a_file_of_fields_is_an_input_too(cli, tmp_path):
    (matrix := tmp_path / "J.csv").write_text("0,1\n1,0\n")
    (fields := tmp_path / "h.csv").write_text("0.1\n0.2\n")
    reading = ["--model-layout", "matrix", "--model-convention", "exponent", "--model-fields", fields]
    assert cli("sample", matrix, *reading, "--samples", 10, "-o", fields)[0] == 2
    assert fields.read_text() == "0.1\n0.2\n"


@pytest.mark.parametrize("form", ["spin", "0/1"])
def test_a_fit_is_written_in_the_form_that_is_printed(form, cli, tmp_path):
    ri.write_samples(data := ri.sample(MODEL, 500, seed=0), tmp_path / "x.parquet")
    _, printed, _ = cli("fit", tmp_path / "x.parquet", "--form", form, "-o", tmp_path / "m.csv")
    rows = list(csv.reader((tmp_path / "m.csv").read_text().splitlines()[2:]))
    assert len(rows) == 10
    assert all(f"{float(value):+8.4f}" in printed for _, _, value in rows)
    fitted, read = ri.fit(data).model, ri.read_model(tmp_path / "m.csv")
    assert np.allclose(read.couplings.toarray(), fitted.couplings.toarray())
    assert np.allclose(read.fields, fitted.fields)
