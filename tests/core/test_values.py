import numpy as np
import pytest

import rayising as ri
from rayising.core.labels import match

M = ri.models


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, 1], [0, 0]],), r"symmetric, but \[0, 1\]"),
        (([[0, np.nan], [np.nan, 0]],), "finite"),
        (([[1, 0], [0, 0]],), "zero diagonal"),
        (([[0, 1, 0], [1, 0, 0]],), "square"),
        (([[0, 1j], [1j, 0]],), "real numbers"),
        ((np.zeros((2, 2)), [0, np.inf]), "fields must be finite"),
        ((np.zeros((2, 2)), [0, 0, 0]), "each of the 2 spins"),
        ((np.zeros((2, 2)), None, ["a", "a"]), "repeated: 'a'"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ri.InputError, match=cause):
        ri.IsingModel(*arguments)


@pytest.mark.parametrize(
    ("cells", "cause"), [([[0, 2]], "0/1"), ([[-1, 0, 1]], "0/1"), ([[0.5, 1]], "0/1"), (np.empty((0, 3)), "no rows")]
)
def test_bad_cells_are_refused_with_their_cause(cells, cause):
    with pytest.raises(ri.InputError, match=cause):
        ri.Samples.from_numpy(cells)


@pytest.mark.parametrize("seed", range(10))
def test_samples_round_trip(seed):
    rng = np.random.default_rng(seed)
    spins = rng.choice([-1, 0, 1], rng.integers(1, 200, 2), p=[0.45, 0.1, 0.45])
    x = ri.Samples.from_numpy(np.asarray(np.where(spins, spins, np.nan), order="CF"[seed % 2]))
    rows = rng.integers(len(spins), size=70)
    np.testing.assert_array_equal(x.to_numpy(), spins)
    np.testing.assert_array_equal(x.take(rows).to_numpy(), spins[rows])


def test_spins_match_by_label_or_else_by_position():
    assert match(("a", "b"), ("b", "a"), "x", "q").tolist() == [1, 0]
    assert match(range(2), ("b", "a"), "x", "q").tolist() == [0, 1]
    with pytest.raises(ri.InputError, match="only in x: 'c'; only in q: 'b'"):
        match(("a", "c"), ("b", "a"), "x", "q")


@pytest.mark.parametrize(
    ("model", "degrees"),
    [
        (M.grid((3, 4), 1), {2: 4, 3: 6, 4: 2}),
        (M.grid((3, 4, 5), 1, periodic=True), {6: 60}),
        (M.grid((2, 1), 1, periodic=True), {1: 2}),
        (M.chain(5, 1), {1: 2, 2: 3}),
        (M.matching(5, 1), {0: 1, 1: 4}),
        (M.empty(3), {0: 3}),
        (M.curie_weiss(5, 1), {4: 5}),
        (M.sherrington_kirkpatrick(5, 1, seed=0), {4: 5}),
        *((M.random_regular(n, d, 1, seed=0), {d: n}) for n, d in ((1000, 3), (60, 29), (12, 10), (5, 2))),
    ],
)
def test_families_have_their_degrees(model, degrees):
    assert dict(zip(*np.unique(np.diff(model.couplings.indptr), return_counts=True), strict=True)) == degrees


def test_random_trees_are_uniform_over_cayleys_sixteen():
    trees = [tuple(M.random_tree(4, 1, seed=seed).couplings.toarray().ravel()) for seed in range(800)]
    counts = np.unique(trees, axis=0, return_counts=True)[1]
    assert len(counts) == 16
    assert ((counts - 50) ** 2 / 50).sum() < 37.7  # the 0.1% point at 15 degrees of freedom


def test_erdos_renyi_has_the_right_density():
    assert M.erdos_renyi(30, 1.0, 0.1, seed=0) == M.curie_weiss(30, 0.1)
    assert abs(M.erdos_renyi(100_000, 1e-5, 0.1, seed=0).n_edges - 50_000) < 4 * 50_000**0.5
