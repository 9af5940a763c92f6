"""Graphs that lack the property, for every method of the four graph tests."""

from dataclasses import replace
from functools import partial

import numpy as np
import rustworkx as rx
from scipy.sparse import block_diag

import rayising as ri
from benchmarks.levels import Cell
from rayising.models import biclique, chain, curie_weiss, empty, random_tree, turan_blocks


def _side_by_side(*models):
    return ri.IsingModel(block_diag([m.couplings for m in models]), np.concatenate([m.fields for m in models]))


def _sorted_rows(model, n_samples, seed):
    x = ri.sample(model, n_samples, seed=seed).to_numpy()
    return x[np.lexsort(x.T[::-1])]


def _with_missing(model, n_samples, seed):
    """Some rows lose many cells, and the others few."""
    x, rng = ri.sample(model, n_samples, seed=seed).to_numpy(), np.random.default_rng(seed)
    gaps = rng.random(x.shape) < rng.choice([0.02, 0.4], (n_samples, 1))
    return ri.Samples.from_numpy(np.where(gaps, np.nan, x), rows="independent")


def skipping(model, skipped, chance, n_samples, seed):
    """The spins `skipped` are missing together, with the probability that `chance` gives for the row's other spins."""
    spins = ri.sample(model, n_samples, seed=seed).to_numpy().astype(float)
    rows = np.random.default_rng(seed).random(n_samples) < chance(spins.T)
    spins[np.ix_(rows, skipped)] = np.nan
    return ri.Samples.from_numpy(spins, rows="independent")


def _neither(u, v, chance=1.0):
    return lambda x: chance * (x[u] < 0) * (x[v] < 0)


def _unlabelled(model, n_samples, seed):
    """A plain array, so that the order of the rows is checked too."""
    return ri.sample(model, n_samples, seed=seed).to_numpy()


_SIGNS, _FIELDS = np.resize([1.0, -1.0, 1.0], 100), np.sin(np.arange(100.0))
_BLOCKS = _side_by_side(curie_weiss(5, 0.3), curie_weiss(5, 0.3))
_PATHS = _side_by_side(*[chain(4, 1.2 * _SIGNS[:3], 0.4 * _FIELDS[:4])] * 2)
_RARE_PATHS = _side_by_side(*[chain(3, 1.0, [-0.9, 0.0, -0.9])] * 2)
_LONER = _side_by_side(random_tree(79, 0.7, seed=0), empty(1))
_TREE = random_tree(12, 0.8 * _SIGNS[:11], 0.5 * _FIELDS[:12], seed=0)
_RARE_STAR = biclique(1, 7, 0.6, [0.5, *[-0.8] * 7])
_SCREENING, _FIT = {"method": "screening"}, {"method": "correlation-fit"}


def _cells(test, name, null, sizes, **options):
    title = f"{test.__name__.removesuffix('_test')} {options.get('method', 'auto')}: {name}"
    return [Cell(f"{title}, k={k}", test, null, k, options) for k in sizes]


_connectivity, _cycle, _clique, _property = (
    partial(_cells, test) for test in (ri.connectivity_test, ri.cycle_test, ri.clique_test, ri.property_test)
)

_PATH = chain(4, 0.55)
_LONG_PATH = chain(7, 0.8)
_TWO_PAIRS = _side_by_side(*[chain(2, 0.8)] * 2)
_TWO_STARS = _side_by_side(*[biclique(1, 6, 0.5)] * 2)
_SKIP_CYCLES = {
    "asked if either neighbour is yes": partial(skipping, _PATH, [1], _neither(0, 2)),
    "seldom, if both neighbours are no": partial(skipping, _PATH, [1], _neither(0, 2, 0.1)),
    "often, if both neighbours are no": partial(skipping, _PATH, [1], _neither(0, 2, 0.25)),
    "asked if either end is yes": partial(skipping, _LONG_PATH, [3], _neither(0, 6)),
    "asked if the neighbours agree": partial(skipping, _PATH, [1], lambda x: x[0] != x[2]),
    "one strong driver and one faint": partial(skipping, _PATH, [1], lambda x: (x[0] < 0) * (0.6 + 0.05 * x[2])),
    "a hub, asked if its 12 leaves score high": partial(
        skipping, biclique(1, 12, 0.4), [0], lambda x: x[1:].sum(0) < 0
    ),
}
_SKIP_LINKS = {
    "asked if either group says yes": partial(skipping, _TWO_PAIRS, [1], _neither(0, 2)),
    "one in each group": partial(skipping, _TWO_PAIRS, [1, 3], _neither(0, 2)),
    "seldom, if both groups say no": partial(skipping, _TWO_PAIRS, [1], _neither(0, 2, 0.15)),
    "asked if the groups agree": partial(skipping, _TWO_PAIRS, [1, 3], lambda x: x[0] != x[2]),
    "one strong driver and one faint": partial(skipping, _TWO_PAIRS, [1], lambda x: (x[2] < 0) * (0.6 + 0.08 * x[0])),
    "hubs, asked if 12 leaves score high": partial(
        skipping, _TWO_STARS, [0, 7], lambda x: x[1:7].sum(0) + x[8:].sum(0) < 0
    ),
}
SKIP_LOGIC = [
    *(cell for name, null in _SKIP_CYCLES.items() for cell in _cycle(f"skip, {name}", null, [2000])),
    *(cell for name, null in _SKIP_LINKS.items() for cell in _connectivity(f"skip, {name}", null, [2000])),
]

