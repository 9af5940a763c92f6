"""The level check in small, beside tests that are known to be wrong."""

from dataclasses import replace

import numpy as np
import pytest

import rayising as ri
from benchmarks import levels
from benchmarks.levels.fitting import CELLS
from rayising.kernels.resampling.dealing import dealt_rows


def cell(text):
    return next(cell for cell in CELLS if text in cell.name)


@pytest.mark.parametrize(
    "text",
    [
        "two-sample: rare items, 40",
        "6 confounded",
        "v 1% missing",
        "fields differ",
        "claim of means",
        "one pass: sorted",
        "one pass: rare",
    ],
)
def test_true_nulls_are_rejected_no_more_than_alpha(text):
    assert levels.check(cell(text), 150).passed


def test_the_check_catches_ignored_strata():
    def pooled(pair, **options):
        return ri.two_sample_test(*(group.replace(strata=None) for group in pair), **options)

    assert not levels.measure(replace(cell("6 confounded"), test=pooled), 60).passed


def test_the_check_catches_chunks_that_are_not_exchangeable(monkeypatch):
    """A group's chunks share their rows: each row stands for 64."""

    def repeated(*arguments):
        index = dealt_rows(*arguments)
        return np.where(index < 0, index, index // 64 * 64)

    monkeypatch.setattr("rayising.inference.two_sample.chunks.dealt_rows", repeated)
    assert not levels.measure(cell("one pass: 8 spins"), 20).passed


def test_the_check_catches_pair_statistics_read_as_dependence():
    def naive(pair, **options):
        result = ri.two_sample_test(*pair, resamples=99, **options)
        return replace(
            result, pvalue=next(c["pvalue"] for c in result.components.to_pylist() if c["name"] == "pair max")
        )

    assert not levels.measure(replace(cell("fields differ"), test=naive), 30).passed
