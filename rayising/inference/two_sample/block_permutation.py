"""Two groups in one pass over the pairs: bounds for the strongest spin and pair, and exact resamples for the sums.

Each group is dealt at random into chunks, which under the null are exchangeable. A sum of squares over all pairs is a
quadratic form in the chunks' labels, so once its matrix is known a permutation costs almost nothing.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.core.seeds import derive, numpy_generator
from rayising.data.folding import fold_chunks
from rayising.data.ranges import is_small
from rayising.data.runs import Runs
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.inference.two_sample.chunks import Chunks
from rayising.inference.two_sample.means import (
    EFFECT,
    Comparison,
    Deviations,
    changed_means,
    compare_pair,
    leverage,
    spin_deviations,
)
from rayising.kernels.pairs.counts import add_counts
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.statistics.deviations import DAMPING, scores
from rayising.kernels.statistics.gram import gram_with_sums
from rayising.kernels.statistics.two_sample import compare_pairs
from rayising.kernels.statistics.two_sample_incomplete import compare_chunks, count_runs
from rayising.scan.labelled import pair_tables
from rayising.scan.tiles import Tiling
from rayising.stats.evidence import (
    CHANCE_CANDIDATES,
    MAX_WITNESSES,
    Component,
    Witnesses,
    combine_components,
    combine_tests,
)
from rayising.stats.monte_carlo import check_draws, n_draws, resample
from rayising.stats.multiplicity import bonferroni

SUMS = ("spin squares", "pair squares", "spin sum", "pair sum")
SIDE = 512
_SMALL_SIDE = 128
"""The side of a tile of small, pairwise data, whose counts then stay in the cache."""
_UNIT_NANOSECONDS = 3e8
_UNIT_ROWS = 2**29
"""A unit counts in 32 bits."""
_MOST_UNITS = 1024


@dataclass(frozen=True)
class _Tiles:
    """Compares the chunks on one tile. `own` are the spins' counts in the rows that were dealt."""

    chunks: Chunks
    own: Deviations
    floor: float

    def __call__(self, rows: range, columns: range) -> Summary:
        """The strongest pairs; and for the spins and for the pairs, the products and sums of the chunks' z-scores."""
        chunks = self.chunks
        n_rows = chunks.pooled.n_samples
        nanoseconds = n_rows * (10 + len(rows) * len(columns) * (1 + chunks.pairwise) ** 2 / 600)
        n_units = max(int(min(nanoseconds / _UNIT_NANOSECONDS, _MOST_UNITS)), n_rows // _UNIT_ROWS + 1)
        counted = fold_chunks(partial(self._count, rows, columns), range(len(chunks.hands)), n_units, "chunks")
        heap = np.empty((MAX_WITNESSES, 4))
        size, z = (self._pairwise if chunks.pairwise else self._complete)(counted, rows, columns, heap)
        of_pairs = gram_with_sums(z.reshape(len(z), -1))
        of_spins = gram_with_sums(self._spin_scores(counted["row ones"], rows)) if rows == columns else 0 * of_pairs
        return {"strongest": heap[:size], "spins": of_spins, "pairs": of_pairs}

    def _count(self, rows: range, columns: range, hands: list[range]) -> Summary:
        """Each part's overlaps, and the set bits of either side."""
        chunks = self.chunks
        n_parts = len(chunks.sizes)
        height, width = ((1 + chunks.pairwise) * len(side) for side in (rows, columns))
        counts = np.zeros((n_parts - 2 * chunks.pairwise, height, width), np.int32)
        row_ones = np.zeros((n_parts, height), np.int64)
        column_ones = np.zeros((n_parts, width), np.int64)
        for (number,) in hands:
            starts, planes = chunks.deal(number, [rows] if rows == columns else [rows, columns])
            left = planes[0]
            right = planes[-1]
            for out, (start, stop) in zip(counts, pairwise(starts), strict=False):
                add_counts(left[:, start:stop], right[:, start:stop], rows == columns and not chunks.pairwise, out)
            row_ones += count_runs(frozen(left), frozen(64 * np.diff(starts))).T
            column_ones += count_runs(frozen(right), frozen(64 * np.diff(starts))).T
        wide = chunks.sizes.max() >= 2**31
        return {"counts": counts.astype(np.int64) if wide else counts, "row ones": row_ones, "column ones": column_ones}

    def _complete(self, counted: Summary, rows: range, columns: range, heap: Floats) -> tuple[int, Array]:
        """For complete data in one stratum, the strongest pairs come with their exact tails."""
        counts = counted["counts"]
        margins = counted["row ones"].astype(float), counted["column ones"].astype(float)
        parts = self.chunks.sizes.copy(), self.chunks.in_first.copy()
        size = compare_pairs(counts, *margins, *parts, rows.start, columns.start, self.floor, heap)
        return size, counts[:-2].astype(np.int32, copy=False).view(np.float32)

    def _pairwise(self, counted: Summary, rows: range, columns: range, heap: Floats) -> tuple[int, Array]:
        """With missing cells or strata, the strongest pairs are only screened."""
        z = np.empty((self.chunks.families[-1], len(rows), len(columns)), np.float32)
        rates = self.own.rates[rows.start : rows.stop].copy(), self.own.rates[columns.start : columns.stop].copy()
        parts = self.chunks.families.copy(), self.chunks.in_first.copy()
        # The screen sees fewer cells than the exact tests, and its scores run lower, so it gets a lower floor.
        return compare_chunks(counted["counts"], rates, *parts, (rows.start, columns.start), self.floor / 2, heap, z), z

    def _spin_scores(self, set_bits: Integers, spins: range) -> Array:
        """(chunks, spins): the counts of 1s less what the rate in their family would give, as float32 z-scores."""
        families = self.chunks.families
        ones = set_bits[:-2, : len(spins)]
        seen = set_bits[:-2, len(spins) :] if self.chunks.pairwise else self.chunks.sizes[:-2, None]
        family_ones, family_seen = (np.add.reduceat(counts, families[:-1]) for counts in (ones, seen))
        rates = np.repeat(family_ones / np.maximum(family_seen, 1), np.diff(families), axis=0)
        z = (ones - seen * rates) / np.sqrt(self.own.variances[spins.start : spins.stop] + DAMPING)
        return np.ascontiguousarray(z, np.float32)


def _merge(left: Summary, right: Summary) -> Summary:
    strongest = ranked(np.concatenate([left["strongest"], right["strongest"]]))[:MAX_WITNESSES]
    return {name: left[name] + right[name] for name in ("spins", "pairs")} | {"strongest": strongest}


def _scan(pooled: Source, sizes: Integers, tiles: _Tiles) -> tuple[Summary, Floats]:
    """The chunks' summary over all pairs, and the strongest pairs as rows (exact -log p, u, v, effect)."""
    if not tiles.chunks.pairwise:
        found = Tiling(pooled.n_spins, SIDE).fold(tiles, _merge, n_samples=pooled.n_samples)
        return found, ranked(found["strongest"]) * [1, 1, 1, 4 / float(leverage(sizes))]
    side = _SMALL_SIDE if is_small(pooled) else SIDE // 2
    found = Tiling(pooled.n_spins, side).fold(tiles, _merge, n_samples=pooled.n_samples)
    pairs = found["strongest"].copy()
    u, v = pairs[:, 1:3].T.astype(np.int64)
    for pair, tables in zip(pairs, pair_tables(pooled, Runs.of(sizes.ravel()), sizes.size, u, v), strict=True):
        pvalue, pair[3] = compare_pair(tables)
        pair[0] = -math.log(pvalue)
    return found, ranked(pairs)


def _statistics(grams: list[Floats], in_first: Array, families: Integers, key: int, resamples: range) -> Floats:
    """SUMS for permutations of the chunks' labels within their families. Resample -1 is the data themselves."""
    signs = np.empty((len(resamples), families[-1]))
    rng = numpy_generator(key, "labels", max(resamples.start, 0))
    for start, stop in pairwise(families):
        signs[:, start:stop] = in_first[start:stop] - in_first[start:stop].mean()
        if resamples.start >= 0:
            signs[:, start:stop] = rng.permuted(signs[:, start:stop], axis=1)
    # A chunk's product with itself is noise.
    squares = [((signs @ np.triu(gram[:, :-1], 1)) * signs).sum(axis=1) for gram in grams]
    return np.column_stack([*squares, *(abs(signs @ gram[:, -1]) for gram in grams)])


def block_permutation_test(
    pooled: Source, sizes: Integers, *, alpha: float, seed: int, draws: int, exchangeable: Source | None = None
) -> Comparison:
    """The sums get half of the level, and the strongest spin and pair a quarter each.

    If the groups differ in which cells are missing, the sums use the `exchangeable` cells alone.
    """
    check_draws(n_draws(alpha / 2, draws))
    dealt = pooled if exchangeable is None else exchangeable
    chunks = Chunks.of(dealt, sizes, seed)
    own = spin_deviations(pooled, sizes)
    spins, effect = changed_means(pooled, sizes, own)

    n_varying = int(np.count_nonzero(own.variances))
    tries = max(1, math.comb(n_varying, 2))
    floor = max(0.0, math.log(tries / CHANCE_CANDIDATES))
    found, strongest = _scan(
        pooled, sizes, _Tiles(chunks, own if dealt is pooled else spin_deviations(dealt, sizes), floor)
    )
    neg_log_ps, u, v, effects = strongest.T
    pairs = Witnesses(u.astype(np.int64), v.astype(np.int64), effects, bonferroni(np.exp(-neg_log_ps), tries))

    grams = [found["spins"], found["pairs"]]
    resamples = partial(_statistics, grams, chunks.in_first, chunks.families, derive(seed, "chunk labels"))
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
