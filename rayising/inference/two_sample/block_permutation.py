"""Two groups in one pass over the pairs: bounds for the strongest spin and pair, and exact resamples for the sums.

Each group is dealt at random into chunks, which under the null are exchangeable. A sum of squares over all pairs is a
quadratic form in the chunks' labels, so once its matrix is known a permutation costs almost nothing.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.seeds import derive, numpy_generator
from rayising.data.samples import Samples
from rayising.engine.run import Summary
from rayising.inference.two_sample.chunks import Chunks
from rayising.inference.two_sample.means import (
    EFFECT,
    Comparison,
    changed_means,
    compare_pair,
    leverage,
    spin_deviations,
)
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.statistics.deviations import DAMPING, scores
from rayising.kernels.statistics.two_sample import compare_pairs
from rayising.kernels.statistics.two_sample_incomplete import compare_chunks
from rayising.scan.tiles import Tiling
from rayising.stats.evidence import (
    CHANCE_CANDIDATES,
    MAX_WITNESSES,
    Component,
    Witnesses,
    combine_components,
    combine_tests,
)
from rayising.stats.monte_carlo import n_draws, resample
from rayising.stats.multiplicity import bonferroni

SUMS = ("spin squares", "pair squares", "spin sum", "pair sum")
_SIDE = 512
_PAIRWISE_SIDE = 128


def _complete_tile(chunks: Chunks, ones: Integers, floor: float, rows: range, columns: range) -> Summary:
    """For complete data in one stratum, the strongest pairs come with their exact tails."""
    left = slice(rows.start, rows.stop)
    right = slice(columns.start, columns.stop)
    counts = np.zeros((len(chunks.sizes), len(rows), len(columns)), np.int32)
    heap = np.empty((MAX_WITNESSES, 4))
    for out, (start, stop) in zip(counts, pairwise(chunks.starts), strict=True):
        add_counts(chunks.bits[left, start:stop], chunks.bits[right, start:stop], rows == columns, out)
    margins = ones[:, left].astype(float), ones[:, right].astype(float)
    size = compare_pairs(counts, *margins, chunks.sizes, chunks.in_first, rows.start, columns.start, floor, heap)
    return _summary(counts[:-2].view(np.float32).reshape(len(counts) - 2, -1)) | {"pairs": heap[:size]}


def _pairwise_tile(
    chunks: Chunks, observed: Words, rates: Floats, floor: float, rows: range, columns: range
) -> Summary:
    """With missing cells or strata, the strongest pairs are only screened."""
    left = slice(rows.start, rows.stop)
    right = slice(columns.start, columns.stop)
    features = np.empty((chunks.families[-1], len(rows), len(columns)), np.float32)
    heap = np.empty((MAX_WITNESSES, 4))
    size = compare_chunks(
        (np.vstack([chunks.bits[left], observed[left]]), np.vstack([chunks.bits[right], observed[right]])),
        (rates[left].copy(), rates[right].copy()),
        chunks.starts.copy(),
        chunks.families.copy(),
        chunks.in_first.copy(),
        (rows.start, columns.start),
        floor,
        heap,
        features,
    )
    return _summary(features.reshape(len(features), -1)) | {"pairs": heap[:size]}


def _summary(features: Array) -> Summary:
    """The chunks' products and sums of these (chunks, features) z-scores."""
    sums = features @ np.ones(features.shape[1], features.dtype)
    return {"products": (features @ features.T).astype(float), "sums": sums.astype(float)}


def _merge(left: Summary, right: Summary) -> Summary:
    pairs = ranked(np.concatenate([left["pairs"], right["pairs"]]))[:MAX_WITNESSES]
    return {name: left[name] + right[name] for name in ("products", "sums")} | {"pairs": pairs}


