"""The reducers and exact tails against slow, obvious versions."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import optimize, special, stats

import rayising as ri
from rayising.inference.graph.exhaustive_fit import entropies
from rayising.kernels.graphs.forests import worst_fit
from rayising.kernels.pairs.edge_scores import AGREEMENT, INFORMATION, MAGNITUDE
from rayising.kernels.tails.conditional_independence import given_all
from rayising.kernels.tails.hypergeometric import summed_neg_log_p
from rayising.scan import edges
from rayising.scan.tiles import Tile, Tiling, overlaps, whole_tile


def blocks(k, n, seed, missing=0.0):
    """Spins that copy one of three hidden ones, each with its own sign and noise; some are repeated or constant."""
    rng = np.random.default_rng(seed)
    cells = (rng.random((k, 3)) < 0.5)[:, rng.integers(3, size=n)] ^ (rng.random((k, n)) < rng.random(n))
    cells[:, 5:9] = cells[:, :1]
    cells[:, 11] = True
    return np.where(rng.random((k, n)) < missing, np.nan, cells)


def slow_scores(cells, kind):
    scores = {}
    for u, v in itertools.combinations(range(cells.shape[1]), 2):
        x, y = cells[~np.isnan(cells[:, u] + cells[:, v])][:, [u, v]].T.astype(int)
        moment = np.mean(2 * (x == y) - 1)
        table = np.bincount(2 * x + y, minlength=4).reshape(2, 2)
        if kind != INFORMATION:
            scores[u, v] = moment if kind == AGREEMENT else abs(moment)
        elif x.std() * y.std():
            scores[u, v] = special.rel_entr(table, np.outer(table.sum(1), table.sum(0)) / len(x)).sum()
    return scores


@pytest.mark.parametrize("side", [7, 32, 80, None])
@pytest.mark.parametrize(
    ("kind", "floor", "missing"),
    [(AGREEMENT, -2.0, 0), (AGREEMENT, 0.31, 0), (MAGNITUDE, 0.0, 0), (INFORMATION, 0.0, 0), (INFORMATION, 3.0, 0.2)],
)
def test_reducers_keep_what_brute_force_keeps(monkeypatch, side, kind, floor, missing):
    n = 90
    cells = blocks(70, 90, side or 0, missing)
    data = ri.Samples.from_numpy(cells)
    scores = {pair: score for pair, score in slow_scores(cells, kind).items() if score >= floor}
    ranked = sorted(scores.values(), reverse=True)

    def in_tiles(source, reducer):
        if side is None:
            return reducer.reduce(whole_tile(source))
        return Tiling(n, side).fold(lambda *at: reducer.reduce(Tile(source, *at)), reducer.merge)

    def kept(reducer):
        found, size = reducer.run(data)
        assert size == pytest.approx(0 if kind == INFORMATION else 1)
        pairs = list(zip(found.u.tolist(), found.v.tolist(), strict=True))
        assert len(set(pairs)) == len(pairs)
        assert found.score == pytest.approx([scores[pair] for pair in pairs], abs=1e-5)
        return pairs, pytest.approx(found.score.tolist(), abs=1e-5)

    monkeypatch.setattr(edges, "scan", in_tiles)
    tree = nx.maximum_spanning_edges(nx.Graph([(*pair, {"weight": score}) for pair, score in scores.items()]))
    pairs, found = kept(edges.SpanningForest(n, kind, floor))
    assert nx.is_forest(nx.Graph(pairs))
    assert sorted((edge["weight"] for _, _, edge in tree), reverse=True) == found

    for count in (1, 40, 5000):
        assert ranked[:count] == kept(edges.TopEdges(n, kind, floor, count))[1]

    pairs, found = kept(edges.FirstCycle(n, kind, floor))
    assert ranked[: len(pairs)] == found
    assert nx.is_forest(nx.Graph(pairs[:-1]))
    assert not nx.is_forest(nx.Graph(pairs))

    pairs, _ = kept(edges.Partners(n, kind, floor, 3))
    assert len(pairs) <= 3 * n
    for spin in range(n):
        best = [sorted((scores[pair] for pair in among if spin in pair), reverse=True)[:3] for among in (pairs, scores)]
        assert best[0] == pytest.approx(best[1], abs=1e-5)


def slow_neg_log_p(one, two):
    logs = [stats.hypergeom.logpmf(np.arange(a + 1), k, a, b) if k else np.zeros(1) for _, a, b, k in (one, two)]
    joint = np.add.outer(*logs)
    sums = np.add.outer(*(np.arange(len(each)) for each in logs))
    seen = one[0] + two[0]
    mean = sum(a * b / max(k, 1) for _, a, b, k in (one, two))
    return max(0.0, -special.logsumexp(joint[sums >= seen if seen >= mean else sums <= seen]) - np.log(2))


@pytest.mark.parametrize("most", [3, 12, 200, 1500])
def test_conditional_tail_is_exact_and_bernstein_never_passes_it(most):
    rng = np.random.default_rng(most)
    for _ in range(60):
        strength = rng.choice([0, 0.1, 1])
        tables = []
        for _ in range(2):
            law = np.outer(*rng.dirichlet([1, 1], 2)).ravel() + strength * rng.dirichlet([0.3] * 4)
            both, first, second, _ = cells = rng.multinomial(rng.integers(most + 1), law / law.sum()).tolist()
            tables.append((both, both + first, both + second, sum(cells)))
        exact = slow_neg_log_p(*tables)
        assert summed_neg_log_p(*tables) == pytest.approx(exact, abs=1e-7)
        up, down = (np.repeat(np.array(table)[:, None], 3, axis=1) for table in tables)
        assert given_all(up, down, 0, 1, -1.0) <= exact + 1e-9


def test_worst_fit_matches_products_along_paths():
    rng = np.random.default_rng(0)
    n = 30
    data = ri.Samples.from_numpy(blocks(90, n, 0))
    x = data.to_numpy().astype(float)
    ones = (data.to_numpy() > 0).sum(axis=0)
    parents = np.array([v if v % 11 == 0 else rng.integers(v) for v in range(n)])
    links = rng.uniform(-1, 1, n) * (parents != np.arange(n))
    forest = nx.Graph(list(enumerate(parents)))
    fitted = np.zeros((n, n))
    for u, paths in nx.all_pairs_shortest_path(forest):
        for v, path in paths.items():
            fitted[u, v] = np.prod([links[max(edge)] for edge in itertools.pairwise(path)])
    deviations = np.tril(abs(x.T @ x / 90 - fitted), -1)
    for first in range(1, n):
        deviation, u, v = worst_fit(overlaps(data.bits[first : first + 3], data.bits), ones, 90, first, parents, links)
        assert deviation == pytest.approx(deviations[first : first + 3].max()) == deviations[v, u]


@pytest.mark.parametrize("k", [3, 10, 500])
def test_the_certificate_brackets_each_fit_even_when_the_best_couplings_are_infinite(k):
    rng = np.random.default_rng(k)
    u, v = np.triu_indices(5, 1)
    spins = np.array(list(itertools.product([1], *[[1, -1]] * 4)))
    products = spins[:, u] * spins[:, v]
    moments = rng.multinomial(k, rng.dirichlet([0.5] * 16)) @ products / k
    graphs = rng.random((12, 10)) < 0.7
    for graph, least, most, _ in zip(graphs, *entropies(products, moments, graphs), strict=True):
        loss = lambda j, at=graph: special.logsumexp(products[:, at] @ j) - j @ moments[at]  # noqa: E731
        found = optimize.minimize(loss, np.zeros(graph.sum())).fun
        assert least - 1e-9 <= most <= least + 1e-6
        assert least - 1e-9 <= found <= most + 1e-3
