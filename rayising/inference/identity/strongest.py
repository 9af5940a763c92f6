"""The field or pair with the largest score, over all pairs in one pass: screen, then verify.

Given the other spins, u's residuals are independent, at most 2 in size, and of known variance. Their sum against
any x_v therefore obeys Bennett's and Hoeffding's bounds, and a union over all n^2 sums holds whatever the screen.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chdtri

from rayising.arrays import Floats, Integers
from rayising.core.model import IsingModel
from rayising.data.folding import fold_rows
from rayising.data.ranges import is_small
from rayising.data.rereadable import MAX_STREAMED_SPINS
from rayising.data.source import Source
from rayising.engine.run import Summary, joined
from rayising.inference.identity.residuals import Conditionals, Partners
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import bennett
from rayising.kernels.statistics.identity_screen import moved_pairs
from rayising.scan.tiles import PANEL, Tile, Tiling, overlaps
from rayising.stats.evidence import Witnesses, highest
from rayising.stats.multiplicity import bonferroni

_VERIFY_ALL = 256
_CANDIDATES_A_SPIN = 20


def strongest_scores(
    conditionals: Conditionals, model: IsingModel, data: Source, moved: Callable[[], Source]
) -> tuple[Witnesses, float, float]:
    """The fields and pairs most to blame, whose effects estimate data minus model; the largest -log p; and the root
    mean square error, beyond chance, in the fields and on the model's edges."""
    n = data.n_spins
    k = data.n_samples
    verify_all = n <= (_VERIFY_ALL if is_small(data) else _VERIFY_ALL // 4)
    u, v = np.triu_indices(n, 1) if verify_all else _candidates(model, data, moved())
    scores = conditionals.scores(data, Partners.of(n, u, v))
    ends = np.stack([u, v])

    def neg_log_ps(sums: Floats, variances: Floats) -> Floats:
        return np.asarray(np.maximum(bennett(sums / 2, variances / 4), sums**2 / (2 * k)))

    neg_log_p = np.concatenate(
        [neg_log_ps(scores.fields, scores.variances), neg_log_ps(scores.pairs, scores.variances[ends]).max(axis=0)]
    )
    total = np.concatenate([scores.fields, scores.pairs.sum(axis=0)])
    variance = np.concatenate([scores.variances, scores.variances[ends].sum(axis=0)]) + 1
    pvalue = bonferroni(2 * np.exp(-neg_log_p), n * n)
    # A wrong coupling moves the scores of both its ends, which sets it apart from the pairs that it merely touches.
    notable = np.flatnonzero((pvalue < 1) | (neg_log_p == neg_log_p.max()))
    ranked = notable[highest(bennett(total[notable] / 2, variance[notable] / 4))]
    every = Witnesses(np.concatenate([np.arange(n), u]), np.concatenate([np.full(n, -1), v]), total / variance, pvalue)
    on_edge = np.isin(u * n + v, model.edges[0] * n + model.edges[1])
    sums = np.append(scores.fields, scores.pairs[:, on_edge])
    variances = np.append(scores.variances, scores.variances[ends[:, on_edge]])
    excess = float((sums**2 - variances).sum() / (variances @ variances + 1))
    return every.take(ranked), float(neg_log_p.max()), math.sqrt(max(excess, 0.0))


def _candidates(model: IsingModel, data: Source, moved: Source) -> tuple[Integers, Integers]:
    """The model's edges, and the pairs whose moment changes most when the rows take a step under the model."""
    n = data.n_spins
    # Long data of few enough spins are moved as they are read, which only a single tile can afford.
    side = MAX_STREAMED_SPINS if n <= MAX_STREAMED_SPINS and not is_small(data) else PANEL
    screen = partial(_screen, data, moved, 2 * _CANDIDATES_A_SPIN / n)
    found = Tiling(n, side).fold(screen, joined, n_samples=data.n_samples)
    u, v = np.divmod(np.union1d(found["pairs"], model.edges[0] * n + model.edges[1]), n)
    return u, v


def _count(data: Source, moved: Source, rows: range, columns: range, samples: range) -> Summary:
    """The change in a tile's overlaps; and for each side, the change in its 1s and the cells that differ."""
    ours, theirs = (Tile(source, rows, columns).blocks(samples) for source in (data, moved))
    change = overlaps(ours[0].bits, ours[1].bits, rows == columns)
    change -= overlaps(theirs[0].bits, theirs[1].bits, rows == columns)
    counts = {"change": change if data.n_samples < 2**31 else change.astype(np.int64)}
    for side, (own, _, _), (other, _, _) in zip(("rows", "columns"), ours, theirs, strict=True):
        counts[side] = np.array([count_ones(own) - count_ones(other), count_ones(own ^ other)])
    return counts


def _screen(data: Source, moved: Source, share: float, rows: range, columns: range) -> Summary:
    counts = fold_rows(partial(_count, data, moved, rows, columns), Tile(data, rows, columns).starts, "samples")
    change = counts["change"]
    heap = np.empty((16 + math.ceil(2 * share * change.size), 4))
    left, right = (np.vstack([counts[side], counts[side][1] / data.n_samples]) for side in ("rows", "columns"))
    size = moved_pairs(change, left, right, rows.start, columns.start, float(chdtri(1, share)), heap)
    return {"pairs": heap[:size, 1].astype(np.int64) * data.n_spins + heap[:size, 2].astype(np.int64)}
