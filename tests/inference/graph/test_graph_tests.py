"""The four tests, from the outside."""

import itertools
import json
import math

import networkx as nx
import numpy as np
import pytest
import rustworkx as rx
from scipy import stats

import rayising as ri
from rayising.inference.graph import cycles, screening
from rayising.kernels.pairs.edge_scores import INFORMATION
from rayising.models.hard_graphs import biclique
from rayising.scan.edges import Partners
from rayising.stats.zero_field import binomial_tail
from rayising.theory.graph_correlations import no_edge_bound
from tests.kernels.test_graph_kernels import blocks, slow_neg_log_p

CAPS = {"max_coupling": 0.2, "max_degree": 3}


def independent(cells, **options):
    return ri.Samples.from_numpy(cells, rows="independent", **options)


def model_on(graph, coupling, field=None):
    return ri.IsingModel(coupling * nx.to_numpy_array(graph, range(len(graph))), field)


def bound_pvalue(result):
    return next(row["pvalue"] for row in result.components.to_pylist() if row["name"] == "bound")


def edges_of(result):
    return sorted(zip(*(result.witnesses[end].to_pylist() for end in "uv"), strict=True))


def from_patterns(counts):
    """Rows with x_0 = 1, each followed by its opposite at every other turn, so that no field shows."""
    rows = np.array([[cell == "+" for cell in pattern] for pattern, count in counts.items() for _ in range(count)])
    return independent(rows ^ (np.arange(len(rows))[:, None] % 2 == 1))


def test_reference_pvalues():
    assert 25 * binomial_tail(70, 100, 0.0) == pytest.approx(9.812674557e-4)
    assert 45 * binomial_tail(80, 100, math.tanh(0.5) ** 2) == pytest.approx(1.308665060e-3)
    data = from_patterns({"++++": 40, "+++-": 17, "++-+": 8, "++--": 15, "+-++": 8, "+-+-": 1, "+---": 11})
    x = data.to_numpy()
    assert [(x[:, u] == x[:, v]).sum() for u, v in itertools.combinations(range(4), 2)] == [80, 66, 56, 68, 60, 74]
    assert ri.connectivity_test(data, method="screening").pvalue == pytest.approx(8.175543349e-4)
    cycle = ri.cycle_test(data, method="screening", max_coupling=0.2, alpha=0.01)
    assert cycle.pvalue == pytest.approx(0.01866076224)