_GIVEN_ORDER = [
    *_connectivity("two lone spins with fields", empty(2, [0.3, -0.5]), [30, 5000]),
    *_connectivity("two dense blocks", _BLOCKS, [40, 5000]),
    *_connectivity("two cold paths, signs and fields", _PATHS, [60, 5000]),
    *_connectivity("rare columns", _RARE_PATHS, [300]),
    *_connectivity("a tree of 79 and a lone spin", _LONER, [500]),
    *_connectivity("missing cells", partial(_with_missing, _PATHS), [500]),
    *_connectivity("sorted rows", partial(_sorted_rows, _PATHS), [300]),
    *_connectivity("rows of unknown order", partial(_unlabelled, _BLOCKS), [200]),
    *_connectivity("two dense blocks", _BLOCKS, [40, 5000], **_SCREENING),
    *_connectivity("a tree of 79 and a lone spin", _LONER, [500], **_SCREENING),
    *_connectivity("two frozen paths", _side_by_side(*[chain(5, 6.0)] * 2), [8, 1000], method="all-equal"),
    *_connectivity("two signed pairs", _side_by_side(chain(2, 1.0), chain(2, -1.0)), [30, 5000], **_FIT),
    *_cycle("path of 3 with fields", chain(3, 0.8, [0.3, -0.2, 0.1]), [50, 20_000]),
    *_cycle("cold path", chain(10, 2.0), [100, 20_000]),
    *_cycle("tree, signs and fields", _TREE, [100, 5000]),
    *_cycle("star with rare columns", _RARE_STAR, [300, 5000]),
    *_cycle("a tree of 79 and a lone spin", _LONER, [500]),
    *_cycle("missing cells", partial(_with_missing, _TREE), [1000]),
    *_cycle("sorted rows", partial(_sorted_rows, _TREE), [300]),
    *_cycle("path of 3 at the cap", chain(3, 0.5), [30, 20_000], max_coupling=0.5, **_SCREENING),
    *_cycle("cold star at the cap", biclique(1, 7, 1.5), [100, 5000], max_coupling=1.5, **_SCREENING),
    *_cycle("signed tree", random_tree(80, 0.5 * _SIGNS[:79], seed=0), [500], max_coupling=0.5, **_SCREENING),
    *_cycle("signed path", chain(8, 0.5 * _SIGNS[:7]), [1000, 20_000], min_coupling=0.5, max_coupling=0.5, **_FIT),
    *_cycle("every forest, cold path", chain(4, 1.5 * _SIGNS[:3]), [30, 5000], **_FIT),
    *_clique("K33, warm", biclique(3, 3, 0.15), [50, 20_000], size=3, max_coupling=0.15, max_degree=3),
    *_clique("K33, cold", biclique(3, 3, 1.0), [50, 20_000], size=3, max_coupling=1.0, max_degree=3),
    *_clique("square at the bound", biclique(2, 2, 0.5), [5000], size=3, max_coupling=0.5, max_degree=2),
    *_clique("Turan graph", turan_blocks(7, 4, 2, 0.1), [5000], size=4, max_coupling=0.1, max_degree=5),
    *_clique("frustrated square", chain(4, 0.5 * _SIGNS[:4], periodic=True), [5000], size=3, **_FIT),
    *_property(
        "two squares",
        _side_by_side(*[biclique(2, 2, 0.3)] * 2),
        [1000],
        has_property=rx.is_connected,
        max_coupling=0.3,
        max_degree=2,
    ),
]

_ALSO_SORTED = (
    "screening: two dense blocks, k=40",
    "two frozen paths, k=1000",
    "two signed pairs, k=30",
    "cold star at the cap, k=100",
    "signed path, k=1000",
    "K33, warm, k=50",
    "two squares, k=1000",
)
_AN_EDGE = {"has_property": lambda graph: graph.num_edges() > 0, "max_coupling": 1, "max_degree": 1}
_HIDDEN_FIELDS = [
    replace(cell, tests_refusal=True)
    for cell in (
        *_clique("fields that few rows hide", empty(3, -1.5), [14], size=3, max_coupling=0.3, max_degree=2),
        *_property("fields that few rows hide", empty(2, -0.7), [25], **_AN_EDGE),
        *_property("fields that few rows hide", empty(6, 0.3), [100], **_AN_EDGE),
    )
]
CELLS = (
    _GIVEN_ORDER
    + SKIP_LOGIC
    + _HIDDEN_FIELDS
    + [
        replace(cell, name=f"{cell.name}, sorted", null=partial(_sorted_rows, cell.null))
        for cell in _GIVEN_ORDER
        if cell.name.endswith(_ALSO_SORTED)
    ]
)
