"""The commands, job steps and figures of networks and associations."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq
import pytest

import rayising as ri
from rayising.studies.report import render
from rayising.studies.runner import run_job

ITEMS = ["sleep", "$mood$", "=energy", "appetite"]


@pytest.fixture
def survey(tmp_path):
    """A file with two arms, an age with a blank, and four items; and its items and ages in memory."""
    models = (ri.models.chain(4, coupling) for coupling in ([0.5, 0.5, 0.5], [0.5, -0.3, 0.5]))
    cells = np.vstack([ri.sample(model, 600, seed=seed).to_numpy() > 0 for seed, model in enumerate(models)])
    ages = pa.array([None, *np.random.default_rng(0).normal(40, 9, 1199).round(1)])
    items = dict(zip(ITEMS, cells.T.astype(int), strict=True))
    csv.write_csv(pa.table({"arm": ["a"] * 600 + ["b"] * 600, "age": ages} | items), tmp_path / "survey.csv")
    return tmp_path / "survey.csv", ri.as_samples(items, rows="independent"), ages.to_numpy(False)


def test_the_command_gives_the_apis_tables_in_the_form_asked_for(cli, survey, tmp_path):
    path, items, ages = survey
    files = ["-o", tmp_path / "edges.parquet", "--nodes", tmp_path / "nodes.csv", "--plot", tmp_path / "net.png"]
    reading = ["--exclude", "arm", "--rows", "independent"]
    status, out, _ = cli("network", path, *reading, "--covariates", "age", "--form", "0/1", *files)
    expected = ri.network(items, covariates=ages, form="0/1")
    assert status == 0
    assert pq.read_table(tmp_path / "edges.parquet") == expected.edges
    assert f"{expected.edges['coupling'][0].as_py():+.3f}" in out
    assert csv.read_csv(tmp_path / "nodes.csv")["spin"][2].as_py() == "'=energy"
    assert (tmp_path / "net.png").read_bytes().startswith(b"\x89PNG")


def test_groups_are_split_with_their_covariates(cli, survey):
    path, items, ages = survey
    _, out, _ = cli("network", path, "--group", "arm", "--covariates", "age", "--rows", "independent", "--json")
    halves = np.arange(1200).reshape(2, 600)
    expected = ri.network(items.take(halves[0]), against=items.take(halves[1]), covariates=tuple(ages[halves]))
    found = json.loads(out)
    assert (found["edges"], found["overall"]) == (expected.edges.to_pylist(), expected.overall.to_pylist())
    assert found["edges"][0]["u"] == "$mood$"
    assert found["notes"][0] == "Differences are arm = a less arm = b."


def test_an_input_is_never_overwritten(cli, survey):
    path = survey[0]
    before = path.read_bytes()
    for arguments in (["network", path, "--nodes", path], ["associations", path, "-o", path]):
        assert cli(*arguments)[0] == 2
    assert path.read_bytes() == before


def test_associations_are_written_whole_or_printed_in_part(cli, survey, tmp_path):
    path, items, _ = survey
    expected = ri.associations(items)
    reading = ["--exclude", "arm,age", "--rows", "independent"]
    cli("associations", path, *reading, "-o", tmp_path / "pairs.csv")
    assert csv.read_csv(tmp_path / "pairs.csv")["adjusted"] == expected["adjusted"]
    assert (
        f"{len(expected)} pairs are dependent. Here are the clearest 1"
        in cli("associations", path, *reading, "--top", 1)[1]
    )


def test_analyses_are_steps_of_a_job(survey, tmp_path):
    _, items, ages = survey
    (job := tmp_path / "job.toml").write_text("""
        data = { path = "survey.csv", options = { exclude = ["arm", "age"], rows = "independent" } }
        tests = [
            { test = "network", options = { covariates = ["age"] } },
            { test = "network", name = "drift", against = { family = "chain", n_spins = 4, coupling = 0.5 } },
            { test = "associations" },
            { test = "correlations", options = { top = 2 } },
            { test = "independence" },
        ]
    """)
    run = run_job(job, ri.threads(1), lambda text: None, output=str(tmp_path / "run"), seed=0)
    edges = ri.network(items, covariates=ages).edges
    assert run.pairs.select(edges.column_names).slice(0, len(edges)) == edges
    assert run.pairs["name"].to_pylist().count("associations") == len(ri.associations(items))
    assert run.nodes["name"].to_pylist() == ["network"] * 4 + ["drift"] * 4
    assert run.results["reject"].to_pylist() == [None, None, None, None, True]
    assert "drift: 1 coupling differs" in render(run)


def test_figures_show_the_edges_and_can_share_a_layout(survey):
    items = survey[1]
    one, two = (ri.network(items.take(rows), error="fwer") for rows in np.arange(1200).reshape(2, 600))
    first, second = (ri.plot(net, layout=[one, two]).axes[0] for net in (one, two))
    assert np.array_equal(*([circle.center for circle in axes.patches] for axes in (first, second)))
    colours = [tuple(colour[:3]) for colour in second.collections[0].get_colors()]
    assert sorted(map(colours.count, set(colours))) == [1, 2]
    assert len(ri.plot(two, kind="intervals").axes[0].get_yticklabels()) == 3
    assert np.count_nonzero(ri.plot(two, kind="heatmap").axes[0].images[0].get_array()) == 6
    with pytest.raises(ri.InputError, match="no place for 'appetite'"):
        ri.plot(one, layout=dict.fromkeys(ITEMS[:3], (0, 0)))
