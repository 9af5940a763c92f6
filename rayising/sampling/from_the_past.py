"""Exact draws by coupling from the past, for the components on which a trial run coalesces."""

import math
from dataclasses import dataclass

import numpy as np

from rayising.arrays import Array, Words
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.kernels.mcmc.cftp import draw_from_the_past, narrow
from rayising.sampling.glauber import scaled_graph
from rayising.sampling.parts import Part, described
from rayising.sampling.structure import MAX_FLOAT32_PULL, components, couplings_within, restricted

_MAX_SWEEPS = 2048
_MARGIN = 1.25
"""A span of the past is this many times as long as the trial run. Too short a span costs time, never exactness."""


@dataclass(frozen=True)
class FromThePast:
    graph: tuple[Array, Array, Array, Array]
    sweeps: int
    cost: float

    alignment = 64

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((len(self.graph[3]), len(words)), np.uint64)
        draw_from_the_past(*self.graph, self.sweeps, key, words.start, out)
        return out


def _sweep_cost(model: IsingModel) -> float:
    return 0.25 * model.n_spins + 0.04 * model.couplings.nnz


def coalesced_part(model: IsingModel, max_sweeps: float = _MAX_SWEEPS, max_cost: float = math.inf) -> Part | None:
    """The components on which 64 trial chains coalesce in `max_sweeps`, and so that a row costs at most `max_cost`."""
    labels = components(model)
    hopeful = couplings_within(model, labels, MAX_FLOAT32_PULL)
    most = min(max_sweeps, max_cost / (_MARGIN * _sweep_cost(model)))
    if not hopeful.any():
        return None
    with np.errstate(over="ignore"):  # Only in components that are no longer hopeful.
        graph = scaled_graph(model)
    bounds = np.tile(np.array([0, 2**64 - 1], np.uint64), (model.n_spins, 1))
    everything = 64.0 * np.bincount(labels)
    before: Array = everything
    needed = np.zeros(len(hopeful), np.int64)
    done = 0
    while hopeful.any() and done + (step := 1 + done // 6) <= most:
        narrow(*graph, bounds, step, derive(0, "trial from the past"), done)
        done += step
        uncoalesced = np.bincount(labels, np.bitwise_count(bounds[:, 0] ^ bounds[:, 1]))
        needed[hopeful & (uncoalesced == 0)] = done
        stalled = (done >= 32) & (uncoalesced > everything / 10) & (uncoalesced > before * (1 - step / max_sweeps))
        hopeful = hopeful & (uncoalesced > 0) & ~stalled
        before = uncoalesced
    spins = np.flatnonzero(needed[labels])
    if not len(spins):
        return None
    part = restricted(model, spins)
    sweeps = math.ceil(_MARGIN * needed.max())
    sampler = FromThePast(graph if part is model else scaled_graph(part), sweeps, sweeps * _sweep_cost(part))
    return Part(spins, sampler, described("cftp", "exact", sweeps))
