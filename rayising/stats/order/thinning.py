"""Rows that are far enough apart to be independent, for the methods that can take no others."""

import numpy as np

from rayising.arrays import Integers
from rayising.data.source import Source
from rayising.data.views import take_rows
from rayising.stats.order.memory import FEWEST_ROWS, has_memory

_ENOUGH_ROWS = 32
"""Thinning leaves this many rows, so that memory could still be seen; or an eighth of a small table."""


def thinned_rows(data: Source, seed: int) -> Integers | range | None:
    """The first row of each subject; and of those every m-th, at twice the spacing at which no memory is seen.

    None if memory is seen at every spacing that leaves enough rows.
    """
    rows: Integers | range = range(data.n_samples)
    if data.subjects is not None:
        rows = np.sort(np.unique(data.subjects, return_index=True)[1])
    if data.rows == "independent" or not has_memory(take_rows(data, rows), seed):
        return rows
    spacing = 2
    fewest = np.clip(len(rows) // 8, FEWEST_ROWS // 2, _ENOUGH_ROWS)
    while len(rows) >= 2 * spacing * fewest:
        if not has_memory(take_rows(data, rows[::spacing]), seed):
            return rows[:: 2 * spacing]
        spacing += max(1, spacing // 2)
    return None
