"""Independence by learn-then-test (Daskalakis, Dikkala and Kamath, Algorithms 6, 7 and 8).

Each learning fold guesses the sign of every covariance. Each such hypothesis is then scored on the same held-out
rows, by the sum over pairs of sign * d_u * d_v. In any field (8), d is half the difference of two rows; in zero
field (6), it is the row itself. Either way its non-zero entries are fair, independent signs under the null.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Floats, Words
from rayising.engine.run import Summary, add, each, fold
from rayising.inference.chaos import chaos_tail
from rayising.inference.evidence import SMALLEST_PVALUE, Component, Evidence
from rayising.inference.folds import Folds, split
from rayising.inference.localization import localize
from rayising.kernels.packing import row_sums
from rayising.kernels.signs import signed_sum
from rayising.sampling.stream import sample_ranges
from rayising.scan.tiles import PANEL, Tile, Tiling, overlaps, whole_tile
from rayising.values.keys import derive
from rayising.values.source import Block, Source


def default_hypotheses(n_spins: int, n_samples: int) -> int:
    """The paper's n^(2 - tau) with tau = 4/3, but no more than leaves 8 rows to each fold."""
    return max(1, min(math.ceil(n_spins ** (2 / 3) - 1e-9), n_samples // 16))


def learn_then_test(data: Source, *, n_hypotheses: int, zero_field: bool, seed: int, draws: int) -> Evidence:
    """Screen for one strong pair, learn sign vectors on disjoint folds, then score them all on held-out rows."""
    folds = split(data, n_hypotheses, seed)
    screened = localize(folds.screening, seed=seed, draws=2 * draws)
    scores, rows_by_size = _score(folds, zero_field, seed)
    pvalues = np.maximum(chaos_tail(scores, rows_by_size), SMALLEST_PVALUE)
    adjusted = np.minimum(1.0, n_hypotheses * pvalues)
    hypotheses = pa.table(
        {
            "hypothesis": np.arange(n_hypotheses),
            "n_learning": [part.n_samples for part in folds.learning],
            "statistic": scores,
            "pvalue": pvalues,
            "adjusted_pvalue": adjusted,
        }
    )
    both = sorted([*screened.components, Component("signed sum", scores.max(), adjusted.min())], key=lambda c: c.pvalue)
    return replace(
        screened, pvalue=min(1.0, 2 * both[0].pvalue), components=both, calibration="bound", hypotheses=hypotheses
    )


def _score(folds: Folds, zero_field: bool, seed: int) -> tuple[Floats, Array]:
    """Each hypothesis's score, and how many held-out rows have each number of non-zero entries."""
    first = folds.held_out[0]
    few = first.n_spins <= PANEL or not first.stored
    starts = sample_ranges(first, first.n_spins**2 / 8000 if few else 0.0)
    held = fold(partial(_held_out_range, folds.held_out, zero_field, few, starts), add, len(starts), "held-out rows")
    if few:
        unit = partial(_score_one, folds.learning, held["products"], seed)
        return np.array(list(each(unit, len(folds.learning), "hypotheses"))), held["sizes"]
    scores = Tiling(first.n_spins).fold(partial(_score_tile, folds._replace(screening=first), zero_field, seed), add)
    return scores["scores"], held["sizes"]


def _observed(block: Block) -> Words:
    if block.observed is not None:
        return block.observed
    everything = np.full(block.bits.shape[1], ~np.uint64(0))
    everything[-1] >>= np.uint64(-block.n_samples % 64)
    return everything


def _entries(held_out: tuple[Source, Source], zero_field: bool, spins: range, samples: range) -> tuple[Words, Words]:
    """The bits where d is +1 and then where it is -1, side by side; and the bits where it is not 0."""
    one, other = (part.block(spins, samples) for part in held_out)
    if zero_field:
        up = np.hstack([one.bits, other.bits])
        down = np.hstack([_observed(block) & ~block.bits for block in (one, other)])
    else:
        up, down = one.bits & ~other.bits & _observed(other), other.bits & ~one.bits & _observed(one)
    return np.hstack([up, down]), up | down


def _products(left: tuple[Words, Words], right: tuple[Words, Words]) -> Array:
    """The sum of d_u d_v: rows where the signs agree, less the other rows where neither is 0."""
    agreeing, active = (overlaps(*planes, upper=left is right) for planes in zip(left, right, strict=True))
    return np.asarray(2 * agreeing.astype(np.int64) - active)


def _held_out_range(held_out: tuple[Source, Source], zero_field: bool, few: bool, starts: range, index: int) -> Summary:
    n_spins = held_out[0].n_spins
    entries = _entries(held_out, zero_field, range(n_spins), range(starts.stop)[starts[index] :][: starts.step])
    sizes = {"sizes": np.bincount(row_sums(entries[1], 64 * entries[1].shape[1]), minlength=n_spins + 1)}
    return sizes | {"products": _products(entries, entries)} if few else sizes


def _learn_and_score(tile: Tile, products: Array, seed: int, hypothesis: int) -> float:
    both, row_ones, column_ones, total = tile.tables
    covariances = both * total.astype(float) - row_ones.astype(float) * column_ones
    key = derive(seed, "ties", hypothesis, tile.rows.start, tile.columns.start)
    return signed_sum(covariances, products, tile.columns.start - tile.rows.start, key)


def _score_one(learning: list[Source], products: Array, seed: int, hypothesis: int) -> float:
    return _learn_and_score(whole_tile(learning[hypothesis]), products, seed, hypothesis)


def _score_tile(folds: Folds, zero_field: bool, seed: int, rows: range, columns: range) -> Summary:
    samples = range(folds.held_out[0].n_samples)
    products = _products(*(_entries(folds.held_out, zero_field, spins, samples) for spins in (rows, columns)))
    scores = [_learn_and_score(Tile(part, rows, columns), products, seed, i) for i, part in enumerate(folds.learning)]
    return {"scores": np.array(scores)}
