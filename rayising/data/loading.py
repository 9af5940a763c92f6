"""Loading a source whole. Only this package may do so; import-linter lists the callers that are left."""

from functools import partial
from typing import Any

import numpy as np

from rayising.data.ranges import check_fits, read_range, sample_ranges
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.engine.run import each


def load(source: Source) -> Samples:
    """The whole source in this process's memory, each block read or drawn once."""
    if isinstance(source, Samples):
        return source
    check_fits(source.n_samples, source.n_spins, "Use fewer, or a stream in a one-pass test.")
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
    names = ("labels", "rows", "strata", "subjects", "info")
    described: dict[str, Any] = {name: getattr(source, name) for name in names}
    return Samples(planes[0], source.n_samples, observed=observed, **described)
