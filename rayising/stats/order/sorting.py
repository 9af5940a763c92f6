"""Is the table sorted by pattern, or an expanded frequency table? Its order then says nothing about its rows."""

import numpy as np

from rayising.arrays import Array
from rayising.data.ranges import strip_depth, strips
from rayising.data.samples import Samples
from rayising.data.source import Source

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
    patterns, starts = [], []
    before = np.full((1, data.n_spins), 3, np.int8)
    strata = np.zeros(data.n_samples, np.int8) if data.strata is None else data.strata
    for rows, (bits, observed, n_rows) in strips(data, strip_depth(_STRIP_CELLS // data.n_spins)):
        spins = Samples(bits, n_rows, observed=observed).to_numpy()
        cells = np.vstack([before, (spins > 0) + np.int8(2) * (spins == 0)])
        own_strata = strata[rows.start : rows.stop]
        is_new = (cells[1:] != cells[:-1]).any(axis=1) | (np.diff(own_strata, prepend=strata[rows.start - 1]) != 0)
        patterns.append(cells[1:][is_new])
        starts.append(rows.start + np.flatnonzero(is_new))
        before = cells[-1:]
        if sum(map(len, starts)) > most or _has_failed(np.concatenate(patterns), data.strata is None):
            break
    first_rows = np.concatenate(starts)
    return np.concatenate(patterns)[:most], strata[first_rows][:most], np.diff(first_rows, append=rows.stop)[:most]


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
