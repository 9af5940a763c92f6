"""log Z, entropy and likelihood, exact and estimated, and the search for low energies."""

import pickle

import numpy as np
import pytest

import rayising as ri
from benchmarks.sampling_answers import planted_model
from rayising.kernels.mcmc.scaled import exponents, scaled_sweep, workspace
from rayising.sampling import diagnosis, likelihood
from rayising.sampling.bridging import annealed_log_partition
from rayising.sampling.chains import Trace, packed_model, random_start, tempering
from rayising.sampling.choose import checked_sampler
from rayising.sampling.search import exponent_bound, lowest_energy
from tests.oracles import enumerate_model

GLASS = ri.models.sherrington_kirkpatrick(17, 2.0, 0.2, seed=0)
"""Dense enough for the kernel that looks up groups of neighbours."""
TORUS = ri.models.grid((6, 6), 0.6, 0.02, periodic=True)


@pytest.mark.parametrize("model", [GLASS, TORUS])
def test_a_sweep_reports_the_exponents_of_its_states(model):
    packed = packed_model(model)
    spins, state = random_start(model.n_spins, 0, 0)
    scaled_sweep(packed, 0.7, spins, state, workspace(packed), reported := np.empty(64))
    assert bool(len(packed.tables)) == (model is GLASS)
    np.testing.assert_allclose(reported, exponents(*packed.edges, spins[None])[0], atol=1e-4)


def test_exact_entropy_and_likelihood_match_enumeration():
    model = ri.models.sherrington_kirkpatrick(13, 1.0, 0.2, seed=0)
    states, probabilities = enumerate_model(model)
    entropy = ri.entropy(model)
    assert (entropy, entropy.error) == (pytest.approx(-probabilities @ np.log(probabilities)), 0)
    rng = np.random.default_rng(0)
    spins = rng.choice([-1.0, 1.0], (40, 13))
    spins[rng.random(spins.shape) < np.linspace(0, 1, 40)[:, None]] = np.nan
    expected = np.log(((spins[:, None] == states) | np.isnan(spins)[:, None]).all(axis=2) @ probabilities).mean()
    reversed_columns = ri.Samples.from_numpy(spins[:, ::-1], labels=range(13)[::-1])
    assert ri.log_likelihood(model, reversed_columns) == pytest.approx(expected)


@pytest.mark.parametrize("model", [GLASS, TORUS])
def test_estimates_lie_within_their_errors_of_the_exact_values(model, monkeypatch):
    rows = ri.sample(model, 100, seed=0)
    functions = ri.log_partition, ri.entropy, lambda model: ri.log_likelihood(model, rows)
    exact = [function(model) for function in functions]
    monkeypatch.setattr(likelihood, "exact_log_partition", lambda _: None)
    monkeypatch.setattr(likelihood, "exact_moments", lambda *_: None)
    for function, truth in zip(functions, exact, strict=True):
        found = pickle.loads(pickle.dumps(function(model)))
        assert 0 < found.error < 0.1
        assert abs(found - truth) < 3 * found.error


def test_directions_that_disagree_are_an_error():
    wrong = checked_sampler(TORUS.scaled(0.5), "auto", 1)[0]
    with pytest.raises(ri.MixingError, match="No trustworthy log Z: after"):
        annealed_log_partition(TORUS, wrong, 0, 0.2)


def test_the_search_finds_the_ground_state():
    states, _ = enumerate_model(GLASS)
    highest = -GLASS.energy(states).min()
    assert lowest_energy(GLASS, 1e8).exponent == pytest.approx(highest)
    assert highest <= exponent_bound(GLASS)


class Coins:
    """Chains that agree perfectly, and never find anything."""

    n_spins = 40
    sweep_cost = 10.0

    def run(self, start, state, spacing, n_draws):
        draws = np.random.default_rng(state).integers(2**64, size=(n_draws, 40), dtype=np.uint64)
        return Trace(draws, np.zeros(n_draws), 40 * np.log(2))


def test_chains_that_miss_a_state_which_outweighs_them_are_refused():
    model, _ = planted_model(40, 0.8, 5.0, seed=0)
    assert diagnosis.diagnose(model.scaled(0.01), Coins(), 1e8)
    with pytest.raises(ri.MixingError, match="a search found a state that the chains miss"):
        diagnosis.diagnose(model, Coins(), 1e8)


def test_the_ladder_knows_log_z_roughly():
    trace = tempering(GLASS).tuned().run(*random_start(17, 0, 0), 8, 16)
    assert trace.log_partition == pytest.approx(ri.log_partition(GLASS), abs=0.5)
