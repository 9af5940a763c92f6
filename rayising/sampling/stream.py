"""Samples that the workers draw block by block, when they are read."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from rayising.core.errors import InputError
from rayising.core.labels import Labels
from rayising.core.rows import RowDesign
from rayising.data.source import Block, Designed
from rayising.kernels.bits.packing import trimmed

if TYPE_CHECKING:  # Reading a file should not load the samplers' kernels.
    from rayising.sampling.glauber import Sampler


@dataclass(frozen=True, repr=False)
class Stream(Designed):
    """Rows `first` onwards of a sampler under one key. Without a length, a test's `epsilon=` sets one."""

    sampler: "Sampler"
    key: int
    labels: Labels
    length: int | None
    info: dict[str, Any]
    first: int = 0

    has_missing = False
    stored = False

    @property
    def design(self) -> RowDesign:
        return RowDesign("independent")

    @property
    def n_spins(self) -> int:
        return len(self.labels)

    @property
    def n_samples(self) -> int:
        if self.length is None:
            raise InputError(
                "This stream has no length. Give one, as in stream(model, 10**6), or give a test epsilon=."
            )
        return self.length

    @property
    def row_nanoseconds(self) -> float:
        """The rough cost of drawing a row."""
        return self.sampler.cost

    @property
    def alignment(self) -> int:
        from rayising.sampling.glauber import rows_at_once

        return rows_at_once(self.sampler)

    def part(self, samples: range) -> Self:
        """Those rows as a stream of their own. They start at a multiple of 64."""
        return replace(self, first=self.first + samples.start, length=len(samples))

    def block(self, spins: range, samples: range) -> Block:
        words = range((self.first + samples.start) // 64, -(-(self.first + samples.stop) // 64))
        bits = self.sampler.draw(self.key, words)[spins.start : spins.stop]
        return Block(trimmed(bits, len(samples)), None, len(samples))

    def __repr__(self) -> str:
        return f"Stream({'any number of' if self.length is None else f'{self.length:,}'} rows x {self.n_spins:,} spins)"
