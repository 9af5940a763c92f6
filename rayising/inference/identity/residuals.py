"""A model's conditional laws, applied to samples: residuals, moves, and the temperature that fits best."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Words, frozen
from rayising.core.errors import InputError, Refusal
from rayising.core.model import IsingModel
from rayising.core.rows import RowDesign
from rayising.data.ranges import read_range, row_ranges
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.engine.run import Summary, add, fold
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.mcmc.residuals import advance, residual_sums
from rayising.sampling.glauber import scaled_graph

_NEWTON_STEPS = 40


class Partners(NamedTuple):
    """Pairs, each listed from both ends in CSR form. Pair i stands at `order[0, i]` and at `order[1, i]`."""

    starts: Array
    others: Array
    order: Array

    @classmethod
    def of(cls, n_spins: int, u: Array, v: Array) -> Self:
        own = np.concatenate([u, v])
        others = np.concatenate([v, u])
        listed = np.argsort(own, kind="stable")
        order = np.empty_like(listed)
        order[listed] = np.arange(len(listed))
        return cls(
            np.searchsorted(own[listed], np.arange(n_spins + 1)), others[listed].astype(np.int64), order.reshape(2, -1)
        )

    @classmethod
    def none(cls, n_spins: int) -> Self:
        return cls.of(n_spins, np.empty(0, np.int64), np.empty(0, np.int64))


class Scores(NamedTuple):
    """Sums over rows of the residual x_u - E[x_u | the rest]. Given the rest, each has mean 0 under the model."""

    fields: Floats
    variances: Floats
    pairs: Floats
    """(2, pairs): the residual of u times x_v, and that of v times x_u."""
    slope: float
    curvature: float
    """The first derivative of the log pseudo-likelihood in a factor on the model, and minus the second."""

    @classmethod
    def of(cls, nodes: Floats, pairs: Floats, partners: Partners) -> Self:
        return cls(nodes[:, 0], nodes[:, 1], pairs[partners.order], *nodes[:, 2:].sum(axis=0).tolist())


@dataclass(frozen=True)
class Conditionals:
    graph: tuple[Array, Array, Array, Array]

    @classmethod
    def of(cls, model: IsingModel) -> Self:
        return cls(scaled_graph(model))

    @property
    def row_nanoseconds(self) -> float:
        return 0.5 * len(self.graph[3]) + 0.03 * len(self.graph[1])

    def sums(self, bits: Words, n_samples: int, partners: Partners, factor: float = 1.0) -> tuple[Floats, Floats]:
        return residual_sums(*self.graph, factor, frozen(bits), n_samples, partners.starts, partners.others)

    def scores(self, data: Source, partners: Partners, factor: float = 1.0) -> Scores:
        starts = row_ranges(data.n_samples, data.n_spins, self.row_nanoseconds + 0.03 * len(partners.others))
        sums = fold(partial(self._sum_range, data, partners, factor, starts), add, len(starts), "scores")
        return Scores.of(sums["nodes"], sums["pairs"], partners)

    def _sum_range(self, data: Source, partners: Partners, factor: float, starts: range, index: int) -> Summary:
        bits, _, n_samples = read_range(data, starts, index)
        return dict(zip(("nodes", "pairs"), self.sums(bits, n_samples, partners, factor), strict=True))

    def advance(self, bits: Words, legs: tuple[int, int], key: int, first: int = 0) -> Words:
        return advance(*self.graph, frozen(bits), np.array(legs), key, first)

    def moved(self, data: Source, legs: tuple[int, int], key: int) -> Source:
        """Each row after `legs[0]` sweeps forwards and `legs[1]` backwards, which is reversible if they are equal.

        The rows are moved when they are read.
        """
        return _Moved(data, self, legs, key)


@dataclass(frozen=True, eq=False)
class _Moved(View):
    conditionals: Conditionals
    legs: tuple[int, int]
    key: int

    @property
    def design(self) -> RowDesign:
        return RowDesign()

    @property
    def stored(self) -> bool:
        return False

    @property
    def row_nanoseconds(self) -> float:
        return sum(self.legs) * self.conditionals.row_nanoseconds + getattr(self.source, "row_nanoseconds", 0.0)

    def block(self, spins: range, samples: range) -> Block:
        bits = self.source.block(range(self.n_spins), samples).bits
        moved = self.conditionals.advance(bits, self.legs, self.key, samples.start // 64)
        return Block(frozen(trimmed(moved[spins.start : spins.stop], len(samples))), None, len(samples))


def newton_step(factor: float, scores: Scores) -> float:
    """The next factor on the model, kept from overshooting where the likelihood is flat, and from going negative."""
    step = scores.slope / max(scores.curvature, 1e-300)
    return min(max(factor + step, factor / 2), 2 * factor) if factor else max(step, 0.0)


def fit_factor(conditionals: Conditionals, data: Source) -> tuple[float, float]:
    """The inverse temperature of greatest pseudo-likelihood, and a rough standard error."""
    factor = 0.0
    nobody = Partners.none(data.n_spins)
    scores = conditionals.scores(data, nobody, factor)
    if not (hottest := scores.curvature):
        raise InputError("The model's local fields are all zero on these rows, so no temperature can be fitted.")
    for _ in range(_NEWTON_STEPS):
        factor, before = newton_step(factor, scores), factor
        if abs(factor - before) <= max(1e-4 * factor, 1e-3 / math.sqrt(hottest)):
            # Each coupling enters the conditional laws of two spins, whose scores are nearly the same.
            return factor, math.sqrt(2 / scores.curvature)
        scores = conditionals.scores(data, nobody, factor)
        if scores.curvature < min(1e-3 / factor**2, 0.01 * hottest):
            break
    raise Refusal(
        "No spin in any row goes against its local field, so the fitted temperature is zero and nothing is left to "
        "test. Give the model its temperature, and leave out fit_temperature."
    )
