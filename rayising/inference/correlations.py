"""The most strongly correlated pairs."""

import math

import pyarrow as pa

from rayising.core.columns import float_column
from rayising.core.errors import check_count, check_number
from rayising.core.labels import label_column
from rayising.data.source import Source
from rayising.scan.strata import StrongestWithinStrata
from rayising.scan.strongest import Strongest, check_pairs_fit
from rayising.scan.tiles import scan


def strongest_correlations(source: Source, top: int | None, above: float | None) -> pa.Table:
    n_pairs = max(1, math.comb(source.n_spins, 2))
    top = n_pairs if top is None else min(n_pairs, check_count("top", top))
    floor = 0.0 if above is None else math.nextafter(check_number("above", above, 0, 1, closed=True), 2)
    if above is None:
        check_pairs_fit(top, "Ask for the strongest with top= or above=.")
    reducer = Strongest(top, floor) if source.strata is None else StrongestWithinStrata(top, floor)
    pairs, _ = Strongest.result(scan(source, reducer))
    labelled = {"u": label_column(source.labels, pairs.u), "v": label_column(source.labels, pairs.v)}
    return pa.table(labelled | {"correlation": float_column(pairs.correlation)})
