"""Bets against the model on new rows, whose payoff has a mean of at most 1 if the rows follow it.

Each row gets a few partners that are exchangeable with it under the model: fresh draws or, by Besag and Clifford's
parallel method, steps from a state one step away. For any f, exp f(row) over the mean of exp f in that set has mean 1.
This holds even if f depends on the set, as long as it does not know which member is the row.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.folding import fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.inference.identity.residuals import Conditionals
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.statistics.bets import centred_features
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.glauber import Sampler

MAX_SPINS_WITH_ALL_PAIRS = 100
_MOST_EDGES = 2**14
_MOST_PARTNERS = 15
_PARTNER_CELLS = 2**25
"""A batch gets more partners, up to the most, while its features have fewer cells than this."""
_CHUNK_CELLS = 2**20
_LEGS = (2, 2)


class Features(NamedTuple):
    """What is watched: every spin, with v = -1, and then some pairs. `values` are the model's parameters for them."""

    u: Integers
    v: Integers
    values: Floats

    @classmethod
    def of(cls, model: IsingModel) -> Self:
        """All pairs of a small model, and the strongest edges of a large one."""
        u, v, couplings = model.edges
        if model.n_spins <= MAX_SPINS_WITH_ALL_PAIRS:
            u, v = np.triu_indices(model.n_spins, 1)
            couplings = model.couplings.toarray()[u, v]
        elif len(u) > _MOST_EDGES:
            strongest = np.sort(np.argsort(-abs(couplings), kind="stable")[:_MOST_EDGES])
            u, v, couplings = u[strongest], v[strongest], couplings[strongest]
        spins = np.arange(model.n_spins)
        return cls(np.append(spins, u), np.append(np.full(len(spins), -1), v), np.append(model.fields, couplings))


class Bets(NamedTuple):
    """Each bet's `weights` on the features (bets, features), and the `shifts` that it expects in their weighted sum."""

    weights: Array
    shifts: Floats


class Outcome(NamedTuple):
    """Sums over some rows."""

    log_payoffs: Floats
    deviations: Floats
    """Of each feature: its value in the row less its mean in the partners."""
    variances: Floats
    """Of those deviations, under the model."""
    spins: Floats
    """The spins' means in each row's set."""
    n_rows: Array


@dataclass(frozen=True)
class Table:
    """A batch of complete, independent rows. They go at random to rounds, each of which learns from the last."""

    data: Source
    features: Features
    conditionals: Conditionals
    sampler: Sampler | None
    n_rounds: int
    key: int

    @classmethod
    def of(cls, data: Source, model: IsingModel, features: Features, n_rounds: int, key: int) -> Self:
        trusted = trusted_sampler(model)
        return cls(data, features, Conditionals.of(model), trusted[0] if trusted else None, n_rounds, key)

    @property
    def n_partners(self) -> int:
        return int(np.clip(_PARTNER_CELLS // (len(self.features.u) * self.data.n_samples), 3, _MOST_PARTNERS))

    def play(self, round_: int, bets: Bets, centres: Floats) -> Outcome:
        """The features are products of spins less these `centres`."""
        cost = (self.n_partners + 1) * len(self.features.u) / self.n_rounds
        starts = row_ranges(self.data.n_samples, self.data.n_spins, cost / 8)
        return Outcome(**fold_rows(partial(self._play_strip, round_, bets, centres), starts, "bets"))

    def _play_strip(self, round_: int, bets: Bets, centres: Floats, strip: range) -> Summary:
        rounds = numpy_generator(self.key, "rounds", strip.start).integers(self.n_rounds, size=len(strip))
        chosen = np.flatnonzero(rounds == round_)
        n_features = len(self.features.u)
        deviations = np.zeros(n_features)
        variances = np.zeros(n_features)
        if not len(chosen):
            return Outcome(np.zeros(len(bets.shifts)), deviations, variances, 0 * centres, np.array(0))._asdict()
        own = take_samples(self.data.block(range(self.data.n_spins), strip).bits, chosen)
        partners = self._partners(own, derive(self.key, "partners", round_, strip.start))
        sets = np.stack([own, *(trimmed(np.array(partner), len(chosen)) for partner in partners)], axis=1)
        step = max(_CHUNK_CELLS // (n_features * sets.shape[1]), 16)
        scores = []
        for start in range(0, len(chosen), step):
            stop = min(start + step, len(chosen))
            values = centred_features(sets, start, stop, centres, *self.features[:2], deviations, variances)
            scores.append((bets.weights @ values).reshape(len(bets.shifts), sets.shape[1], stop - start))
        spins = 2 * np.bitwise_count(sets).sum(axis=(1, 2)) / sets.shape[1] - len(chosen)
        log_payoffs = _log_payoffs(np.concatenate(scores, axis=2, dtype=float), bets.shifts)
        return Outcome(log_payoffs, deviations, variances, spins, np.array(len(chosen)))._asdict()

    def _partners(self, own: Words, key: int) -> list[Words]:
        if self.sampler is not None:
            return np.hsplit(self.sampler.draw(key, range(self.n_partners * own.shape[1])), self.n_partners)
        middle = frozen(self.conditionals.advance(own, _LEGS, key))
        return [self.conditionals.advance(middle, _LEGS, derive(key, "partner", i)) for i in range(self.n_partners)]


def _log_payoffs(scores: Floats, shifts: Floats) -> Floats:
    """`scores` is (bets, members, rows), with the data as member 0.

    A stake is the expected shift over the score's variance, as in the likelihood ratio of two normal laws.
    """
    variances = scores.var(axis=1, ddof=1).mean(axis=1)
    stakes = np.divide(shifts, variances, out=np.zeros(len(shifts)), where=variances > 1e-30)
    tilted = stakes[:, None, None] * (scores - scores.max(axis=1, keepdims=True))
    return np.asarray((tilted[:, 0] - np.log(np.exp(tilted).sum(axis=1)) + math.log(scores.shape[1])).sum(axis=1))
