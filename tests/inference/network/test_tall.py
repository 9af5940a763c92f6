"""Rows that are too many to hold give the answers of those that are held. The limits are lowered to show it."""

from functools import partial

import numpy as np
import pytest

import rayising as ri
from benchmarks import levels
from benchmarks.levels import network as cells
from benchmarks.levels._tall import as_if_tall
from rayising.data.patterns import Tabulation
from rayising.inference.network.groups import Group
from rayising.inference.network.regressions import Regression, Regressor
from rayising.inference.network.residuals import product_tests
from rayising.stats.batches import Batches

RING = ri.models.chain(30, 0.4, periodic=True)
KINDS = {
    "plain": cells.draw,
    "missing": partial(cells.with_missing_cells, share=0.03),
    "strata": cells.in_strata,
    "series": partial(cells.sticky, stay=0.5),
}
REGRESSIONS = [Regression(u, (u - 1, u + 1, u + 5), np.eye(4), tested=True) for u in (1, 2, 9, 20)]


def group_of(data, covariates=None):
    return Group.of(data, covariates, None if data.rows == "independent" else Batches.of(data.design, len(data)))


def ends(table):
    return set(zip(table["u"].to_pylist(), table["v"].to_pylist(), strict=True))


@pytest.mark.parametrize("kind", ["plain", "missing"])
def test_tables_count_each_pattern_in_each_group(kind):
    data = KINDS[kind](RING, 2100, 0)
    group = np.arange(len(data), dtype=np.int32) % 3
    with as_if_tall():
        tabulation = Tabulation.of(data, [[4], [0, 7, 29]], group, 3)
        patterns = tabulation.patterns(1, tabulation.counts()[1])
    rows, repeats = np.unique(np.column_stack([group, data.to_numpy()[:, [29, 7, 0]]]), axis=0, return_counts=True)
    found = np.column_stack([patterns.group, patterns.values[::-1].T, patterns.repeats])
    assert sorted(found.tolist()) == np.column_stack([rows, repeats]).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_regressions_on_tables_are_those_on_the_rows(kind):
    data = KINDS[kind](RING, 4100, 0)
    neighbours = [((u - 1) % 30, (u + 1) % 30) for u in range(30)]
    pairs = np.array([[0, 0, 3, 11], [1, 2, 20, 12]])

    def findings():
        group = group_of(data)
        return Regressor((group,)).run(REGRESSIONS), product_tests(group, neighbours, *pairs)

    held = findings()
    with as_if_tall():
        for tall, expected in zip(findings(), held, strict=True):
            np.testing.assert_allclose(tall, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kind", ["plain", "series"])
def test_regressions_in_parts_are_nearly_those_on_all_rows(kind):
    data = KINDS[kind](RING, 2**15, 0)
    covariate = np.random.default_rng(0).normal(size=(len(data), 1))
    estimate, variance, z, _ = Regressor((group_of(data, covariate),)).run(REGRESSIONS)
    with as_if_tall(part=2**11):
        found = Regressor((group_of(data, covariate),)).run(REGRESSIONS)
    assert (abs(found[0] - estimate) < 0.5 * np.sqrt(variance)).all()
    assert np.median(found[1] / variance) == pytest.approx(1, abs=0.1)
    assert found[2, 3::4] == pytest.approx(z[3::4], abs=0.3)


def test_a_drift_that_parts_would_absorb_still_widens_the_errors():
    fields = np.linspace(-0.5, 0.5, 16)
    rows = np.vstack(
        [
            ri.sample(ri.IsingModel(RING.couplings, np.full(30, h)), 1024, seed=i).to_numpy()
            for i, h in enumerate(fields)
        ]
    )
    data = ri.as_samples(rows, rows="time-series")
    held = Regressor((group_of(data),)).run(REGRESSIONS[:1])[1, 0]
    with as_if_tall(part=2**10, cells=1):
        assert Regressor((group_of(data),)).run(REGRESSIONS[:1])[1, 0] > held / 2


def test_an_edge_that_the_sample_cannot_show_is_found_in_all_rows():
    model = ri.IsingModel(RING.couplings + ri.IsingModel.from_edges(30, [0], [15], 0.04).couplings)
    with as_if_tall():
        net = ri.network(ri.sample(model, 2**16, seed=0), error="fwer")
        assert ends(net.edges) == set(zip(*(end.tolist() for end in model.edges[:2]), strict=True))
        assert net.nodes["strength"][5].as_py() == pytest.approx(0.8, abs=0.03)


def test_paired_groups_are_compared_as_if_they_were_held():
    first = ri.sample(ri.models.chain(6, 0.4), 3000, seed=0).replace(subjects=np.arange(3000))
    fresh = ri.sample(ri.models.chain(6, 0.2), 1000, seed=1).to_numpy()
    second = ri.as_samples(np.vstack([first.to_numpy()[:2000], fresh]), subjects=np.arange(3000), rows="independent")
    held = ri.network(first, against=second)
    tables = held.pairs(), held.overall
    with as_if_tall():
        tall = ri.network(first, against=second)
        for found, expected in zip((tall.pairs(), tall.overall), tables, strict=True):
            np.testing.assert_allclose(found["se"], expected["se"], rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_graph_tests_and_associations_count_the_same_in_strips(kind):
    data = KINDS[kind](ri.models.chain(8, 0.3, periodic=True), 2100, 0)

    def answers():
        parts = ri.cycle_test(data, seed=0).components.to_pylist()
        (bound,) = (part["pvalue"] for part in parts if "bound" in part.values())
        return [ri.connectivity_test(data, seed=0).pvalue, bound, *ri.associations(data)["pvalue"].to_pylist()]

    held = answers()
    with as_if_tall():
        assert answers() == pytest.approx(held, rel=1e-6, abs=0)


def test_memory_a_file_and_a_stream_give_one_answer(tmp_path):
    stream = ri.stream(RING, 5000, seed=0)
    data = ri.sample(RING, 5000, seed=0)
    ri.write_samples(data, tmp_path / "ring.parquet")
    with as_if_tall():
        memory, *others = (
            (ri.network(source).edges, ri.associations(source), ri.cycle_test(source, seed=0).witnesses)
            for source in (data, ri.open_samples(tmp_path / "ring.parquet"), stream)
        )
    assert others == [memory, memory]


def test_the_error_rates_hold():
    (cell,) = (cell for cell in cells.CELLS if cell.name == "network, tall lattice")
    assert all(level.passed for level in levels.measure_claims(cell, 20).values())