@pytest.mark.parametrize("seed", range(6))
def test_screening_finds_the_witness_that_brute_force_finds(seed):
    n, k, pairs = 5, 600, list(itertools.combinations(range(5), 2))
    data = ri.sample(model_on(nx.gnm_random_graph(n, 6, seed), 0.2), k, seed=seed)
    x, caps = data.to_numpy(), {"max_coupling": 0.2, "max_degree": 4}
    counts = {(u, v): int((x[:, u] == x[:, v]).sum()) for u, v in pairs}

    def widest(holds):
        return max(c for c in counts.values() if holds(nx.Graph([p for p in pairs if counts[p] >= c])))

    def tail(count, moment):
        return stats.binom.sf(count - 1, k, (1 + moment) / 2)

    spanning = widest(lambda graph: len(graph) == n and nx.is_connected(graph))
    triangle, bound = widest(lambda graph: any(nx.triangles(graph).values())), no_edge_bound(4, 0.2)
    for result, count, moment in [
        (ri.cycle_test(data, method="screening", **caps), widest(nx.cycle_basis), math.tanh(0.2) ** 2),
        (ri.clique_test(data, 3, method="screening", **caps), triangle, bound),
        (ri.property_test(data, lambda graph: rx.transitivity(graph) > 0, method="screening", **caps), triangle, bound),
        (ri.property_test(data, rx.is_connected, method="screening", **caps), spanning, bound),
    ]:
        assert result.statistic == pytest.approx(2 * count / k - 1)
        assert result.pvalue == pytest.approx(min(1, 10 * tail(count, moment)))
        assert min(counts[pair] for pair in edges_of(result)) == count
    cuts = [set(side) for size in (1, 2) for side in itertools.combinations(range(n), size)]
    per_cut = max(
        len(cut) * (n - len(cut)) * tail(max(c for (u, v), c in counts.items() if (u in cut) != (v in cut)), 0)
        for cut in cuts
    )
    found = ri.connectivity_test(data, method="screening").pvalue
    assert min(1, per_cut) * (1 - 1e-9) <= found <= 6 * tail(spanning, 0) * (1 + 1e-9)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_the_default_cycle_test_matches_trying_every_third_spin(seed, missing):
    rng, n = np.random.default_rng(seed), 6
    x = ri.sample(model_on(nx.gnm_random_graph(n, 7, seed), 0.5, rng.normal(0, 0.2, n)), 300, seed=seed).to_numpy()
    x = np.where(rng.random(x.shape) < missing, 0, x)

    def table(u, v, w, value):
        a, b = (x[(x[:, w] == value) & (x[:, u] * x[:, v] != 0)][:, [u, v]] > 0).T
        return (a & b).sum(), a.sum(), b.sum(), len(a)

    scores = {
        (u, v): min(slow_neg_log_p(table(u, v, w, 1), table(u, v, w, -1)) for w in set(range(n)) - {u, v})
        for u, v in itertools.combinations(range(n), 2)
    }
    best = max(s for s in scores.values() if nx.cycle_basis(nx.Graph([p for p in scores if scores[p] >= s])))
    result = ri.cycle_test(independent(np.where(x == 0, np.nan, x)))
    assert bound_pvalue(result) == pytest.approx(min(1, 10 * math.exp(-best)))


def test_a_cycle_is_tried_against_spins_that_are_not_partners(monkeypatch):
    monkeypatch.setattr(
        cycles, "hopeful_scores", lambda data, pairs, floor: np.outer([500.0, -1], np.ones(len(pairs.u)))
    )
    assert not ri.cycle_test(ri.sample(model_on(nx.star_graph(7), 1.0), 2000, seed=0)).reject


@pytest.mark.parametrize(("n", "k", "floor"), [(40, 60, 0.0), (90, 1000, 4.0), (200, 5000, 30.0)])
def test_the_quick_bound_never_passes_the_full_search(n, k, floor):
    """The hub makes the weakest of a spin's partners strong, and the fields make some spins rare."""
    rng = np.random.default_rng(n)
    hub, twins = ri.models.biclique(1, n - 1, 0.3 * (np.arange(n - 1) < 25)), ri.models.random_tree(n, 0.7, seed=0)
    data = ri.sample(ri.IsingModel(hub.couplings + twins.couplings, rng.normal(0, 0.5, n)), k, seed=0)
    pairs, _ = Partners(n, INFORMATION, floor, 12).run(data)
    (hope, sure), full = cycles.hopeful_scores(data, pairs, floor), cycles.full_scores(data, pairs, math.inf, None)
    assert (sure <= full + 1e-9).all()
    assert (full <= hope + 1e-9).all()
    assert k < 1000 or (sure > 0.5 * full).sum() > n / 4


@pytest.mark.parametrize("n", [12, 1100])
def test_witnesses_are_the_true_graph(n):
    ring = ri.models.chain(n, 0.5, periodic=True)
    data, truth = ri.sample(ring, 2500, seed=0), sorted(zip(*(ends.tolist() for ends in ring.edges[:2]), strict=True))
    for options in ({}, {"method": "screening", "max_coupling": 0.5}):
        cycle, tree = ri.cycle_test(data, **options), ri.connectivity_test(data, **options)
        assert (cycle.conclusion, edges_of(cycle)) == ("has a cycle", truth)
        assert (tree.conclusion, len(set(edges_of(tree)) & set(truth))) == ("connected", n - 1)
        assert tree.weakest_link == [tree.witnesses[end][-1].as_py() for end in "uv"]


