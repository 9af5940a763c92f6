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
from rayising.data.source import Source
from rayising.engine.run import each
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.margins import margins_of
from rayising.scan.strata import StackedBlock

_COMMON = 64
"""Two spins that both have more of their rarer value than this are taken to reach any level."""
_UNIT_BITS = 2**26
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
    starts = range(0, data.n_spins, max(1, _UNIT_BITS // data.n_samples))
    logs = np.concatenate(list(each(partial(_log_arrangements, data, starts), len(starts), "margins")))
    return np.sort(-logs), np.arange(data.n_spins)


def _log_arrangements(data: Source, starts: range, index: int) -> Floats:
    block = data.block(range(data.n_spins)[starts[index] : starts[index] + starts.step], range(data.n_samples))
    logs = np.zeros(len(block.bits))
    for bits, observed, size in [block] if data.strata is None else StackedBlock.of(block, data.strata).strata():
        logs += _log_choose(size if observed is None else count_ones(observed), count_ones(bits))
    return logs
