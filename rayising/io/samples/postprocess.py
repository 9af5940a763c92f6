"""The options that apply to samples whatever they were read from."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.labels import are_names, column_numbers
from rayising.data.limits import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.columns import Header
from rayising.io.samples.groups import crossed
from rayising.io.samples.subjects import Ids, subjects_of
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.bits.repeat import repeat_samples


def chosen_spins(samples: Samples, options: Options) -> Integers:
    """The spins that `select` keeps."""
    header = Header(samples.labels)
    return header.spins(options, header.named("strata", options) + header.named("subjects", options))


def only(samples: Samples, spins: Integers) -> Samples:
    """Those spins, without a copy if they are all."""
    return samples if np.array_equal(spins, np.arange(samples.n_spins)) else samples.subset(spins)


def select(samples: Samples, options: Options) -> Samples:
    """Apply `columns` and `exclude` to spins. A spin that `strata` or `subjects` names is taken for that use."""
    header = Header(samples.labels)
    grouping = header.named("strata", options)
    identifying = header.named("subjects", options)
    if options.columns is None and options.exclude is None and not grouping + identifying:
        return samples
    if grouping:
        codes, names = crossed([_as_key(samples, spin, "stratum") for spin in grouping])
        samples = samples.replace(strata=codes, info=samples.info | {"strata_names": names})
    if identifying:
        samples = samples.replace(subjects=subjects_of([_as_key(samples, spin, "subject") for spin in identifying]))
    spins = chosen_spins(samples, options)
    if are_names(samples.labels):
        return samples.subset(spins)
    return samples.subset(spins).replace(labels=column_numbers([int(samples.labels[u]) for u in spins]))


def _as_key(samples: Samples, spin: int, noun: str) -> tuple[Array, list[Any]]:
    column = samples.subset(np.array([spin]))
    if column.has_missing:
        raise InputError(f"Every row needs a {noun}, but column {samples.labels[spin]!r} has missing cells.")
    values, index = np.unique(column.to_numpy()[:, 0], return_inverse=True)
    return index, values.tolist()


def counted(samples: Samples, options: Options, left_out: Iterable[tuple[object, Ids]] = ()) -> Samples:
    """Apply the strata, subjects and counts that come as one value a row. The order of counted rows means nothing.

    `left_out` holds the unused columns that are named like an id, which must not leave the subjects in doubt.
    """
    if options.missing == "drop" and not (keyed := _has_keys(options, len(samples))).all():
        note = f"{(~keyed).sum():,} of {len(keyed):,} rows were dropped for want of a stratum or a subject."
        samples = samples.take(keyed)
        samples.info["notes"] = [*samples.info.get("notes", ()), note]
        options = options.of_rows(keyed)
        left_out = [(name, replace(ids, hashes=ids.hashes[keyed])) for name, ids in left_out]
    if isinstance(options.strata, np.ndarray):
        samples = samples.grouped(options.strata)
    if isinstance(options.subjects, np.ndarray):
        samples = samples.replace(subjects=options.subjects)
    for name, ids in left_out:
        ids.check(name, samples.strata)
    if not isinstance(options.counts, np.ndarray):
        return samples
    counts = _checked_counts(options.counts, samples)
    if not counts.all():
        samples = samples.take(np.flatnonzero(counts))
        counts = counts[counts > 0]
    starts = np.cumsum(counts) - counts
    n_samples = int(counts.sum())
    changes: dict[str, Any] = {}
    for name, plane in (("bits", samples.bits), ("observed", samples.observed)):
        changes[name] = None if plane is None else trimmed(repeat_samples(plane, starts, n_samples), n_samples)
    for name, values in (("strata", samples.strata), ("subjects", samples.subjects)):
        changes[name] = None if values is None else np.repeat(values, counts)
    return samples.replace(**changes, n_samples=n_samples, rows="independent", info=samples.info)


def _has_keys(options: Options, n_rows: int) -> Array:
    """For each row, whether the arrays of strata and subjects have a value for it."""
    keyed = np.ones(n_rows, bool)
    for values in (options.strata, options.subjects):
        if isinstance(values, np.ndarray) and values.shape == (n_rows,):
            distinct, index = np.unique(values.astype(str), return_inverse=True)
            keyed &= ~np.isin(distinct, ("", "None", "nan", "NaT", "<NA>"))[index]
    return keyed


def _checked_counts(counts: Array, samples: Samples) -> Integers:
    if counts.shape != (len(samples),):
        raise InputError(f"counts must be one column, or one number for each of the {len(samples):,} rows.")
    if counts.dtype.kind not in "iuf" or not ((counts >= 0) & (counts == np.floor(counts))).all():
        raise InputError("counts must be whole numbers from 0 up.")
    total = counts.sum(dtype=float)
    if not total:
        raise InputError("The data have no rows: every count is 0.")
    n_planes = 2 if samples.has_missing else 1
    n_keys = (samples.strata is not None) + (samples.subjects is not None)
    check_fits(total, n_planes * samples.n_spins, "Check the counts.", 16 * n_keys)
    return counts.astype(np.int64)


def finished(samples: Samples, options: Options) -> Samples:
    """Apply `rows` and `missing`."""
    if options.rows is not None:
        samples = samples.replace(rows=options.rows)
    return samples.complete() if options.missing == "drop" else samples