def test_groups_and_cliques_are_named_by_label():
    graph = nx.disjoint_union(nx.complete_graph(4), nx.path_graph(3))
    data = ri.sample(ri.IsingModel(model_on(graph, 0.2).couplings, labels="abcdefg"), 20_000, seed=0)
    assert ri.connectivity_test(data).groups == [list("abcd"), list("efg")]
    result = ri.clique_test(data, 4, min_coupling=0.2, **CAPS)
    assert (result.reject, result.power_guaranteed) == (True, True)
    assert edges_of(result) == list(itertools.combinations("abcd", 2))
    assert edges_of(ri.property_test(data, lambda graph: graph.has_edge(4, 5), **CAPS)) == [("e", "f")]


def test_data_in_which_every_pair_is_significant():
    rng = np.random.default_rng(0)
    hub = rng.random((1500, 1)) < 0.5
    leaves = hub ^ (rng.random((1500, 1200)) < 0.1)
    star, hidden = independent(np.hstack([leaves, hub])), independent(leaves)
    assert not ri.cycle_test(star).reject
    assert ri.cycle_test(hidden).reject
    for method in ("auto", "screening"):
        assert edges_of(ri.connectivity_test(star, method=method)) == [(u, 1200) for u in range(1200)]
    copies = independent(np.repeat(hub, 1100, axis=1))
    assert ri.connectivity_test(copies).reject
    assert ri.cycle_test(copies).pvalue == 1


@pytest.mark.parametrize("rows", [[[0, 1, 1]], [[1, 1, 1]] * 5, [[0, np.nan, 1], [1, np.nan, 0]]])
def test_data_that_say_nothing(rows):
    assert ri.cycle_test(rows).pvalue == ri.connectivity_test(rows).pvalue == 1


def test_all_equal_sees_a_frozen_ferromagnet_in_a_few_rows():
    data = ri.sample(ri.models.chain(50, 8.0), 10, seed=0)
    result = ri.connectivity_test(data, method="all-equal", min_coupling=8.0)
    assert (result.pvalue, result.power_guaranteed) == (pytest.approx(2.0**-10), True)


def test_correlation_fit_sees_an_edge_whose_moment_cancels():
    triangle = ri.IsingModel.from_edges(3, [0, 1, 0], [1, 2, 2], [0.5, 0.5, -0.217])
    data = ri.sample(triangle, 3000, seed=0)
    assert not ri.cycle_test(data, method="screening", max_coupling=0.5).reject
    assert ri.cycle_test(data, method="correlation-fit").reject
    assert ri.clique_test(data, 3, method="correlation-fit").reject
    assert ri.property_test(data, lambda graph: graph.num_edges() == 3, method="correlation-fit").reject


def test_the_fast_fit_tells_a_signed_ring_from_a_signed_path():
    signs, limits = np.resize([0.5, -0.5, 0.5], 200), {"method": "correlation-fit", "min_coupling": 0.5}
    ring, path = ri.models.chain(200, signs, periodic=True), ri.models.chain(200, signs[1:])
    assert ri.cycle_test(ri.sample(ring, 4000, seed=0), max_coupling=0.5, **limits).reject
    assert not ri.cycle_test(ri.sample(path, 4000, seed=0), max_coupling=0.5, **limits).reject
    with pytest.raises(ri.Refusal, match="keeps its level only from"):
        ri.cycle_test(ri.sample(ring, 500, seed=0), max_coupling=0.5, **limits)


