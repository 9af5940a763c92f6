"""What all the pairs outside the regressions add to the distance, and which of them stand out.

Let r_u be spin u's residual, and w_u its variance. For a pair that the regressions lack, mean(r_u r_v) / mean(w_u w_v)
estimates its coupling, and to first order no other error in the model moves it. The regressions have already taken up
a part of that coupling, so its moment's deviation is reduced by the part that they counted.

With many spins and few rows, all pairs would take far longer than a scan. A random share of them then stands in.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_outer, fold_rows
from rayising.engine.run import Summary
from rayising.inference.distance.deviations import Deviations
from rayising.inference.distance.regressions import PRIOR_PRECISION, Regressions
from rayising.kernels.statistics.distance import residual_rows
from rayising.stats.quadratic import Folded, products

SIDE = 256
_CHANCE_PAIRS = 0.05
"""How many pairs stand out by chance."""
_SLOW_MEMORY = 1.25
"""The bar is this much higher for rows that depend on each other, since folds do not show all their memory."""
_MOST_IN_TILE = 8 * SIDE
_NUDGE = 0.1
"""The step along which a change in the residuals is taken for their derivative."""
_SMOOTH_CELLS = 2**19
_FEWEST_SMOOTH_ROWS = 512
"""The two sums that are only factors take a part of the rows: about so many cells, and at least so many rows."""
_PRIOR_EVENTS = 5


_LEAST_NANOSECONDS = 1.5e8


class Tiles(NamedTuple):
    """The spins in random groups, and the pairs of groups whose pairs of spins are visited."""

    groups: list[Integers]
    visited: list[tuple[int, int]]
    share: float
    """Of all pairs of spins."""

    @classmethod
    def within(cls, nanoseconds: float, n_spins: int, n_samples: int, seed: int) -> Self:
        """As many as that time allows, or as a few scans would take. Each group is at least paired with itself."""
        n_groups = -(-n_spins // SIDE)
        groups = [
            np.sort(part) for part in np.array_split(numpy_generator(seed, "groups").permutation(n_spins), n_groups)
        ]
        allowed = max(nanoseconds, _LEAST_NANOSECONDS, n_samples * n_spins * (n_spins / 200 + 10))
        n_tiles = int(np.clip(allowed / (SIDE**2 * (n_samples / 12 + 300)), n_groups, math.comb(n_groups + 1, 2)))
        every = ((first, first + apart) for apart in range(n_groups) for first in range(n_groups - apart))
        visited = list(islice(every, n_tiles))
        n_pairs = sum(len(groups[a]) * len(groups[b]) if a != b else math.comb(len(groups[a]), 2) for a, b in visited)
        return cls(groups, visited, n_pairs / math.comb(n_spins, 2) if n_spins > 1 else 1.0)


class Remainder(NamedTuple):
    inner: Floats
    """The `products` of the pairs' couplings and deviations."""
    u: Integers
    v: Integers
    z: Floats
    """The pairs that stand out, strongest first."""


