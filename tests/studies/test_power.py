from types import SimpleNamespace

import pytest
from scipy import stats

import rayising as ri


def rejects_from(data, *, alpha, seed, least):
    """A stand-in test with a known power curve, which refuses one data set in four."""
    if seed % 4 == 0:
        raise ri.Refusal("not this one")
    return SimpleNamespace(pvalue=0.0 if data.n_samples >= least else 1.0)


def test_rates_intervals_and_refusals():
    small, large = ri.power(
        rejects_from, ri.models.empty(2), n_samples=[5, 20], replicates=80, seed=0, least=10
    ).to_pylist()
    assert small["rejections"] == 0 < small["refusals"] == small["pvalues"].count(None)
    assert large["rejections"] + large["refusals"] == 80
    assert (large["low"], large["high"]) == pytest.approx(stats.binomtest(large["rejections"], 80).proportion_ci())


def test_rows_are_drawn_only_as_they_are_read():
    sizes = []

    def truth(k, *, seed):
        sizes.append(k)
        return ri.sample(ri.models.empty(2), k, seed=seed)

    reader = ri.iter_power(rejects_from, truth, n_samples=[5, 20], replicates=3, seed=0, least=10)
    assert reader.read_next_batch()["n_samples"].to_pylist() == [5]
    assert sizes == [5, 5, 5]


@pytest.mark.parametrize(("least", "answers"), [(7, [7]), (1000, range(1000, 1101)), (10**5, [None])])
def test_the_search_finds_the_step(least, answers):
    options = {"power": 0.4, "limit": 5000, "replicates": 40, "seed": 0, "least": least}
    rows = ri.required_samples(rejects_from, ri.models.empty(2), **options).to_pylist()
    assert next((row["n_samples"] for row in rows if row["found"]), None) in answers