@pytest.mark.parametrize(
    ("model", "test", "options", "message"),
    [
        (ri.models.chain(8, 0.2, 0.3), ri.connectivity_test, {"method": "screening"}, "assumes zero field"),
        (
            ri.models.chain(8, 0.2, 0.3),
            ri.clique_test,
            {"size": 3, "method": "screening", **CAPS},
            "assumes zero field",
        ),
        (ri.models.chain(8, 1.0), ri.cycle_test, {"method": "screening", "max_coupling": 0.3}, "no forest within"),
        (biclique(1, 7, -0.45), ri.cycle_test, {"method": "screening", "max_coupling": 0.25}, "no forest within"),
        (ri.models.chain(8, 1.0), ri.cycle_test, {"method": "screening", **CAPS}, "Raise the caps"),
        (biclique(3, 3, 0.5), ri.clique_test, {"size": 3, **CAPS}, "Raise the caps"),
        (biclique(1, 8, 0.25), ri.clique_test, {"size": 3, **CAPS}, "must have at least"),
        (
            ri.models.chain(8, 0.2),
            ri.cycle_test,
            {"method": "correlation-fit", "min_coupling": 0.5, "max_coupling": 0.6},
            "no forest within",
        ),
    ],
)
def test_data_that_contradict_the_assumptions_are_refused(model, test, options, message):
    with pytest.raises(ri.Refusal, match=message):
        test(ri.sample(model, 10_000, seed=0), alpha=0.001, **options)


def test_a_wrong_limit_cannot_lower_the_pvalue():
    data = ri.sample(ri.models.chain(8, 1.0, periodic=True), 400, seed=0)
    result = ri.cycle_test(data, method="screening", max_coupling=0.2)
    assert result.pvalue == bound_pvalue(ri.cycle_test(data)) < 0.05


def test_the_papers_methods_refuse_strata():
    cells = blocks(400, 12, 0)
    for test in (ri.connectivity_test, ri.cycle_test):
        with pytest.raises(ri.Refusal, match="strata"):
            test(independent(cells, strata=np.arange(400) % 2), method="screening")


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (ri.clique_test, {"size": 3, "method": "screening"}, "needs max_coupling="),
        (ri.clique_test, {"size": 3, "method": "screening", "max_coupling": 0.2}, "needs max_degree="),
        (ri.clique_test, {"size": 2, **CAPS}, "size must be"),
        (ri.clique_test, {"size": 9, **CAPS}, "at least 9"),
        (ri.connectivity_test, {"method": "correlation-fit"}, "at most 6 spins"),
        (ri.property_test, {"has_property": rx.is_bipartite, **CAPS}, "no edges"),
        (ri.property_test, {"has_property": rx.cycle_basis, **CAPS}, "True or False"),
        (ri.property_test, {"has_property": lambda graph: 0 < graph.num_edges() < 20, **CAPS}, "not monotone"),
    ],
)
def test_bad_options(test, options, message):
    with pytest.raises(ri.InputError, match=message):
        test(ri.sample(ri.models.empty(8), 100, seed=0), **options)


def test_running_out_of_edges_is_conservative(monkeypatch):
    monkeypatch.setattr(screening, "MAX_EDGES", 4)
    result = ri.clique_test(ri.sample(ri.models.curie_weiss(4, 0.2), 5000, seed=0), 4, method="screening", **CAPS)
    assert result.pvalue == 1
    assert "not searched" in result.notes[0]


def test_streams_threads_and_ray_agree(on_ray):
    stream = ri.stream(ri.models.chain(1100, 0.5, periodic=True), 1200, seed=0)
    data = ri.sample(ri.models.chain(1100, 0.5, periodic=True), 1200, seed=0)
    for test in (ri.connectivity_test, ri.cycle_test):
        alone = test(data, seed=0).to_dict()
        with ri.threads(3):
            assert test(stream, seed=0).to_dict() == alone
        with on_ray(2):
            assert test(data, seed=0).to_dict() == alone


def test_commands(cli, tmp_path):
    ri.write_samples(ri.sample(ri.models.curie_weiss(4, 0.2), 5000, seed=0), path := tmp_path / "x.parquet")
    for command in (["connectivity"], ["cycle"], ["clique", "--size", 4, "--max-coupling", 0.2, "--max-degree", 3]):
        status, out, _ = cli("test", *command, path, "--json", "--fail-on-reject")
        assert (status, json.loads(out)["test"]) == (3, command[0])
    status, _, error = cli("test", "clique", path, "--method", "screening")
    assert status == 2
    assert "--max-coupling" in error


