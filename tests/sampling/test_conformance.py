"""Every sampler faces the same checks."""

import pickle

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from rayising.data.loading import load
from rayising.sampling.from_the_past import coalesced_part
from rayising.sampling.glauber import BitSlicedGlauber, DenseGlauber, SparseGlauber, dense_glauber
from rayising.sampling.pruned import pruned_part
from rayising.sampling.stream import Stream
from tests.oracles import frequency_pvalue

M = ri.models
LEVEL = 1e-4
FIELDS = np.linspace(-0.3, 0.5, 8)
WARM = M.sherrington_kirkpatrick(8, 0.3, FIELDS, seed=0)
GLASS = M.sherrington_kirkpatrick(8, 1.5, FIELDS, seed=1)
EQUAL = M.grid((2, 4), 0.25 * np.array([1, -1, 1, 1, -1, 1, 1, 1, -1, 1]), 0.2)
HAIRY = ri.IsingModel.from_edges(
    8, [0, 0, 0, 1, 1, 2, 5, 6, 7, 4], [1, 2, 3, 2, 3, 5, 6, 3, 5, 7], np.sin(np.arange(1, 11)), FIELDS
)
"""A clique of four, one of whose edges is a path with a tail."""
COLD = M.grid((2, 4), 0.9, FIELDS / 4)


def with_info(expected, kind=object, **options):
    def build(model, seed):
        rows = ri.stream(model, seed=seed, **options)
        assert rows.info["method"] == expected
        assert isinstance(rows.sampler, kind)
        return rows

    return build


def dense(model, seed):
    sampler = dense_glauber(model, 40)
    assert isinstance(sampler, DenseGlauber)
    return Stream(sampler, seed, model.labels, None, {})


def pruned(model, seed):
    part = pruned_part(model, coalesced_part)
    assert (part.info["method"], part.info["diagnostics"]["core_spins"]) == ("elimination+cftp", 4)
    return Stream(part.sampler, seed, model.labels, None, {})


def beside(first, second):
    """Two models as one, with their spins interleaved."""
    couplings = np.kron(first.couplings.toarray(), np.diag([1, 0])) + np.kron(
        second.couplings.toarray(), np.diag([0, 1])
    )
    return ri.IsingModel(couplings, np.stack([first.fields, second.fields], axis=1).ravel())


CASES = {
    "product": (M.empty(8, [0, 0, 0.1, -0.4, 1, 0.7, -1.2, 0.01]), with_info("product")),
    "forest": (M.random_tree(8, np.linspace(-1.5, 1.4, 7), FIELDS, seed=0), with_info("forest")),
    "ladder": (COLD, with_info("elimination")),
    "elimination": (GLASS, with_info("elimination")),
    "cftp, ferromagnet": (COLD.scaled(0.7), with_info("cftp", method="cftp")),
    "cftp, mixed signs": (WARM.scaled(2), with_info("cftp", method="cftp")),
    "certified": (WARM, with_info("glauber", SparseGlauber, method="glauber")),
    "bit-sliced": (EQUAL, with_info("glauber", BitSlicedGlauber, method="glauber")),
    "dense": (WARM, dense),
    "pruned": (HAIRY, pruned),
    "swendsen-wang": (COLD, with_info("swendsen-wang", method="diagnosed")),
    "swendsen-wang, frustrated": (WARM.scaled(2), with_info("swendsen-wang", method="swendsen-wang")),
    "swendsen-wang, weak bonds": (WARM, with_info("swendsen-wang", method="swendsen-wang")),
    "tempering": (GLASS, with_info("tempering", method="diagnosed")),
    "tempering, zero field": (ri.IsingModel(GLASS.couplings), with_info("tempering", method="tempering")),
    "two components": (
        beside(M.chain(4, 1.0, 0.1, periodic=True), M.curie_weiss(4, -0.6, 0.3)),
        with_info("swendsen-wang+tempering", method="diagnosed"),
    ),
}
every_sampler = pytest.mark.parametrize(("model", "build"), CASES.values(), ids=CASES)


@every_sampler
def test_frequencies_match_enumeration_and_not_a_nearby_model(model, build):
    spins = load(build(model, 0).part(range(200_000))).to_numpy()
    assert frequency_pvalue(spins, model) > LEVEL
    assert frequency_pvalue(spins, model.scaled(1.08)) < LEVEL


@every_sampler
def test_no_correlation_between_lanes_blocks_or_seeds(model, build):
    k = 2**15
    x, y = (load(build(model, seed).part(range(k))).to_numpy().astype(float) for seed in (1, 2))
    x, y = (np.c_[z, z[:, 0] * z[:, 1]] for z in (x, y))
    x, y = ((z - z.mean(axis=0)) / z.std(axis=0) for z in (x, y))
    others = [y] + [np.roll(x, lag, axis=0) for lag in (1, 2, 8, 16, 32, 64, 128, 512, 1024)]
    scores = np.array([x.T @ other for other in others]) / k**0.5
    assert abs(scores).max() < stats.norm.isf(LEVEL / 2 / scores.size)
    assert stats.f_oneway(*x[:, -1].reshape(-1, 64).T).pvalue > LEVEL


@every_sampler
def test_a_row_depends_only_on_its_key_and_number(model, build):
    rows = build(model, 3)
    whole = rows.sampler.draw(rows.key, range(30))
    assert np.array_equal(pickle.loads(pickle.dumps(rows.sampler)).draw(rows.key, range(5, 19)), whole[:, 5:19])
    with ri.threads(2):
        assert np.array_equal(load(rows.part(range(64 * 30))).bits, whole)
    assert rows.sampler.cost > 0


def test_the_suite_catches_a_chain_that_is_too_short():
    assert frequency_pvalue(ri.sample(COLD, 200_000, sweeps=3, seed=0).to_numpy(), COLD) < LEVEL
