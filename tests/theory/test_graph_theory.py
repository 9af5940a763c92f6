"""Formulas against reference values and against enumeration."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import rayising as ri
from rayising.models import hard_graphs as hard
from rayising.theory import graph_bounds as bounds
from rayising.theory import graph_correlations as moments
from rayising.theory.graph_packing import greedy_packing, packing_divergence
from rayising.theory.graph_sizes import deviance_tail, forest_slack, sample_size, threshold
from tests.oracles import enumerate_model


def graph_of(model):
    return nx.from_scipy_sparse_array(model.couplings)


def pair_moments(model):
    states, law = enumerate_model(model)
    return states.T @ (states * law[:, None])


def divergence(null, alternatives, k):
    """log(1 + chi2) between k samples of the null and of the mixture."""
    law = enumerate_model(null)[1]
    laws = np.array([enumerate_model(model)[1] for model in alternatives])
    return math.log(np.mean((laws / law @ laws.T) ** k))


def members(family, *arguments, **options):
    null = family(*arguments, **options)
    return null, [family(*arguments, **options, alternative=j) for j in range(null.info["n_alternatives"])]


def biclique_moment(left, right, coupling):
    return math.tanh(moments.biclique_log_odds(left, right, coupling) / 2)


@pytest.mark.parametrize(
    ("function", "arguments", "value"),
    [
        (moments.curie_weiss_correlation, (3, 0.5), 0.6149794590),
        (moments.curie_weiss_correlation, (4, 0.5), 0.7827829728),
        (moments.curie_weiss_correlation, (5, 0.2), 0.3498727547),
        (moments.curie_weiss_correlation, (10, 0.1), 0.2743820919),
        (biclique_moment, (1, 2, 0.5), 0.2135522670),
        (biclique_moment, (2, 3, 0.5), 0.4559354536),
        (biclique_moment, (3, 3, 0.5), 0.6688499791),
        (moments.no_edge_bound, (2, 0.5), 0.4084761544),
        (lambda: pair_moments(hard.turan_blocks(7, 4, 2, 0.5).subset(np.arange(1, 7)))[0, 1], (), 0.8836564325),
        (moments.any_temperature_bound, (3, 0.1), 0.0405059921),
        (moments.any_temperature_bound, (3, 0.5), 0.7069384880),
        (moments.any_temperature_bound, (4, 0.5), 0.9019454122),
        (moments.high_temperature_bound, (3, 0.1), 0.0372205158),
        (moments.high_temperature_bound, (4, 0.1), 0.0566833986),
        (threshold, (10, 1000, 0.05), 0.1224380819),
        (lambda: bounds.added_edge(moments.biclique_log_odds(1, 2, 0.5), 0.5), (), 0.1688438413),
        (lambda: bounds.risk_lower_bound("cycle", n_spins=3000, n_samples=20, coupling=0.5), (), 0.9264248419),
        (lambda: math.expm1(bounds.ladder(11, 0.5, 3, 1, closed=True)), (), 0.2339413495),
        (lambda: math.expm1(bounds.ladder(10, 0.5, 3, 1, closed=False)), (), 0.2114367938),
        (lambda: math.expm1(bounds.clique_chain(5, 4, 0.5, 1)), (), 0.1592164856),
        *[
            (bounds.clique_overlap, (4, shared, 50.0), value)
            for shared, value in enumerate([1, 1, 10 / 9, 4 / 3, 8 / 3])
        ],
    ],
)
def test_reference_values(function, arguments, value):
    assert function(*arguments) == pytest.approx(value, abs=1e-9)


def test_forest_slack_is_its_definition_and_beats_the_geometric_sum():
    for coupling in (0.1, 0.5, 1.0, 2.0):
        t = math.tanh(coupling)
        assert forest_slack(coupling) == pytest.approx(1 + max(j * t ** (j - 1) for j in range(1, 999)))
        assert forest_slack(coupling) <= (2 - t) / (1 - t)


@pytest.mark.parametrize("coupling", [0.05, 0.3, 1.0])
def test_bounds_on_moments_hold_for_every_graph_of_up_to_six_spins(coupling):
    for graph in nx.graph_atlas_g()[3:209]:
        edges = nx.to_numpy_array(graph)
        degree = max(1, *dict(graph.degree).values())
        found = pair_moments(ri.IsingModel(coupling * edges)) - np.eye(len(edges))
        assert found[edges == 0].max() <= moments.no_edge_bound(degree, coupling) + 1e-12
        assert found.max() <= moments.edge_bound(degree, coupling) + 1e-12


def test_no_model_without_an_edge_is_closer_than_edge_distance():
    rng = np.random.default_rng(0)
    for _ in range(50):
        couplings = np.triu(rng.choice([-0.6, -0.3, 0.3, 0.6], (4, 4)), 1)
        tables = np.sqrt(enumerate_model(ri.IsingModel(couplings + couplings.T))[1]).reshape(2, 2, 4)
        nearest = np.linalg.norm(np.linalg.svd(tables.T, compute_uv=False)[:, 1])
        assert nearest >= moments.edge_distance(0.3, 0.6, 3)


def test_deviance_tail_bounds_the_exact_multinomial_tail():
    k = 25
    law = np.array([0.55, 0.3, 0.1, 0.05])
    counts = np.array(
        [(*cells, k - sum(cells)) for cells in itertools.product(range(k + 1), repeat=3) if sum(cells) <= k]
    )
    deviances = k * stats.entropy(counts, law, axis=1)
    probabilities = stats.multinomial.pmf(counts, k, law)
    for level in (4, 6, 10, 20):
        assert probabilities[deviances >= level].sum() <= deviance_tail(level, 3) < 1


@pytest.mark.parametrize("coupling", [0.2, 0.9])
def test_divergences_match_enumeration(coupling):
    cases = [
        (members(hard.two_cycles, 11, coupling, spacing=2), bounds.ladder(11, coupling, 4, 2, closed=True)),
        (members(hard.two_paths, 9, coupling), bounds.ladder(9, coupling, 4, 1, closed=False)),
        (members(hard.open_cliques, 10, 3, coupling), bounds.open_cliques(10, 3, coupling, 4)),
        (members(hard.open_cliques, 9, 4, coupling), bounds.open_cliques(9, 4, coupling, 4)),
        (members(hard.turan_blocks, 10, 3, 2, coupling), bounds.turan_blocks(10, 3, 2, coupling, 4)),
        (members(hard.clique_chain, 10, 4, coupling), bounds.clique_chain(10, 4, coupling, 4)),
    ]
    for size in (3, 4):
        cliques = [
            np.array(list(itertools.combinations(spins, 2))).T for spins in itertools.combinations(range(7), size)
        ]
        mixture = [ri.IsingModel.from_edges(7, u, v, -coupling) for u, v in cliques]
        cases.append(((ri.models.empty(7), mixture), bounds.hidden_clique(7, size, coupling, 4)))
    for (null, alternatives), formula in cases:
        assert formula == pytest.approx(divergence(null, alternatives, 4))
    assert bounds.turan_blocks(7, 4, 2, coupling, 4) >= divergence(*members(hard.turan_blocks, 7, 4, 2, coupling), 4)


def test_each_null_lacks_its_property_and_each_alternative_has_it():
    def has_clique(size):
        return lambda graph: max(map(len, nx.find_cliques(graph))) >= size

    for holds, degree, (null, alternatives) in [
        (nx.is_connected, 3, members(hard.two_cycles, 13, 0.5)),
        (nx.is_connected, 3, members(hard.two_paths, 13, 0.5, spacing=2)),
        (nx.is_connected, 5, members(hard.clique_chain, 18, 5, 0.5)),
        (nx.cycle_basis, 2, members(hard.open_cliques, 13, 3, 0.5)),
        (has_clique(4), 9, members(hard.turan_blocks, 21, 4, 3, 0.5)),
        (has_clique(3), 4, (hard.biclique(3, 3, 0.5), [hard.hidden_clique(9, 3, -0.5, seed=0)])),
    ]:
        assert not holds(graph_of(null))
        for graph in map(graph_of, alternatives):
            assert holds(graph)
            assert max(dict(graph.degree).values()) <= degree


def test_packing_is_spaced_and_its_bound_is_no_sharper_than_the_truth():
    null = hard.two_cycles(60, 0.1)
    rungs = np.arange(30)[:, None] + [0, 30]
    assert greedy_packing(null, rungs, 4) == list(range(0, 25, 4))
    found = packing_divergence(null, rungs.tolist(), 0.1, 50)
    assert found >= min(bounds.ladder(60, 0.1, 50, spacing, closed=True) for spacing in range(1, 30))
    assert bounds.risk_lower_bound("connectivity", null=null, divider=rungs.tolist(), coupling=0.1, n_samples=50) > 0.8


@pytest.mark.parametrize("coupling", [0.01, 0.1, 0.5, 3.0, 50.0])
@pytest.mark.parametrize(("test", "size"), [("connectivity", None), ("cycle", None), ("clique", 4)])
def test_no_size_is_both_enough_and_impossible(test, size, coupling):
    stated = {"n_spins": 1000, "coupling": coupling, "size": size, "max_degree": 3}
    ferromagnets, any_signs = (
        bounds.risk_lower_bound(test, n_samples=5, ferromagnetic=flag, **stated) for flag in (True, False)
    )
    assert 0 <= ferromagnets <= any_signs <= 1
    try:
        enough = sample_size(test, **stated)
    except ri.InputError:
        assert coupling >= 3
    else:
        assert bounds.risk_lower_bound(test, n_samples=enough, **stated) <= 0.25


def test_the_planned_size_gives_the_power_by_exact_tails_from_there_on():
    t = math.tanh(0.5)
    planned = sample_size("cycle", n_spins=10, coupling=0.5)
    for k in range(planned, 2 * planned, 7):
        critical = stats.binom.isf(0.05 / 45, k, (1 + t**2) / 2) + 1
        assert 10 * stats.binom.cdf(critical - 1, k, (1 + t) / 2) <= 0.2
    assert planned <= 2 * (math.sqrt(math.log(45 / 0.05)) + math.sqrt(math.log(10 / 0.2))) ** 2 / (t - t**2) ** 2


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        ("cycle", {"min_coupling": 0.1}, "needs max_coupling="),
        ("cycle", {"min_coupling": 0.1, "max_coupling": 1.0}, "No number of samples"),
        ("cycle", {"coupling": 0.5, "method": "auto"}, "No sample size is proved"),
        ("clique", {"coupling": 0.5, "size": 3, "max_degree": 3}, "No number of samples"),
        ("clique", {"coupling": 0.1, "size": 5, "max_degree": 3}, "No graph with max_degree=3"),
        ("connectivity", {}, "needs min_coupling="),
        ("connectivity", {"coupling": 1e-12}, "needs more than 5e"),
        ("connectivity", {"min_coupling": 0.5, "max_coupling": 0.2}, "must not be above"),
    ],
)
def test_plans_that_cannot_be_made_say_why(test, options, message):
    with pytest.raises(ri.InputError, match=message):
        sample_size(test, n_spins=20, **options)
