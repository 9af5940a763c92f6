"""Independence within strata, in one pass over the pairs and at any number of spins."""

import math
from functools import partial

import numpy as np

from rayising.arrays import Floats
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, add, fold
from rayising.inference.independence.permutation import EFFECT
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.pairs.within_strata import row_variances
from rayising.scan.labelled import spins_of
from rayising.scan.margins import margins_of
from rayising.scan.strata import PooledSums, ScreenWithinStrata, SortedRows
from rayising.scan.tiles import PANEL, scan
from rayising.stats.cumulants import Shape
from rayising.stats.evidence import MAX_WITNESSES, Component, Evidence, Witnesses, combine_components
from rayising.stats.multiplicity import bonferroni

_CANDIDATES = 3 * MAX_WITNESSES
"""The pairs that get an exact test. Bennett's exponent, which picks them, ranks them only roughly."""


def screen_within_strata(data: Source) -> tuple[Evidence, PooledSums]:
    """The exact test of the strongest pairs with a union bound, and the sums over all pairs from the same pass."""
    summary = scan(data, ScreenWithinStrata(_CANDIDATES))
    sums = PooledSums(*summary["sums"].tolist())
    u, v = ranked(summary["pairs"])[:, 1:3].T.astype(np.int64)
    if not len(u):
        return combine_components(
            [Component("max", 0.0, 1.0)], calibration="bound", effect=0.0, effect_name=EFFECT
        ), sums
    spins, (left, right) = spins_of(u, v)
    rows = _sorted_rows(take_spins(data, spins), range(len(spins)))
    scores = rows.neg_log_ps(left, right)
    pooled, n_rows = rows.pooled(left, right)
    n_varying = int(np.count_nonzero(margins_of(data).rarer))
    pvalues = bonferroni(np.exp(-scores), math.comb(n_varying, 2))
    order = np.argsort(-scores, kind="stable")
    # A correlation r adds about r^2 to D^2 / V for each row that the strata's means leave free.
    n_free = max(float(np.median(n_rows)) - len(rows.ends), 1.0)
    return combine_components(
        [Component("max", scores[order[0]], pvalues[order[0]])],
        calibration="bound",
        witnesses=Witnesses(u, v, pooled.correlation, pvalues).take(order).notable(),
        effect=min(1.0, math.sqrt(max(sums.squares, 0.0) / (sums.mass * n_free))),
        effect_name=EFFECT,
    ), sums


def one_pass_within_strata(data: Source) -> Evidence:
    """An exact tail for the largest pair, and three cumulants for each sum.

    Any two pairs are uncorrelated under the null. So only a pair with itself, and triangles, make a sum skewed.
    """
    strongest, sums = screen_within_strata(data)
    if sums.variance < 1e-12:
        return strongest
    plain_triangles, weighted_triangles = _triangle_skewness(data)
    own_skewness = sums.square_third / sums.square_variance**1.5
    squares = Shape(sums.square_variance, own_skewness + max(plain_triangles, weighted_triangles))
    plain = Shape(sums.variance, sums.variance**-0.5 + (plain_triangles if sums.deviations > 0 else 0.0))
    components = [
        *strongest.components,
        Component("squares", sums.squares, squares.tail(sums.squares)),
        # Overlaps are whole numbers, hence the half.
        Component("sum", sums.deviations, min(1.0, 2 * plain.tail(abs(sums.deviations) - 0.5))),
    ]
    grounds = {name: getattr(strongest, name) for name in ("witnesses", "effect", "effect_name")}
    return combine_components(components, calibration="approximate", route="one-pass", **grounds)


def _triangle_skewness(data: Source) -> Floats:
    """What triangles add to the skewness of the sum of deviations: as it is, and with the spins standardised.

    With many spins that sum is one of squared row totals, a weighted chi-square with one term for each free row.
    A sum of squared deviations is less skewed than that, unless the spins are so rare that the two are alike.
    """
    n_panels = -(-data.n_spins // PANEL)
    variances = fold(partial(_panel_variances, data), add, n_panels, "row variances")["by_row"]
    sizes = np.bincount(np.asarray(data.strata))
    freedom = np.repeat(1 - 1 / sizes, sizes)
    return np.asarray(math.sqrt(8) * (variances**3 @ freedom) / (variances**2 @ freedom) ** 1.5)


def _panel_variances(data: Source, index: int) -> Summary:
    rows = _sorted_rows(data, range(data.n_spins)[index * PANEL : (index + 1) * PANEL])
    return {"by_row": row_variances(rows.bits, rows.observed, rows.ends)}


def _sorted_rows(data: Source, spins: range) -> SortedRows:
    return SortedRows.of(data.block(spins, range(data.n_samples)), data.strata)
