"""One group's rows as the regressions read them: a few spins at a time, with their strata and covariates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Block, Source
from rayising.data.spool import spool
from rayising.data.views import take_spins
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression.tables import Background

Neighbours: TypeAlias = Sequence[tuple[int, ...]]
"""For each spin, the spins that it is regressed on."""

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
    units: Any = None
    """For rows that may depend on each other, what their design effects are estimated from."""

    @classmethod
    def of(cls, data: Source, covariates: Floats | None = None, units: Any = None) -> Self:
        """`covariates` is (samples, covariates), standardised."""
        data = stored(data)
        strata = np.zeros(data.n_samples, np.int32) if data.strata is None else data.strata.astype(np.int32)
        if covariates is None:
            n_strata = data.design.n_strata
            return cls(data, Background(strata, np.arange(n_strata), np.empty((0, n_strata))), units)
        distinct, group = np.unique(np.column_stack([strata, covariates]), axis=0, return_inverse=True)
        background = Background(group.astype(np.int32), distinct[:, 0].astype(np.int64), distinct[:, 1:].T.copy())
        return cls(data, background, units)

    @property
    def is_adjusted(self) -> bool:
        """Whether the fields differ from row to row."""
        return len(self.background.stratum) > 1

    def read(self, spins: Iterable[int]) -> Spins:
        wanted = sorted(set(spins))
        n_samples = self.data.n_samples
        block = self._block(wanted)
        values = unpack(block.bits, n_samples).T.view(np.int8)
        values += values
        values -= 1 if block.observed is None else unpack(block.observed, n_samples).T.view(np.int8)
        return Spins(values, dict(zip(wanted, range(len(wanted)), strict=True)))

    def observed_rows(self, spins: Sequence[int]) -> list[int]:
        """For each spin, a number whose bit i says whether it is observed in row i."""
        observed = self._block(spins).observed
        if observed is None:
            return [(1 << self.data.n_samples) - 1] * len(spins)
        return [int.from_bytes(words.tobytes(), "little") for words in observed]

    def _block(self, spins: Sequence[int]) -> Block:
        return take_spins(self.data, np.array(spins)).block(range(len(spins)), range(self.data.n_samples))

    def batches(self, n_items: int, spins_each: int, most: int) -> range:
        """The first item of each unit, where an item reads about `spins_each` spins. Its step is a unit's length."""
        return range(0, n_items, int(np.clip(_UNIT_CELLS // (spins_each * self.data.n_samples), 1, most)))

    def design_effects(self, factors: Array, left: Integers, right: Integers) -> tuple[Floats, Floats]:
        """For the sums of these products of series, the design effects and their degrees of freedom."""
        return np.ones(len(left)), np.full(len(left), np.inf)

    def series_effects(self, series: Array) -> tuple[Floats, Floats]:
        """The same for the sums of these series themselves."""
        return np.ones(len(series)), np.full(len(series), np.inf)


def stored(data: Source) -> Source:
    """The data in a form that can be read many times."""
    data = make_rereadable(data)
    return data if data.stored else spool(data)


def batch(batches: range, index: int) -> slice:
    return slice(batches[index], batches[index] + batches.step)
