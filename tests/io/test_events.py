"""Long tables that list only what happened."""

import numpy as np
import pandas as pd
import pytest

import rayising as ri
from rayising.studies.runner import run_job

HITS = np.random.default_rng(1).random((120, 4)) < 0.25
NAMES = [f"case{at}" for at in range(120)]
EVENTS = pd.DataFrame([(NAMES[row], "wxyz"[spin]) for row, spin in np.argwhere(HITS)], columns=["case", "code"])
READING = {"long": "case,code", "columns": "w,x,y,z"}


def ones(samples):
    return samples.to_numpy() > 0


def test_lost_samples_are_asked_for_and_come_from_a_list_or_a_file(saved, cli, tmp_path):
    path = saved(pd.concat([EVENTS, EVENTS[:9]]).to_csv(index=False))
    with pytest.raises(ri.InputError, match=f"Each of the {HITS.any(axis=1).sum()} values of 'case' has an event"):
        ri.read_samples(path, long="case,code", columns="w,x")
    listed = saved("\n".join(["case", *NAMES]), "cases.txt")
    for all_samples in (NAMES, listed):
        assert np.array_equal(ones(ri.read_samples(path, **READING, all_samples=all_samples)), HITS)
    for all_samples in (listed, 120):
        assert "120 rows" in cli("inspect", path, "--long", "case,code", "--all-samples", all_samples)[1]
    status, _, error = cli("correlations", path, "--long", "case,code", "--all-samples", listed, "-o", listed)
    assert (status, listed.read_text()[:4]) == (2, "case"), error
    job = '[data]\npath = "data.csv"\noptions = { long = "case,code", all_samples = "cases.txt" }\n'
    job += '[[tests]]\ntest = "independence"'
    run = run_job(saved(job, "job.toml"), ri.threads(1), lambda _: None, output=str(tmp_path / "run"))
    assert run.results["n_samples"].to_pylist() == [120]


def test_a_number_of_samples_scatters_the_empty_ones_and_keeps_the_order_of_the_rest():
    read = ones(ri.as_samples(EVENTS, **READING, all_samples=120))
    assert np.array_equal(read[read.any(axis=1)], HITS[HITS.any(axis=1)])
    assert abs(np.flatnonzero(~read.any(axis=1)).mean() - 60) < 20


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_bins_keep_their_places(first):
    hits = HITS.copy()
    hits[0, 0] = True
    bins, cells = np.nonzero(hits)
    table = {"bin": bins + first, "cell": np.array(list("wxyz"))[cells]}
    read = ri.as_samples(table, long="bin,cell", columns="w,x,y,z", all_samples=120, rows="time-series")
    assert np.array_equal(ones(read), hits)


def test_a_table_sorted_by_spin_gives_the_rows_of_one_sorted_by_sample():
    options = READING | {"all_samples": HITS.any(axis=1).sum()}
    assert ri.as_samples(EVENTS.sort_values("code", kind="stable"), **options) == ri.as_samples(EVENTS, **options)
    backwards = ri.as_samples(EVENTS[::-1], **options)
    assert np.array_equal(ones(backwards), HITS[HITS.any(axis=1)][::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"all_samples": 5}, "must be from the table's"),
        ({"all_samples": NAMES[:50]}, "lacks 'case5"),
        ({"all_samples": NAMES + NAMES[:1]}, "more than once"),
        ({"all_samples": 120, "rows": "time-series"}, "place of each empty sample"),
        ({"all_samples": 120, "subjects": "case"}, "no stratum or subject"),
        ({"yes": "w"}, "has no values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.as_samples(EVENTS, **READING, **options)
