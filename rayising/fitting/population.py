"""Persistent chains that follow a changing model, run over the engine."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from rayising.arrays import Floats, Words
from rayising.engine.run import Summary, fold
from rayising.fitting.terms import Rows, Terms
from rayising.kernels.bits.packing import row_sums, trimmed
from rayising.kernels.bits.reorder import take_samples
from rayising.sampling.impute import ClampedGlauber

SPACING = 2
"""Sweeps between two draws of a chain."""
_UNIT_NANOSECONDS = 5e6
_UNIT_WORDS = 32


@dataclass(frozen=True)
class Population:
    """One chain a row, in order of stratum. The cells that are set in `clamped` never change."""

    rows: Rows
    clamped: Words | None = None

    def __len__(self) -> int:
        return len(self.rows.strata)

    def advanced(self, terms: Terms, glauber: ClampedGlauber, n_draws: int, key: int) -> tuple[Self, Floats]:
        """The chains after `n_draws` more draws, and the terms' counts as shares of all those draws."""
        word_cost = 64 * SPACING * n_draws * glauber.sweep_cost
        starts = range(0, self.rows.bits.shape[1], max(_UNIT_WORDS, int(_UNIT_NANOSECONDS / word_cost)))
        found = fold(partial(_advance, self, terms, glauber, n_draws, key, starts), _merge, len(starts), "chains")
        return replace(self, rows=Rows(found["bits"], self.rows.strata)), found["counts"] / (n_draws * len(self))

    def resampled(self, log_weights: Floats, rng: np.random.Generator) -> Self:
        """Chains chosen in proportion to their weights within each stratum, by systematic resampling.

        Glauber sweeps seldom cross between the phases of a model, so a change in a phase's weight reaches the chains
        in this way alone. They are put in order of their sums first, which makes the phases' shares nearly exact.
        """
        bits, strata = self.rows
        order = np.lexsort((row_sums(bits, len(self)).astype(np.uint16), strata))
        means = np.bincount(strata, log_weights) / np.bincount(strata)
        weights = np.exp(np.clip(log_weights[order] - means[strata], -30, 30))
        weights *= (np.bincount(strata) / np.bincount(strata, weights))[strata]
        points = np.arange(len(self)) + rng.uniform(0.001, 0.999)
        chosen = order[np.searchsorted(np.cumsum(weights), points)]
        return replace(self, rows=Rows(take_samples(bits, chosen), strata))


def _advance(
    chains: Population, terms: Terms, glauber: ClampedGlauber, n_draws: int, key: int, starts: range, index: int
) -> Summary:
    first = starts[index]
    words = slice(first, first + starts.step)
    strata = chains.rows.strata[64 * first : 64 * words.stop]
    clamped = None if chains.clamped is None else chains.clamped[:, words]
    start = chains.rows.bits[:, words]
    draws = glauber.run(start, key, first, spacing=SPACING, n_draws=n_draws, clamped=clamped, strata=strata)
    trimmed(draws.reshape(-1, draws.shape[2]), len(strata))
    all_strata = np.tile(np.pad(strata, (0, -len(strata) % 64)), n_draws)
    return {"bits": draws[:, -1].copy(), "counts": terms.counts(Rows(draws.reshape(len(draws), -1), all_strata))}


def _merge(left: Summary, right: Summary) -> Summary:
    return {"bits": np.hstack([left["bits"], right["bits"]]), "counts": left["counts"] + right["counts"]}
