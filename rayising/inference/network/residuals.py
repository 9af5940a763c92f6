"""Pairs judged by the product of their two spins' residuals, each from a regression on that spin's neighbours.

The sum of the products is the generalised covariance measure. It is doubly robust: a common cause of the two spins
does no harm so long as either regression holds it. And it sees an edge whose marginal correlation cancels.

References
----------
Shah and Peters (2020), The hardness of conditional independence testing and the generalised covariance measure.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import Summary, each
from rayising.inference.network.groups import Group, Neighbours, items_of
from rayising.inference.network.sides import sides_of
from rayising.kernels.graphs.forests import among_first
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.regression.neighbourhoods import fill_residuals
from rayising.kernels.tails.saddlepoint import product_scores
from rayising.scan.tiles import Tiling

_TILE_CELLS = 2**26
_STRIP = 512
_NEARBY = 64
"""Pairs are tested in squares of this side, so that a unit's pairs share their regressions."""


def selected_pairs(neighbours: Neighbours) -> Integers:
    """(2, pairs): each spin with each of its neighbours."""
    owners = np.repeat(np.arange(len(neighbours)), [len(terms) for terms in neighbours])
    return np.stack([owners, np.fromiter(chain.from_iterable(neighbours), np.int64)])


def pair_keys(ends: Array, n_spins: int) -> Integers:
    """A number for each of these pairs (2, pairs), whichever end comes first. The numbers sort as (u, v) does."""
    return np.asarray(ends.min(axis=0) * n_spins + ends.max(axis=0), np.int64)


def residual_series(group: Group, regressions: Sequence[tuple[int, tuple[int, ...]]]) -> tuple[Array, Floats]:
    """For each (spin, terms), the residuals as float32 (regressions, samples), and its inflation for leverage."""
    series = np.empty((len(regressions), group.data.n_samples), np.float32)
    inflation = np.empty(len(regressions))
    units = group.units(len(regressions), 4, 1024)
    for start in units:
        some = regressions[start : start + units.step]
        spins = group.read(chain.from_iterable((spin, *terms) for spin, terms in some))
        for i, (spin, terms) in enumerate(some, start):
            inflation[i] = fill_residuals(
                group.background, spins.values, spins.places[spin], spins.at(terms), series[i]
            )
    return series, inflation


def product_tests(group: Group, neighbours: Neighbours, u: Integers, v: Integers) -> Floats:
    """(2, pairs): the z for no edge given both spins' other neighbours, and its degrees of freedom."""
    order = np.lexsort((v, u, v // _NEARBY, u // _NEARBY))
    units = group.units(len(u), 4, 2048)
    unit = partial(_product_unit, group, neighbours, u[order], v[order], units)
    found = np.empty((2, len(u)))
    found[:, order] = np.hstack([found[:, :0], *each(unit, len(units), "tests of pairs")])
    return found


def _product_unit(group: Group, neighbours: Neighbours, u: Integers, v: Integers, units: range, index: int) -> Floats:
    regressions: dict[tuple[int, tuple[int, ...]], int] = {}
    pairs = list(zip(u[items_of(units, index)].tolist(), v[items_of(units, index)].tolist(), strict=True))
    sides = sides_of([group], neighbours, pairs)
    left = np.array([regressions.setdefault((one.u, one.u_terms), len(regressions)) for one in sides])
    right = np.array([regressions.setdefault((one.v, one.v_terms), len(regressions)) for one in sides])
    series, inflation = residual_series(group, list(regressions))
    effects, freedom = group.design_effects(series, left, right)
    return np.stack([product_scores(series, inflation, left, right) / np.sqrt(effects), freedom])


@dataclass(frozen=True)
class ResidualScan:
    """The pass over all pairs that keeps each spin's `count` largest residual correlations, down to a z of `floor`.

    Pairs that are neighbours already are passed over, since each one's residual holds the other spin.
    """

    group: Group
    neighbours: Neighbours
    floor: float
    count: int

    def run(self) -> tuple[Integers, Integers, Floats]:
        """(u, v, |z|), strongest first. This z serves only to propose pairs."""
        data = self.group.data
        # A tile refits its own spins' regressions, so large tiles pay; but a few must be left for the workers.
        side = min(int(np.clip(data.n_spins // 4, 2048, 8192)), max(64, _TILE_CELLS // data.n_samples))
        reduce = partial(self._reduce, np.unique(pair_keys(selected_pairs(self.neighbours), data.n_spins)))
        score, u, v = Tiling(data.n_spins, side).fold(reduce, self._merge, "residuals")["pairs"].T
        return u.astype(np.int64), v.astype(np.int64), score

    def _standardised(self, spins: range) -> Array:
        """Residuals scaled so that the dot product of two is a z."""
        series, _ = residual_series(self.group, [(spin, self.neighbours[spin]) for spin in spins])
        squares = np.einsum("ij,ij->i", series, series)
        series *= np.where(squares > 0.1, np.sqrt(math.sqrt(series.shape[1]) / np.maximum(squares, 0.1)), 0)[:, None]
        return series

    def _reduce(self, selected: Integers, rows: range, columns: range) -> Summary:
        left = self._standardised(rows)
        right = left if rows == columns else self._standardised(columns)
        kept = {"pairs": np.empty((0, 3))}
        for top in range(0, len(rows), _STRIP):
            first = top if rows == columns else 0
            scores = left[top : top + _STRIP] @ right[first:].T
            np.abs(scores, out=scores)
            i, j = np.divmod(np.flatnonzero(scores >= self.floor), scores.shape[1])
            pairs = np.column_stack([scores[i, j], rows.start + top + i, columns.start + first + j])
            keys = pair_keys(pairs[:, 1:].T, len(self.neighbours))
            is_new = np.searchsorted(selected, keys, "left") == np.searchsorted(selected, keys, "right")
            kept = self._merge(kept, {"pairs": pairs[is_new & (pairs[:, 1] < pairs[:, 2])]})
        return kept

    def _merge(self, left: Summary, right: Summary) -> Summary:
        pairs = ranked(np.concatenate([left["pairs"], right["pairs"]]))
        u, v = pairs[:, 1:].T.astype(np.int64, order="C")
        return {"pairs": pairs[among_first(u, v, self.group.data.n_spins, self.count)]}
