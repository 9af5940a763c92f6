"""The loop of learn-then-test, for both nulls: each fold's signs, dotted with sums over the held-out rows.

With few spins the held-out sums are broadcast and the hypotheses are the units. With many, the tiles are the units.
Either way a sign is used as it is learned, and never stored. What is signed is a sum of terms in {-1, 0, +1} that
is symmetric where there is no departure, so even a short fold leans the right way.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.core.seeds import derive
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.rereadable import MAX_STREAMED_SPINS
from rayising.data.source import Block, Source
from rayising.data.views import View, take_rows
from rayising.engine.run import Summary, add, fold
from rayising.inference.identity.expected import Expected, Moments, cell_sums
from rayising.inference.learn_then_test.folds import Folds
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.pairs.signs import signed_sum
from rayising.scan.tiles import Tables, Tile, Tiling, all_pairs_strips, count_tables

_EVEN = np.uint64(0x5555555555555555)


class Scores(NamedTuple):
    """Each hypothesis's score on the pairs and, for identity, on the means."""

    pairs: Floats
    means: Floats
    rows_by_size: Array
    """How many of the rows that were scored, or of their differences, have each number of non-zero entries."""
    counted: Tile | None
    """The counts of a whole stream, which is not to be drawn again."""


def score_covariances(folds: Folds, seed: int, *, differences: bool) -> Scores:
    """Learn the signs of the sums of d_u d_v, where d is half the difference of two rows.

    Score them on the same sums of the held-out rows or, without `differences`, on the sums of x_u x_v.
    """
    return _scores(folds, _Learner(folds.learning, None, seed), _HeldOut(folds.held_out, differences, None))


def score_deviations(folds: Folds, seed: int, expected: Expected) -> Scores:
    """Learn how each fold's sums differ from those of as many draws, and score that on the held-out deviations."""
    partners = partner_draws(folds, expected)
    held_out = _HeldOut(folds.held_out, False, expected.moments(folds.held_out.n_samples, "held-out draws"))
    return _scores(folds, _Learner(folds.learning, partners, seed), held_out)


