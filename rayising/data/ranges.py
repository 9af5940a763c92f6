"""Any source, a range of rows at a time, in ranges that are sized for the workers."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from rayising.core.errors import InputError
from rayising.data.source import ALIGNMENT, Block, Source
from rayising.engine.run import each

MAX_BYTES = 4 * 2**30
"""The most bits that one process may hold."""
_UNIT_NANOSECONDS = 5e6
_UNIT_BYTES = 2**22


def sample_ranges(source: Source, nanoseconds_per_row: float = 0.0) -> range:
    """The first row of each unit, for work that takes all spins at once. Its step is a unit's length."""
    cost = nanoseconds_per_row + getattr(source, "row_nanoseconds", 0.0)
    rows = min(_UNIT_NANOSECONDS / max(cost, 1e-3), 8 * _UNIT_BYTES / source.n_spins)
    return range(0, source.n_samples, max(1, int(rows) // ALIGNMENT) * ALIGNMENT)


def read_range(source: Source, starts: range, index: int) -> Block:
    """All spins over the samples of unit `index` of `sample_ranges`."""
    return source.block(range(source.n_spins), range(starts[index], min(starts[index] + starts.step, starts.stop)))


def n_bytes(source: Source) -> int:
    return source.n_spins * -(-source.n_samples // 64) * 8


def strip_depth(most: int) -> int:
    """A depth for `strips`: the power of two at or below `most`."""
    return max(ALIGNMENT, 1 << max(most, 1).bit_length() - 1)


def strips(source: Source, depth: int) -> Iterator[tuple[range, Block]]:
    """All spins over `depth` samples at a time, `depth` being a power of two. The workers draw a stream."""
    spins = range(source.n_spins)
    samples = range(source.n_samples)
    ranges = (samples[start : start + depth] for start in samples[::depth])
    if source.stored:
        yield from ((rows, source.block(spins, rows)) for rows in ranges)
        return
    starts = samples[:: min(depth, strip_depth(sample_ranges(source).step))]
    with closing(each(partial(read_range, source, starts), len(starts), "samples", most=4)) as blocks:
        for rows in ranges:
            parts = [next(blocks) for _ in rows[:: starts.step]]
            seen = [part.observed for part in parts if part.observed is not None]
            yield rows, Block(np.hstack([part.bits for part in parts]), np.hstack(seen) if seen else None, len(rows))


def check_fits(n_samples: float, n_spins: int, advice: str, extra_bytes: int = 0) -> None:
    """Refuse a shape whose bits, with `extra_bytes` for each row, are past the limit."""
    if (size := n_samples * (n_spins / 8 + extra_bytes)) > MAX_BYTES:
        raise InputError(
            f"{n_samples:,.0f} rows of {n_spins:,} spins take {size / 2**30:,.1f} GiB, past the {MAX_BYTES // 2**30} "
            f"GiB that one process may hold. {advice}"
        )
