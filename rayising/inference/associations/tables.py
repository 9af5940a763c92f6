"""The scan for pairs whose 2 x 2 tables have small p-values, and the counts of the pairs that are listed."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.errors import InputError
from rayising.data.source import Block, Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, joined
from rayising.kernels.bits.packing import all_up
from rayising.kernels.pairs.stratified_tables import pair_summaries, stratified_scores
from rayising.scan.strata import StackedBlock
from rayising.scan.strongest import MAX_PAIRS, Strongest
from rayising.scan.tiles import Tile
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
        strata = tile.source.strata
        left, right = (_stacked(block, strata) for block in tile.blocks(range(tile.source.n_samples)))
        floor = float(-ndtri(self.level / 2))
        scores = stratified_scores(left[0], left[1], *right, tile.rows == tile.columns, floor)
        u, v = np.nonzero(scores >= floor)
        return {"ends": np.array([u + tile.rows.start, v + tile.columns.start], np.int32), "scores": scores[u, v]}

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


def _stacked(block: Block, strata: Array | None) -> tuple[Words, Words, Integers]:
    """The bits, the observed cells and the strata's first words, as `kernels.pairs.stratified_tables` takes them."""
    observed = all_up(block.n_samples) if block.observed is None else block.observed
    if strata is None:
        return frozen(block.bits), frozen(observed), np.array([0, block.bits.shape[1]])
    stacked = StackedBlock.of(block._replace(observed=observed), strata)
    assert stacked.block.observed is not None
    return frozen(stacked.block.bits), frozen(stacked.block.observed), stacked.starts


def summaries(data: Source, ends: Array) -> Floats:
    """The `pair_summaries` of these pairs (2, pairs)."""
    spins, places = np.unique(ends, return_inverse=True)
    block = take_spins(data, spins.astype(np.int64)).block(range(len(spins)), range(data.n_samples))
    return pair_summaries(*_stacked(block, data.strata), *places.reshape(ends.shape))
