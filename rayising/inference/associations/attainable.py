"""How many pairs could reach a p-value at all, given their margins. The others cannot err, so they cost nothing.

References
----------
Tarone (1990), A modified Bonferroni method for discrete data.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import gammaln

from rayising.arrays import Array, Floats
from rayising.data.folding import fold_outer
from rayising.data.ranges import row_ranges
from rayising.data.runs import Runs
from rayising.data.source import Source
from rayising.engine.run import Summary, joined
from rayising.scan.labelled import label_counts
from rayising.scan.margins import margins_of

_COMMON = 64
"""Two spins that both have more of their rarer value than this are taken to reach any level."""
_UNIT_COUNTS = 2**20
_PANEL = 2**13
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Attainable:
    """Rising lower bounds on the logs of pairs' p-values, and the number of pairs up to and including each."""

    log_pvalues: Floats
    n_pairs: Array

    @classmethod
    def of(cls, data: Source) -> Self:
        plain = data.strata is None and not data.has_missing
        log_probabilities, n_pairs = _by_margins(data) if plain else _by_arrangements(data)
        order = np.argsort(log_probabilities)
        return cls(log_probabilities[order] + math.log(2) - _ROUNDING, np.cumsum(n_pairs[order]))

    def n_tests(self, pvalues: Floats) -> Array:
        """For each p-value, how many pairs could have one as small, and at least 1."""
        reached = np.searchsorted(self.log_pvalues, np.log(pvalues), "right")
        return np.asarray(np.maximum(np.append(0, self.n_pairs)[reached], 1))


def _log_choose(total: Array | int, chosen: Array) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


def _by_margins(data: Source) -> tuple[Floats, Array]:
    """With rarer counts a <= b among k, the least likely table has all of the a inside the b."""
    counts, repeats = np.unique(margins_of(data).rarer, return_counts=True)
    rare, other = np.nonzero(counts[counts <= _COMMON, None] <= counts)
    n_pairs = np.where(rare == other, repeats[rare] * (repeats[rare] - 1) // 2, repeats[rare] * repeats[other])
    log_probabilities = _log_choose(counts[other], counts[rare]) - _log_choose(data.n_samples, counts[rare])
    n_common = math.comb(int(repeats[counts > _COMMON].sum()), 2)
    return np.append(log_probabilities, -np.inf), np.append(n_pairs, n_common)


def _by_arrangements(data: Source) -> tuple[Floats, Array]:
    """No table is less likely than a single arrangement, within strata, of the spin that has fewer arrangements."""
    panels = range(0, data.n_spins, min(max(_UNIT_COUNTS // data.design.n_strata, 1), _PANEL))
    n_strips = len(row_ranges(data.n_samples, min(panels.step, data.n_spins)))
    logs = fold_outer(partial(_log_arrangements, data, panels), joined, len(panels), n_strips, "margins")["logs"]
    return np.sort(-logs), np.arange(data.n_spins)


def _log_arrangements(data: Source, panels: range, index: int) -> Summary:
    spins = range(data.n_spins)[panels[index] : panels[index] + panels.step]
    strata = Runs.single(data.n_samples) if data.strata is None else data.strata
    ones, total = label_counts(data, strata, data.design.n_strata, spins)
    return {"logs": _log_choose(total, ones).sum(axis=1)}
