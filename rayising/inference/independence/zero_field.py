"""Independence of zero-field forests and ferromagnets (Daskalakis, Dikkala and Kamath, Algorithms 3, 5 and 11).

There a pair's moment is at least tanh|J| in size, so the strongest pair shows a departure that it could hide in
general. The assumptions buy power, not level: the p-values hold without them.

The checks rest on one event, that every mean and pair moment is within `_width` of its expectation. Data from the
assumed class are therefore refused at most REFUSAL_RATE of the time, dependent or not.
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from rayising.arrays import Array
from rayising.core.errors import Refusal
from rayising.core.labels import Labels
from rayising.data.source import Source
from rayising.inference.independence.localization import screen_pairs
from rayising.scan.margins import Margins, Scannable
from rayising.scan.strongest import Pairs, Strongest
from rayising.stats.chaos import chaos_tail
from rayising.stats.evidence import Component, Evidence, combine_components
from rayising.stats.zero_field import require_zero_field
from rayising.theory.distribution_sizes import REFUSAL_RATE

_INSTEAD = 'Use method="localization" or "auto", which assume nothing.'
_PAIRS_PER_SPIN = 8


def structured_test(source: Source, method: str) -> Evidence:
    """The strongest pair and, for "high-temperature-ferromagnet", the variance of the row sums. One pass has both."""
    data = Scannable(source)
    require_fair_spins(data.margins, source.labels, f'method="{method}"')
    strongest, sums = screen_pairs(data)
    error = _correlation_error(data)
    if abs(strongest.witnesses.effect).max(initial=0.0) > error:
        clear, _ = Strongest.result(data.scan(Strongest(_PAIRS_PER_SPIN * source.n_spins, error)))
        (_require_forest if method == "forest" else _require_ferromagnet)(clear, error, source.labels)
    if method != "high-temperature-ferromagnet":
        return strongest
    n = source.n_spins
    k = source.n_samples
    # This is the sum over rows and pairs of x_u x_v, less the part that the mean row sum explains.
    total = 4 * sums.deviations - float(((2 * data.margins.ones - k) ** 2.0).sum()) / (2 * k)
    plain = Component("sum", total, chaos_tail(np.array([total]), k * np.bincount([n]))[0])
    both = combine_components([*strongest.components, plain], calibration="bound")
    return replace(strongest, pvalue=both.pvalue, components=both.components)


def require_fair_spins(margins: Margins, labels: Labels, what: str) -> None:
    """The means get their part of REFUSAL_RATE: that of n among the 1.5 n^2 moments of `_width`."""
    advice = 'Leave max_field out, and use method="auto", "localization" or "learn-then-test".'
    require_zero_field(margins, labels, risk=REFUSAL_RATE / (1.5 * len(labels)), what=what, advice=advice)


def _width(n_spins: int, rows: Array | int) -> Array:
    """Hoeffding's bound over all moments. With missing cells, each pair has two means of its own."""
    return np.asarray(np.sqrt(2 * math.log(3 * n_spins**2 / REFUSAL_RATE) / rows))


def _correlation_error(data: Scannable) -> float:
    """How far a correlation can be from its moment. Any pair shares at least `shared` rows."""
    shared = 2 * int(data.margins.total.min()) - data.source.n_samples
    width = float(_width(data.source.n_spins, max(shared, 1)))
    return width + 2 * width**2


def _require_ferromagnet(clear: Pairs, error: float, labels: Labels) -> None:
    if len(opposed := np.flatnonzero(clear.correlation < -error)):
        at = opposed[0]
        raise Refusal(
            f"Spins {labels[clear.u[at]]!r} and {labels[clear.v[at]]!r} have correlation "
            f"{clear.correlation[at]:+.3g}, but no pair of a ferromagnet is opposed. {_INSTEAD}"
        )


def _require_forest(clear: Pairs, error: float, labels: Labels) -> None:
    """A pair that is not an edge has a product of two moments as its own, so stronger pairs are edges."""
    edges = clear.score - error > (clear.score.max(initial=0.0) + error) ** 2
    graph = sp.coo_array((clear.score[edges], (clear.u[edges], clear.v[edges])), shape=(len(labels), len(labels)))
    if edges.sum() > len(labels) - connected_components(graph, directed=False)[0]:
        raise Refusal(
            f"{edges.sum():,} pairs are too strongly correlated to be anything but edges of a forest, yet they close "
            f'a cycle, so method="forest" does not fit these data. {_INSTEAD}'
        )
