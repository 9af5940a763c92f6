"""The bound behind "certified", and the diagnostics behind "diagnosed"."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import rayising as ri
from rayising.kernels.bits.packing import pack, unpack
from rayising.kernels.mcmc.cftp import narrow
from rayising.kernels.mcmc.glauber import sweep
from rayising.kernels.mcmc.scaled import exponents
from rayising.sampling import certified, diagnosis
from rayising.sampling.chains import Trace, edge_arrays, random_start
from rayising.sampling.convergence import rhat_and_ess, worst_binary_rhat
from rayising.sampling.glauber import scaled_graph
from tests.oracles import enumerate_model
from tests.sampling import answers

M = ri.models
WARM = [
    M.sherrington_kirkpatrick(6, 0.45, np.linspace(-2, 1, 6), seed=0),
    M.curie_weiss(5, 0.25),
    M.grid((2, 3), -0.4, 0.3),
]


@pytest.mark.parametrize("model", WARM)
def test_influences_bound_the_true_ones(model):
    states = enumerate_model(model)[0]
    probabilities = expit(2 * (states @ model.couplings + model.fields)).reshape([2] * model.n_spins + [-1])
    true = [abs(np.diff(probabilities[..., u], axis=v)).max() for u, v in zip(*model.couplings.nonzero(), strict=True)]
    assert (certified.influences(model) >= np.array(true) - 1e-15).all()


@pytest.mark.parametrize("model", WARM)
@pytest.mark.parametrize("bound", [1e-2, 1e-12])
def test_certified_sweeps_reach_the_bound_from_the_worst_start(model, bound, monkeypatch):
    monkeypatch.setattr(certified, "TOTAL_VARIATION", bound)
    states, law = enumerate_model(model)
    moves = np.eye(len(states))
    for u in range(model.n_spins):
        same_elsewhere = (np.delete(states[:, None] == states, u, axis=2)).all(axis=2)
        moves = moves @ (same_elsewhere * law / (same_elsewhere @ law)[:, None])
    sweeps = certified.certified_part(model).info["sweeps"]
    distances = [
        abs(np.linalg.matrix_power(moves, steps) - law).sum(axis=1).max() / 2 for steps in (sweeps, sweeps // 8)
    ]
    assert distances[0] <= bound < distances[1]


def test_bounding_chains_enclose_the_chain_from_any_start():
    model = M.sherrington_kirkpatrick(30, 0.25, 0.1, seed=0)
    start = random_start(30, 0, 0)[0]
    one = np.stack([start, start], axis=1)
    bounds = np.tile(np.array([0, 2**64 - 1], np.uint64), (30, 1))
    for step in range(5):
        for chains in (one, bounds):
            narrow(*scaled_graph(model), chains, 1, 0, step)
        assert (one[:, 0] == one[:, 1]).all()
        assert not (bounds[:, 0] & ~one[:, 0] | one[:, 0] & ~bounds[:, 1]).any()


def test_the_lane_kernel_computes_energies():
    model = M.sherrington_kirkpatrick(30, 1, 0.3, seed=0)
    words = random_start(30, 0, 0)[0]
    spins = 2.0 * unpack(words[:, None], 64) - 1
    assert exponents(*edge_arrays(model), words[None])[0] == pytest.approx(-model.energy(spins))


@pytest.mark.parametrize("field", [-6.0, -2.0, -0.2, 0.0, 0.35, 1.0, 4.0])
def test_thresholds_are_logistic_into_the_tails(field):
    x = ri.sample(M.empty(1000, field), 2**15, method="cftp", seed=0)
    assert stats.binomtest(int(np.bitwise_count(x.bits).sum()), 1000 * 2**15, expit(2 * field)).pvalue > 1e-4


def test_rhat_and_ess_on_chains_with_known_faults():
    noise = np.random.default_rng(0).normal(size=(200, 256))
    rhat, ess = rhat_and_ess(np.exp(5 * noise))
    assert rhat < 1.002
    assert ess > 0.9 * noise.size
    sticky = noise.copy()
    for draw in range(1, 200):
        sticky[draw] = 0.5 * sticky[draw - 1] + 0.75**0.5 * noise[draw]
    assert rhat_and_ess(sticky)[1] == pytest.approx(noise.size / 3, rel=0.15)
    some = np.arange(256) < 64
    for faulty in (noise + some, noise * (1 + 2 * some), noise + np.linspace(0, 2, 200)[:, None]):
        assert rhat_and_ess(faulty)[0] > 1.05
    assert rhat_and_ess(np.ones((16, 64))) == (1, 1024)


def test_one_stuck_chain_fails_but_one_rare_event_does_not():
    cells = np.zeros((16, 256, 1), bool)
    cells[3, 7] = True
    assert worst_binary_rhat(np.array([pack(draw) for draw in cells])) < 1.001
    cells[:, 7] = True
    assert worst_binary_rhat(np.array([pack(draw) for draw in cells])) > 1.05


def test_rows_run_longer_where_draws_are_still_correlated():
    assert [diagnosis._spacings_to_forget(share) for share in (1.0, 0.8, 0.5)] == [4, 7, 13]


class PlainGlauber:
    sweep_cost = 100.0

    def __init__(self, model):
        self.graph = scaled_graph(model)
        self.n_spins = model.n_spins

    def run(self, start, state, spacing, n_draws):
        draws = []
        for _ in range(n_draws):
            sweep(*self.graph, start, state, spacing, False)
            draws.append(start.copy())
        return Trace(np.array(draws), np.zeros(n_draws))


@pytest.mark.parametrize("signs", [None, np.random.default_rng(0).choice([-1, 1], 50)])
def test_dispersed_starts_expose_a_trap_that_random_starts_agree_on(signs, monkeypatch):
    """The first block follows its field up before the pinned spins settle, which make down far likelier."""
    model, truth = answers.block_model([20, 30], [[0.15, 0.1], [0.1, 0.0]], [2.7, -8.0], signs)
    with pytest.raises(ri.MixingError, match="R-hat"):
        diagnosis.diagnose(model, PlainGlauber(model), 1e9)

    def from_random_starts(chain, states, spacing, key, word):
        return chain.run(*random_start(chain.n_spins, key, word), spacing, 16)

    monkeypatch.setattr(diagnosis, "_run", from_random_starts)
    sweeps, _ = diagnosis.diagnose(model, PlainGlauber(model), 1e9)
    assert answers.moments_pvalue(ri.sample(model, 1000, sweeps=sweeps, seed=0), model, truth) < 1e-4


@pytest.mark.parametrize("strength", [0.7, 1.5])
@pytest.mark.parametrize("field", [0.0, 0.01])
def test_curie_weiss_in_both_phases(strength, field):
    x = ri.sample(M.curie_weiss(60, strength / 60, field), 2048, seed=0)
    assert answers.curie_weiss_pvalue(x, strength / 60, field) > 1e-4
    assert answers.curie_weiss_pvalue(x, 1.3 * strength / 60, field) < 1e-4


@pytest.mark.parametrize(("coupling", "method"), [(0.35, "cftp"), (0.55, "swendsen-wang")])
def test_the_energy_of_the_torus_matches_kaufman(coupling, method):
    model = M.grid((20, 20), coupling, periodic=True)
    x = ri.sample(model, 1024, seed=0)
    assert x.info["method"] == method
    assert answers.mean_pvalue(model.energy(x.to_numpy()), answers.torus_energy(20, coupling)) > 1e-4
    assert answers.mean_pvalue(model.energy(x.to_numpy()), answers.torus_energy(20, 1.02 * coupling)) < 1e-4
