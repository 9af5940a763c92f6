"""Is the table sorted by pattern, or an expanded frequency table? Its order then says nothing about its rows."""

from contextlib import closing
from functools import partial

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.gathering import changes_of
from rayising.data.ranges import rows_of, strip_depth
from rayising.data.source import Source
from rayising.engine.run import each
from rayising.kernels.bits.packing import unpack
from rayising.kernels.bits.reorder import take_samples

_MAX_CELLS = 2**22
"""The first runs of equal rows are examined, up to this many cells."""
_STRIP_CELLS = 2**22
_COINCIDENCE = 0.005
_MANY_RUNS = 20


def is_sorted(data: Source) -> bool:
    """Within each stratum. A table in which every run of equal rows has an even length, say, is of repeated rows."""
    patterns, strata, lengths = _runs(data)
    if len(lengths) >= _MANY_RUNS and np.gcd.reduce(lengths[:-1]) > 1:
        return False
    order = np.argsort(strata, kind="stable")
    patterns = patterns[order]
    within = np.diff(strata[order]) == 0
    if _in_dictionary_order(patterns, within) or _in_dictionary_order(patterns[:, ::-1], within):
        return True
    return _never_return(patterns, strata[order], lengths[order])


def _runs(data: Source) -> tuple[Array, Array, Array]:
    """The first runs of equal rows: their patterns, in 0, 1 and 2 for a missing cell, their strata and lengths."""
    most = max(256, _MAX_CELLS // data.n_spins)
    strips = range(0, data.n_samples, strip_depth(_STRIP_CELLS // data.n_spins))
    patterns = np.empty((0, data.n_spins), np.int8)
    first_rows = np.empty(0, np.int64)
    with closing(each(partial(_strip_runs, data, strips, most + 1), len(strips), "row order", most=16)) as found:
        for own_patterns, own_rows, stop in found:  # noqa: B007
            if len(own_rows):
                patterns = np.vstack([patterns, own_patterns])
                first_rows = np.append(first_rows, own_rows)
                if len(first_rows) > most or _has_failed(patterns, data.strata is None):
                    break
    strata = np.zeros(len(first_rows), np.int8) if data.strata is None else data.strata[first_rows]
    return patterns[:most], strata[:most], np.diff(first_rows, append=stop)[:most]


def _strip_runs(data: Source, strips: range, most: int, index: int) -> tuple[Array, Integers, int]:
    """The patterns and the first rows of at most so many runs that start in this strip, and where the strip ends."""
    rows = rows_of(strips, index)
    # One word of the strip before shows whether the first row starts a run.
    start = max(rows.start - 64, 0)
    bits, observed, n_rows = data.block(range(data.n_spins), range(start, rows.stop))
    changes = np.bitwise_or.reduce(changes_of(bits if observed is None else np.vstack([bits, observed])), keepdims=True)
    is_new = unpack(changes, n_rows)[:, 0].astype(bool)
    is_new[0] = True
    if data.strata is not None:
        is_new[1:] |= np.diff(data.strata[start : rows.stop]) != 0
    new = rows.start - start + np.flatnonzero(is_new[rows.start - start :])[:most]
    if not len(new):
        return np.empty((0, data.n_spins), np.int8), new, rows.stop
    patterns = unpack(take_samples(bits, new), len(new)).astype(np.int8)
    if observed is not None:
        patterns[unpack(take_samples(observed, new), len(new)) == 0] = 2
    return patterns, start + new, rows.stop


def _has_failed(patterns: Array, one_stratum: bool) -> bool:
    """Whether a pattern has already come back, so that there is no need to read on."""
    return one_stratum and len({pattern.tobytes() for pattern in patterns[:4096]}) < len(patterns[:4096])


def _in_dictionary_order(patterns: Array, within: Array) -> bool:
    """In any order of the values, which may differ between columns.

    Slow series that each change once are in that order too. So some column must also start over, in the very row in
    which an earlier one changes.
    """
    tied = within.copy()
    starts_over = False
    for values in patterns.T:
        changes = np.flatnonzero(within & (values[1:] != values[:-1]))
        moves = 3 * values[changes] + values[changes + 1]
        if _goes_round(moves[tied[changes]]):
            return False
        starts_over = starts_over or _goes_round(moves)
        tied[changes] = False
        if starts_over and not tied.any():
            break
    return starts_over


def _goes_round(moves: Array) -> bool:
    """Whether these moves, each 3 * value + next value, fit no order of the values 0, 1 and missing."""
    graph = np.bincount(moves, minlength=9).reshape(3, 3) > 0
    return bool((graph @ graph @ graph).any())


def _never_return(patterns: Array, strata: Array, lengths: Array) -> bool:
    """Whether each pattern has just one run, though among so many runs some would have come back by chance."""
    keys = np.column_stack([strata.astype(np.int32)[:, None].view(np.int8), patterns])
    if len({key.tobytes() for key in keys}) < len(keys):
        return False
    # Two runs match about as often as two rows of independent spins, weighted by runs or by rows, if not more.
    shares = [
        np.array([weights @ (patterns == value) for value in range(3)]) / weights.sum()
        for weights in (np.ones(len(lengths)), lengths)
    ]
    match = max(float((share**2).sum(axis=0).prod()) for share in shares)
    earlier = np.arange(len(strata)) - np.searchsorted(strata, strata)
    # A run differs from the one before it by definition.
    return bool(np.prod(1 - np.minimum(np.maximum(earlier - 1, 0) * match, 0.9)) <= _COINCIDENCE)
