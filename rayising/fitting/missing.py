"""Complete rows from incomplete ones, with the missing cells drawn from a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from rayising.core.seeds import derive
from rayising.data.ranges import is_small, read_range, sample_ranges
from rayising.data.rereadable import held, stored
from rayising.data.samples import Samples
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.engine.run import each
from rayising.fitting.estimate import Estimate
from rayising.fitting.terms import observed_rates
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.bits.reorder import take_samples
from rayising.sampling.impute import IMPUTATION_SWEEPS, ClampedGlauber, impute
from rayising.scan.margins import margins_of

_BIAS_LEFT = 0.02
_MOST_ROUNDS = 12
_COPIES = 4


@dataclass(frozen=True, eq=False)
class Filled(View):
    """The source with its missing cells drawn by these chains, anew at each read but always the same."""

    glauber: ClampedGlauber
    key: int

    @property
    def has_missing(self) -> bool:
        return False

    @property
    def stored(self) -> bool:
        return not self.source.has_missing

    @property
    def row_nanoseconds(self) -> float:
        return IMPUTATION_SWEEPS * self.glauber.sweep_cost * self.source.has_missing

    def block(self, spins: range, samples: range) -> Block:
        strata = None if self.strata is None else self.strata[samples.start : samples.stop]
        block = self.source.block(range(self.n_spins), samples)
        bits = impute(self.glauber, block, self.key, samples.start // 64, strata=strata)
        return Block(trimmed(bits[spins.start : spins.stop].copy(), len(samples)), None, len(samples))


def filled_from(data: Source, glauber: ClampedGlauber, seed: int, copy: int = 0) -> Source:
    """The same data without missing cells, stored. Each `copy` has other draws."""
    return stored(Filled(data, glauber, derive(seed, "missing cells", copy))) if data.has_missing else data


def completed(data: Source, glauber: ClampedGlauber, seed: int) -> Source:
    """`filled_from`, but a few times over if the rows are few, so that the draws add little noise to their moments."""
    if not data.has_missing or not is_small(data):
        return filled_from(data, glauber, seed)
    bits = np.hstack([held(filled_from(data, glauber, seed, copy)).bits for copy in range(_COPIES)])
    used = 64 * bits.shape[1] // _COPIES * np.arange(_COPIES)[:, None] + np.arange(data.n_samples)
    strata = None if data.strata is None else np.tile(data.strata, _COPIES)
    return Samples(take_samples(bits, used.ravel()), used.size, strata=strata)


def worst_missing_share(data: Source) -> float:
    """The largest share of a column's cells that are missing."""
    return 1 - int(margins_of(data).total.min()) / data.n_samples if data.has_missing else 0.0


def missing_notes(data: Source) -> list[str]:
    """What is assumed of the missing cells, if there are any."""
    if not data.has_missing:
        return []
    n_missing = data.n_spins * data.n_samples - int(margins_of(data).total.sum())
    return [f"{n_missing:,} cells are missing. It is assumed that only observed cells decide which (MAR)."]


def _held_filled(data: Samples, glauber: ClampedGlauber, seed: int) -> Samples:
    filled = Filled(data, glauber, derive(seed, "missing cells", 0))
    starts = sample_ranges(filled)
    blocks = each(partial(read_range, filled, starts), len(starts), "missing cells")
    return data.replace(bits=np.hstack([block.bits for block in blocks]), observed=None)


def filled_from_rates(data: Samples, seed: int) -> Samples:
    """The same data, with each missing cell drawn at its column's rate in its stratum."""
    no_edges = sp.csr_array((data.n_spins, data.n_spins))
    return _held_filled(data, ClampedGlauber.from_binary(no_edges, logit(observed_rates(data)[1])), seed)


def stochastic_em(data: Samples, fit_complete: Callable[[Samples], Estimate], seed: int) -> Estimate:
    """Fit, draw the missing cells from that fit, and fit again, for an estimator that needs complete rows.

    Each round shrinks the bias of the start by about the share of a pair's rows that are incomplete.
    """
    if not data.has_missing:
        return fit_complete(data)
    share = min(2 * worst_missing_share(data), 0.99)
    n_rounds = min(math.ceil(math.log(_BIAS_LEFT) / math.log(share)), _MOST_ROUNDS)
    estimate = fit_complete(filled_from_rates(data, seed))
    for round_ in range(1, n_rounds):
        estimate = fit_complete(_held_filled(data, estimate.glauber(), derive(seed, "stochastic EM", round_)))
    return estimate
