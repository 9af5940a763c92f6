"""Batch sums of the products of centred spins, straight from their bits, and the design effects of those sums."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.data.folding import fold_chunks
from rayising.data.ranges import row_ranges
from rayising.data.runs import RowLabels, Runs, count_labels, crossed, label_sizes
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary
from rayising.kernels.bits.packing import all_up
from rayising.kernels.statistics.batch_sums import add_centred_products
from rayising.scan.labelled import Segments, label_counts, spins_of
from rayising.stats.batches import Batches
from rayising.stats.design_effect import BatchShares, DesignEffects, Deviations, ProductSums, bartlett_floor

MAX_SERIES = 4096
"""The most pairs whose batch sums are held at once."""
_FEWEST_BATCHES = 24
_UNIT_WORDS = 2**25
_MOST_UNITS = 256
_MOST_SCATTERED_UNITS = 16
"""Where a batch's rows lie anywhere, each unit returns sums for all the batches."""


class Groups(NamedTuple):
    """Two groups of rows, and the weight of a row: (strata, 2), for the second group and for the first."""

    in_first: RowLabels
    weights: Floats


class CentredProducts(NamedTuple):
    """For each pair, sums over the rows where it is observed, of its centred product p and of the rows' weights w."""

    by_batch: Floats
    """(pairs, batches): of w p."""
    weight_by_batch: Floats
    variance_by_batch: Floats
    """Of the variance that p would have if the spins were independent."""
    n_rows: Floats
    total: Floats
    squares: Floats
    weight_squares: Floats
    weighted_squares: Floats
    """Of (w p)^2."""

    @property
    def mean(self) -> Floats:
        return np.asarray(self.total / np.maximum(self.n_rows, 1))

    @property
    def sums(self) -> ProductSums:
        return ProductSums(self.by_batch, self.weighted_squares)

    @property
    def about_mean(self) -> Floats:
        """The batch sums of w (p - the mean of p)."""
        return np.asarray(self.by_batch - self.mean[:, None] * self.weight_by_batch)

    @property
    def variance(self) -> Floats:
        """That of p in one row."""
        return np.asarray(np.maximum(self.squares / np.maximum(self.n_rows, 1) - self.mean**2, 0))


class Series(NamedTuple):
    """The products of spins u and v, where a v of -1 stands for 1."""

    u: Integers
    v: Integers

    @classmethod
    def alone(cls, spins: Integers) -> Self:
        return cls(spins, np.full(len(spins), -1))


@dataclass(frozen=True)
class _Pass:
    """The arguments of `add_centred_products`, for any strips of the rows."""

    data: Source
    batches: Batches
    strata: RowLabels
    groups: Groups | None
    rates: Floats
    left: Integers
    right: Integers
    n_weighted: int

    def __call__(self, strips: list[range]) -> Summary:
        n_batches = self.batches.n_batches
        present = np.flatnonzero(label_sizes(self.batches.of_row[strips[0].start : strips[-1].stop]))
        sums = np.zeros((3, len(self.left), len(present))), np.zeros((5, len(self.left)))
        for rows in strips:
            here = slice(rows.start, rows.stop)
            # One number tells a row's stratum, batch and group.
            labels = crossed(self.strata[here], self.batches.of_row[here], n_batches)
            in_first = Runs.single(len(rows)) if self.groups is None else self.groups.in_first[here]
            segments = Segments.of(crossed(labels, in_first, 2))
            stratum, batch, group = np.unravel_index(segments.labels, (self.rates.shape[1], n_batches, 2))
            weights = np.ones(len(batch)) if self.groups is None else self.groups.weights[stratum, group]
            bits, observed, _ = self.data.block(range(self.data.n_spins), rows)
            bits = _with_ones(bits, segments, len(rows))
            observed = frozen(bits[:, :0].copy()) if observed is None else _with_ones(observed, segments, len(rows))
            described = np.array([segments.ends, np.searchsorted(present, batch), stratum])
            pairs = self.left, self.right
            add_centred_products(bits, observed, self.rates, *pairs, described, weights, self.n_weighted, *sums)
        return {"batches": present, "by_batch": sums[0], "totals": sums[1]}


def _with_ones(plane: Words, segments: Segments, n_rows: int) -> Words:
    return segments.in_order(np.vstack([plane, all_up(n_rows)]))


def _merge(left: Summary, right: Summary) -> Summary:
    batches = np.union1d(left["batches"], right["batches"])
    by_batch = np.zeros((*left["by_batch"].shape[:2], len(batches)))
    for side in (left, right):
        places = np.searchsorted(batches, side["batches"])
        in_a_row = places[-1] - places[0] < len(places)
        by_batch[:, :, slice(places[0], places[-1] + 1) if in_a_row else places] += side["by_batch"]
    return {"batches": batches, "by_batch": by_batch, "totals": left["totals"] + right["totals"]}


