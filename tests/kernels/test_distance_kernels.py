"""The kernels of the distance and the monitor, against plain numpy."""

import numpy as np
import pytest

import rayising as ri
from rayising.inference.distance.terms import Terms
from rayising.kernels.bits.packing import pack, unpack
from rayising.kernels.statistics import distance as kernels
from rayising.kernels.statistics.bets import centred_features
from rayising.stats.folds import RowFolds

MODEL = ri.models.sherrington_kirkpatrick(6, 1.0, 0.3, seed=0)


@pytest.mark.parametrize("n_rows", [41, 5000])
def test_the_sums_of_the_regressions(n_rows):
    data = ri.sample(MODEL, n_rows, seed=0)
    rows = RowFolds.of(data, 8, None, 0)
    bits, folds = rows.strip(range(n_rows))
    in_fold = np.equal.outer(np.arange(8), rows.labels(range(n_rows)))
    terms = Terms.of(6, *MODEL.edges[:2])
    graph = terms.starts, terms.partners, terms.weights(terms.values(MODEL))
    spins = data.to_numpy().astype(float)
    padded = np.column_stack([spins, np.ones(n_rows)])
    means = np.tanh(spins @ MODEL.couplings + MODEL.fields)
    scores = (spins - means)[:, terms.owners] * padded[:, terms.partners]

    np.testing.assert_allclose(kernels.fold_scores(*graph, bits, folds), in_fold @ scores, atol=0.02)
    total, information = kernels.newton_sums(*graph, bits, terms.blocks)
    np.testing.assert_allclose(total, scores.sum(axis=0), atol=0.05)
    for u in range(6):
        design = padded[:, terms.partners[terms.owners == u]]
        expected = (design.T * (1 - means[:, u] ** 2)) @ design
        np.testing.assert_allclose(information[terms.blocks[u] : terms.blocks[u + 1]], expected.ravel(), atol=0.1)
    residuals = kernels.residual_rows(*graph, bits, np.array([4, 1]))
    there = unpack(bits[-1:], residuals.shape[1])[:, 0] > 0
    order = np.argsort(rows.labels(range(n_rows)), kind="stable")
    np.testing.assert_allclose(residuals[:, there].T, (spins - means)[order][:, [4, 1]], atol=1e-4)
    assert not residuals[:, ~there].any()

    differ = padded[:, terms.owners] != padded[:, terms.partners]
    assert (kernels.fold_disagreements(terms.owners, terms.partners, bits, folds) == in_fold @ (1 * differ)).all()
    tile = np.einsum("fk,kuv->fuv", 1 * in_fold, spins[:, :2, None] != spins[:, None, 2:])
    assert (kernels.tile_disagreements(bits[:2], bits[2:6], folds) == tile).all()
    assert kernels.odd_counts(data.bits, np.array([[0, 2, 5]])) == (spins[:, [0, 2, 5]].prod(axis=1) > 0).sum()


def test_the_features_of_exchangeable_sets():
    rng = np.random.default_rng(0)
    cells = rng.random((4, 150, 3)) < 0.3
    centres = rng.normal(0, 0.3, 3)
    u, v = np.array([0, 2, 0, 1]), np.array([-1, -1, 1, 2])
    deviations, variances = np.zeros((2, 4))
    found = centred_features(np.stack([*map(pack, cells)], axis=1), 30, 140, centres, u, v, deviations, variances)
    spins = np.concatenate([2.0 * cells[:, 30:140] - 1 - centres, np.ones((4, 110, 1))], axis=2)
    values = spins[..., u] * spins[..., v]
    np.testing.assert_allclose(found, values.reshape(-1, 4).T, atol=1e-5)
    np.testing.assert_allclose(deviations, (values[0] - values[1:].mean(axis=0)).sum(axis=0), atol=1e-3)
    np.testing.assert_allclose(variances, values.var(axis=0, ddof=1).sum(axis=0) * 4 / 3, rtol=1e-4)
