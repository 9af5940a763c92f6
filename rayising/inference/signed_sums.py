"""The loop of learn-then-test, for both nulls: each fold's signs, dotted with sums over the held-out rows.

With few spins the held-out sums are broadcast and the hypotheses are the units. With many, the tiles are the units.
Either way a sign is used as it is learned, and never stored.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.engine.run import Summary, add, fold
from rayising.inference.expected import Expected, Moments, tile_moments
from rayising.inference.folds import Folds
from rayising.kernels.packing import row_sums
from rayising.kernels.signs import signed_sum
from rayising.sampling.stream import read_range, sample_ranges
from rayising.scan.tiles import FEW_SPINS, Tables, Tile, Tiling, count_tables, overlaps, whole_tile
from rayising.values.keys import derive
from rayising.values.source import Block, Source

_EVEN = np.uint64(0x5555555555555555)


class Scores(NamedTuple):
    """Each hypothesis's score on the pairs and, for identity, on the means."""

    pairs: Floats
    means: Floats
    rows_by_size: Array
    """For differences of rows: how many have each number of non-zero entries."""
    counted: Tile | None
    """The counts of a whole stream, which is not to be drawn again."""


def score_hypotheses(folds: Folds, seed: int, *, expected: Expected | None = None, differences: bool = False) -> Scores:
    """Learn the signs of the covariances, or of the gaps from `expected`, and score them.

    The score sums sign * (x_u x_v - expected) over pairs and held-out rows; with `differences`, it sums
    sign * d_u d_v, where d is half the difference of two rows.
    """
    parts, held_out = [*folds.learning, folds.held_out], folds.held_out
    centres = None if expected is None else [expected.beside(part, i) for i, part in enumerate(parts)]
    loop, spins = _Loop(folds.learning, centres, seed), range(held_out.n_spins)
    few = len(spins) <= FEW_SPINS
    starts = sample_ranges(held_out, len(spins) ** 2 / 8000 * few)
    held = fold(partial(_read_held_out, held_out, differences, few, starts), add, len(starts), "held-out rows")
    if not few:
        pairs, means = Tiling(len(spins)).fold(partial(loop.on_tile, held_out, differences), add)["scores"].T
        return Scores(pairs, means, held["sizes"], None)
    sums = held["products"] if differences else loop.centred(_counted(held_out, held))
    learned = fold(partial(loop.on_hypothesis, sums), _merge, len(folds.learning), "hypotheses")
    pairs, means = learned.pop("scores").T
    return Scores(pairs, means, held["sizes"], _counted(folds.whole, add(learned, held)) if learned else None)


@dataclass(frozen=True)
class _Loop:
    """`centres` has the expected moments for each learning fold, and last for the held-out rows."""

    learning: list[Source]
    centres: list[Moments] | None
    seed: int

    def on_hypothesis(self, sums: Array, index: int) -> Summary:
        tile = whole_tile(self.learning[index])
        centre = None if self.centres is None else self.centres[index](tile.rows, tile.columns)
        scores = {"scores": np.array([self._score(tile, centre, sums, index)])}
        return scores if tile.source.stored else scores | tile.tables._asdict()

    def on_tile(self, held_out: Source, differences: bool, rows: range, columns: range) -> Summary:
        held = Tile(held_out, rows, columns)
        sums = _products(*held.blocks(range(held_out.n_samples))) if differences else self.centred(held)
        centre = lru_cache(1)(lambda moments: moments(rows, columns))  # Exact moments are one for all folds.
        scores = [
            self._score(Tile(part, rows, columns), centre(self.centres[i]) if self.centres else None, sums, i)
            for i, part in enumerate(self.learning)
        ]
        return {"scores": np.array(scores)}

    def centred(self, held: Tile) -> Array:
        """Each cell's sum over the held-out rows, less what is expected of it."""
        k = held.source.n_samples
        if self.centres is None:
            return np.rint(k * tile_moments(held)).astype(np.int64)
        return k * (tile_moments(held) - self.centres[-1](held.rows, held.columns))

    def _score(self, tile: Tile, centre: Floats | None, sums: Array, index: int) -> tuple[float, float]:
        lead = tile.columns.start - tile.rows.start
        key = derive(self.seed, "ties", index, tile.rows.start, tile.columns.start)
        both, row_ones, column_ones, total = tile.tables
        if centre is not None:
            gaps = tile_moments(tile) - centre
            means = 0.0 if lead else _signed(np.diag(gaps)[None].copy(), np.diag(sums)[None].copy(), 1, key ^ 1)
            return _signed(gaps, sums, lead, key), means
        if tile.source.has_missing:
            return _signed(both * total.astype(float) - row_ones.astype(float) * column_ones, sums, lead, key), 0.0
        left, right = row_ones.ravel().astype(float), column_ones.ravel().astype(float)
        return signed_sum(both, float(tile.source.n_samples), left, right, sums, lead, key), 0.0


def _signed(gaps: Floats, sums: Array, lead: int, key: int) -> float:
    return signed_sum(gaps, 1.0, np.zeros(len(gaps)), np.zeros(gaps.shape[1]), sums, lead, key)


def _merge(left: Summary, right: Summary) -> Summary:
    """Join the scores, and add up the counts."""
    counts = {name: left[name] + right[name] for name in left if name != "scores"}
    return counts | {"scores": np.concatenate([left["scores"], right["scores"]])}


def _counted(source: Source, counts: Summary) -> Tile:
    tile = Tile(source, range(source.n_spins), range(source.n_spins))
    tile.tables = Tables(*(counts[name] for name in Tables._fields))
    return tile


def _read_held_out(source: Source, differences: bool, few: bool, starts: range, index: int) -> Summary:
    """Everything that is wanted of one range of held-out rows."""
    summary: Summary = {"sizes": np.zeros(source.n_spins + 1, np.int64)}
    block = read_range(source, starts, index)
    if differences:
        higher = _higher(block)
        sizes = row_sums(higher, block.n_samples // 2 * 2).reshape(-1, 2).sum(axis=1)
        summary["sizes"] = np.bincount(sizes, minlength=source.n_spins + 1)
        if few:
            summary["products"] = _products(block, block)
    if few and not (differences and source.stored):
        summary |= {name: part.astype(np.int64) for name, part in count_tables(block, block, True)._asdict().items()}
    return summary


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
    ours, theirs, upper = _higher(left), _higher(right), left is right
    return overlaps(ours, theirs, upper).astype(np.int64) - overlaps(ours, _swapped(theirs), upper)
