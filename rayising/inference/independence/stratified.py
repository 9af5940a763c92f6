"""Independence within strata, in one pass over the pairs and at any number of spins."""

import math
from functools import partial

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.folding import fold_rows
from rayising.data.gathering import read_rows
from rayising.data.ranges import is_small, row_ranges
from rayising.data.runs import as_runs
from rayising.data.source import Source
from rayising.engine.run import Summary, add, fold
from rayising.inference.independence.permutation import EFFECT
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.pairs.within_strata import row_variances
from rayising.kernels.tails.pooled import tables_neg_log_p
from rayising.scan.labelled import pair_table_slabs
from rayising.scan.margins import margins_of
from rayising.scan.strata import (
    Pooled,
    PooledSums,
    ScreenWithinStrata,
    SortedRows,
    pooled_counts,
    scan_within_strata,
    sorted_if_large,
)
from rayising.scan.tiles import PANEL, Tables
from rayising.stats.cumulants import Shape
from rayising.stats.evidence import MAX_WITNESSES, Component, Evidence, Witnesses, combine_components
from rayising.stats.multiplicity import bonferroni

_CANDIDATES = 3 * MAX_WITNESSES
"""The pairs that get an exact test. Bennett's exponent, which picks them, ranks them only roughly."""


def screen_within_strata(data: Source) -> tuple[Evidence, PooledSums]:
    """The exact test of the strongest pairs with a union bound, and the sums over all pairs from the same pass."""
    data = sorted_if_large(data)
    summary = scan_within_strata(data, ScreenWithinStrata(_CANDIDATES))
    sums = PooledSums(*summary["sums"].tolist())
    u, v = ranked(summary["pairs"])[:, 1:3].T.astype(np.int64)
    if not len(u):
        return combine_components(
            [Component("max", 0.0, 1.0)], calibration="bound", effect=0.0, effect_name=EFFECT
        ), sums
    assert data.strata is not None
    n_strata = data.design.n_strata
    strata = data.strata if is_small(data) else as_runs(data.strata)
    scores, n_rows, *pooled = np.hstack([_examine(slab) for slab in pair_table_slabs(data, strata, n_strata, u, v)])
    n_varying = int(np.count_nonzero(margins_of(data).rarer))
    pvalues = bonferroni(np.exp(-scores), math.comb(n_varying, 2))
    order = np.argsort(-scores, kind="stable")
    # A correlation r adds about r^2 to D^2 / V for each row that the strata's means leave free.
    n_free = max(float(np.median(n_rows)) - n_strata, 1.0)
    return combine_components(
        [Component("max", scores[order[0]], pvalues[order[0]])],
        calibration="bound",
        witnesses=Witnesses(u, v, Pooled(*pooled).correlation, pvalues).take(order).notable(),
        effect=min(1.0, math.sqrt(max(sums.squares, 0.0) / (sums.mass * n_free))),
        effect_name=EFFECT,
    ), sums


def _examine(tables: Integers) -> Floats:
    """From tables (pairs, strata, 4): each pair's exact -log p, its rows, and the fields of its `Pooled`."""
    scores = [tables_neg_log_p(own[own[:, 3] > 0]) for own in tables]
    counts = Tables(*tables.transpose(2, 0, 1))
    return np.vstack([scores, counts.total.sum(axis=1), np.sum(pooled_counts(counts), axis=2)])


def one_pass_within_strata(data: Source) -> Evidence:
    """An exact tail for the largest pair, and three cumulants for each sum.

    Any two pairs are uncorrelated under the null. So only a pair with itself, and triangles, make a sum skewed.
    """
    data = sorted_if_large(data)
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
    depth = data.n_samples if is_small(data) else row_ranges(data.n_samples, min(data.n_spins, PANEL)).step
    # Large data are taken in strips of about one length, and a stratum's rates are then those in each strip.
    starts = range(0, data.n_samples, -(-data.n_samples // -(-data.n_samples // depth)))
    squares, cubes = fold_rows(partial(_variance_powers, data), starts, "row variances")["powers"]
    return np.asarray(math.sqrt(8) * cubes / squares**1.5)


def _variance_powers(data: Source, rows: range) -> Summary:
    """The squares and the cubes of these rows' variances, added up over the free rows."""
    strata = np.asarray(data.strata)[rows.start : rows.stop]
    n_panels = -(-data.n_spins // PANEL)
    variances = fold(partial(_panel_variances, data, rows), add, n_panels, "row variances")["by_row"]
    sizes = np.bincount(strata)
    freedom = np.repeat(1 - 1 / np.maximum(sizes, 1), sizes)
    return {
        "powers": np.array([(variances**2 * freedom).sum(axis=1), (variances**2 * variances * freedom).sum(axis=1)])
    }


def _panel_variances(data: Source, rows: range, index: int) -> Summary:
    block = read_rows(data, range(data.n_spins)[index * PANEL : (index + 1) * PANEL], rows)
    own = SortedRows.of(block, np.asarray(data.strata)[rows.start : rows.stop])
    return {"by_row": row_variances(own.bits, own.observed, own.ends)}
