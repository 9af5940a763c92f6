"""Any source, a range of rows at a time, in ranges that are sized for the workers."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from rayising.data.source import ALIGNMENT, Block, Source
from rayising.engine.run import each

SMALL_BYTES = 2**26
STRIP_BITS = 2**25
MAX_STRIP_ROWS = 2**20
"""So that a few numbers for each row of a strip are small too."""
_FILE_ROWS = 2**13
_FILE_STRIP_BITS = 2**29
"""A file of many spins has blocks of _FILE_ROWS rows, or fewer if all its spins would then take more than this."""
_UNIT_NANOSECONDS = 5e6
_LONG_UNIT_NANOSECONDS = 5e8
_ENOUGH_UNITS = 64


def row_ranges(n_samples: int, width: int, nanoseconds_per_row: float = 0.0) -> range:
    """The first row of each strip of `width` spins. Its step is a strip's length, a power of two.

    The shape alone fixes them, so sums of floats come out the same wherever the rows are kept. Dear work is cut finer,
    but only until there are enough units, since a strip that is shorter than a file's blocks reads them again.
    """
    most = min(max(STRIP_BITS // width, min(_FILE_ROWS, _FILE_STRIP_BITS // width)), MAX_STRIP_ROWS)
    cost = max(nanoseconds_per_row, 1e-3)
    rows = min(max(n_samples / _ENOUGH_UNITS, _UNIT_NANOSECONDS / cost), _LONG_UNIT_NANOSECONDS / cost, most)
    return range(0, n_samples, strip_depth(int(rows)))


def sample_ranges(source: Source, nanoseconds_per_row: float = 0.0, width: int | None = None) -> range:
    """`row_ranges` for work that takes all spins at once, with the cost of drawing the rows counted in.

    A `width` below the number of spins gives deeper strips, for work whose result is large.
    """
    own = getattr(source, "row_nanoseconds", 0.0)
    starts = row_ranges(source.n_samples, width or source.n_spins, nanoseconds_per_row + own)
    if own * ALIGNMENT > _UNIT_NANOSECONDS and len(starts) < _ENOUGH_UNITS:
        # A few rows of a huge model are shared out as finely as its sampler draws them.
        return range(0, source.n_samples, getattr(source, "alignment", ALIGNMENT))
    return starts


def rows_of(starts: range, index: int) -> range:
    """The rows of strip `index`."""
    return range(starts[index], min(starts[index] + starts.step, starts.stop))


def read_range(source: Source, starts: range, index: int) -> Block:
    """All spins over the rows of strip `index`."""
    return source.block(range(source.n_spins), rows_of(starts, index))


def n_bytes(source: Source) -> int:
    return source.n_spins * -(-source.n_samples // 64) * 8


def is_small(source: Source) -> bool:
    """Whether the bits, and a few numbers for each row, are no burden to any process."""
    return n_bytes(source) + 16 * source.n_samples <= SMALL_BYTES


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
    starts = samples[:: min(depth, sample_ranges(source).step)]
    with closing(each(partial(read_range, source, starts), len(starts), "samples", most=4)) as blocks:
        for rows in ranges:
            parts = [next(blocks) for _ in rows[:: starts.step]]
            seen = [part.observed for part in parts if part.observed is not None]
            yield rows, Block(np.hstack([part.bits for part in parts]), np.hstack(seen) if seen else None, len(rows))
