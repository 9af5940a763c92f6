"""The reducer that keeps the strongest pairs and, in the same pass, sums over all pairs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError
from rayising.data.limits import check_memory
from rayising.engine.run import Summary
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.pairs.top_k import top_k_bits, top_k_tables
from rayising.scan.tiles import Tile

MAX_PAIRS = 5 * 10**7
"""The most pairs that are returned in one table."""
_BYTES_A_PAIR = 128


class Pairs(NamedTuple):
    """Pairs by position, strongest first."""

    score: Floats
    u: Integers
    v: Integers
    correlation: Floats


class Sums(NamedTuple):
    """Sums over pairs, each pair on the k rows where both spins are observed. See `kernels.pairs.top_k.top_k_tables`.

    For complete data only `squares` and `deviations` are kept; the margins give the rest.
    """

    squares: float
    square_variance: float
    deviations: float
    variance: float
    mass: float
    variance_by_rows: float


@dataclass(frozen=True)
class Strongest:
    """The `top` pairs scoring at least `floor`: by |correlation|, or if `exact` by -log of Fisher's p-value.

    Pairs with a constant spin have no score. Given the margins' `weights`, it also adds up `Sums`.
    """

    top: int
    floor: float = 0.0
    exact: bool = False
    weights: Floats | None = None

    fuses = True

    def reduce(self, tile: Tile) -> Summary:
        rows = tile.rows
        columns = tile.columns
        k = tile.source.n_samples
        heap = np.empty((min(self.top, len(rows) * len(columns)), 4))
        settings = rows.start, columns.start, self.exact, float(self.floor)
        own, other = (
            np.zeros(len(at)) if self.weights is None else self.weights[at.start : at.stop] for at in (rows, columns)
        )
        if tile.fusable:
            left, right = tile.blocks(range(k))
            size, squares, deviations = top_k_bits(left.bits, right.bits, k, *settings, self.weights is not None, heap)
            mass = (own.sum() ** 2 - own @ own) / 2 if rows == columns else own.sum() * other.sum()
            sums = np.array([k * (squares - mass / max(k - 1, 1)), 0.0, deviations, 0.0, k * mass, 0.0])
        else:
            size, sums = top_k_tables(*tile.tables, own, other, *settings, heap)
        return {"pairs": heap[:size].copy(), "sums": sums}

    def merge(self, left: Summary, right: Summary) -> Summary:
        pairs = np.concatenate([left["pairs"], right["pairs"]])
        if len(pairs) > self.top:
            pairs = ranked(pairs)[: self.top]
        return {"pairs": pairs, "sums": left["sums"] + right["sums"]}

    @staticmethod
    def result(summary: Summary) -> tuple[Pairs, Sums]:
        score, u, v, correlation = ranked(summary["pairs"]).T
        return Pairs(score, u.astype(np.int64), v.astype(np.int64), correlation), Sums(*summary["sums"].tolist())


class TooManyPairs(InputError):
    """More pairs reach the floor than a `Counted` scan allows."""


@dataclass(frozen=True)
class Counted:
    """The same as `reducer`, but it gives up once `most` pairs are passed. Unless it `keeps` them, it only counts."""

    reducer: Strongest
    most: int
    keeps: bool

    @property
    def fuses(self) -> bool:
        """Large tiles would fill large heaps."""
        return self.keeps and self.reducer.fuses

    def reduce(self, tile: Tile) -> Summary:
        summary = replace(self.reducer, top=self.most + 1).reduce(tile)
        return self._checked(summary, len(summary["pairs"]))

    def merge(self, left: Summary, right: Summary) -> Summary:
        return self._checked(self.reducer.merge(left, right), int(left["count"] + right["count"]))

    def _checked(self, summary: Summary, count: int) -> Summary:
        if count > self.most:
            raise TooManyPairs(f"More than {self.most:,} pairs qualify. Ask for fewer with top=, or raise above=.")
        return summary | {"pairs": summary["pairs"] if self.keeps else np.empty((0, 4)), "count": np.array(count)}


def check_pairs_fit(n_pairs: int, advice: str) -> None:
    if n_pairs > MAX_PAIRS:
        raise InputError(f"{n_pairs:,} pairs are past the limit of {MAX_PAIRS:,} in one table. {advice}")
    check_memory(_BYTES_A_PAIR * n_pairs, f"{n_pairs:,} pairs, while they are sorted,", advice)
