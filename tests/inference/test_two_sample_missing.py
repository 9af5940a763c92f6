"""The two-sample test on incomplete rows: its kernels against numpy, the tests of the masks, and what it blames."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from benchmarks import levels
from benchmarks.levels import missing
from benchmarks.levels.missing import HALF, ITEMS, NONE, groups, scattered, skip_logic
from rayising.data import ranges
from rayising.inference.two_sample.block_permutation import _Tiles
from rayising.inference.two_sample.chunks import Chunks
from rayising.inference.two_sample.masks import exchangeable_cells
from rayising.inference.two_sample.means import compare_pair, group_counts, spin_deviations
from rayising.inference.two_sample.parts import compare_worst_case
from rayising.inference.two_sample.permutation import IncompleteLabelPermutations
from rayising.inference.two_sample.pooling import pool
from rayising.inference.two_sample.selection import comparable_spins
from rayising.kernels.bits.packing import pack
from rayising.scan.labelled import pair_tables
from rayising.scan.tiles import Tiling
from tests.oracles import dealt_parts

ROUTES = pytest.mark.parametrize("method", missing.ROUTES)


def incomplete(n_rows, n_spins):
    rng = np.random.default_rng(0)
    cells = rng.random((n_rows, n_spins)) < np.linspace(0.3, 0.6, n_spins)
    return np.where(rng.random(cells.shape) < 0.25, np.nan, cells)


def features(cells, rates):
    u, v = np.triu_indices(cells.shape[1], 1)
    return np.column_stack([cells, (cells - rates)[:, u] * (cells - rates)[:, v]])


def pooled_groups(n_samples, mechanisms):
    pooled = pool(*groups(n_samples, seed=0, model=ITEMS, mechanisms=mechanisms))
    return ri.as_samples(pooled.data), pooled.sizes


def test_runs_of_rows_are_counted():
    sizes = np.array([[1, 63], [64, 130], [3, 59]])
    cells = np.random.default_rng(0).random((sizes.sum(), 3)) < 0.5
    expected = np.add.reduceat(cells.astype(int), np.cumsum(sizes) - sizes.ravel()).T
    assert np.array_equal(group_counts(pack(cells), sizes).reshape(3, -1), expected)


def test_deviations_and_variances_are_those_of_all_relabellings_of_the_observed_rows():
    sizes = np.array([[3, 7], [6, 5]])
    cells = incomplete(21, 4)
    expected = np.zeros((2, 10))
    for rows, ours in zip(np.split(features(cells, np.nanmean(cells, axis=0)), [10]), sizes[:, 0], strict=True):
        for place, values in enumerate(rows.T):
            seen = ~np.isnan(values)
            sums = [sum(chosen) for chosen in combinations(values[seen], seen[:ours].sum())]
            expected[:, place] += np.nansum(values[:ours]) - np.mean(sums), np.var(sums)
    data = ri.Samples.from_numpy(cells)
    np.testing.assert_allclose(IncompleteLabelPermutations.of(data, sizes, 0).deviations(), expected, atol=1e-10)
    np.testing.assert_allclose(spin_deviations(data, sizes)[:2], expected[:, :4], atol=1e-10)


def test_chunks_keep_to_their_strata_and_have_the_z_scores_of_numpy(monkeypatch):
    monkeypatch.setattr(ranges, "MAX_STRIP_ROWS", 512)
    sizes = np.array([[450, 660], [2, 5], [90, 40], [24, 700], [3, 3]])
    cells = incomplete(sizes.sum(), 7)
    stratum = np.repeat(np.arange(5), sizes.sum(axis=1))
    cells[:, 0] = stratum % 2
    cells[:, 1] = np.repeat(np.arange(10) % 2, sizes.ravel())
    data = ri.Samples.from_numpy(cells)
    chunks = Chunks.of(data, sizes, seed=0)
    parts = dealt_parts(chunks)
    assert [len(part) for part in parts] == chunks.sizes.tolist()
    assert all((part[:, 1] == (not first)).all() for part, first in zip(parts, chunks.in_first, strict=True))
    rates = np.linspace(0.2, 0.7, 7)
    centred = []
    variances = 0.0
    for start, stop in zip(chunks.families, chunks.families[1:], strict=False):
        assert all(np.array_equal(part[:, 0], parts[start][:, 0]) for part in parts[start:stop])
        products = np.array([features(part, rates)[:, 7:] for part in parts[start:stop]])
        products -= np.nansum(products, axis=(0, 1)) / np.maximum((~np.isnan(products)).sum(axis=(0, 1)), 1)
        centred.extend(np.nansum(products, axis=1))
        variances += chunks.in_first[start:stop].var() * np.nansum(products**2, axis=(0, 1))
    z = np.array(centred) / np.sqrt(variances + 0.5)
    compare = _Tiles(chunks, spin_deviations(data, sizes)._replace(rates=rates), 0.0)
    found = sum(compare(*Tiling(7, 4)[index])["pairs"] for index in range(3))
    np.testing.assert_allclose(found, np.column_stack([np.triu(z @ z.T), z.sum(axis=1)]), atol=1e-4)


def test_a_lopsided_pair_gets_fishers_test_on_its_observed_rows():
    cells = incomplete(400, 2)
    cells[:, 1] *= np.arange(400) % 3 == 0
    cells[:150, 0] = np.where(cells[:150, 1] == 1, 1, cells[:150, 0])
    table = [[((part[:, 1] == 1) & (part[:, 0] == value)).sum() for value in (1, 0)] for part in np.split(cells, [150])]
    (tables,) = pair_tables(
        ri.Samples.from_numpy(cells), np.repeat([0, 1], [150, 250]), 2, np.array([0]), np.array([1])
    )
    pvalue, effect = compare_pair(tables)
    assert pvalue == pytest.approx(2 * stats.fisher_exact(table, alternative="greater").pvalue)
    assert effect > 0


@pytest.mark.parametrize(
    ("mechanisms", "n_comparable"), [((skip_logic, skip_logic), 8), ((HALF, NONE), 8), ((skip_logic, NONE), 2)]
)
def test_only_spins_that_are_selected_differently_are_not_comparable(mechanisms, n_comparable):
    assert np.flatnonzero(comparable_spins(*pooled_groups(2000, mechanisms))).tolist() == list(range(n_comparable))


def test_cells_are_hidden_only_as_far_as_the_masks_differ():
    def observed_shares(mechanisms):
        data, sizes = pooled_groups(4000, mechanisms)
        return (exchangeable_cells(data, sizes, 0).to_numpy()[:, 1:] != 0).reshape(2, -1).mean(axis=1)

    np.testing.assert_allclose(observed_shares((scattered, scattered)), 0.9, atol=0.01)
    np.testing.assert_allclose(observed_shares((HALF, scattered)), 0.5, atol=0.02)
    np.testing.assert_allclose(observed_shares((HALF, missing.whole_rows)), 0.25, atol=0.03)


def test_the_worst_case_finds_only_what_no_filling_can_hide():
    first = np.tile([[1, 1, 0], [1, np.nan, 0], [1, 1, np.nan], [np.nan, np.nan, 0]], (50, 1))
    second = np.tile([[0, 0, 1], [0, np.nan, 1], [0, np.nan, 1], [1, 0, 1]], (50, 1))
    data = ri.Samples.from_numpy(np.vstack([first, second]))
    found = compare_worst_case(data, np.array([[200, 200]]), np.arange(3)).spins
    assert found.u.tolist() == [2, 0, 1]
    np.testing.assert_allclose(found.effect, [-1.5, 1, 0])
    assert found.pvalue[1] < 1e-10
    assert found.pvalue[2] == 1


@ROUTES
def test_skip_logic_in_one_group_is_no_difference(method):
    (cell,) = (cell for cell in missing.CELLS if cell.name == f"two-sample {method}: skip logic in one")
    assert levels.check(cell, 100).passed
    follow_ups = [group.subset(np.arange(2, 8)).complete() for group in cell.null(2000, seed=0)]
    assert ri.two_sample_test(*follow_ups, method=method, seed=0).reject


@ROUTES
@pytest.mark.parametrize("mechanisms", [(skip_logic, skip_logic), (skip_logic, NONE), (HALF, scattered)])
@pytest.mark.parametrize("spin", [0, 5])
def test_a_changed_field_is_blamed_on_the_means(method, mechanisms, spin):
    second = ri.models.empty(8, 0.4 * np.eye(8)[spin])
    pair = groups(2000, seed=0, model=missing.COINS, second_model=second, mechanisms=mechanisms)
    result = ri.two_sample_test(*pair, method=method, resamples=199, seed=0)
    assert (result.differs, result.group_sizes) == (["means"], [1000, 1000])
    blamed = result.witnesses.to_pylist()[0]
    assert (blamed["u"], blamed["v"], blamed["effect"]) == (spin, None, pytest.approx(-0.38, abs=0.15))


def coupling_in_table(data, u, v):
    """A quarter of the log odds ratio, on the rows where both spins are observed."""
    spins = data.to_numpy()
    return sum(a * b * np.log(np.sum((spins[:, u] == a) & (spins[:, v] == b))) for a in (-1, 1) for b in (-1, 1)) / 4


@ROUTES
def test_a_changed_coupling_is_found_with_no_complete_row(method):
    couplings = np.zeros((60, 60))
    couplings[7, 40] = couplings[40, 7] = 0.4
    mechanisms = (partial(scattered, rate=0.2), scattered)
    pair = groups(3000, seed=0, model=ri.IsingModel(couplings), second_model=ri.models.empty(60), mechanisms=mechanisms)
    result = ri.two_sample_test(*pair, method=method, resamples=99, seed=0)
    blamed = result.witnesses.to_pylist()[0]
    assert result.differs == ["dependence"]
    shown = coupling_in_table(pair[0], 7, 40) - coupling_in_table(pair[1], 7, 40)
    assert (blamed["u"], blamed["v"], blamed["effect"]) == (7, 40, pytest.approx(shown, abs=0.15))


def test_one_pass_within_strata_sees_weak_changes_and_not_the_strata():
    rng = np.random.default_rng(0)
    site = rng.integers(6, size=1200)
    ours = rng.random(1200) < 0.2 + 0.1 * site

    def test(change, strata):
        cells = rng.random((1200, 200)) < (0.2 + 0.1 * site + change * ours)[:, None]
        pair = (
            ri.as_samples(cells[own], rows="independent", strata=site[own] if strata else None) for own in (ours, ~ours)
        )
        return ri.two_sample_test(*pair, method="one-pass", seed=0)

    assert [test(0.0, True).reject, test(0.0, False).reject] == [False, True]
    weak = test(0.01, True)
    assert (weak.reject, weak.route, weak.components["name"][0].as_py()) == (True, "one-pass", "spin sum")


@ROUTES
@pytest.mark.parametrize("rows", ["independent", "time-series"])
def test_groups_with_nothing_in_common_give_a_p_value(method, rows):
    first, second = np.split(incomplete(80, 4), 2)
    first[:, :2] = second[:, 2:] = np.nan
    pair = (ri.Samples.from_numpy(cells, rows=rows) for cells in (first, second))
    assert ri.two_sample_test(*pair, method=method, seed=0).pvalue == 1


def test_dependent_rows_are_compared_in_the_few_spins_that_may_be():
    second = ri.models.empty(600, 0.5 * (np.arange(600) == 1))
    options = {"model": ri.models.empty(600), "mechanisms": (skip_logic, NONE), "rows": "time-series"}
    result = ri.two_sample_test(*groups(1000, seed=0, second_model=second, **options), method="one-pass", seed=0)
    assert (result.route, result.differs, result.witnesses["u"][0].as_py()) == ("design-effect", ["means"], 1)
    assert any("593 more could not be compared" in note for note in result.notes)
