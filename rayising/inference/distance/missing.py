"""How much of a model's errors is left in rows whose missing cells were drawn from that model."""

from functools import partial

import numpy as np

from rayising.data.folding import fold_rows
from rayising.data.ranges import sample_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.inference.distance.terms import Terms
from rayising.kernels.pairs.counts import count_ones


def shares_left(data: Source, terms: Terms) -> tuple[float, float]:
    """The usual share, and the least.

    A row shows the error in a coupling if it has both spins, and shows it in full if it has their neighbours too.
    """
    if not data.has_missing:
        return 1.0, 1.0
    counts = fold_rows(partial(_count_observed, data, terms), sample_ranges(data), "observed cells")
    alone = counts["alone"] / data.n_samples
    least = min(counts["with neighbours"].min() / data.n_samples, 2 * alone.min() - 1)
    return float(alone.mean() ** 2), float(least)


def _count_observed(data: Source, terms: Terms, rows: range) -> Summary:
    observed = data.block(range(data.n_spins), rows).observed
    if observed is None:
        return dict.fromkeys(("alone", "with neighbours"), np.full(data.n_spins, len(rows)))
    whole = observed.copy()
    for place in range(1, int(terms.sizes.max())):
        spins = np.flatnonzero(terms.sizes > place)
        whole[spins] &= observed[terms.partners[terms.starts[spins] + place]]
    return {"alone": count_ones(observed), "with neighbours": count_ones(whole)}
