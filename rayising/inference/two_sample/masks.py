"""Making the rows of two groups exchangeable where their cells go missing in different ways.

A permutation moves each row with its mask. If one group misses more cells, or misses them in other patterns, the
resamples are unlike the data even when the values have one law. Cells are then hidden until the masks look alike.
"""

import numpy as np

from rayising.arrays import Integers, Words
from rayising.core.seeds import derive, numpy_generator
from rayising.data.samples import Samples
from rayising.inference.two_sample.block_permutation import block_permutation_test
from rayising.inference.two_sample.means import group_counts
from rayising.kernels.bits.packing import pack
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.pairs.counts import count_ones

_LEVEL = 0.05
"""Masks that are wrongly found to differ cost a little power, and no level."""
_DRAWS = 199
_MOST_TESTED = 256
_PANEL_CELLS = 2**22


def exchangeable_cells(pooled: Samples, sizes: Integers, seed: int) -> Samples:
    """`pooled` itself if the groups' masks look alike, and otherwise a copy with more cells missing."""
    if pooled.observed is None or not _masks_differ(pooled.observed, sizes, seed):
        return pooled
    rng = numpy_generator(seed, "hidden cells")
    observed = _thinned(pooled.observed, sizes, rng)
    if _masks_differ(observed, sizes, seed):
        observed = pooled.observed & take_samples(pooled.observed, _donors(sizes, rng))
    return pooled.replace(observed=observed)


def _masks_differ(observed: Words, sizes: Integers, seed: int) -> bool:
    """The two-sample test itself, on the masks of the spins that vary most in whether they are observed."""
    n_rows = int(sizes.sum())
    seen = count_ones(observed)
    rarer = np.minimum(seen, n_rows - seen)
    spins = np.argsort(-rarer, kind="stable")[: min(_MOST_TESTED, np.count_nonzero(rarer))]
    if not len(spins):
        return False
    masks = Samples(observed[spins], n_rows)
    found = block_permutation_test(masks, sizes, alpha=_LEVEL, seed=derive(seed, "masks"), draws=_DRAWS)
    return found.evidence.pvalue <= _LEVEL


def _thinned(observed: Words, sizes: Integers, rng: np.random.Generator) -> Words:
    """Hide cells at random, so that in each stratum a spin is observed as often in one group as in the other."""
    thinned = observed.copy()
    step = max(1, _PANEL_CELLS // int(sizes.sum()))
    for start in range(0, len(observed), step):
        panel = thinned[start : start + step]
        rates = group_counts(panel, sizes) / sizes
        kept = rates.min(axis=2, keepdims=True) / np.maximum(rates, 1e-12)
        chances = np.repeat(kept.reshape(len(panel), -1).astype(np.float32), sizes.ravel(), axis=1)
        panel &= pack((rng.random(chances.shape, np.float32) < chances).T)
    return thinned


def _donors(sizes: Integers, rng: np.random.Generator) -> Integers:
    """For each row, one of the other group in its stratum. With that row's mask added, it has one from each group."""
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(-1, 2)
    donors = [
        start + np.resize(rng.permutation(n_donors), n_rows)
        for start, n_donors, n_rows in zip(starts[:, ::-1].flat, sizes[:, ::-1].flat, sizes.flat, strict=True)
    ]
    return np.concatenate(donors)
