"""Batch sums of the products of centred spins, straight from their bits, and the design effects of those sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.data.ranges import strip_depth, strips
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary
from rayising.kernels.bits.packing import all_up
from rayising.kernels.statistics.batch_sums import add_centred_products
from rayising.scan.labelled import Segments
from rayising.stats.batches import Batches, within_windows
from rayising.stats.design_effect import BatchShares, DesignEffects, Deviations, ProductSums, bartlett_floor, fold_rows

MAX_SERIES = 4096
"""The most pairs whose batch sums are held at once."""
_FEWEST_BATCHES = 24
_STRIP_BITS = 2**24
_UNIT_WORDS = 2**25


class Groups(NamedTuple):
    """Two groups of rows, and the weight of a row: (strata, 2), for the second group and for the first."""

    in_first: Array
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


def spins_of(*ends: Integers) -> tuple[Integers, list[Integers]]:
    """The distinct spins among these lists, rising, and each list as places among them."""
    spins = np.unique(np.concatenate(ends))
    return spins, [np.searchsorted(spins, each) for each in ends]


def centred_products(
    source: Source, batches: Batches, u: Integers, v: Integers, groups: Groups | None = None, *, centre: bool = True
) -> CentredProducts:
    """Each spin is 0 or 1 less its rate in the row's stratum or, without `centre`, less 1/2. A v of -1 stands for 1."""
    spins, (left, right) = spins_of(u, np.where(v < 0, u, v))
    data = source if len(spins) == source.n_spins else take_spins(source, spins)
    rates = np.zeros((len(spins) + 1, data.design.n_strata))
    rates[:-1] = _rates(data) if centre else 0.5
    unit = partial(_add_up, data, batches, groups, rates, left, np.where(v < 0, len(spins), right))
    sums = fold_rows(unit, data.n_samples, _STRIP_BITS // len(spins), len(u) * data.n_samples // 64 // _UNIT_WORDS)
    return CentredProducts(*sums["by_batch"], *sums["totals"])


def _rates(data: Source) -> Floats:
    """(spins, strata)."""
    ones, total = np.zeros((2, data.n_spins, data.design.n_strata), np.int64)
    for rows, block in strips(data, strip_depth(_STRIP_BITS // data.n_spins)):
        if data.strata is None:
            segments = Segments.between(np.array([0, data.n_samples]), rows)
        else:
            segments = Segments.of(data.strata[rows.start : rows.stop])
        segments.add_counts(block.bits, ones)
        if block.observed is None:
            segments.add_sizes(total)
        else:
            segments.add_counts(block.observed, total)
    return np.asarray(ones / np.maximum(total, 1))


def _add_up(
    data: Source,
    batches: Batches,
    groups: Groups | None,
    rates: Floats,
    left: Integers,
    right: Integers,
    chunks: list[range],
) -> Summary:
    by_batch = np.zeros((3, len(left), batches.n_batches))
    totals = np.zeros((5, len(left)))
    for rows in chunks:
        here = slice(rows.start, rows.stop)
        # One number tells a row's stratum, batch and group.
        labels = 2 * batches.of_row[here] + (0 if groups is None else groups.in_first[here])
        if data.strata is not None:
            labels = labels + data.strata[here] * np.int64(2 * batches.n_batches)
        segments = Segments.of(labels)
        stratum, batch, in_first = np.unravel_index(segments.labels, (rates.shape[1], batches.n_batches, 2))
        weights = np.ones(len(batch)) if groups is None else groups.weights[stratum, in_first]
        bits, observed, _ = data.block(range(data.n_spins), rows)
        bits = _with_ones(bits, segments, len(rows))
        observed = frozen(bits[:, :0].copy()) if observed is None else _with_ones(observed, segments, len(rows))
        described = np.array([segments.ends, batch, stratum])
        add_centred_products(bits, observed, rates, left, right, described, weights, by_batch, totals)
    return {"by_batch": by_batch, "totals": totals}


def _with_ones(plane: Words, segments: Segments, n_rows: int) -> Words:
    return segments.in_order(np.vstack([plane, all_up(n_rows)]))


def slow_parts(
    data: Source, batches: Batches, shares: BatchShares, u: Integers, v: Integers, groups: Groups | None = None
) -> Floats:
    """`bartlett_floor` for the pairs' centred products. With `groups`, spin u bears the weights."""
    spins, (left, right) = spins_of(u, v)
    alone = np.full(len(spins), -1)
    plain = centred_products(data, batches, spins, alone).sums
    weighted = plain if groups is None else centred_products(data, batches, spins, alone, groups).sums
    factors = ProductSums(*map(np.concatenate, zip(weighted, plain, strict=True)))
    return bartlett_floor(factors, shares, left, len(spins) + right, data.n_samples)


def finite_strata(data: Source) -> float:
    """The factor on a variance that makes up for the row that each stratum's means take up. A lone row adds none."""
    sizes = np.array([data.n_samples]) if data.strata is None else np.bincount(data.strata)
    return float(sizes[sizes > 1].sum() / max((sizes - 1).sum(), 1))


def covariances(data: Source, batches: Batches, u: Integers, v: Integers) -> Deviations:
    """The pairs' overlaps less their means. There is at least one pair, and about MAX_SERIES at most."""
    products = centred_products(data, batches, u, v)
    shares = BatchShares.of(batches)
    least = 1 + slow_parts(data, batches, shares, u, v)
    variance = products.variance_by_batch.sum(axis=1)
    # A real covariance shows only where a pair is observed and can vary. That must not pass for drift.
    own_shares = products.variance_by_batch / (variance[:, None] + 1e-300)
    spread_out = own_shares.max(axis=1) <= 1 / _FEWEST_BATCHES
    evened = products.by_batch + (products.total * spread_out)[:, None] * (shares.weights - own_shares)
    effects = DesignEffects.of(ProductSums(evened, products.squares), shares, least=least, n_rows=data.n_samples)
    return Deviations(products.total, variance * finite_strata(data), effects)


def moment_effects(data: Source, batches: Batches, u: Integers, v: Integers) -> DesignEffects:
    """The design effects of the means of x_u x_v, or of x_u where v is -1. They may drift, and strata play no part."""
    products = centred_products(data, batches, u, v, centre=False)
    # A product of two halves moves in steps of 1/2, and a count in steps of 1.
    scale = np.where(v < 0, 1, 2)
    counts = ProductSums(scale[:, None] * products.about_mean, scale**2 * products.n_rows * products.variance)
    return DesignEffects.of(counts, BatchShares.of(batches), may_drift=True, n_rows=data.n_samples)


def corrected_pair_tests(
    data: Samples, batches: Batches, u: Integers, v: Integers, neg_log_ps: Floats, test: Callable[[Samples], Floats]
) -> tuple[Floats, dict[str, Any]]:
    """The p-values of tests of these pairs on rows that depend on each other, and the fields of their `Evidence`.

    `neg_log_ps` is what they gave for independent rows. `test` gives the same for other strata, as a pair must also
    show within windows of time.
    """
    windowed = data.replace(strata=within_windows(data, batches).strata)
    if len(u) and windowed.design != data.design:
        neg_log_ps = np.minimum(neg_log_ps, test(windowed))
    pvalues = np.ones(len(u))
    design_effects = np.ones(len(u))
    for start in range(0, len(u), MAX_SERIES):
        some = slice(start, start + MAX_SERIES)
        effects = covariances(windowed, batches, u[some], v[some]).effects
        pvalues[some] = effects.corrected(neg_log_ps[some])
        design_effects[some] = effects.value
    return pvalues, {
        "calibration": "approximate",
        "route": "design-effect",
        "design_effect": float(np.median(design_effects)) if len(u) else 1.0,
        "n_effective_batches": BatchShares.of(batches).n_effective,
    }