def test_votes_in_congress_are_no_forest(real_data):
    votes = np.loadtxt(real_data / "house84" / "house-votes-84.data", str, delimiter=",")[:, 1:]
    data = independent(np.where(votes == "?", np.nan, votes == "y"))
    assert ri.cycle_test(data).reject
    assert len(ri.connectivity_test(data).groups[0]) >= 12


def test_fields_do_not_pass_for_a_clique():
    rng, caps = np.random.default_rng(0), {"max_coupling": 0.3, "max_degree": 2}
    assert ri.clique_test(independent(np.ones((14, 3))), 3, **caps).pvalue == 1
    incomplete = np.where(rng.random((1000, 12)) < 0.3, np.nan, rng.random((1000, 12)) < 0.03)
    with pytest.raises(ri.Refusal, match="fair coin"):
        ri.clique_test(independent(incomplete), 3, method="screening", **caps)
    assert not ri.clique_test(independent(incomplete), 3, **caps).reject


def test_the_default_clique_test_ignores_how_a_column_is_coded():
    spins = ri.sample(ri.models.curie_weiss(3, 0.3), 1000, seed=0).to_numpy()
    plain, flipped = (
        ri.clique_test(independent(spins * [sign, 1, 1]), 3, max_coupling=0.3, max_degree=2) for sign in (1, -1)
    )
    assert plain.pvalue == pytest.approx(flipped.pvalue)
    assert plain.reject
    wider = independent(np.c_[spins, spins[::-1]])
    assert (
        "No number of samples" in ri.clique_test(wider, 3, method="screening", max_coupling=0.3, max_degree=4).notes[0]
    )
    assert ri.clique_test(wider, 3, max_coupling=0.3, max_degree=4).reject


def test_columns_that_hide_a_cycle_are_named():
    ring = ri.sample(ri.models.chain(8, 0.5, periodic=True), 500, seed=0).to_numpy()
    seldom = np.where(np.arange(500) < 10, np.resize([1, -1], 500), np.nan)
    assert ri.cycle_test(independent(ring)).reject
    assert "keep one of each: 0 - 8." in ri.cycle_test(independent(np.c_[ring, -ring[:, 0]])).notes[0]
    assert ri.cycle_test(independent(np.c_[ring, seldom])).reject
    assert "those with few: 7 (10)." in ri.cycle_test(independent(np.c_[ring[:, 1:], seldom])).notes[0]


def test_a_triangle_needs_no_caps_whatever_the_fields_strata_and_missing_cells():
    triangle = ri.IsingModel.from_edges(6, [0, 1, 0, 2, 3, 4], [1, 2, 2, 3, 4, 5], 0.3)
    for model, expected in ((triangle, True), (ri.models.chain(6, 0.3), False)):
        parts = [ri.sample(ri.IsingModel(model.couplings, field), 900, seed=0).to_numpy() for field in (-0.4, 0.3)]
        cells = np.where(np.random.default_rng(0).random((1800, 6)) < 0.05, np.nan, np.vstack(parts))
        result = ri.clique_test(independent(cells, strata=np.arange(1800) // 900), 3)
        assert result.reject == expected
        assert not expected or set(edges_of(result)) == {(0, 1), (0, 2), (1, 2)}


@pytest.mark.parametrize("options", [{}, {"method": "screening", "max_coupling": 0.4, "max_degree": 4}])
def test_a_reported_cycle_blames_no_pair_that_is_only_correlated(options):
    model = biclique(2, 4, 0.4)
    result = ri.cycle_test(ri.sample(model, 2000, seed=0), **options)
    assert result.reject
    assert all(model.couplings[row["u"], row["v"]] for row in result.witnesses.to_pylist() if row["pvalue"] <= 0.05)


def test_groups_are_seldom_joined_by_chance():
    tables = np.random.default_rng(0).random((150, 400, 30)) < 0.5
    results = [ri.connectivity_test(independent(cells), alpha=0.3) for cells in tables]
    assert 0.1 < np.mean([len(result.groups) < 30 for result in results]) <= 0.3
