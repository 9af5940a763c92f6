"""Lower bounds for a user's property, against the built-in ones and against enumeration."""

import itertools

import numpy as np
import pytest
import rustworkx as rx

import rayising as ri

PATH = ri.models.chain(3, 1.0)


def has_cycle(graph):
    return bool(rx.cycle_basis(graph))


def bound(**options):
    return ri.risk_lower_bound("property", **{"has_property": has_cycle, "null": PATH} | options)


@pytest.mark.parametrize("coupling", [0.1, 0.5, 3.0])
@pytest.mark.parametrize(
    ("ours", "built_in"), [("copies", "open-cliques"), ("biclique", "open-cliques"), ("hidden-clique",) * 2]
)
def test_cycles_get_the_built_in_bounds(coupling, ours, built_in):
    plan = {"n_spins": 900, "n_samples": 4, "coupling": coupling, "max_degree": 12}
    expected = ri.risk_lower_bound("cycle", method=built_in, **plan)
    assert 0 < expected < 1
    assert bound(method=ours, **plan) == pytest.approx(expected)


def test_copies_give_the_divergence_of_their_mixture():
    """Two copies of a path of 4, and two samples. The pair that closes it is found among all."""

    def has_square(graph):
        return rx.is_subgraph_isomorphic(graph, rx.generators.cycle_graph(4), induced=False)

    spins = np.array(list(itertools.product((-1, 1), repeat=8)))

    def law(*more):
        edges = [(0, 1), (1, 2), (2, 3), (4, 5), (5, 6), (6, 7), *more]
        weights = np.exp(0.4 * sum(spins[:, u] * spins[:, v] for u, v in edges))
        return np.outer(weights, weights) / weights.sum() ** 2

    chi2 = (((law((0, 3)) + law((4, 7))) / 2) ** 2 / law()).sum() - 1
    found = bound(has_property=has_square, null=ri.models.chain(4, 1.0), n_spins=9, n_samples=2, coupling=0.4)
    assert found == pytest.approx(1 - np.sqrt(chi2) / 2)


def test_copies_that_together_have_the_property_are_not_used():
    def crowded(graph):
        return has_cycle(graph) or graph.num_edges() > 10

    plan = {"n_samples": 5, "coupling": 0.3}
    assert bound(has_property=crowded, n_spins=900, **plan) == bound(n_spins=15, **plan) < bound(n_spins=900, **plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null": ri.models.chain(3, 1.0, periodic=True)}, "has the property"),
        ({"null": ri.models.matching(4, 1.0)}, "No one pair"),
        ({"null": None}, "Give null="),
        ({"has_property": 3}, "must be a function"),
    ],
)
def test_a_construction_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ri.InputError, match=message):
        bound(n_spins=30, n_samples=5, coupling=0.3, **options)


def test_the_planned_size_gives_a_property_its_power():
    caps = {"min_coupling": 0.3, "max_coupling": 0.3, "max_degree": 2}
    size = ri.sample_size("property", n_spins=8, **caps)
    ring = ri.models.chain(8, 0.3, periodic=True)
    results = [ri.property_test(ri.sample(ring, size, seed=seed), has_cycle, **caps) for seed in range(10)]
    assert all(result.power_guaranteed for result in results)
    assert sum(result.reject for result in results) >= 8