@dataclass(frozen=True)
class _Pass:
    fits: Regressions
    deviations: Deviations
    weights: Array
    nudged: Array
    """The weights after a step along which the regressions' part of the distance grows."""
    stride: int
    tiles: Tiles

    def tile(self, index: int) -> Summary:
        rows = self.deviations.rows
        left, right = (self.tiles.groups[group] for group in self.tiles.visited[index])
        sums = fold_rows(partial(self._sums, left, right), rows.starts, "residuals")
        n_rows = max(float(sums["n_rows"]), 1.0)
        outside = self._outside(left, right).ravel()
        # Where both spins are seldom free, their product is pulled towards what independence would give.
        apart = np.outer(sums["left"], sums["right"]) / n_rows**2
        pull = _PRIOR_EVENTS / (_PRIOR_EVENTS + n_rows * apart) * (self.stride > 1)
        information = rows.n_samples * ((1 - pull) * sums["variances"] / n_rows + pull * apart).ravel()
        scores = Folded.of_parts(sums["scores"].reshape(rows.n_folds, -1), rows.shares)
        couplings = scores.times((outside / (information + PRIOR_PRECISION)).astype(np.float32))
        deviations = self.deviations.of_tile(left, right)
        deviations = deviations._replace(value=deviations.value - sums["counted"].ravel() / np.float32(n_rows))

        bar = -ndtri(_CHANCE_PAIRS / max(self.fits.terms.n_spins**2, 1))
        if rows.batches is not None:
            bar *= _SLOW_MEMORY
            spread = np.einsum("fp,fp->p", scores.influences, scores.influences)
            information *= max(spread @ outside / (information @ outside + 1e-9), 1)
        places = np.flatnonzero(outside & (scores.value**2 > bar**2 * (information + 4)))
        variances = np.maximum(information[places], (scores.influences[:, places] ** 2).sum(axis=0)) + 4
        z = abs(scores.value[places]) / np.sqrt(variances)
        clear = np.argsort(-z, kind="stable")[: min(int((z > bar).sum()), _MOST_IN_TILE)]
        u, v = np.divmod(places[clear], len(right))
        return {
            "inner": products(couplings, deviations),
            "pairs": np.array([*np.sort([left[u], right[v]], axis=0), z[clear]]),
        }

    def _outside(self, left: Integers, right: Integers) -> Array:
        """Which cells of a tile are pairs that the regressions lack, each pair once."""
        terms = self.fits.terms
        ones = np.ones(len(terms), bool)
        inside = sp.csr_array((ones, terms.partners, terms.starts))[left][:, right].toarray()
        return np.asarray(np.triu(~inside, 1) if left[0] == right[0] else ~inside)

    def _residuals(self, weights: Array, bits: Words, spins: Integers) -> Array:
        terms = self.fits.terms
        return residual_rows(terms.starts, terms.partners, weights, bits, spins)

    def _sums(self, left: Integers, right: Integers, strip: range) -> Summary:
        bits, folds = self.deviations.rows.strip(strip)
        ours = self._residuals(self.weights, bits, left)
        theirs = ours if left[0] == right[0] else self._residuals(self.weights, bits, right)
        scores = np.empty((len(folds) - 1, len(left), len(right)), np.float32)
        for fold, out in enumerate(scores):
            some = slice(64 * folds[fold], 64 * folds[fold + 1])
            np.matmul(ours[:, some], theirs[:, some].T, out=out)

        bits = frozen(np.ascontiguousarray(bits[:, :: self.stride]))
        one = self._factors(bits, left)
        two = one if left[0] == right[0] else self._factors(bits, right)
        counted = one.slopes @ two.spins.T
        return {
            "scores": scores,
            "variances": one.variances @ two.variances.T,
            "counted": counted + (counted.T if left[0] == right[0] else one.spins @ two.slopes.T),
            "left": one.variances.sum(axis=1),
            "right": two.variances.sum(axis=1),
            "n_rows": np.array(np.bitwise_count(bits[-1]).sum()),
        }

    def _factors(self, bits: Words, spins: Integers) -> "_Factors":
        residuals = self._residuals(self.weights, bits, spins)
        slopes = (residuals - self._residuals(self.nudged, bits, spins)) / np.float32(_NUDGE)
        sizes = abs(residuals)
        return _Factors(np.sign(residuals), sizes * (2 - sizes), slopes)


class _Factors(NamedTuple):
    """(spins, rows) each."""

    spins: Array
    variances: Array
    slopes: Array


def remainder(fits: Regressions, deviations: Deviations, gradient: Floats, tiles: Tiles) -> Remainder:
    """`gradient` is that of the regressions' part of the distance, in their `errors`."""
    rows = deviations.rows
    n_spins = fits.terms.n_spins
    direction = rows.n_samples * fits.inverses.times(gradient)
    # The noise of a part of the rows adds to that of the result in proportion to the direction's mean square.
    most_stride = n_spins / (20 * max(float(direction @ gradient), 1e-12))
    stride = max(1, int(min(rows.n_samples / max(_SMOOTH_CELLS / n_spins, _FEWEST_SMOOTH_ROWS), most_stride)))
    work = _Pass(fits, deviations, fits.weights(), fits.weights(_NUDGE * direction), stride, tiles)
    found = fold_outer(work.tile, _merged, len(tiles.visited), len(rows.starts), "other pairs")
    u, v, z = found["pairs"]
    return Remainder(found["inner"] / tiles.share, u.astype(np.int64), v.astype(np.int64), z)


def _merged(left: Summary, right: Summary) -> Summary:
    pairs = np.hstack([left["pairs"], right["pairs"]])
    return {"inner": left["inner"] + right["inner"], "pairs": pairs[:, np.argsort(-pairs[2], kind="stable")[: 2**18]]}
