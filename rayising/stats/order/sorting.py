"""Is the table sorted by pattern?"""

import numpy as np

from rayising.arrays import Array
from rayising.data.source import Source
from rayising.stats.order.series import columns, stacked


def is_sorted(data: Source) -> bool:
    """Whether each stratum's rows are in dictionary order, read from either end, whatever the order of the values.

    Slow series that each change once are in that order too. So some column must also start over, in the very row
    in which an earlier one changes.
    """
    order, sizes = stacked(data)
    within = np.ones(data.n_samples - 1, bool)
    within[np.cumsum(sizes)[:-1] - 1] = False
    for spins in (range(data.n_spins), range(data.n_spins)[::-1]):
        tied, carries = within.copy(), False
        for u in spins:
            up, observed = columns(data, range(u, u + 1), None if data.strata is None else order)
            values = up[0] if observed is None else up[0] + 2 * (1 - observed[0])
            changes = np.flatnonzero(within & (values[1:] != values[:-1]))
            moves = 3 * values[changes] + values[changes + 1]
            if _goes_round(moves[tied[changes]]):
                break
            carries, tied[changes] = carries or _goes_round(moves), False
            if carries and not tied.any():
                return True
        else:
            if carries:
                return True
    return False


def _goes_round(moves: Array) -> bool:
    """Whether these moves, each 3 * value + next value, fit no order of the values 0, 1 and missing."""
    graph = np.bincount(moves, minlength=9).reshape(3, 3) > 0
    return bool((graph @ graph @ graph).any())
