"""One group's rows as the regressions read them: a few spins at a time, with their strata and covariates."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.core.hints import say_of_data
from rayising.core.seeds import numpy_generator
from rayising.data.patterns import NO_GROUPS
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Block, Source
from rayising.data.views import pick_rows, take_spins
from rayising.engine.run import each
from rayising.engine.workers import one_blas_thread
from rayising.inference.network.dependence import Dependence
from rayising.inference.prepare import Prepared
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression.tables import Background
from rayising.stats.batches import Batches, windows
from rayising.stats.centred_spins import covariances
from rayising.stats.design_effect import BatchShares

T = TypeVar("T")
Neighbours: TypeAlias = Sequence[tuple[int, ...]]
"""For each spin, the spins that it is regressed on."""

MOST_HELD_ROWS = 2**17
"""Up to this many rows, a unit holds all the rows of its spins."""
SAMPLED_ROWS = 2**14
_TYPICAL_SPINS = 24
_UNIT_CELLS = 2**25
"""About the most cells, spins times rows, that a unit unpacks."""


class Spins(NamedTuple):
    """Some spins over some rows, as int8 (spins, samples) of -1 and +1 with 0 for a missing cell."""

    values: Array
    places: dict[int, int]
    background: Background

    def at(self, spins: Iterable[int]) -> Integers:
        """Where these spins of the data stand in `values`."""
        return np.array([self.places[spin] for spin in spins], np.int64)


@dataclass(frozen=True)
class Group:
    """Stored data, and what their fields are adjusted for."""

    data: Source
    background: Background
    """Where the fields are the same in all rows, its `group` is empty."""
    dependence: Dependence | None = None
    """For rows that may depend on each other, what their design effects are estimated from."""

    @classmethod
    def of(cls, data: Source, covariates: Floats | None = None, batches: Batches | None = None) -> Self:
        """`covariates` is (samples, covariates), standardised."""
        data = held_if_small(stored(data))
        dependence = None if batches is None else Dependence.of(batches, data.strata)
        if covariates is None:
            n_strata = data.design.n_strata
            group = NO_GROUPS if data.strata is None else frozen(data.strata.astype(np.int32, copy=False))
            return cls(data, Background(group, np.arange(n_strata), np.empty((0, n_strata))), dependence)
        strata = np.zeros(data.n_samples, np.int32) if data.strata is None else data.strata
        distinct, group = np.unique(np.column_stack([strata, covariates]), axis=0, return_inverse=True)
        strata = distinct[:, 0].astype(np.int64)
        return cls(
            data, Background(frozen(group.astype(np.int32)), frozen(strata), frozen(distinct[:, 1:].T)), dependence
        )

    @property
    def is_adjusted(self) -> bool:
        """Whether the fields differ from row to row."""
        return len(self.background.stratum) > 1

    @property
    def is_tall(self) -> bool:
        """Whether the rows are too many for a unit, so that the workers share them out and not the spins."""
        return self.data.n_samples > MOST_HELD_ROWS

    @cached_property
    def sample(self) -> "Group":
        """The group itself or, if it is tall, some of its rows. They serve only to propose what to condition on."""
        if not self.is_tall:
            return self
        rows = np.sort(numpy_generator(0, "rows to search").choice(self.data.n_samples, SAMPLED_ROWS, replace=False))
        group = self.background.group[rows] if self.is_adjusted else np.zeros(len(rows), np.int32)
        return Group(pick_rows(self.data, rows), self.background_of(group))

    def background_of(self, group: Array) -> Background:
        """For rows that are in these groups."""
        _, stratum, covariates, _ = self.background
        if len(stratum) <= len(group):
            return Background(group.copy(), stratum.copy(), covariates.copy())
        present, group = np.unique(group, return_inverse=True)
        strata = np.unique(stratum[present], return_inverse=True)[1]
        return Background(group.astype(np.int32), strata, np.ascontiguousarray(covariates[:, present]))

    def read(self, spins: Iterable[int], rows: range | None = None) -> Spins:
        """By default over all rows."""
        wanted = sorted(set(spins))
        rows = rows or range(self.data.n_samples)
        block = self.block(wanted, rows)
        values = unpack(block.bits, len(rows)).T.view(np.int8)
        values += values
        values -= 1 if block.observed is None else unpack(block.observed, len(rows)).T.view(np.int8)
        group = self.background.group[rows.start : rows.stop] if self.is_adjusted else np.zeros(len(rows), np.int32)
        return Spins(values, dict(zip(wanted, range(len(wanted)), strict=True)), self.background_of(group))

    def read_for(self, sets: Sequence[Sequence[int]], rows: range) -> Iterator[tuple[range, Spins]]:
        """The spins of these sets, for as many of the sets at a time as memory allows."""
        wanted: set[int] = set()
        first = 0
        for last, spins in enumerate(sets, 1):
            wanted.update(spins)
            if last == len(sets) or len(wanted) * len(rows) > _UNIT_CELLS:
                yield range(first, last), self.read(wanted, rows)
                wanted = set()
                first = last

    def observed_rows(self, spins: Sequence[int]) -> list[int]:
        """For each spin, a number whose bit i says whether it is observed in row i."""
        observed = self.block(spins, range(self.data.n_samples)).observed
        if observed is None:
            return [(1 << self.data.n_samples) - 1] * len(spins)
        return [int.from_bytes(words.tobytes(), "little") for words in observed]

    def block(self, spins: Sequence[int], rows: range) -> Block:
        return take_spins(self.data, np.array(spins)).block(range(len(spins)), rows)

    def units(self, n_items: int, spins_each: int, most: int) -> range:
        """The first item of each unit, where an item reads about `spins_each` spins. Its step is a unit's length."""
        step = most if self.is_tall else _UNIT_CELLS // (spins_each * self.data.n_samples)
        return range(0, n_items, min(max(step, 1), most))

    def each(self, unit: Callable[[int], T], n_units: int, label: str) -> Iterator[T]:
        """The engine's `each`. The units of a tall group run here, and send its rows to the workers."""
        if not self.is_tall:
            return each(unit, n_units, label)
        with one_blas_thread:
            return iter([unit(index) for index in range(n_units)])

    @cached_property
    def typical_effect(self) -> float:
        """The median design effect among the pairs of some spins. So many rows are worth one independent row."""
        if self.dependence is None or self.data.n_spins < 2:
            return 1.0
        batches = self.dependence.batches
        spins = np.arange(0, self.data.n_spins, math.ceil(self.data.n_spins / _TYPICAL_SPINS))
        u, v = spins[np.array(np.triu_indices(len(spins), 1))]
        return float(np.median(covariances(self.data, batches, u, v, windows(self.data, batches)).effects.value))

    @property
    def least_pvalue(self) -> float:
        """The probability that all the batches of rows lean the same way."""
        return math.exp2(1 - self.n_effective_batches)

    @property
    def n_effective_batches(self) -> float:
        return math.inf if self.dependence is None else BatchShares.of(self.dependence.batches).n_effective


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