def _scan(pooled: Samples, sizes: Integers, chunks: Chunks, floor: float) -> tuple[Summary, Floats]:
    """The chunks' summary over all pairs, and the strongest pairs as rows (exact -log p, u, v, effect)."""
    if chunks.observed is None:
        tile = partial(_complete_tile, chunks, chunks.counts(chunks.bits), floor)
        found = Tiling(pooled.n_spins, _SIDE).fold(tile, _merge)
        return found, ranked(found["pairs"]) * [1, 1, 1, 4 / float(leverage(sizes))]
    rates = count_ones(chunks.bits) / np.maximum(count_ones(chunks.observed), 1)
    # The screen sees fewer cells than the exact tests, and its scores run lower, so it gets a lower floor.
    tile = partial(_pairwise_tile, chunks, chunks.observed, rates, floor / 2)
    found = Tiling(pooled.n_spins, _PAIRWISE_SIDE).fold(tile, _merge)
    pairs = found["pairs"].copy()
    for pair in pairs:
        pvalue, pair[3] = compare_pair(pooled, sizes, int(pair[1]), int(pair[2]))
        pair[0] = -math.log(pvalue)
    return found, ranked(pairs)


def _statistics(summaries: list[Summary], in_first: Array, families: Integers, key: int, resamples: range) -> Floats:
    """SUMS for permutations of the chunks' labels within their families. Resample -1 is the data themselves."""
    signs = np.empty((len(resamples), families[-1]))
    rng = numpy_generator(key, "labels", max(resamples.start, 0))
    for start, stop in pairwise(families):
        signs[:, start:stop] = in_first[start:stop] - in_first[start:stop].mean()
        if resamples.start >= 0:
            signs[:, start:stop] = rng.permuted(signs[:, start:stop], axis=1)
    # A chunk's product with itself is noise.
    squares = [((signs @ np.triu(each["products"], 1)) * signs).sum(axis=1) for each in summaries]
    return np.column_stack([*squares, *(abs(signs @ each["sums"]) for each in summaries)])


def block_permutation_test(
    pooled: Samples, sizes: Integers, *, alpha: float, seed: int, draws: int, exchangeable: Samples | None = None
) -> Comparison:
    """The sums get half of the level, and the strongest spin and pair a quarter each.

    If the groups differ in which cells are missing, the sums use the `exchangeable` cells alone.
    """
    n_draws(alpha / 2, draws)
    dealt = pooled if exchangeable is None else exchangeable
    chunks = Chunks.of(dealt, sizes, seed)
    own = spin_deviations(pooled, sizes)
    spins, effect = changed_means(pooled, sizes, own)

    n_varying = int(np.count_nonzero(own.variances))
    tries = max(1, math.comb(n_varying, 2))
    found, strongest = _scan(pooled, sizes, chunks, max(0.0, math.log(tries / CHANCE_CANDIDATES)))
    neg_log_ps, u, v, effects = strongest.T
    pairs = Witnesses(u.astype(np.int64), v.astype(np.int64), effects, bonferroni(np.exp(-neg_log_ps), tries))

    variances = (own if dealt is pooled else spin_deviations(dealt, sizes)).variances
    summaries = [_summary(chunks.centred_spins() / np.sqrt(variances + DAMPING)), found]
    resamples = partial(_statistics, summaries, chunks.in_first, chunks.families, derive(seed, "chunk labels"))
    sums = resample(SUMS, resamples(range(-1, 0))[0], resamples, draws=draws, nanoseconds=0)
    maxima = (
        Component("spin max", scores(own.deviations, own.variances).max(), min(1.0, spins.pvalue.min())),
        Component("pair max", neg_log_ps.max(initial=0.0), pairs.pvalue.min(initial=1.0)),
    )
    # Groups with fewer ways to be split than there are spins leave the bounds no chance, so the sums get it all.
    smaller = int(sizes.min(axis=1).sum())
    bounded = smaller > 30 or math.prod(math.comb(a + b, a) for a, b in sizes.tolist()) > n_varying
    parts = [combine_components(list(maxima), calibration="bound")] if bounded else []
    parts.append(sums.evidence())
    return Comparison(combine_tests(parts, effect=effect, effect_name=EFFECT), spins, pairs)
