"""What is too large is refused before the work, and a few rows of a huge model are shared out."""

from dataclasses import replace

import pytest

import rayising as ri
from rayising.data import limits
from rayising.data.loading import load
from rayising.data.ranges import sample_ranges
from rayising.inference import correlations
from rayising.sampling.glauber import SparseGlauber
from rayising.scan import strongest

MODEL = ri.models.chain(20, 0.3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ri.stream(MODEL, 10**18), "past the limit"),
        (lambda: ri.sample(MODEL, 10**12), "over half of this machine's"),
        (lambda: ri.write_samples(ri.stream(ri.models.empty(10**4), 10**13), "x.parquet"), "free"),
        (lambda: ri.independence_test(ri.stream(MODEL, 10**12), method="resampling"), "holds its data in memory"),
        (lambda: ri.two_sample_test(*[ri.stream(MODEL, 10**12)] * 2, alpha=1e-9), "resamples, past the limit"),
        (lambda: ri.independence_test(ri.stream(MODEL, 10**12), method="learn-then-test", hypotheses=10**12), "pairs"),
    ],
)
def test_the_impossible_is_refused_at_once(call, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ri.InputError, match=cause):
        call()


def test_loading_is_limited_by_the_memory_alone(monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 2**36)
    limits.check_fits(10**10, 20, "")
    with pytest.raises(ri.InputError, match=r"64\.0 GiB"):
        limits.check_fits(10**11, 20, "")


def test_many_pairs_are_counted_before_they_are_kept(monkeypatch):
    data = ri.sample(MODEL, 2000, seed=0)
    expected = ri.correlations(data, above=0.15)
    monkeypatch.setattr(correlations, "_FEW_PAIRS", 5)
    for module in (correlations, strongest):
        monkeypatch.setattr(module, "MAX_PAIRS", 30)
    assert ri.correlations(data, above=0.15) == expected
    assert ri.correlations(data, above=0.0, top=19) == expected
    with pytest.raises(ri.InputError, match="More than 30 pairs"):
        ri.correlations(data, above=0.0)


def test_a_few_rows_of_a_dear_model_are_drawn_a_word_at_a_time(monkeypatch):
    stream = ri.stream(ri.models.chain(5, [0.1, 0.2, 0.3, 0.4]), 300, method="glauber", sweeps=3, seed=0)
    expected = load(stream)
    monkeypatch.setattr(SparseGlauber, "cost", 1e7)
    assert len(sample_ranges(stream)) == 5
    assert load(stream) == expected
    assert load(replace(stream, length=10)) == expected.take(range(10))
