"""Independence by localization (Daskalakis, Dikkala and Kamath, Algorithm 1): is any one pair dependent?"""

import math

import numpy as np

from rayising.arrays import Floats
from rayising.data.source import Source
from rayising.inference.independence.permutation import (
    EFFECT,
    permutation_test,
    route_for,
)
from rayising.inference.independence.stratified import screen_within_strata
from rayising.inference.question import Question
from rayising.kernels.tails.hypergeometric import familywise
from rayising.scan.margins import Scannable
from rayising.scan.strongest import Strongest, Sums
from rayising.scan.tiles import PANEL
from rayising.stats.evidence import CHANCE_CANDIDATES, MAX_WITNESSES, Component, Evidence, Witnesses, combine_components


def localize(data: Source, question: Question) -> Evidence:
    """An exact test of every pair, with a union bound. Within strata, resample the largest pair while that is cheap."""
    if data.strata is None:
        return screen_pairs(Scannable(data))[0]
    if route_for("auto", data, question).name == "resampling":
        return permutation_test(data, question, max_only=True)
    return screen_within_strata(data)[0]


def screen_pairs(data: Scannable) -> tuple[Evidence, Sums]:
    """The evidence of the strongest pair, and the sums over all pairs from the same pass."""
    reducer = Strongest(MAX_WITNESSES, _floor(data), exact=True, weights=data.margins.weights)
    pairs, sums = Strongest.result(data.scan(reducer))
    pvalues = np.minimum(1.0, adjusted(data, pairs.score))
    strongest = Component("max", pairs.score[0], pvalues[0]) if len(pvalues) else Component("max", 0.0, 1.0)
    witnesses = Witnesses(pairs.u, pairs.v, pairs.correlation, pvalues).notable()
    effect = math.sqrt(max(sums.squares, 0.0) / sums.mass) if sums.mass > 0 else 0.0
    return combine_components(
        [strongest], calibration="bound", witnesses=witnesses, effect=effect, effect_name=EFFECT
    ), sums


def adjusted(data: Scannable, neg_log_ps: Floats) -> Floats:
    """For falling values of -log p: a bound on how many pairs would reach each under independence."""
    rarer = data.margins.rarer
    margins, repeats = np.unique(rarer[rarer > 0], return_counts=True)
    budget = 0 if data.source.has_missing else 10**5 + len(rarer) ** 2 // 400
    levels = np.exp(-neg_log_ps)
    return np.where(
        levels < 1, familywise(levels, margins, repeats, data.source.n_samples, budget), np.maximum(1, levels)
    )


def _floor(data: Scannable) -> float:
    """A -log p that a few dozen pairs reach by chance. Below it every adjusted p-value is 1, so tiles skip it."""
    if data.source.n_spins <= PANEL // 8:
        return 0.0
    neg_log_ps = np.arange(2 * math.log(data.source.n_spins), 0.0, -0.5)
    return float(neg_log_ps[adjusted(data, neg_log_ps) >= CHANCE_CANDIDATES].max(initial=0.0))
