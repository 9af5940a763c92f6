"""Slow, obvious versions of what the product does fast."""

import itertools

import numpy as np
from scipy import stats


def enumerate_model(model):
    """Every state (2^n, n), with the first spin slowest, and its probability."""
    states = np.array(list(itertools.product([-1, 1], repeat=model.n_spins)))
    exponent = 0.5 * np.einsum("su,uv,sv->s", states, model.couplings.toarray(), states) + states @ model.fields
    weights = np.exp(exponent - exponent.max())
    return states, weights / weights.sum()


def frequency_pvalue(spins, model):
    """Pearson's test that rows of +-1 follow the model, with rare states pooled."""
    expected = enumerate_model(model)[1] * len(spins)
    seen = np.bincount((spins > 0) @ (1 << np.arange(model.n_spins)[::-1]), minlength=len(expected))
    rare = expected < 10
    if rare.any():
        rare[np.argmin(np.where(rare, np.inf, expected))] = True
        seen, expected = (np.append(counts[~rare], counts[rare].sum()) for counts in (seen, expected))
    return stats.chisquare(seen, expected).pvalue


def dealt_parts(chunks):
    """The rows of each part of two-sample `Chunks`, as floats with NaN for a missing cell."""
    n_spins = chunks.pooled.n_spins
    parts = [[] for _ in chunks.sizes]
    for number, hand in enumerate(chunks.hands):
        starts, (planes,) = chunks.deal(number, [range(n_spins)])
        cells = np.unpackbits(planes.view(np.uint8), axis=1, bitorder="little").T.astype(float)
        if chunks.pairwise:
            cells = np.where(cells[:, n_spins:], cells[:, :n_spins], np.nan)
        for part, (rows, start) in enumerate(zip(parts, 64 * starts, strict=False)):
            rows.append(cells[start : start + hand.pieces.size[hand.pieces.part == part].sum()])
    return [np.vstack(rows) for rows in parts]
