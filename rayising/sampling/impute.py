"""Glauber chains that go on from given rows, and so draw the missing cells of rows given their observed ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Words, frozen
from rayising.core.binary import thresholds
from rayising.core.model import IsingModel
from rayising.data.source import Block
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.mcmc.clamped import run_clamped
from rayising.kernels.mcmc.glauber import GROUP

IMPUTATION_SWEEPS = 32
_LOG2_E = 1 / np.log(2)


@dataclass(frozen=True)
class ClampedGlauber:
    """A model as `kernels.mcmc.clamped` takes it. It can be pickled, and is worth building once."""

    graph: tuple[Array, Array, Array]
    tables: Array
    fields: Array

    @classmethod
    def of(cls, model: IsingModel) -> Self:
        """The chains of a model that has one field for each spin."""
        return cls.from_binary(4 * model.couplings, thresholds(model)[None])

    @classmethod
    def from_binary(cls, weights: "sp.csr_array[np.float64]", stratum_thresholds: Floats) -> Self:
        """The chains of a model in 0/1 form: symmetric weights (n, n), and thresholds (strata, n)."""
        n_spins = weights.shape[0]
        tables = np.empty((0, 0, 2**GROUP))
        if n_spins >= 16 and weights.nnz > n_spins**2 / 4:
            grouped = np.pad(weights.toarray(), ((0, 0), (0, -n_spins % GROUP))).reshape(n_spins, -1, GROUP)
            states = np.arange(2**GROUP) >> np.arange(GROUP)[:, None] & 1
            tables = np.asarray(sum(grouped[:, :, place, None] * states[place] for place in range(GROUP)))
        graph = weights.indptr.astype(np.int64), weights.indices.astype(np.int32), _log2_odds(weights.data)
        return cls(graph, _log2_odds(tables), _log2_odds(stratum_thresholds))

    @property
    def sweep_cost(self) -> float:
        """Rough nanoseconds for one sweep of one chain."""
        neighbours = 0.003 * self.tables.size if len(self.tables) else 0.03 * len(self.graph[1])
        return float(0.5 * self.fields.shape[1] + neighbours)

    def run(
        self,
        start: Words,
        key: int,
        first_word: int,
        *,
        spacing: int,
        n_draws: int = 1,
        clamped: Words | None = None,
        strata: Array | None = None,
    ) -> Words:
        """The states (n, n_draws, words) after every `spacing` sweeps from `start` (n, words).

        The cells that are set in `clamped` keep their values. `strata` has a code for each row. The random numbers of
        a word depend on `key` and on its index alone, which counts from `first_word`.
        """
        draws = np.empty((len(start), n_draws, start.shape[1]), np.uint64)
        run_clamped(
            (frozen(self.graph[0]), frozen(self.graph[1]), frozen(self.graph[2])),
            frozen(self.tables),
            frozen(self.fields),
            frozen(np.zeros(1, np.int32) if strata is None else strata.astype(np.int32)),
            frozen(start),
            frozen(np.zeros_like(start) if clamped is None else clamped),
            spacing,
            key,
            first_word,
            draws,
        )
        return draws


def _log2_odds(log_odds: Floats) -> Array:
    return np.asarray(log_odds * _LOG2_E, np.float32)


def impute(
    chains: ClampedGlauber,
    block: Block,
    key: int,
    first_word: int = 0,
    *,
    sweeps: int = IMPUTATION_SWEEPS,
    strata: Array | None = None,
) -> Words:
    """The block's bits, with each row's missing cells drawn from the model given the row's observed cells.

    The block holds all of the model's spins, in the model's order, and starts at row 64 * `first_word` of its source.
    Missing cells start as fair coins. One sweep is exact for a row whose missing spins share no edge. Otherwise the
    draw is that of a Markov chain, which needs more `sweeps` the more strongly the missing spins are coupled.
    """
    if block.observed is None:
        return block.bits
    n_spins = len(block.bits)
    coins = ClampedGlauber.from_binary(sp.csr_array((n_spins, n_spins)), np.zeros((1, n_spins)))
    # The last word's unused rows are clamped too, so that a complete spin costs nothing there.
    clamped = ~trimmed(~block.observed, block.n_samples)
    start = coins.run(block.bits, key ^ 1, first_word, spacing=1, clamped=clamped)[:, 0]
    return chains.run(start, key, first_word, spacing=sweeps, clamped=clamped, strata=strata)[:, 0]
