"""Pairs judged by the product of their two spins' residuals, each from a regression on that spin's neighbours.

The sum of the products is the generalised covariance measure. It is doubly robust: a common cause of the two spins
does no harm so long as either regression holds it. And it sees an edge whose marginal correlation cancels.

References
----------
Shah and Peters (2020), The hardness of conditional independence testing and the generalised covariance measure.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import Summary
from rayising.inference.network.dependence import Dependence
from rayising.inference.network.fits import fit_all
from rayising.inference.network.groups import Group, Neighbours, Spins, items_of
from rayising.inference.network.series import Chunks, Held, Series
from rayising.inference.network.sides import sides_of
from rayising.kernels.graphs.forests import among_first
from rayising.kernels.pairs.heap import ranked
from rayising.kernels.regression.neighbourhoods import fill_residuals
from rayising.kernels.tails.saddlepoint import add_product_moments, normal_scores
from rayising.scan.tiles import Tiling

SPREAD_SPINS = 96
"""How widely z spread is measured on the pairs among at most this many spins."""
_TILE_CELLS = 2**25
_TALL_SIDE = 2048
_STRIP = 512
_NEARBY = 64
"""Pairs are tested in squares of this side, so that a unit's pairs share their regressions."""


class Scanned(NamedTuple):
    """Pairs with their |z|, strongest first. This z serves only to propose them."""

    u: Integers
    v: Integers
    scores: Floats
    typical: Floats
    """For a tall group, the |z| of the pairs among some evenly spaced spins, however small."""


def selected_pairs(neighbours: Neighbours) -> Integers:
    """(2, pairs): each spin with each of its neighbours."""
    owners = np.repeat(np.arange(len(neighbours)), [len(terms) for terms in neighbours])
    return np.stack([owners, np.fromiter(chain.from_iterable(neighbours), np.int64)])


def pair_keys(ends: Array, n_spins: int) -> Integers:
    """A number for each of these pairs (2, pairs), whichever end comes first. The numbers sort as (u, v) does."""
    return np.asarray(ends.min(axis=0) * n_spins + ends.max(axis=0), np.int64)


class _Residuals(NamedTuple):
    """The job that gives a regression's residuals."""

    spin: int
    terms: tuple[int, ...]
    n_series: int = 1

    def run(self, spins: Spins, series: Array, whole: Floats | None = None) -> Floats:
        return fill_residuals(spins.background, spins.values, spins.places[self.spin], spins.at(self.terms), series[0])

    @staticmethod
    def merge(left: Floats, right: Floats) -> Floats:
        return left + right


def residual_series(group: Group, regressions: Sequence[tuple[int, tuple[int, ...]]]) -> tuple[Series, Floats]:
    """For each (spin, terms), the residuals, and their factor for the variance that fitting took from them."""
    (inflated, variance), series = fit_all(group, [_Residuals(*regression) for regression in regressions])
    return series, inflated / np.maximum(variance, 1e-300)


