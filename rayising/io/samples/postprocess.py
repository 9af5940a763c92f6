"""The options that apply to samples whatever they were read from."""

from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.data.ranges import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.columns import Header
from rayising.io.samples.groups import crossed
from rayising.kernels.bits.reorder import take_samples

_ROWS_AT_ONCE = 2**20


def select(samples: Samples, options: Options) -> Samples:
    """Apply `columns` and `exclude` to spins. A spin that `strata` names becomes the rows' group."""
    header = Header(samples.labels)
    grouping = header.named("strata", options)
    if options.columns is None and options.exclude is None and not grouping:
        return samples
    if grouping:
        groups = [samples.subset(np.array([spin])) for spin in grouping]
        for spin, group in zip(grouping, groups, strict=True):
            if group.has_missing:
                raise InputError(f"Every row needs a stratum, but column {samples.labels[spin]!r} has missing cells.")
        distinct = [np.unique(group.to_numpy()[:, 0], return_inverse=True) for group in groups]
        codes, names = crossed([(index, values.tolist()) for values, index in distinct])
        samples = samples.replace(strata=codes, info=samples.info | {"strata_names": names})
    return samples.subset(header.spins(options, grouping))


def counted(samples: Samples, options: Options) -> Samples:
    """Apply strata and counts that come as one value a row. Counted rows are independent draws."""
    if isinstance(options.strata, np.ndarray):
        samples = samples.grouped(options.strata)
    if not isinstance(options.counts, np.ndarray):
        return samples
    counts = _checked_counts(options.counts, samples)
    if not counts.all():
        samples = samples.take(np.flatnonzero(counts))
        counts = counts[counts > 0]
    ends = np.cumsum(counts)
    sources = [plane for plane in (samples.bits, samples.observed) if plane is not None]
    planes = np.empty((len(sources), samples.n_spins, -(-ends[-1] // 64)), np.uint64)
    for start in range(0, ends[-1], _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, ends[-1])
        rows = np.arange(np.searchsorted(ends, start, "right"), np.searchsorted(ends, stop) + 1)
        index = np.repeat(rows, np.diff(np.minimum(ends[rows], stop), prepend=start))
        for plane, source in zip(planes, sources, strict=True):
            plane[:, start // 64 : -(-stop // 64)] = take_samples(source, index)
    changes: dict[str, Any] = {"bits": planes[0], "observed": planes[1] if samples.has_missing else None}
    strata = None if samples.strata is None else np.repeat(samples.strata, counts)
    return samples.replace(**changes, n_samples=int(ends[-1]), strata=strata, rows="independent", info=samples.info)


def _checked_counts(counts: Array, samples: Samples) -> Integers:
    if counts.shape != (len(samples),):
        raise InputError(f"counts must be one column, or one number for each of the {len(samples):,} rows.")
    if counts.dtype.kind not in "iuf" or not ((counts >= 0) & (counts == np.floor(counts))).all():
        raise InputError("counts must be whole numbers from 0 up.")
    total = counts.sum(dtype=float)
    if not total:
        raise InputError("The data have no rows: every count is 0.")
    n_planes = 2 if samples.has_missing else 1
    check_fits(total, n_planes * samples.n_spins, "Check the counts.", 0 if samples.strata is None else 16)
    return counts.astype(np.int64)


def finished(samples: Samples, options: Options) -> Samples:
    """Apply `rows` and `missing`."""
    if options.rows is not None:
        samples = samples.replace(rows=options.rows)
    return samples.complete() if options.missing == "drop" else samples
