"""Batch sums against numpy, and design effects against their known values."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

import rayising as ri
from benchmarks.levels import _series as series
from rayising.core.rows import RowDesign
from rayising.scan.labelled import Segments
from rayising.stats import design_effect
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import Groups, Series, centred_products, covariances
from rayising.stats.design_effect import BatchShares, DesignEffects, product_sums
from rayising.stats.long_run import Spectra, n_independent_series


def rows_of(values, rows):
    return values[:, rows.start : rows.stop]


def effects_of(values, design=RowDesign(), **options):  # noqa: B008
    """The design effects of the sums of these (series, rows)."""
    batches = Batches.of(design, values.shape[1])
    factors = partial(rows_of, np.vstack([values, np.ones(values.shape[1])]))
    sums = product_sums(batches, factors, np.arange(len(values)), np.full(len(values), len(values)))
    return DesignEffects.of(sums, BatchShares.of(batches), n_rows=values.shape[1], may_drift=True, **options)


@pytest.mark.parametrize("k", [1, 63, 64, 65, 700])
@pytest.mark.parametrize("scattered", [False, True])
def test_counts_by_label_equal_numpy(k, scattered):
    rng = np.random.default_rng(k)
    cells = rng.random((k, 5)) < 0.4
    labels = rng.integers(9, size=k) if scattered else np.sort(rng.integers(9, size=k))
    counts = np.zeros((5, 9), np.int64)
    Segments.of(labels).add_counts(ri.Samples.from_numpy(cells).bits, counts)
    assert np.array_equal(counts, cells.T.astype(int) @ (labels[:, None] == np.arange(9)))


@pytest.mark.parametrize("n_subjects", [None, 7, 900])
def test_product_sums_equal_numpy(n_subjects, monkeypatch):
    monkeypatch.setattr(design_effect, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(design_effect, "_UNIT_PRODUCTS", 2000)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 3000)).astype(np.float32)
    subjects = n_subjects and rng.integers(n_subjects, size=3000)
    batches = Batches.of(RowDesign(subjects=subjects), 3000)
    left, right = np.triu_indices(4)
    sums = product_sums(batches, partial(rows_of, values), left, right)
    products = values[left].astype(float) * values[right]
    assert np.allclose(sums.by_batch, [np.bincount(batches.of_row, own) for own in products])
    assert np.allclose(sums.squares, (products**2).sum(axis=1))
    if n_subjects:
        assert all(len(set(batches.of_row[subjects == subject])) <= 1 for subject in range(n_subjects))


@pytest.mark.parametrize("k", [70, 3000, 200_000])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_centred_products_equal_numpy(k, missing):
    rng = np.random.default_rng(k)
    cells = np.where(rng.random((k, 3)) < missing, np.nan, rng.random((k, 3)) < 0.3)
    strata = np.arange(k) * 3 // k if k > 3000 else rng.integers(3, size=k)
    groups = Groups(np.arange(k) < k // 3, rng.normal(size=(3, 2)))
    data = ri.Samples.from_numpy(cells, strata=strata)
    batches = Batches.of(data.design, k)
    series = [Series(np.array([0, 2]), np.array([2, -1]))]
    (found,) = centred_products(data, batches, series, strata=data.strata, groups=groups)
    centred = cells - np.array([np.nanmean(cells[strata == at], axis=0) for at in range(3)])[strata]
    for pair, products in enumerate([centred[:, 0] * centred[:, 2], centred[:, 2]]):
        seen = ~np.isnan(products)
        weights = groups.weights[strata, groups.in_first.astype(int)] * seen
        products = np.nan_to_num(products)
        by_batch = [np.bincount(batches.of_row, own) for own in (weights * products, weights)]
        totals = [own.sum() for own in (seen, products, products**2, weights**2, (weights * products) ** 2)]
        for ours, expected in zip(found[:2] + found[3:], by_batch + totals, strict=True):
            assert np.allclose(ours[pair], expected, atol=1e-6)


def test_covariances_within_strata_equal_the_mantel_haenszel_sums():
    rng = np.random.default_rng(0)
    strata = rng.integers(3, size=900)
    cells = rng.random((900, 2)) < 0.2 + 0.3 * strata[:, None]
    data = ri.Samples.from_numpy(cells, strata=strata)
    found = covariances(data, Batches.of(data.design, 900), np.array([0]), np.array([1]))
    laws = [stats.hypergeom(len(part), *part.sum(axis=0)) for part in (cells[strata == at] for at in range(3))]
    assert found.deviation[0] == pytest.approx(cells.all(axis=1).sum() - sum(law.mean() for law in laws), abs=1e-4)
    assert found.variance[0] == pytest.approx(sum(law.var() for law in laws), rel=1e-3)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_design_effect_of_an_autoregression_is_its_known_value(memory):
    noises = np.random.default_rng(0).normal(size=(9, 100, 8000))
    estimates = [effects_of(lfilter([1], [1, -memory], noise)).pooled.value[0] for noise in noises]
    assert np.median(estimates) == pytest.approx((1 + memory) / (1 - memory), rel=0.08)


def test_the_design_effect_of_families_is_that_of_kish():
    cells, subjects = series.families(np.random.default_rng(0), 6000, 100)
    sizes = np.bincount(subjects)
    shuffled = np.random.default_rng(1).permutation(6000)
    effects = effects_of(cells[shuffled].T, RowDesign("independent", subjects=subjects[shuffled]))
    assert effects.pooled.value[0] == pytest.approx(1 + 0.5 * (sizes @ sizes / 6000 - 1), rel=0.03)


def test_a_random_walk_has_the_variance_of_its_sum():
    rng = np.random.default_rng(0)
    values = np.cumsum(rng.normal(size=(300, 2000)), axis=1) / 100 + rng.normal(size=(300, 2000))
    expected = (np.arange(2001) @ np.arange(2001) / 100**2 + 2000) / 2000 / values.var(axis=1).mean()
    assert effects_of(values).pooled.value[0] == pytest.approx(expected, rel=0.2)


def test_the_degrees_of_freedom_of_a_sum_of_squares_match_its_eigenvalues():
    eigenvalues = np.array([6.0, *[1] * 20])
    rng = np.random.default_rng(0)
    grams = [Spectra.of(rng.normal(size=(21, 128))).gram(eigenvalues) for _ in range(300)]
    first, second, third = ((eigenvalues**power).sum() for power in (1, 2, 3))
    for cumulant, expected in ((2, first**2 / second), (3, second**3 / third**2)):
        assert np.median([n_independent_series(gram, 21, cumulant) for gram in grams]) == pytest.approx(
            expected, rel=0.2
        )
