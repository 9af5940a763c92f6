"""What the algorithms read samples through, wherever the bits are kept."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from rayising.arrays import Array, Words
from rayising.core.labels import Labels
from rayising.core.rows import RowDesign, Rows

ALIGNMENT = 512
"""Readers cut a source at multiples of this many samples, so that a sampler draws no chain twice."""


class Block(NamedTuple):
    """Some spins over a range of samples. Bits past the last sample, and those of missing cells, are 0."""

    bits: Words
    observed: Words | None
    n_samples: int


class Designed(Protocol):
    """Whatever has a `RowDesign`. The design's parts can be read as attributes."""

    @property
    def design(self) -> RowDesign: ...

    @property
    def rows(self) -> Rows:
        return self.design.order

    @property
    def strata(self) -> Array | None:
        return self.design.strata

    @property
    def subjects(self) -> Array | None:
        return self.design.subjects


@runtime_checkable
class Source(Designed, Protocol):
    """Samples in memory, in a file, on workers, or still to be drawn. It can be pickled."""

    @property
    def n_spins(self) -> int: ...
    @property
    def n_samples(self) -> int: ...
    @property
    def labels(self) -> Labels: ...
    @property
    def info(self) -> dict[str, Any]: ...
    @property
    def has_missing(self) -> bool: ...

    @property
    def stored(self) -> bool:
        """Whether a block can be read again, and for a few spins, at no extra cost. False for a sampler."""

    def block(self, spins: range, samples: range) -> Block:
        """The bits of those spins and samples. `samples` starts at a multiple of 64, and ends at one or at the end."""
