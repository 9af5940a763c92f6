import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import logsumexp, rel_entr

import rayising as ri
from rayising.sampling.elimination import plan_elimination
from rayising.sampling.exact import exact_moments
from tests.oracles import enumerate_model
from tests.sampling import answers

M = ri.models


def random_model(seed, n_spins=None):
    rng = np.random.default_rng(seed)
    n = n_spins or rng.integers(1, 12)
    upper = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < rng.random() ** 2), 1)
    return ri.IsingModel(upper + upper.T, rng.normal(size=n) * (seed % 3))


@pytest.mark.parametrize("seed", range(40))
def test_moments_and_log_partition_match_enumeration(seed):
    model = random_model(seed)
    states, law = enumerate_model(model)
    padded = np.c_[states, np.ones(len(states))]
    u, v = np.indices((model.n_spins, model.n_spins + 1)).reshape(2, -1) - [[0], [1]]
    some = np.random.default_rng(seed).permutation(len(u))[:7]
    expected = (padded.T * law @ padded)[u, v]
    assert exact_moments(model, u, v) == pytest.approx(expected, abs=1e-12)
    assert exact_moments(model, u[some], v[some]) == pytest.approx(expected[some], abs=1e-12)
    assert ri.log_partition(model) == pytest.approx(logsumexp(-model.energy(states)), abs=1e-11)


def test_symmetric_kl_matches_enumeration_with_spins_matched_by_label():
    p, q = (ri.IsingModel(m.couplings, m.fields, "abcdefg") for m in (random_model(1, 7), random_model(2, 7)))
    laws = [enumerate_model(model)[1] for model in (p, q)]
    expected = rel_entr(*laws).sum() + rel_entr(*laws[::-1]).sum()
    assert ri.symmetric_kl(p, q.subset(np.array([3, 0, 6, 1, 5, 2, 4]))) == pytest.approx(expected)
    assert ri.symmetric_kl(p, p) == 0


@pytest.mark.parametrize("coupling", [0.3, 0.4406868, 0.6])
def test_log_partition_of_the_torus_matches_kaufman(coupling):
    model = M.grid((8, 8), coupling, periodic=True)
    assert ri.log_partition(model) == pytest.approx(answers.torus_log_partition(8, coupling), rel=1e-12)


def test_grids_12_matches_its_published_answers(real_data):
    model = ri.read_model(real_data / "models" / "Grids_12.uai")
    means = answers.published_means(real_data / "models" / "Grids_12.uai.MAR")
    assert answers.edge_moments(model, model)[:100] == pytest.approx(means, abs=2e-6)
    assert ri.log_partition(model) / np.log(10) == pytest.approx(303.08596, abs=1e-5)
    assert answers.moments_pvalue(ri.sample(model, 20_000, seed=0), model, answers.edge_moments(model, model)) > 1e-4


def test_all_pairs_of_a_long_chain_come_exact_and_in_the_order_of_samples():
    model = M.chain(1100, 1.5)
    table = ri.moments(model)
    drawn = ri.moments(ri.sample(model, 64, seed=0))
    assert table.schema == drawn.schema
    assert table.select(["u", "v"]).equals(drawn.select(["u", "v"]))
    u, v, moment, error = (table[name].to_numpy()[1100:] for name in ("u", "v", "moment", "error"))
    assert np.allclose(moment, np.tanh(1.5) ** (v - u), rtol=0, atol=1e-12)
    assert not error.any()


def test_moments_out_of_reach_are_estimated_and_carry_errors():
    model, truth = answers.block_model([40], [[0.01]], [0.1])
    table = ri.moments(model)
    scores = (table["moment"].to_numpy() - truth) / table["error"].to_numpy()
    assert abs(scores).max() < 5
    assert 0.7 < scores.std() < 1.3
    with pytest.raises(ri.InputError, match="width 24"):
        ri.symmetric_kl(model, model.scaled(2))


@pytest.mark.parametrize(
    ("model", "width"),
    [
        (M.grid((24, 24), 1), 24),
        (M.grid((300, 12), 1), 12),
        (M.curie_weiss(25, 1), 24),
        (M.random_tree(999, 1, seed=0), 1),
    ],
)
def test_the_order_reaches_the_treewidth(model, width):
    assert plan_elimination(model, 2**31).widths.max() == width


def test_hubs_and_many_components_take_linear_time():
    n = 100_000
    rim = np.arange(1, n)
    fan = ri.IsingModel.from_edges(n, np.r_[0 * rim, rim[:-1]], np.r_[rim, rim[1:]], 0.7)
    assert ri.sample(fan, 64, seed=0).info["diagnostics"] == {"width": 2}
    triangle = M.curie_weiss(3, -0.8, 0.2)
    many = ri.IsingModel(sp.kron(sp.eye_array(n // 3), triangle.couplings), 0.2)
    assert ri.log_partition(many) == pytest.approx(n // 3 * ri.log_partition(triangle))


def test_huge_fields_and_couplings_do_not_round_the_rest_away():
    pinned = ri.IsingModel([[0, 0.5], [0.5, 0]], [1e300, 0.2])
    assert ri.moments(pinned)["moment"].to_pylist() == pytest.approx([1, np.tanh(0.7), np.tanh(0.7)])
    assert ri.log_partition(pinned) == 1e300
    locked = M.chain(2, 1e7, [0.3, 0.1])
    assert ri.moments(locked)["moment"].to_pylist() == pytest.approx([np.tanh(0.4)] * 2 + [1], abs=1e-8)
    with pytest.raises(ri.InputError, match="round its odds away"):
        ri.sample(M.chain(2, 1e300, 0.3), 10)
