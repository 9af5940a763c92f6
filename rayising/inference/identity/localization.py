"""Identity by localization (Daskalakis, Dikkala and Kamath, Algorithms 2 and 4): is any one moment off?

Under the model, the number of rows in which x_u x_v, or x_u, is +1 is binomial, at any temperature.
"""

import math
from functools import partial

import numpy as np

from rayising.data.rereadable import MAX_STREAMED_SPINS, make_rereadable
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.inference.identity.expected import Expected, Moments, tile_moments
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.tails.binomial import moment_neg_log_ps
from rayising.scan.tiles import Tile, Tiling, whole_tile
from rayising.stats.evidence import (
    CHANCE_CANDIDATES,
    MAX_WITNESSES,
    Component,
    Evidence,
    Witnesses,
    combine_components,
    highest,
)
from rayising.stats.multiplicity import bonferroni


def localize_deviations(data: Source, expected: Expected, counted: Tile | None = None) -> Evidence:
    """An exact test of every mean and pair moment, with a union bound. `counted` spares a pass over few spins."""
    n_tests = math.comb(data.n_spins + 1, 2)
    floor = math.log(n_tests / CHANCE_CANDIDATES)
    compare = partial(_compare, expected.moments(data.n_samples, "screening draws"), expected.draws_per_row, floor)
    if data.n_spins <= MAX_STREAMED_SPINS:
        summary = compare(counted or whole_tile(data))
    else:
        summary = Tiling(data.n_spins).fold(
            partial(_compare_tile, compare, make_rereadable(data)), _merge, n_samples=data.n_samples
        )
    neg_log_ps, u, v, deviations = summary["found"].T
    pvalues = bonferroni(np.exp(-neg_log_ps), n_tests)
    witnesses = Witnesses(u.astype(np.int64), np.where(u == v, -1, v).astype(np.int64), deviations, pvalues).notable()
    strongest = Component("max", neg_log_ps[0], pvalues[0]) if len(deviations) else Component("max", 0.0, 1.0)
    return combine_components(
        [strongest],
        calibration="bound",
        witnesses=witnesses,
        effect=float(abs(deviations[0])) if len(deviations) else 0.0,
        effect_name="deviation of the most significant moment",
        notes=expected.notes,
    )


def _compare(moments: Moments, draws_per_row: int, floor: float, tile: Tile) -> Summary:
    """The most significant cells, as rows (-log p, u, v, deviation)."""
    rows = tile.rows
    columns = tile.columns
    k = tile.source.n_samples
    seen = tile_moments(tile)
    wanted = moments(rows, columns)
    neg_log_ps = moment_neg_log_ps(seen, wanted, k, draws_per_row * k, columns.start - rows.start, floor)
    u, v = np.nonzero(neg_log_ps > max(floor, 0.0))
    found = np.column_stack([neg_log_ps[u, v], u + rows.start, v + columns.start, seen[u, v] - wanted[u, v]])
    return {"found": found[highest(found[:, 0])]}


def _compare_tile(compare: "partial[Summary]", data: Source, rows: range, columns: range) -> Summary:
    return compare(Tile(data, rows, columns))


def _merge(left: Summary, right: Summary) -> Summary:
    return {"found": ranked(np.concatenate([left["found"], right["found"]]))[:MAX_WITNESSES]}
