"""The most strongly correlated pairs."""

import math
from contextlib import suppress

import pyarrow as pa

from rayising.core.columns import float_column
from rayising.core.errors import check_count, check_number
from rayising.core.labels import label_column
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.scan.strata import StrongestWithinStrata, scan_within_strata, sorted_if_large
from rayising.scan.strongest import MAX_PAIRS, Counted, Strongest, TooManyPairs, check_pairs_fit
from rayising.scan.tiles import Reducer, scan

_FEW_PAIRS = 2**20


def strongest_correlations(source: Source, top: int | None, above: float | None) -> pa.Table:
    n_pairs = max(1, math.comb(source.n_spins, 2))
    top = n_pairs if top is None else min(n_pairs, check_count("top", top))
    floor = 0.0 if above is None else math.nextafter(check_number("above", above, 0, 1, closed=True), 2)
    reducer = Strongest(top, floor) if source.strata is None else StrongestWithinStrata(top, floor)
    if above is None:
        check_pairs_fit(top, "Ask for the strongest with top= or above=.")
    pairs, _ = Strongest.result(
        _scan(source, reducer) if above is None or top <= _FEW_PAIRS else _above(source, reducer)
    )
    labelled = {"u": label_column(source.labels, pairs.u), "v": label_column(source.labels, pairs.v)}
    return pa.table(labelled | {"correlation": float_column(pairs.correlation)})


def _scan(source: Source, reducer: Reducer) -> Summary:
    return scan(source, reducer) if source.strata is None else scan_within_strata(source, reducer)


def _above(source: Source, reducer: Strongest) -> Summary:
    """Mostly a few pairs reach the floor, and one scan finds them. Many are counted before any is kept."""
    source = sorted_if_large(make_rereadable(source))
    with suppress(TooManyPairs):
        return _scan(source, Counted(reducer, _FEW_PAIRS, keeps=True))
    n_pairs = reducer.top
    if n_pairs > MAX_PAIRS:
        n_pairs = int(_scan(source, Counted(reducer, MAX_PAIRS, keeps=False))["count"])
    check_pairs_fit(n_pairs, "Ask for fewer with top=, or raise above=.")
    return _scan(source, reducer)