def partner_draws(folds: Folds, expected: Expected) -> list[Source]:
    """As many draws as each fold has rows. Those of many spins are stored, all together."""
    sizes = [part.n_samples for part in folds.learning]
    if folds.whole.n_spins <= MAX_STREAMED_SPINS:
        return [expected.draws(size, f"learning draws {i}") for i, size in enumerate(sizes)]
    step = -(-max(sizes) // 64) * 64
    draws = View(expected.draws(step * len(sizes), "learning draws"))
    return [take_rows(draws, range(i * step, i * step + size)) for i, size in enumerate(sizes)]


@dataclass(frozen=True)
class _HeldOut:
    source: Source
    differences: bool
    centre: Moments | None

    def centred(self, sums: Array, rows: range, columns: range) -> Array:
        return sums if self.centre is None else sums - self.source.n_samples * self.centre(rows, columns)


@dataclass(frozen=True)
class _Learner:
    """Each fold is set against its partner or, if there are none, each of its rows against the next."""

    folds: list[Source]
    partners: list[Source] | None
    seed: int

    def on_hypothesis(self, held: Array, index: int) -> Summary:
        tally = _tally(self.folds[index], self.partners is None)
        learned = (
            tally["sums"] if self.partners is None else tally["sums"] - _tally(self.partners[index], False)["sums"]
        )
        counts = {name: tally[name] for name in Tables._fields if name in tally}
        return counts | {"scores": np.array([self._score(learned, held, 0, 0, index)])}

    def on_tile(self, held_out: _HeldOut, rows: range, columns: range) -> Summary:
        held = held_out.centred(_tile_sums(held_out.source, held_out.differences, rows, columns), rows, columns)
        scores = []
        for index, part in enumerate(self.folds):
            learned = _tile_sums(part, self.partners is None, rows, columns)
            if self.partners is not None:
                learned -= _tile_sums(self.partners[index], False, rows, columns)
            scores.append(self._score(learned, held, rows.start, columns.start, index))
        return {"scores": np.array(scores)}

    def _score(self, learned: Array, held: Array, row: int, column: int, index: int) -> tuple[float, float]:
        pairs = signed_sum(learned, held, column - row, derive(self.seed, "ties", index, row, column))
        if self.partners is None or row != column:
            return pairs, 0.0
        learned, held = (np.array([cells.diagonal()]) for cells in (learned, held))
        return pairs, signed_sum(learned, held, 1, derive(self.seed, "ties of means", index, row))


def _scores(folds: Folds, learner: _Learner, held_out: _HeldOut) -> Scores:
    spins = range(folds.whole.n_spins)
    counted = None
    held = _tally(held_out.source, held_out.differences, with_sizes=True)
    if len(spins) > MAX_STREAMED_SPINS:
        learned = Tiling(len(spins)).fold(partial(learner.on_tile, held_out), add)
    else:
        unit = partial(learner.on_hypothesis, held_out.centred(held["sums"], spins, spins))
        n_strips = len(all_pairs_strips(folds.learning[0]))
        learned = fold_outer(unit, _merge, len(folds.learning), n_strips, "hypotheses")
    if not folds.whole.stored:
        counted = Tile(folds.whole, spins, spins, Tables(*(learned[name] + held[name] for name in Tables._fields)))
    return Scores(learned["scores"][:, 0], learned["scores"][:, 1], held["sizes"], counted)


def _merge(left: Summary, right: Summary) -> Summary:
    """Join the scores, and add up the counts."""
    counts = {name: left[name] + right[name] for name in left if name != "scores"}
    return counts | {"scores": np.concatenate([left["scores"], right["scores"]])}


def _tile_sums(source: Source, differences: bool, rows: range, columns: range) -> Array:
    tile = Tile(source, rows, columns)
    if not differences:
        return cell_sums(tile.tables, rows == columns)
    return fold_rows(partial(_strip_products, tile), tile.starts, "samples")["sums"]


def _strip_products(tile: Tile, samples: range) -> Summary:
    sums = _products(*tile.blocks(samples))
    return {"sums": sums if len(tile.starts) == 1 else sums.astype(np.int64)}


def _tally(source: Source, differences: bool, *, with_sizes: bool = False) -> Summary:
    """One pass over the rows: with few spins their "sums", and for a stream its tables too."""
    starts = all_pairs_strips(source) if source.n_spins <= MAX_STREAMED_SPINS else sample_ranges(source)
    return fold(partial(_tally_range, source, differences, with_sizes, starts), add, len(starts), "samples")


def _tally_range(source: Source, differences: bool, with_sizes: bool, starts: range, index: int) -> Summary:
    block = read_range(source, starts, index)
    n_spins = source.n_spins
    tally: Summary = {}
    if with_sizes and differences:
        sizes = row_sums(_higher(block), block.n_samples // 2 * 2)
        tally["sizes"] = np.bincount(sizes[::2] + sizes[1::2], minlength=n_spins + 1)
    elif with_sizes:
        tally["sizes"] = block.n_samples * np.bincount([n_spins])
    if n_spins <= MAX_STREAMED_SPINS:
        tables = None if differences and source.stored else count_tables(block, block, upper=True)
        tally["sums"] = _products(block, block) if differences or tables is None else cell_sums(tables, True)
        if tables is not None and not source.stored:
            tally |= tables._asdict()
    return {name: counts.astype(np.int64) for name, counts in tally.items()}


def _swapped(bits: Words) -> Words:
    """Rows 2i and 2i + 1 exchanged."""
    return np.asarray((bits & _EVEN) << np.uint64(1) | bits >> np.uint64(1) & _EVEN)


def _higher(block: Block) -> Words:
    """The cells that are +1 where the other row of their pair is -1."""
    higher = block.bits & _swapped(~block.bits if block.observed is None else block.observed & ~block.bits)
    if block.n_samples % 2:
        higher[:, -1] &= np.uint64(2 ** (block.n_samples % 64 - 1) - 1)
    return higher


def _products(left: Block, right: Block) -> Array:
    """The sum of d_u d_v: pairs of rows in which u and v are higher in the same row, less in opposite rows."""
    ours = _higher(left)
    theirs = _higher(right)
    # Minus an overlap is the overlap with the complement less a margin, so one count does both.
    sums = np.repeat(-count_ones(ours).astype(np.int32)[:, None], len(theirs), axis=1)
    add_counts(np.hstack([ours, ours]), np.hstack([theirs, ~_swapped(theirs)]), left is right, sums)
    return sums
