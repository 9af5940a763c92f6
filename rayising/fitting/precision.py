"""How closely Monte Carlo follows the data. Draws cost time, so of very many rows only a bounded number are matched.

The moments that a fit aims at are always those of all the rows.
"""

import numpy as np

from rayising.arrays import Integers
from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples
from rayising.data.sorting import stable_order
from rayising.data.source import Source
from rayising.data.views import pick_rows
from rayising.fitting.terms import stratum_sizes

MOST_ROWS = 2**20
_FEWEST_ROWS = 2**17
_MOST_CELLS = 2**26


def matched_sizes(data: Source) -> Integers:
    """For each stratum, the number of rows whose standard errors the draws are to match."""
    most = min(max(_MOST_CELLS // data.n_spins, _FEWEST_ROWS), MOST_ROWS)
    sizes = stratum_sizes(data)
    return sizes if data.n_samples <= most else -(-sizes * most // data.n_samples)


def matched_rows(data: Source, seed: int) -> Samples:
    """So many rows of each stratum, spread evenly with random offsets. They start the chains and shape the steps."""
    counts = matched_sizes(data)
    if counts.sum() == data.n_samples and isinstance(data, Samples):
        return data
    sizes = stratum_sizes(data)
    stratum = np.repeat(np.arange(len(sizes)), counts)
    places = np.arange(len(stratum)) - (np.cumsum(counts) - counts)[stratum]
    offsets = numpy_generator(seed, "matched rows").integers(sizes[stratum])
    ranks = (np.cumsum(sizes) - sizes)[stratum] + (places * sizes[stratum] + offsets) // counts[stratum]
    return pick_rows(data, ranks if data.strata is None else np.sort(stable_order(data.strata)[ranks]))


def precision_notes(data: Source, *, is_drawn: bool) -> tuple[str, ...]:
    """`is_drawn` says that the estimate rests on draws, and not only its check."""
    if (n_rows := int(matched_sizes(data).sum())) == data.n_samples:
        return ()
    what = "the fit and its check are" if is_drawn else "the check is"
    return (f"Every row counts, but {what} only as precise as the standard errors of {n_rows:,} rows.",)
