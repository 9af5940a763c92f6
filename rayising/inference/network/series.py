"""Series with a value for each row, such as residuals. Of many rows, only a chunk exists at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self, TypeAlias

from rayising.arrays import Array
from rayising.data.folding import fold_chunks
from rayising.engine.run import Merge, Summary, add

Chunks: TypeAlias = Iterator[tuple[range, Array]]
"""Ranges of rows, each with its values as float32 (series, rows)."""


@dataclass(frozen=True)
class Held:
    values: Array

    @property
    def n_series(self) -> int:
        return len(self.values)

    def fold(self, add_up: Callable[[Chunks], Summary], label: str, merge: Merge = add) -> Summary:
        return add_up(iter([(range(self.values.shape[1]), self.values)]))

    def mapped(self, function: Callable[[Array], Array], n_series: int) -> Self:
        return type(self)(function(self.values))


@dataclass(frozen=True)
class Replayed:
    """`chunks` makes the values of a strip of rows, and the strips begin at `starts`."""

    chunks: Callable[[range], Chunks]
    starts: range
    n_series: int
    n_units: int

    def fold(self, add_up: Callable[[Chunks], Summary], label: str, merge: Merge = add) -> Summary:
        """Merge what `add_up` makes of the chunks of some strips, on the workers."""
        unit = partial(_on_strips, self.chunks, add_up)
        return fold_chunks(unit, self.starts, self.n_units, label, merge)

    def mapped(self, function: Callable[[Array], Array], n_series: int) -> Self:
        """So many other series, which `function` makes from these row by row."""
        return replace(self, chunks=partial(_mapped, self.chunks, function), n_series=n_series)


Series: TypeAlias = Held | Replayed


def _on_strips(chunks: Callable[[range], Chunks], add_up: Callable[[Chunks], Summary], strips: list[range]) -> Summary:
    return add_up(chain.from_iterable(map(chunks, strips)))


def _mapped(chunks: Callable[[range], Chunks], function: Callable[[Array], Array], rows: range) -> Chunks:
    return ((own, function(values)) for own, values in chunks(rows))
