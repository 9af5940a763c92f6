"""The couplings and fields to blame, once a test has found that data differ from a model or from another group.

One wrong coupling moves the moments and scores of all the pairs near it, so those cannot say which it is. Each
suspect is tested again here, given every other difference, at a family-wise level.
"""

import math
from functools import partial

import numpy as np

from rayising.arrays import Integers
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import row_ranges
from rayising.engine.run import Summary, joined
from rayising.inference.network.gates import Gates
from rayising.inference.network.groups import Group, items_of
from rayising.inference.network.nodes import fields
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Regressor
from rayising.inference.network.saturated import Saturated
from rayising.inference.network.selection import neighbours_among
from rayising.scan.tiles import Tables, count_tables
from rayising.stats.evidence import Witnesses
from rayising.stats.multiplicity import holm

_WORK = 3e8
"""About the most rows times squared terms that the regressions may have in all: a fraction of a second."""
_MOST_WORK = 100 * _WORK
_WHOLE_SPINS = 300
_PARTNERS = 8
_PARTNER_CELLS = 2**20
_PANEL = 2**13


def blame(regressor: Regressor, suspects: Witnesses, *, with_fields: bool) -> Witnesses | None:
    """Differences in couplings and, if asked, in fields, clearest first. None if the model is too dense to tell.

    All pairs are tested while that is cheap. Beyond, only the `suspects` are, at the level of all.
    """
    n_spins = regressor.groups[0].data.n_spins
    if n_spins <= _WHOLE_SPINS and regressor.work() <= _WORK:
        conditioning = Conditioning.of(regressor)
        u, v = conditioning.candidates()
        spins = np.arange(n_spins)
    else:
        work = np.cumsum(regressor.spin_work()[suspects.u])
        if not len(work) or work[0] > _MOST_WORK:
            return None
        suspects = suspects.take(work <= max(work[0], 10 * _WORK))
        u, v = suspects.take(suspects.v >= 0)[:2]
        spins = suspects.u[suspects.v < 0]
        conditioning = around(regressor, np.unique(np.concatenate([u, v, spins])))
    z, freedom = conditioning.tests(u, v)
    effects = np.full(len(u), np.nan)
    if with_fields and len(spins):
        found = fields(conditioning, spins, origin=0.0, tested=True)
        u = np.concatenate([u, spins])
        v = np.concatenate([v, np.full(len(spins), -1)])
        z = np.concatenate([z, found.z])
        freedom = np.concatenate([freedom, found.freedom])
        effects = np.concatenate([effects, found.estimate / 2])
    if not len(u):
        return Witnesses.none()
    pvalues = regressor.pvalues(z, freedom)
    adjusted = holm(pvalues, math.comb(n_spins, 2) + (n_spins if with_fields else 0))
    blamed = Witnesses(u, v, effects, adjusted).take(np.lexsort((-abs(z), pvalues))).notable()
    pairs = blamed.v >= 0
    blamed.effect[pairs] = conditioning.estimates(blamed.u[pairs], blamed.v[pairs]).estimate / 4
    return blamed


def around(regressor: Regressor, spins: Integers) -> Conditioning:
    """Neighbours for these spins alone: the model's, and those selected among the spins and their partners."""
    neighbours = regressor.model_neighbours()
    for group in regressor.groups:
        candidates = spins if regressor.model is not None else np.union1d(spins, _partners(group, spins))
        neighbours = neighbours_among(group, neighbours, spins, candidates)
    no_pairs = np.empty((2, 0), np.int64)
    return Conditioning(regressor, neighbours, no_pairs, Saturated(), Gates.none(len(neighbours)))


def _partners(group: Group, spins: Integers) -> Integers:
    """The few spins that are most strongly correlated with each of these."""
    data = group.data
    panels = range(0, data.n_spins, min(max(_PARTNER_CELLS // len(spins), 1), _PANEL))
    starts = row_ranges(data.n_samples, min(panels.step, data.n_spins))
    unit = partial(_squared_correlations, group, spins.tolist(), panels, starts)
    sizes = fold_outer(unit, joined, len(panels), len(starts), "partners")["sizes"]
    count = min(1 + _PARTNERS, data.n_spins)
    return np.argpartition(sizes, -count, axis=1)[:, -count:].ravel()


def _squared_correlations(group: Group, spins: list[int], panels: range, starts: range, index: int) -> Summary:
    others = range(group.data.n_spins)[items_of(panels, index)]
    tables = fold_rows(partial(_count_strip, group, spins, others), starts, "partners")
    both, a, b, k = Tables(**tables)
    return {"sizes": ((both * k - a * b) ** 2 / np.maximum(a * (k - a) * b * (k - b), 1)).astype(np.float32)}


def _count_strip(group: Group, spins: list[int], others: range, rows: range) -> Summary:
    tables = count_tables(group.block(spins, rows), group.data.block(others, rows))
    return {name: counts.astype(float) for name, counts in tables._asdict().items()}