def centred_products(
    source: Source,
    batches: Batches,
    series: list[Series],
    *,
    strata: RowLabels | None = None,
    groups: Groups | None = None,
    n_plain: int = 0,
    centre: bool = True,
) -> list[CentredProducts]:
    """The sums of several lists of series, in one pass for the spins' rates and one for the products.

    Each spin is 0 or 1 less its rate in the row's stratum or, without `centre`, less 1/2. Rows have the weights of
    their `groups`, except in the last `n_plain` lists.
    """
    u, v = map(np.concatenate, zip(*series, strict=True))
    spins, (left, right) = spins_of(u, np.where(v < 0, u, v))
    data = source if len(spins) == source.n_spins else take_spins(source, spins)
    strata = Runs.single(data.n_samples) if strata is None else strata
    rates = np.zeros((len(spins) + 1, count_labels(strata)))
    rates[:-1] = 0.5
    if centre:
        ones, total = label_counts(data, strata, rates.shape[1])
        rates[:-1] = ones / np.maximum(total, 1)
    bounds = np.cumsum([0, *(len(each.u) for each in series)])
    right = np.where(v < 0, len(spins), right)
    unit = _Pass(data, batches, strata, groups, rates, left, right, int(bounds[-1 - n_plain]))
    most = _MOST_UNITS if isinstance(batches.of_row, Runs) else _MOST_SCATTERED_UNITS
    n_units = min(len(u) * data.n_samples // 64 // _UNIT_WORDS, most)
    sums = fold_chunks(unit, row_ranges(data.n_samples, len(spins)), n_units, "batch sums", _merge)
    return [
        CentredProducts(*sums["by_batch"][:, start:stop], *sums["totals"][:, start:stop])
        for start, stop in pairwise(bounds)
    ]


def slow_parts(
    first: CentredProducts, second: CentredProducts, shares: BatchShares, ends: list[Integers], n_rows: int
) -> Floats:
    """`bartlett_floor` for pairs whose `ends` are places among the spins alone, the one in `first` and the other in
    `second`."""
    factors = ProductSums(*map(np.concatenate, zip(first.sums, second.sums, strict=True)))
    return bartlett_floor(factors, shares, ends[0], len(first.total) + ends[1], n_rows)


def finite_strata(strata: RowLabels | None, n_samples: int) -> float:
    """The factor on a variance that makes up for the row that each stratum's means take up. A lone row adds none."""
    sizes = np.array([n_samples]) if strata is None else label_sizes(strata)
    return float(sizes[sizes > 1].sum() / max((sizes[sizes > 1] - 1).sum(), 1))


def covariances(
    data: Source, batches: Batches, u: Integers, v: Integers, strata: RowLabels | None = None
) -> Deviations:
    """The pairs' overlaps less their means, within these `strata` or else the data's own.

    There is at least one pair, and about MAX_SERIES at most.
    """
    strata = data.strata if strata is None else strata
    spins, ends = spins_of(u, v)
    products, alone = centred_products(data, batches, [Series(u, v), Series.alone(spins)], strata=strata)
    shares = BatchShares.of(batches)
    least = 1 + slow_parts(alone, alone, shares, ends, data.n_samples)
    variance = products.variance_by_batch.sum(axis=1)
    # A real covariance shows only where a pair is observed and can vary. That must not pass for drift.
    own_shares = products.variance_by_batch / (variance[:, None] + 1e-300)
    spread_out = own_shares.max(axis=1) <= 1 / _FEWEST_BATCHES
    evened = products.by_batch + (products.total * spread_out)[:, None] * (shares.weights - own_shares)
    effects = DesignEffects.of(ProductSums(evened, products.squares), shares, least=least, n_rows=data.n_samples)
    return Deviations(products.total, variance * finite_strata(strata, data.n_samples), effects)


def moment_effects(data: Source, batches: Batches, series: list[Series]) -> list[DesignEffects]:
    """For each list, the design effects of the means of x_u x_v. They may drift, and strata play no part."""
    effects = []
    for (_, v), products in zip(series, centred_products(data, batches, series, centre=False), strict=True):
        # A product of two halves moves in steps of 1/2, and a count in steps of 1.
        scale = np.where(v < 0, 1, 2)
        counts = ProductSums(scale[:, None] * products.about_mean, scale**2 * products.n_rows * products.variance)
        effects.append(DesignEffects.of(counts, BatchShares.of(batches), may_drift=True, n_rows=data.n_samples))
    return effects