def product_tests(group: Group, neighbours: Neighbours, u: Integers, v: Integers) -> Floats:
    """(2, pairs): the z for no edge given both spins' other neighbours, and its degrees of freedom."""
    order = np.lexsort((v, u, v // _NEARBY, u // _NEARBY))
    units = group.units(len(u), 4, 2048)
    unit = partial(_product_unit, group, neighbours, u[order], v[order], units)
    found = np.empty((2, len(u)))
    found[:, order] = np.hstack([found[:, :0], *group.each(unit, len(units), "tests of pairs")])
    return found


def _product_unit(group: Group, neighbours: Neighbours, u: Integers, v: Integers, units: range, index: int) -> Floats:
    regressions: dict[tuple[int, tuple[int, ...]], int] = {}
    pairs = list(zip(u[items_of(units, index)].tolist(), v[items_of(units, index)].tolist(), strict=True))
    sides = sides_of([group], neighbours, pairs)
    left = np.array([regressions.setdefault((one.u, one.u_terms), len(regressions)) for one in sides])
    right = np.array([regressions.setdefault((one.v, one.v_terms), len(regressions)) for one in sides])
    series, inflation = residual_series(group, list(regressions))
    summary = series.fold(partial(_add_products, group.dependence, len(regressions), left, right), "tests of pairs")
    moments = summary["moments"]
    z = normal_scores(moments, moments[1] * np.sqrt(inflation[left] * inflation[right]), np.ones(len(left)))
    if group.dependence is None:
        return np.array([z, np.full(len(z), np.inf)])
    effects, freedom = group.dependence.effects(summary, left, right)
    return np.array([z / np.sqrt(effects), freedom])


def _add_products(
    dependence: Dependence | None, n_series: int, left: Integers, right: Integers, chunks: Chunks
) -> Summary:
    """The products' moments and, in the same pass, the sums for their design effects."""
    moments = np.zeros((4, len(left)))

    def counted() -> Chunks:
        for rows, values in chunks:
            add_product_moments(values, left, right, moments)
            yield rows, values

    if dependence is not None:
        return dependence.add_up(n_series, left, right, counted()) | {"moments": moments}
    for _ in counted():
        pass
    return {"moments": moments}


def _add_cross_products(n_left: int, chunks: Chunks) -> Summary:
    """Of the first `n_left` series with the rest or, if there are no more, with themselves."""
    products: Array | float = 0.0
    squares: Array | float = 0.0
    for _, values in chunks:
        left = values[:n_left]
        products += left @ (values[n_left:] if len(values) > n_left else left).T
        squares += np.einsum("ij,ij->i", values, values)
    return {"products": np.asarray(products, float), "squares": np.asarray(squares, float)}


def _scales(squares: Array, n_samples: int) -> Array:
    """Factors for residuals with these sums of squares, after which the dot product of two is a z."""
    return np.where(squares > 0.1, np.sqrt(math.sqrt(n_samples) / np.maximum(squares, 0.1)), 0)


@dataclass(frozen=True)
class ResidualScan:
    """The pass over all pairs that keeps each spin's `count` largest residual correlations, down to a z of `floor`.

    Pairs that are neighbours already are passed over, since each one's residual holds the other spin.
    """

    group: Group
    neighbours: Neighbours
    floor: float
    count: int
    spins: Integers
    """Those whose pairs are scanned, rising."""

    def run(self) -> Scanned:
        data = self.group.data
        # A tile refits its own spins' regressions, so large tiles pay; but a few must be left for the workers.
        side = min(int(np.clip(data.n_spins // 4, 2048, 8192)), max(64, _TILE_CELLS // data.n_samples))
        side = _TALL_SIDE if self.group.is_tall else side
        reduce = partial(self._reduce, np.unique(pair_keys(selected_pairs(self.neighbours), data.n_spins)))
        n_samples = data.n_samples if self.group.is_tall else 1
        found = Tiling(len(self.spins), side).fold(reduce, self._merge, "residuals", n_samples=n_samples)
        score, u, v = found["pairs"].T
        return Scanned(u.astype(np.int64), v.astype(np.int64), score, found["typical"])

    def _scores(self, rows: range, columns: range) -> Iterator[tuple[int, int, Array]]:
        """A tile's z in blocks, each with the places of its first row and column among `spins`."""
        spins = self.spins[[*rows] if rows == columns else [*rows, *columns]].tolist()
        series, _ = residual_series(self.group, [(spin, self.neighbours[spin]) for spin in spins])
        if not isinstance(series, Held):
            sums = series.fold(partial(_add_cross_products, len(rows)), "residuals")
            scales = _scales(sums["squares"], self.group.data.n_samples)
            yield rows.start, columns.start, sums["products"] * np.outer(scales[: len(rows)], scales[-len(columns) :])
            return
        values = series.values
        values *= _scales(np.einsum("ij,ij->i", values, values), values.shape[1])[:, None]
        left = values[: len(rows)]
        right = values[-len(columns) :]
        for top in range(0, len(rows), _STRIP):
            first = top if rows == columns else 0
            yield rows.start + top, columns.start + first, left[top : top + _STRIP] @ right[first:].T

    def _reduce(self, selected: Integers, rows: range, columns: range) -> Summary:
        kept = {"pairs": np.empty((0, 3)), "typical": np.empty(0)}
        step = math.ceil(len(self.spins) / SPREAD_SPINS)
        for top, first, scores in self._scores(rows, columns):
            np.abs(scores, out=scores)
            i, j = np.divmod(np.flatnonzero(scores >= self.floor), scores.shape[1])
            found = {"pairs": self._new_pairs(selected, scores[i, j], top + i, first + j), "typical": np.empty(0)}
            if self.group.is_tall:
                i, j = np.mgrid[-top % step : len(scores) : step, -first % step : scores.shape[1] : step].reshape(2, -1)
                found["typical"] = self._new_pairs(selected, scores[i, j], top + i, first + j)[:, 0]
            kept = self._merge(kept, found)
        return kept

    def _new_pairs(self, selected: Integers, scores: Array, rows: Integers, columns: Integers) -> Floats:
        """(score, u, v) for those of these cells that are pairs, and are not `selected`."""
        pairs = np.column_stack([scores, self.spins[rows], self.spins[columns]])
        keys = pair_keys(pairs[:, 1:].T, len(self.neighbours))
        is_new = np.searchsorted(selected, keys, "left") == np.searchsorted(selected, keys, "right")
        return np.asarray(pairs[is_new & (rows < columns)])

    def _merge(self, left: Summary, right: Summary) -> Summary:
        pairs = ranked(np.concatenate([left["pairs"], right["pairs"]]))
        u, v = pairs[:, 1:].T.astype(np.int64, order="C")
        typical = np.concatenate([left["typical"], right["typical"]])
        return {"pairs": pairs[among_first(u, v, self.group.data.n_spins, self.count)], "typical": typical}
