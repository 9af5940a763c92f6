"""One group's network: its edges, intervals and nodes, on every route."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import false_discovery_control

import rayising as ri
from benchmarks import levels
from benchmarks.levels import network as cells

CHAIN = ri.IsingModel.from_edges(4, [0, 1, 2], [1, 2, 3], [0.6, -0.4, 0.5], [0.3, 0, -0.2, 0], labels="abcd")


def ends(table):
    return set(zip(table["u"].to_pylist(), table["v"].to_pylist(), strict=True))


def true_edges(model):
    return set(zip(*(end.tolist() for end in model.edges[:2]), strict=True))


def independent(cells, **options):
    return ri.as_samples(cells, rows="independent", **options)


@pytest.fixture(scope="module")
def chain():
    return ri.sample(CHAIN, 20_000, seed=0)


def test_two_spins_give_their_log_odds_ratio_with_half_a_count_added():
    data = ri.as_samples({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0], "count": [300, 100, 150, 450]}, counts="count")
    (edge,) = ri.network(data, form="0/1").edges.to_pylist()
    assert edge["coupling"] == pytest.approx(np.log(300.5 * 450.5 / 100.5 / 150.5), rel=2e-3)
    assert edge["se"] == pytest.approx(np.sqrt(1 / 300 + 1 / 100 + 1 / 150 + 1 / 450), rel=2e-3)
    assert edge["high"] - edge["low"] == pytest.approx(2 * 1.96 * edge["se"], rel=1e-3)


def test_edges_and_nodes_recover_a_model_in_both_forms(chain):
    net = ri.network(chain, error="fwer")
    assert ends(net.edges) == {("a", "b"), ("b", "c"), ("c", "d")}
    assert net.to_scipy().toarray() == pytest.approx(CHAIN.couplings.toarray(), abs=0.03)
    nodes = net.nodes.to_pydict()
    assert nodes["field"] == pytest.approx(CHAIN.fields, abs=0.03)
    assert nodes["degree"] == [1, 2, 2, 1]
    assert nodes["strength"] == pytest.approx([0.6, 1.0, 0.9, 0.5], abs=0.04)
    assert nodes["expected_influence"] == pytest.approx([0.6, 0.2, 0.1, 0.5], abs=0.04)
    assert np.subtract(nodes["strength_high"], nodes["strength_low"]) == pytest.approx(0.045, abs=0.02)
    assert nodes["community"] == [0, 0, 1, 1]
    assert net.to_networkx().edges["b", "c"]["weight"] == net.to_scipy()[1, 2]
    binary = ri.network(chain, error="fwer", form="0/1")
    assert binary.to_scipy().toarray() == pytest.approx(4 * net.to_scipy().toarray())
    assert binary.nodes["field"].to_numpy() == pytest.approx(ri.to_isingfit(CHAIN)[1], abs=0.1)


def test_pairs_holds_the_edges_and_is_adjusted_as_scipy_does(chain):
    net = ri.network(chain.take(np.arange(300)))
    pairs = net.pairs()
    assert pairs["adjusted"].to_numpy() == pytest.approx(false_discovery_control(pairs["pvalue"]))
    assert [row for row in pairs.sort_by("pvalue").to_pylist() if row["adjusted"] <= 0.05] == net.edges.to_pylist()
    assert net.pairs([("c", "a")]).to_pylist() == [pairs.to_pylist()[1] | {"u": "c", "v": "a"}]
    assert net.pairs([]).num_rows == 0


def test_scans_find_a_wide_graph_and_an_edge_whose_correlation_cancels():
    matching = ri.models.matching(400, 0.4)
    hidden = -np.arctanh(np.tanh(0.6) ** 2)
    u, v, couplings = matching.edges
    model = ri.IsingModel.from_edges(403, [*u, 400, 401, 400], [*v, 401, 402, 402], [*couplings, 0.6, 0.6, hidden])
    data = ri.sample(model, 1000, seed=1)
    assert (400, 402) not in ends(ri.associations(data))
    net = ri.network(data, error="fwer", alpha=0.01)
    assert ends(net.edges) == true_edges(model)
    (passed_over,) = net.pairs([(0, 399)]).to_pylist()
    assert passed_over["adjusted"] == 1
    assert abs(passed_over["coupling"]) < 4 * passed_over["se"]
    with ri.threads(1):
        assert ri.network(data, error="fwer", alpha=0.01).edges == net.edges


def test_ray_gives_the_same_network(on_ray):
    data = ri.sample(ri.models.chain(320, 0.4), 300, seed=2)
    with on_ray():
        found = ri.network(data).to_dict(), ri.associations(data)
    assert found == (ri.network(data).to_dict(), ri.associations(data))


def test_separation_is_finite_and_duplicates_are_merged(chain):
    spins = chain.to_numpy()[:2000] > 0
    table = {"a": spins[:, 0], "c": spins[:, 2], "both": spins[:, 0] & spins[:, 2], "not a": ~spins[:, 0]}
    net = ri.network(independent(table | {"never": np.zeros(2000, bool)}))
    assert {("a", "both"), ("c", "both")} <= ends(net.edges)
    assert all(0 < row["low"] < row["high"] < 6 for row in net.edges.to_pylist() if row["v"] == "both")
    assert "'not a' = not 'a'" in str(net)
    assert "Constant columns were left out: 'never'" in str(net)
    assert net.nodes["merged_into"].to_pylist() == [None, None, None, "a", None]
    assert [(row["coupling"], row["pvalue"]) for row in net.pairs([("c", "never")]).to_pylist()] == [(None, 1)]


def test_items_that_are_never_asked_together_hide_nothing_else(chain):
    spins = chain.to_numpy().astype(float)
    spins[::2, 0] = np.nan
    spins[1::2, 3] = np.nan
    net = ri.network(independent(spins), error="fwer")
    assert ends(net.edges) == {(0, 1), (1, 2), (2, 3)}
    assert [(row["coupling"], row["pvalue"]) for row in net.pairs([(0, 3)]).to_pylist()] == [(None, 1)]


@pytest.mark.parametrize(("model", "gated"), [(ri.models.matching(6, 0.5), [1, 3]), (ri.models.chain(6, 0.5), [1])])
def test_skip_logic_does_not_tie_the_spins_that_decide_it(model, gated):
    spins = ri.sample(model, 3000, seed=0).to_numpy().astype(float)
    spins[np.ix_((spins[:, 0] < 0) & (spins[:, 2] < 0), gated)] = np.nan
    net = ri.network(independent(spins), error="fwer", alpha=0.01)
    assert ends(net.edges) == true_edges(model)
    assert "decide which cells are missing: 0 - 2." in str(net)


def test_strata_and_covariates_remove_the_edges_that_pooling_makes():
    model = ri.models.matching(6, 0.4)
    data = cells.in_strata(model, 4000, seed=0, shifts=(-0.6, 0.6))
    pooled = data.replace(strata=None)
    assert ri.network(pooled).edges.num_rows > 10
    sites = np.array(["north", "south"], object)[data.strata]
    sites[:7] = None
    assert ends(ri.network(data, error="fwer").edges) == true_edges(model)
    for covariates in (data.strata, pa.table({"site": sites, "noise": np.arange(4000) % 7})):
        net = ri.network(pooled, covariates=covariates, error="fwer")
        assert ends(net.edges) == true_edges(model)
    assert net.n_samples == 3993
    assert "7 rows with a missing covariate were dropped." in net.notes


def test_a_dense_graph_with_few_rows_is_noticed():
    net = ri.network(ri.sample(cells.ferromagnet_with_zeros(100, 1.0), 240, seed=0))
    assert any("z were divided by" in note for note in net.notes)


@pytest.mark.parametrize("name", ["4 x 4 lattice", "network, very rare", "10% of cells", "a model, one coupling"])
def test_errors_are_held(name):
    (cell,) = (cell for cell in cells.CELLS if name in cell.name)
    assert all(level.passed for level in levels.measure_claims(cell, 60).values())


def test_the_level_check_fails_where_strata_are_ignored():
    def pooled(seed):
        data = cells.in_strata(ri.models.matching(8, 0.3), 2000, seed).replace(strata=None)
        return cells.judged(ri.network(data), ri.models.matching(8, 0.3).couplings.toarray())

    assert not levels.measure_claims(levels.ClaimsCell("pooled", pooled), 20)["pooled: FDR"].passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": "fdx"}, "error must be"),
        ({"alpha": 5}, "alpha must be"),
        ({"covariates": [1, 2]}, "one row for each of the 20,000 samples"),
        ({"covariates": "age"}, "an array or a data frame"),
        ({"covariates": np.full(20_000, np.nan)}, "Only 0 rows"),
        ({"covariates": np.arange(20_000).astype(str)}, "Give it as .*strata"),
        ({"against": ri.models.chain(3, 0.1)}, "4 spins in the data and 3 in the model"),
    ],
)
def test_bad_input_is_named(chain, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.network(chain, **options)


@pytest.mark.parametrize("cells", [[[0, 1], [1, 1]], [[0, 1], [1, 0]], [[1, 0, None], [0, 1, None], [1, 1, None]]])
def test_the_smallest_data_give_an_empty_network(cells):
    net = ri.network(cells)
    assert net.to_dict()["edges"] == []
    assert min(net.pairs()["adjusted"].to_pylist()) > 0.5


def test_an_edge_that_shows_in_some_strata_only_is_not_taken_for_drift():
    rng = np.random.default_rng(0)
    strata = np.repeat(np.arange(8), 120)
    cells = rng.random((len(strata), 120)) < 0.5
    cells[:, 0] &= strata >= 5
    cells[:, 1] = cells[:, 0] ^ (rng.random(len(strata)) < 0.02)
    net = ri.network(ri.as_samples(cells, strata=strata, subjects=np.arange(len(strata)) // 2))
    assert (0, 1) in ends(net.edges)
