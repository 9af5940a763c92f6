"""Properties of any table: round trips, views, merges, and invariance to the order and coding of its columns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rayising as ri
from rayising.core.rows import RowDesign
from rayising.data import ranges, views
from rayising.data.loading import load
from rayising.scan.strongest import Strongest
from rayising.scan.tiles import Tile, Tiling

SEEDS = st.integers(0, 2**32)


@st.composite
def tables(draw, least_spins=1, designed=True):
    rng = np.random.default_rng(draw(SEEDS))
    n_rows = draw(st.sampled_from([8, 63, 64, 65, 200, 1100]))
    n_spins = draw(st.integers(least_spins, 9))
    common = rng.normal(size=(n_rows, 1)) * draw(st.sampled_from([0, 0.5]))
    cells = (rng.normal(size=(n_rows, n_spins)) + common > rng.uniform(-1, 1, n_spins)).astype(float)
    cells[1:][rng.random((n_rows - 1, n_spins)) < draw(st.sampled_from([0, 0.1]))] = np.nan
    strata = rng.choice(["a", "b", "c"], n_rows) if designed and draw(st.booleans()) else None
    labels = [f"x{u}" for u in range(n_spins)]
    return ri.Samples.from_numpy(cells, labels=labels, rows="independent", strata=strata)


def same(view, samples):
    loaded = load(view)
    return loaded == samples and loaded.info == samples.info


@given(tables())
def test_a_table_survives_parquet_and_numpy(tmp_path_factory, table):
    ri.write_samples(table, path := tmp_path_factory.mktemp("round") / "x.parquet")
    assert ri.read_samples(path) == table
    cells = table.to_numpy()
    rebuilt = ri.Samples.from_numpy(np.where(cells, cells, np.nan), labels=table.labels, rows=table.rows)
    assert rebuilt == table.replace(strata=None)


@given(tables(), SEEDS, st.sampled_from([512, 2**28]))
def test_a_lazy_view_equals_the_copy(table, seed, read_bits):
    rng = np.random.default_rng(seed)
    rows = rng.integers(len(table), size=rng.integers(1, 2 * len(table)))
    spins = rng.permutation(table.n_spins)[: rng.integers(1, table.n_spins + 1)]
    lazy = views.View(table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "_READ_BITS", read_bits)
        patch.setattr(ranges, "MAX_STRIP_ROWS", read_bits)
        stretch = range(*sorted(rng.choice(len(table) + 1, 2, replace=False)), rng.integers(1, 3))
        assert same(views.take_rows(lazy, stretch), table.take(stretch))
        assert views.pick_rows(lazy, rows) == table.take(rows)
        assert same(views.take_rows(lazy, rows), table.take(rows))
        assert same(views.take_spins(lazy, spins), table.subset(spins))
        assert same(views.take_rows(views.take_spins(lazy, spins), rows), table.subset(spins).take(rows))
        assert same(views.complete_rows(lazy), table.complete())
        both = load(views.TwoGroups(lazy, table.complete(), RowDesign()))
    assert np.array_equal(both.to_numpy(), np.vstack([table.to_numpy(), table.complete().to_numpy()]))
    assert np.array_equal(table.take(rows).to_numpy(), table.to_numpy()[rows])


@given(tables(least_spins=2, designed=False), st.integers(1, 4))
def test_merged_tiles_equal_one_tile(table, side):
    reducer = Strongest(5, exact=True, weights=np.ones(table.n_spins))
    whole, merged = (
        Strongest.result(Tiling(table.n_spins, size).fold(lambda *at: reducer.reduce(Tile(table, *at)), reducer.merge))
        for size in (table.n_spins, side)
    )
    assert np.array_equal(whole[0], merged[0])
    assert whole[1] == pytest.approx(merged[1], abs=1e-3, rel=1e-4)


def reordered_and_recoded(table, seed):
    rng = np.random.default_rng(seed)
    cells = table.to_numpy() * rng.choice([-1, 1], table.n_spins)
    recoded = ri.Samples.from_numpy(np.where(cells, cells, np.nan), labels=table.labels, rows=table.rows)
    return recoded.replace(strata=table.strata).subset(rng.permutation(table.n_spins))


@given(tables(least_spins=2), SEEDS)
def test_the_sizes_of_correlations_ignore_order_and_coding(table, seed):
    def sizes(data):
        return {frozenset([u, v]): abs(r) for u, v, r in zip(*ri.correlations(data).to_pydict().values(), strict=True)}

    assert sizes(reordered_and_recoded(table, seed)) == pytest.approx(sizes(table), abs=1e-6)


@given(tables(least_spins=3, designed=False), SEEDS)
def test_exact_bounds_ignore_order_and_coding(table, seed):
    other = reordered_and_recoded(table, seed)
    for test, method in ((ri.independence_test, "localization"), (ri.cycle_test, "auto")):
        assert test(other, method=method, seed=0).pvalue == pytest.approx(test(table, method=method, seed=0).pvalue)


@given(tables(least_spins=2, designed=False), SEEDS)
def test_a_second_input_is_matched_by_label(table, seed):
    order = np.random.default_rng(seed).permutation(table.n_spins)
    model = ri.IsingModel(ri.models.chain(table.n_spins, 0.2).couplings, np.arange(table.n_spins) / 9, table.labels)
    for test, second in ((ri.identity_test, model), (ri.two_sample_test, table.take(np.arange(6)))):
        first, again = (test(table, given, seed=0, resamples=19) for given in (second, second.subset(order)))
        assert first.to_dict() == again.to_dict()
