"""One group's rows as the regressions read them: a few spins at a time, with their strata and covariates."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.hints import say_of_data
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Block, Source
from rayising.data.spool import spool
from rayising.data.views import take_spins
from rayising.inference.network.strata import levelled
from rayising.inference.prepare import Prepared
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression.tables import Background
from rayising.stats.batches import Batches, within_windows
from rayising.stats.centred_spins import covariances
from rayising.stats.design_effect import BatchShares, DesignEffects, bartlett_floor, product_sums
from rayising.stats.wald import half_width

Neighbours: TypeAlias = Sequence[tuple[int, ...]]
"""For each spin, the spins that it is regressed on."""

_TYPICAL_SPINS = 24
_TYPICAL_LEVEL = 1e-3
"""Of two estimates of a design effect, the one counts that gives the wider interval at this level."""
_UNIT_CELLS = 2**25
"""About the most cells, spins times rows, that a unit unpacks."""


class Spins(NamedTuple):
    """Some spins over all rows, as int8 (spins, samples) of -1 and +1 with 0 for a missing cell."""

    values: Array
    places: dict[int, int]

    def at(self, spins: Iterable[int]) -> Integers:
        """Where these spins of the data stand in `values`."""
        return np.array([self.places[spin] for spin in spins], np.int64)


@dataclass(frozen=True)
class Group:
    """Stored data, and what their fields are adjusted for."""

    data: Source
    background: Background
    batches: Batches | None = None
    """For rows that may depend on each other, what their design effects are estimated from."""

    @classmethod
    def of(cls, data: Source, covariates: Floats | None = None, batches: Batches | None = None) -> Self:
        """`covariates` is (samples, covariates), standardised."""
        data = stored(data)
        strata = np.zeros(data.n_samples, np.int32) if data.strata is None else data.strata.astype(np.int32)
        if covariates is None:
            n_strata = data.design.n_strata
            return cls(data, Background(strata, np.arange(n_strata), np.empty((0, n_strata))), batches)
        distinct, group = np.unique(np.column_stack([strata, covariates]), axis=0, return_inverse=True)
        background = Background(group.astype(np.int32), distinct[:, 0].astype(np.int64), distinct[:, 1:].T.copy())
        return cls(data, background, batches)

    @property
    def is_adjusted(self) -> bool:
        """Whether the fields differ from row to row."""
        return len(self.background.stratum) > 1

    def read(self, spins: Iterable[int]) -> Spins:
        wanted = sorted(set(spins))
        n_samples = self.data.n_samples
        block = self.block(wanted)
        values = unpack(block.bits, n_samples).T.view(np.int8)
        values += values
        values -= 1 if block.observed is None else unpack(block.observed, n_samples).T.view(np.int8)
        return Spins(values, dict(zip(wanted, range(len(wanted)), strict=True)))

    def observed_rows(self, spins: Sequence[int]) -> list[int]:
        """For each spin, a number whose bit i says whether it is observed in row i."""
        observed = self.block(spins).observed
        if observed is None:
            return [(1 << self.data.n_samples) - 1] * len(spins)
        return [int.from_bytes(words.tobytes(), "little") for words in observed]

    def block(self, spins: Sequence[int]) -> Block:
        return take_spins(self.data, np.array(spins)).block(range(len(spins)), range(self.data.n_samples))

    def units(self, n_items: int, spins_each: int, most: int) -> range:
        """The first item of each unit, where an item reads about `spins_each` spins. Its step is a unit's length."""
        return range(0, n_items, int(np.clip(_UNIT_CELLS // (spins_each * self.data.n_samples), 1, most)))

    def design_effects(self, factors: Array, left: Integers, right: Integers) -> tuple[Floats, Floats]:
        """For the sums of these products of series, the design effects and their degrees of freedom.

        `factors` is float32 (factors, samples), on the scale of counts.
        """
        if self.batches is None:
            return np.ones(len(left)), np.full(len(left), np.inf)
        n_factors, n_samples = factors.shape
        with_ones = partial(_rows_of, np.vstack([factors, np.ones(n_samples, np.float32)]))
        ends = np.append(left, np.arange(n_factors)), np.append(right, np.full(n_factors, n_factors))
        products, singles = product_sums(self.batches, with_ones, *ends).split(len(left))
        shares = BatchShares.of(self.batches)
        if 1 < self.data.design.n_strata <= self.batches.n_batches:
            strata = self.background.stratum[self.background.group]
            rows = np.zeros((self.data.design.n_strata, self.batches.n_batches))
            np.add.at(rows, (strata, self.batches.of_row), 1)
            by_stratum = product_sums(Batches(strata, ordered=False), with_ones, left, right).by_batch
            products = products._replace(by_batch=levelled(products.by_batch, by_stratum, rows))
        least = 1 + bartlett_floor(singles, shares, left, right, n_samples)
        effects = DesignEffects.of(products, shares, may_drift=True, least=least, n_rows=n_samples)
        own, pooled = effects.own, effects.pooled
        own_counts = half_width(*own, _TYPICAL_LEVEL) >= half_width(*pooled, _TYPICAL_LEVEL)
        return np.where(own_counts, own.value, pooled.value), np.where(own_counts, own.freedom, pooled.freedom)

    def typical_effect(self) -> float:
        """The median design effect among the pairs of some spins. So many rows are worth one independent row."""
        if self.batches is None or self.data.n_spins < 2:
            return 1.0
        spins = np.arange(0, self.data.n_spins, math.ceil(self.data.n_spins / _TYPICAL_SPINS))
        u, v = spins[np.array(np.triu_indices(len(spins), 1))]
        return float(np.median(covariances(within_windows(self.data, self.batches), self.batches, u, v).effects.value))

    @property
    def least_pvalue(self) -> float:
        """The probability that all the batches of rows lean the same way."""
        return math.exp2(1 - self.n_effective_batches)

    @property
    def n_effective_batches(self) -> float:
        return math.inf if self.batches is None else BatchShares.of(self.batches).n_effective


def _rows_of(factors: Array, rows: range) -> Array:
    return factors[:, rows.start : rows.stop]


def stored(data: Source) -> Source:
    """The data in a form that can be read many times."""
    data = make_rereadable(data)
    return data if data.stored else spool(data)


def items_of(units: range, index: int) -> slice:
    return slice(units[index], units[index] + units.step)


def notes_of(prepared: Prepared) -> list[str]:
    """How the data were read, and whether their rows were taken to depend on each other."""
    if prepared.batches is None:
        return list(prepared.notes)
    if prepared.given.subjects is not None:
        return [*prepared.notes, "Rows of one subject may depend on each other, and the errors allow for it."]
    note = "Neighbouring rows depend on each other, and the errors allow for it."
    if prepared.given.rows != "time-series":
        note += f" If they are independent, use {say_of_data('rows', 'independent')}."
    return [*prepared.notes, note]
