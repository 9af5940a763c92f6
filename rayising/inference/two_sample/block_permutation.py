"""Two groups in one pass over the pairs: bounds for the strongest spin and pair, and exact resamples for the sums.

Each group is dealt at random into chunks of one size, which under the null are exchangeable. A sum of squares over
all pairs is a quadratic form in the chunks' labels, so once its matrix is known a permutation costs almost nothing.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.seeds import derive, numpy_generator
from rayising.data.samples import Samples
from rayising.engine.run import Summary
from rayising.inference.two_sample.means import EFFECT, Comparison, changed_means, leverage
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.statistics.deviations import DAMPING, scores
from rayising.kernels.statistics.two_sample import compare_pairs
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
_CHUNKS = 32
_FEWEST = 6
_MOST = 64
"""The usual number of chunks, the fewest for the smaller group, and the most in all."""
_SIDE = 512


@dataclass(frozen=True)
class Chunks:
    """The rows in parts: the chunks in random order, and then what is left of each group, which only maxima see."""

    bits: Words
    starts: Integers
    sizes: Integers
    in_first: Array
    ones: Integers

    @classmethod
    def of(cls, pooled: Samples, groups: Integers, seed: int) -> Self:
        rng = numpy_generator(seed, "chunks")
        smaller = int(groups.min())
        size = max(1, smaller // max(_FEWEST, round(_CHUNKS * smaller / len(pooled))))
        counts = np.minimum(groups // size, _MOST - smaller // size)
        in_first = np.append(rng.permutation(np.repeat([True, False], counts)), [True, False])
        sizes = np.append(np.full(counts.sum(), size), groups - counts * size)
        rows = np.empty(len(pooled), np.int64)
        firsts = np.repeat(in_first, sizes)
        rows[firsts] = rng.permutation(groups[0])
        rows[~firsts] = groups[0] + rng.permutation(groups[1])
        bits, starts = take_groups(pooled.bits, rows, sizes)
        return cls(bits, starts, sizes, in_first, np.array([count_ones(bits[:, a:b]) for a, b in pairwise(starts)]))

    def on_tile(self, floor: float, rows: range, columns: range) -> Summary:
        left = slice(rows.start, rows.stop)
        right = slice(columns.start, columns.stop)
        counts = np.zeros((len(self.sizes), len(rows), len(columns)), np.int32)
        heap = np.empty((MAX_WITNESSES, 4))
        for out, (start, stop) in zip(counts, pairwise(self.starts), strict=True):
            add_counts(self.bits[left, start:stop], self.bits[right, start:stop], rows == columns, out)
        margins = self.ones[:, left].astype(float), self.ones[:, right].astype(float)
        size = compare_pairs(counts, *margins, self.sizes, self.in_first, rows.start, columns.start, floor, heap)
        return _summary(counts[:-2].view(np.float32).reshape(len(counts) - 2, -1)) | {"pairs": heap[:size]}


def _summary(features: Array) -> Summary:
    """The chunks' products and sums of these (chunks, features) z-scores."""
    sums = features @ np.ones(features.shape[1], features.dtype)
    return {"products": (features @ features.T).astype(float), "sums": sums.astype(float)}


def _merge(left: Summary, right: Summary) -> Summary:
    pairs = ranked(np.concatenate([left["pairs"], right["pairs"]]))[:MAX_WITNESSES]
    return {name: left[name] + right[name] for name in ("products", "sums")} | {"pairs": pairs}


def _statistics(summaries: list[Summary], in_first: Array, key: int, resamples: range) -> Floats:
    """SUMS for permutations of the chunks' labels. Resample -1 is the data themselves."""
    signs = np.tile(in_first - in_first.mean(), (len(resamples), 1))
    if resamples.start >= 0:
        signs = numpy_generator(key, "labels", resamples.start).permuted(signs, axis=1)
    # A chunk's product with itself is noise.
    squares = [((signs @ np.triu(each["products"], 1)) * signs).sum(axis=1) for each in summaries]
    return np.column_stack([*squares, *(abs(signs @ each["sums"]) for each in summaries)])


def block_permutation_test(pooled: Samples, sizes: Integers, *, alpha: float, seed: int, draws: int) -> Comparison:
    """For one stratum. The sums get half of the level, and the strongest spin and pair a quarter each."""
    n_draws(alpha / 2, draws)
    chunks = Chunks.of(pooled, sizes[0], seed)
    k = len(pooled)
    rates = chunks.ones.sum(axis=0) / k
    centred = chunks.ones - np.outer(chunks.sizes, rates)
    variances = leverage(sizes) * k / (k - 1) * rates * (1 - rates)
    deviations = centred[chunks.in_first].sum(axis=0)
    spins, effect = changed_means(pooled, sizes, deviations, variances)

    tries = max(1, math.comb(int(np.count_nonzero(variances)), 2))
    floor = max(0.0, math.log(tries / CHANCE_CANDIDATES))
    found = Tiling(pooled.n_spins, _SIDE).fold(partial(chunks.on_tile, floor), _merge)
    neg_log_ps, u, v, pair_deviations = ranked(found["pairs"]).T
    pvalues = bonferroni(np.exp(-neg_log_ps), tries)
    pairs = Witnesses(u.astype(np.int64), v.astype(np.int64), 4 * pair_deviations / leverage(sizes), pvalues)

    summaries = [_summary(centred[:-2] / np.sqrt(variances + DAMPING)), found]
    resamples = partial(_statistics, summaries, chunks.in_first[:-2], derive(seed, "chunk labels"))
    sums = resample(SUMS, resamples(range(-1, 0))[0], resamples, draws=draws, nanoseconds=0)
    maxima = (
        Component("spin max", scores(deviations, variances).max(), min(1.0, spins.pvalue.min())),
        Component("pair max", neg_log_ps.max(initial=0.0), pvalues.min(initial=1.0)),
    )
    # Groups with fewer ways to be split than there are spins leave the bounds no chance, so the sums get it all.
    bounded = sizes.min() > 30 or math.comb(k, int(sizes.min())) > np.count_nonzero(variances)
    parts = [combine_components(list(maxima), calibration="bound")] if bounded else []
    parts.append(sums.evidence())
    return Comparison(combine_tests(parts, effect=effect, effect_name=EFFECT), spins, pairs)
