"""The reducer that keeps the strongest pairs and, in the same pass, sums over all pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError
from rayising.engine.run import Summary
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.pairs.top_k import top_k_bits, top_k_tables
from rayising.scan.tiles import Tile

MAX_PAIRS = 5 * 10**7
"""The most pairs that are returned in one table."""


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
        heap = np.empty((min(self.top, len(rows) * len(columns), MAX_PAIRS + 1), 4))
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
        if len(pairs) > MAX_PAIRS:
            raise InputError(f"More than {MAX_PAIRS:,} pairs qualify. Ask for fewer with top=, or raise above=.")
        return {"pairs": pairs, "sums": left["sums"] + right["sums"]}

    @staticmethod
    def result(summary: Summary) -> tuple[Pairs, Sums]:
        score, u, v, correlation = ranked(summary["pairs"]).T
        return Pairs(score, u.astype(np.int64), v.astype(np.int64), correlation), Sums(*summary["sums"].tolist())


def check_pairs_fit(n_pairs: int, advice: str) -> None:
    if n_pairs > MAX_PAIRS:
        raise InputError(f"{n_pairs:,} pairs are past the limit of {MAX_PAIRS:,} in one table. {advice}")
