"""Identity by resamples of the whole data set.

They are fresh draws where the model can be sampled. Elsewhere they come from Besag and Clifford's (1989) parallel
method: the data are run backwards to a common start, and each resample forwards from it. They are then exchangeable
with the data however slowly the chain mixes.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.core.binary import thresholds
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.rereadable import held
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.engine.run import Summary, add, fold
from rayising.inference.identity.residuals import Conditionals, Partners, Scores, newton_step
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import DAMPING
from rayising.kernels.statistics.identity import moment_departures, score_departures
from rayising.sampling.glauber import Sampler
from rayising.scan.tiles import overlaps
from rayising.stats.monte_carlo import Resampled, resample
from rayising.stats.schemes import NullScheme, Resampler

MAX_REDRAWN_SPINS = 2048
_SWEEPS = 12
_REFERENCE_RESAMPLES = 32
STATISTICS = ("means", "max moment", "moments", "fields", "max score", "edge scores", "energy")
REFITTED_STATISTICS = ("means", "fields", "max score", "edge scores", "scores")


def resample_nanoseconds(data: Source, model: IsingModel, sampler: Sampler | None) -> float:
    """The rough cost of one resample and its statistics, from the shapes alone."""
    sweep = 0.5 * model.n_spins + 0.1 * model.n_edges
    row = (sampler.cost if sampler else _SWEEPS * sweep) + sweep + model.n_spins**2 / 3000
    return 5e4 + data.n_samples * row + 2 * model.n_spins**2


@dataclass(frozen=True)
class Redraw:
    """The null scheme that draws from the model."""

    sampler: Sampler
    n_samples: int
    key: int

    def __call__(self, index: int) -> Words:
        words = range(-(-self.n_samples // 64))
        return trimmed(self.sampler.draw(derive(self.key, "copy", index), words), self.n_samples)


@dataclass(frozen=True)
class ParallelMethod:
    """The null scheme that runs each row forwards from `start`. If the model has no field, rows are also flipped."""

    conditionals: Conditionals
    start: Samples
    symmetric: bool
    key: int

    def __call__(self, index: int) -> Words:
        key = derive(self.key, "copy", index)
        bits = self.conditionals.advance(self.start.bits, (_SWEEPS, 0), key)
        if self.symmetric:
            bits ^= numpy_generator(key, "flips").integers(2**64, size=bits.shape[1], dtype=np.uint64)
        return trimmed(bits, self.start.n_samples)


@dataclass(frozen=True)
class Statistics:
    """`rates` holds how often both spins are +1 in reference resamples, with each spin's own rate on the diagonal."""

    conditionals: Conditionals
    n_samples: int
    ends: tuple[Array, Array]
    partners: Partners
    on_edge: Array
    rates: Floats
    weights: tuple[Floats, Floats]
    drift: Floats | None = None
    """If the temperature is refitted: how each spin's rate grows with a factor on the model."""

    def __call__(self, bits: Words) -> list[float]:
        k = self.n_samples
        rates = self.rates.diagonal()
        factor = 1.0 if self.drift is None else self._refit(bits)
        scores = self._scores(bits, self.partners, factor)
        fields, peak, edges, pairs = score_departures(
            scores.fields.copy(), scores.variances.copy(), scores.pairs, *self.ends, self.on_edge
        )
        deviations = count_ones(bits) - k * (rates if self.drift is None else rates + (factor - 1) * self.drift)
        means = float((deviations**2 / (k * rates * (1 - rates) + DAMPING)).sum())
        if self.drift is not None:
            return [means, fields, peak, edges, pairs]
        largest, squares, energy = moment_departures(overlaps(bits, bits, upper=True), self.rates, k, *self.weights)
        return [means, largest, squares, fields, peak, edges, abs(energy) / k]

    def _scores(self, bits: Words, partners: Partners, factor: float) -> Scores:
        return Scores.of(*self.conditionals.sums(bits, self.n_samples, partners, factor), partners)

    def _refit(self, bits: Words) -> float:
        factor = 1.0
        nobody = Partners.none(len(bits))
        for _ in range(6):
            scores = self._scores(bits, nobody, factor)
            factor, before = newton_step(factor, scores), factor
            if abs(factor - before) < 0.02 * before:
                break
        return factor


def _reference(scheme: NullScheme, n_samples: int, model: IsingModel | None, index: int) -> Summary:
    """A reference resample's overlaps and, given the model, the covariance of each spin with the exponent."""
    bits = scheme(-1 - index)
    sums = {"overlaps": np.triu(overlaps(bits, bits, upper=True)).astype(np.int64)}
    if model is not None:
        spins = Samples(bits, n_samples).to_numpy()
        energy = model.spin_energy(spins)
        sums["drift"] = np.einsum("k,ku->u", energy.mean() - energy, spins) / 2
    return sums


def resampled_rows(data: Source) -> Samples:
    """The data in memory, unless they are too large to resample."""
    advice = f"Use {say('method', 'one-pass')}."
    if data.n_spins > MAX_REDRAWN_SPINS:
        raise InputError(f"Resampling takes at most {MAX_REDRAWN_SPINS:,} spins, not {data.n_spins:,}. {advice}")
    return held(data, advice)


def resampler_for(data: Samples, model: IsingModel, sampler: Sampler | None, *, seed: int, refit: bool) -> Resampler:
    """With `refit`, the model is at its fitted temperature, which is fitted again to every resample."""
    k, n = data.shape
    conditionals = Conditionals.of(model)
    scheme: NullScheme
    if sampler:
        scheme = Redraw(sampler, k, derive(seed, "identity"))
    else:
        start = held(conditionals.moved(data, (0, _SWEEPS), derive(seed, "hub")))
        scheme = ParallelMethod(conditionals, start, not model.fields.any(), derive(seed, "identity"))
    reference = fold(partial(_reference, scheme, k, model if refit else None), add, _REFERENCE_RESAMPLES, "reference")
    n_reference_rows = k * _REFERENCE_RESAMPLES
    couplings = model.couplings.toarray()
    # Moments move with the temperature, so a refit tests scores on all pairs in their place.
    u, v = np.triu_indices(n, 1) if refit else model.edges[:2]
    drift = None
    if refit:
        # The parallel method's chains keep to their modes, so their rates do not follow the temperature.
        drift = reference["drift"] / n_reference_rows if sampler else np.zeros(n)
    statistics = Statistics(
        conditionals,
        n_samples=k,
        ends=(u, v),
        partners=Partners.of(n, u, v),
        on_edge=couplings[u, v] != 0,
        rates=reference["overlaps"] / n_reference_rows,
        weights=(thresholds(model), 4 * couplings),
        drift=drift,
    )
    return Resampler(scheme, statistics)


def monte_carlo_test(
    data: Samples, model: IsingModel, sampler: Sampler | None, *, seed: int, draws: int, refit: bool
) -> Resampled:
    resampler = resampler_for(data, model, sampler, seed=seed, refit=refit)
    observed = np.array(resampler.statistic(data.bits))
    cost = resample_nanoseconds(data, model, sampler)
    return resample(REFITTED_STATISTICS if refit else STATISTICS, observed, resampler, draws=draws, nanoseconds=cost)
