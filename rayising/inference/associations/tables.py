"""The scan for pairs whose 2 x 2 tables have small p-values, and the counts of the pairs that are listed."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Array, Floats
from rayising.core.errors import InputError
from rayising.data.source import Source
from rayising.engine.run import Summary, joined
from rayising.kernels.pairs.stratified_tables import pair_summaries, stratified_scores
from rayising.scan.strata import pooled_tables
from rayising.scan.strongest import MAX_PAIRS, Strongest
from rayising.scan.tiles import Tile
from rayising.scan.triples import FoldedRows
from rayising.stats.evidence import SMALLEST_PVALUE
from rayising.stats.wald import two_sided

MAX_LISTED = 2 * 10**8
"""The most pairs whose p-values are held for ranking, at 16 bytes each."""


@dataclass(frozen=True)
class Below:
    """The reducer that keeps the pairs with a p-value of at most `level`, as `ends` (2, pairs) and `scores`.

    A score is minus the log of Fisher's p-value, or with strata the |z|. Either ranks pairs whose p-values underflow.
    """

    level: float
    stratified: bool

    @property
    def fuses(self) -> bool:
        return not self.stratified

    def reduce(self, tile: Tile) -> Summary:
        if not self.stratified:
            pairs = Strongest(MAX_PAIRS + 1, -math.log(self.level), exact=True).reduce(tile)["pairs"]
            _check_length(len(pairs), MAX_PAIRS)
            return {"ends": pairs[:, 1:3].T.astype(np.int32), "scores": pairs[:, 0].copy()}
        assert tile.source.strata is not None
        deviation, variance, *_ = pooled_tables(tile, tile.source.strata)
        floor = float(-ndtri(self.level / 2))
        # Few pairs can reach the floor, and only those need their tables.
        may_reach = (2 * deviation**2 > floor**2 * variance) & (variance > 1e-12)
        u, v = np.nonzero(may_reach & np.less.outer(np.array(tile.rows), np.array(tile.columns)))
        ends = np.array([u + tile.rows.start, v + tile.columns.start], np.int32)
        tables = FoldedRows(tile.source, tile.source.strata).tables(*ends)
        scores = np.concatenate([np.empty(0), *map(stratified_scores, tables)])
        return {"ends": ends[:, scores >= floor], "scores": scores[scores >= floor]}

    def merge(self, left: Summary, right: Summary) -> Summary:
        _check_length(len(left["scores"]) + len(right["scores"]), MAX_LISTED)
        return joined(left, right)

    def pvalues(self, scores: Floats) -> Floats:
        return two_sided(scores) if self.stratified else np.maximum(np.exp(-scores), SMALLEST_PVALUE)


def _check_length(n_pairs: int, most: int) -> None:
    if n_pairs > most:
        raise InputError(
            f'More than {most:,} pairs are associated. Give their common cause as strata=, or use error="fwer" or a '
            "smaller alpha. correlations(top=) lists the strongest."
        )


def summaries(data: Source, ends: Array) -> Floats:
    """The `pair_summaries` of these pairs (2, pairs)."""
    return np.hstack(list(map(pair_summaries, FoldedRows(data, data.strata).tables(*ends))))
