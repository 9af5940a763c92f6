"""Loading a source whole. Only this package may do so, and the functions that return samples in memory."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from rayising.data.limits import check_fits
from rayising.data.ranges import n_bytes, read_range, sample_ranges
from rayising.data.samples import Samples
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.engine.run import each, once
from rayising.engine.workers import Threads, current, threads

_DEAR_NANOSECONDS = 2e8
"""Rows that cannot be shared out, and take longer than this to draw, still go to a worker."""


def load(source: Source) -> Samples:
    """The whole source in this process's memory, each block read or drawn once."""
    if isinstance(source, Samples):
        return source
    n_planes = 1 + source.has_missing
    advice = "Tests take a file from open_samples, or a stream, without loading it."
    check_fits(source.n_samples, source.n_spins, advice, (n_planes - 1) * source.n_spins // 8)
    starts = sample_ranges(source)
    planes = np.empty((n_planes, source.n_spins, -(-source.n_samples // 64)), np.uint64)
    with threads() if _is_only_copied(source) and not isinstance(current(), Threads) else nullcontext():
        for start, block in zip(starts, _blocks(source, starts), strict=True):
            words = slice(start // 64, (start + starts.step) // 64)
            planes[0, :, words] = block.bits
            if source.has_missing and block.observed is not None:
                planes[1, :, words] = block.observed
    observed = planes[1] if source.has_missing else None
    names = ("labels", "rows", "strata", "subjects", "info")
    described: dict[str, Any] = {name: getattr(source, name) for name in names}
    return Samples(planes[0], source.n_samples, observed=observed, **described)


def _blocks(source: Source, starts: range) -> Iterable[Block]:
    if len(starts) == 1 and getattr(source, "row_nanoseconds", 0.0) * starts.step > _DEAR_NANOSECONDS:
        return [once(partial(read_range, source, starts, 0), away=True)]
    return each(partial(read_range, source, starts), len(starts), "samples", most=16)


def _is_only_copied(source: Source) -> bool:
    """Whether the bits need just be read, so that actors would only send them out and back."""
    origin = source
    while isinstance(origin, View):
        origin = origin.source
    return source.stored and n_bytes(origin) <= 2 * n_bytes(source)
