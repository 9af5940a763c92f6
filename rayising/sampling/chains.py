"""Markov chains that come with no bound on their mixing time: Swendsen–Wang and parallel tempering."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.kernels.mcmc.glauber import start_chains
from rayising.kernels.mcmc.scaled import PackedModel
from rayising.kernels.mcmc.swendsen_wang import run_clusters
from rayising.kernels.mcmc.tempering import run_ladders
from rayising.sampling.glauber import LOG2_ODDS, scaled_graph
from rayising.sampling.impute import ClampedGlauber

_WEAK_BOND = 0.4
"""The mean bond below which skipping to the edges that bind beats visiting all."""
_MAX_RUNGS = 512
_TUNING_SWEEPS = (16, 32, 64, 128)


class Trace(NamedTuple):
    """64 chains at even intervals: their states (draws, n), and the share that is known to remember its start."""

    draws: Words
    stale: Floats
    log_partition: float | None = None
    """Roughly log Z of the states that the chains reached, if they can tell."""


class Chain(Protocol):
    @property
    def n_spins(self) -> int: ...

    @property
    def sweep_cost(self) -> float:
        """Rough nanoseconds for one sweep of one chain."""

    def run(self, start: Words, state: Words, spacing: int, n_draws: int) -> Trace:
        """Run the 64 chains in the bits of `start`, with generator `state`."""


def random_start(n_spins: int, key: int, index: int) -> tuple[Words, Words]:
    """Fair bits for 64 chains, and the generator for their run."""
    start = np.empty(n_spins, np.uint64)
    return start, start_chains(start, key, index)


@dataclass(frozen=True)
class Restarted:
    """A sampler in which each row is the end of its own chain."""

    chain: Chain
    sweeps: int

    alignment = 64

    @property
    def cost(self) -> float:
        return self.sweeps * self.chain.sweep_cost

    def draw(self, key: int, words: range) -> Words:
        ends = [self.chain.run(*random_start(self.chain.n_spins, key, word), self.sweeps, 1).draws[0] for word in words]
        return np.stack(ends, axis=1)


def edge_arrays(model: IsingModel) -> tuple[Array, Array, Floats, Floats]:
    """The model as the kernels take it: (firsts, seconds, couplings, fields)."""
    u, v, couplings = model.edges
    return u.astype(np.uint32), v.astype(np.uint32), couplings, model.fields


@dataclass(frozen=True)
class SwendsenWang:
    edges: tuple[Array, Array, Array, Floats, Floats, Array]
    n_spins: int
    sweep_cost: float

    def run(self, start: Words, state: Words, spacing: int, n_draws: int) -> Trace:
        draws = np.zeros((n_draws, self.n_spins), np.uint64)
        run_clusters(*self.edges, start, state, spacing, draws)
        return Trace(draws, np.zeros(n_draws))


def swendsen_wang(model: IsingModel) -> SwendsenWang:
    u, v, couplings, fields = edge_arrays(model)
    bonds = (couplings * LOG2_ODDS).astype("f4")
    ends, guide, bonds_cost = np.empty(0), np.empty(0, np.int64), 1.5 * len(u)
    if len(u) and 0 < (line := np.cumsum(abs(bonds), dtype=float))[-1] < _WEAK_BOND * len(u):
        ends, guide, bonds_cost = line, np.searchsorted(line, np.linspace(0, line[-1], len(u) + 1)), 4.0 * line[-1]
    cost = float(50 + 10 * model.n_spins + bonds_cost)
    return SwendsenWang((u, v, bonds, fields * LOG2_ODDS, ends, guide), model.n_spins, cost)


def packed_model(model: IsingModel) -> PackedModel:
    """The model as the kernels of tempering and annealing take it."""
    all_down = model.couplings.sum() / 2 - model.fields.sum()
    tables = ClampedGlauber.of(model).tables
    return PackedModel(scaled_graph(model), edge_arrays(model), tables, float(all_down))


def scaled_sweep_cost(model: PackedModel) -> float:
    """Rough nanoseconds for one sweep of one chain at one temperature."""
    _, neighbours, _, fields = model.graph
    if len(model.tables):
        return 2 + 0.7 * len(fields) + 0.003 * model.tables.size
    return 2 + 0.25 * len(fields) + 0.04 * len(neighbours)


@dataclass(frozen=True)
class Tempering:
    """`coldness` is the factor on the model at each rung, from 0 up to 1."""

    model: PackedModel
    coldness: Floats

    @property
    def n_spins(self) -> int:
        return len(self.model.graph[3])

    @property
    def sweep_cost(self) -> float:
        return len(self.coldness) * scaled_sweep_cost(self.model)

    @property
    def tuning_cost(self) -> float:
        """Rough nanoseconds for `tuned`, which needs about as many rungs as the square root of the size."""
        rungs = max(len(self.coldness), self.n_spins**0.5)
        return float(64 * sum(_TUNING_SWEEPS) * self.sweep_cost * rungs / len(self.coldness))

    def run(self, start: Words, state: Words, spacing: int, n_draws: int) -> Trace:
        draws = np.empty((n_draws, self.n_spins), np.uint64)
        stale, means = run_ladders(self.model, self.coldness, start, state, spacing, draws)
        # Thermodynamic integration: the slope of log Z along the ladder is the mean exponent.
        gain = np.trapezoid(means[n_draws // 2 :].mean(axis=0), self.coldness)
        return Trace(draws, np.bitwise_count(stale).mean(axis=1) / 64, float(self.n_spins * np.log(2) + gain))

    def tuned(self) -> "Tempering":
        """With rungs one unit of thermodynamic length apart, so that about half of all swaps are accepted."""
        coldness = self.coldness
        draws = np.empty((2, self.n_spins), np.uint64)
        for sweeps in _TUNING_SWEEPS:
            start = random_start(self.n_spins, derive(0, "ladder"), sweeps)
            exponents = run_ladders(self.model, coldness, *start, sweeps // 2, draws)[1][1]
            steps = np.diff(coldness)
            # The second term keeps some rungs where short runs are frozen, and so see no change in energy.
            lengths = np.append(0, np.cumsum(np.sqrt(steps * abs(np.diff(exponents))) + steps))
            marks = np.linspace(0, lengths[-1], min(_MAX_RUNGS, int(lengths[-1]) + 2))
            coldness = np.interp(marks, lengths, coldness).astype("f4").astype(float)
        return replace(self, coldness=coldness)


def tempering(model: IsingModel) -> Tempering:
    """With a first ladder, which halves down to where the energy hardly matters."""
    edges = edge_arrays(model)
    spread = np.sqrt((edges[2] ** 2).sum() + (edges[3] ** 2).sum())
    halvings = np.arange(-int(spread).bit_length(), 1)
    return Tempering(packed_model(model), np.append(0, np.ldexp(1.0, halvings)))
