"""Samples that the workers draw block by block, when they are read."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rayising.engine.run import each
from rayising.errors import InputError
from rayising.values.labels import Labels
from rayising.values.samples import Samples
from rayising.values.source import ALIGNMENT, Block, Rows, Source

if TYPE_CHECKING:  # Reading a file should not load the samplers' kernels.
    from rayising.sampling.glauber import Sampler

MAX_BYTES = 4 * 2**30
"""The most bits that are gathered in one process."""
_UNIT_NANOSECONDS = 5e6
_UNIT_BYTES = 2**22


@dataclass(frozen=True, repr=False)
class Stream:
    """Rows `first` onwards of a sampler under one key. Without a length, a test's `epsilon=` sets one."""

    sampler: "Sampler"
    key: int
    labels: Labels
    length: int | None
    info: dict[str, Any]
    first: int = 0

    rows: Rows = "independent"
    strata = None
    has_missing = False
    stored = False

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

    def part(self, samples: range) -> Self:
        """Those rows as a stream of their own. They start at a multiple of 64."""
        return replace(self, first=self.first + samples.start, length=len(samples))

    def block(self, spins: range, samples: range) -> Block:
        words = range((self.first + samples.start) // 64, -(-(self.first + samples.stop) // 64))
        bits = self.sampler.draw(self.key, words)[spins.start : spins.stop]
        if used := len(samples) % 64:
            bits[:, -1] &= np.uint64(2**used - 1)
        return Block(bits, None, len(samples))

    def __repr__(self) -> str:
        return f"Stream({'any number of' if self.length is None else f'{self.length:,}'} rows x {self.n_spins:,} spins)"


def sample_ranges(source: Source, nanoseconds_per_row: float = 0.0) -> range:
    """The first row of each unit, for work that takes all spins at once. Its step is a unit's length."""
    cost = nanoseconds_per_row + (source.sampler.cost if isinstance(source, Stream) else 0.0)
    rows = min(_UNIT_NANOSECONDS / max(cost, 1e-3), 8 * _UNIT_BYTES / source.n_spins)
    return range(0, source.n_samples, max(1, int(rows) // ALIGNMENT) * ALIGNMENT)


def read_range(source: Source, starts: range, index: int) -> Block:
    """All spins over the samples of unit `index` of `sample_ranges`."""
    return source.block(range(source.n_spins), range(starts[index], min(starts[index] + starts.step, starts.stop)))


def n_bytes(source: Source) -> int:
    return source.n_spins * -(-source.n_samples // 64) * 8


def check_fits(n_spins: int, n_samples: int) -> None:
    if (size := n_spins * n_samples // 8) > MAX_BYTES:
        raise InputError(
            f"{n_samples:,} samples of {n_spins:,} spins take {size / 2**30:,.1f} GiB, "
            f"past the {MAX_BYTES // 2**30} GiB that one process may hold. Use fewer, or a stream in a one-pass test."
        )


def gather(source: Source) -> Samples:
    """The whole source in this process's memory, each block read or drawn once."""
    if isinstance(source, Samples):
        return source
    check_fits(source.n_spins, source.n_samples)
    starts = sample_ranges(source)
    planes = np.empty((1 + source.has_missing, source.n_spins, -(-source.n_samples // 64)), np.uint64)
    for start, block in zip(
        starts, each(partial(read_range, source, starts), len(starts), "samples", most=16), strict=True
    ):
        words = slice(start // 64, (start + starts.step) // 64)
        planes[0, :, words] = block.bits
        if source.has_missing and block.observed is not None:
            planes[1, :, words] = block.observed
    observed = planes[1] if source.has_missing else None
    described: dict[str, Any] = {name: getattr(source, name) for name in ("labels", "rows", "strata", "info")}
    return Samples(planes[0], source.n_samples, observed=observed, **described)
