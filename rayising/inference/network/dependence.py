"""The design effects of regressions' scores, for rows that may depend on each other."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.ranges import row_ranges
from rayising.data.runs import RowLabels, count_labels, crossed, label_sizes
from rayising.engine.run import Summary
from rayising.inference.network.series import Chunks, Series
from rayising.kernels.statistics.batch_sums import add_product_sums
from rayising.scan.labelled import Segments
from rayising.stats.batches import Batches
from rayising.stats.design_effect import BatchShares, DesignEffects, ProductSums, bartlett_floor
from rayising.stats.wald import half_width

_TYPICAL_LEVEL = 1e-3
"""Of two estimates of a design effect, the one counts that gives the wider interval at this level."""
_LONG = 16
"""A stratum's own mean is moved if it spans this many times the memory of the series. Otherwise that mean holds too
much of the variation that is to be measured."""


@dataclass(frozen=True)
class Dependence:
    batches: Batches
    strata: Array | None = None
    """The strata, if there are several and they are fewer than the batches."""
    rows: Floats | None = None
    """(strata, batches): the number of rows in each."""

    @classmethod
    def of(cls, batches: Batches, strata: Array | None) -> Self:
        if strata is None or not 1 < (n_strata := count_labels(strata)) <= batches.n_batches:
            return cls(batches)
        rows = np.zeros(n_strata * batches.n_batches)
        starts = row_ranges(len(strata), 1)
        for start in starts:
            own = slice(start, start + starts.step)
            rows += label_sizes(crossed(strata[own], batches.of_row[own], batches.n_batches), len(rows))
        return cls(batches, strata, rows.reshape(n_strata, -1))

    def add_up(self, n_series: int, left: Integers, right: Integers, chunks: Chunks) -> Summary:
        """The sums that `effects` takes: of these products of series, and then of each series alone."""
        ends = np.append(left, np.arange(n_series)), np.append(right, np.full(n_series, n_series))
        sums = ProductSums(np.zeros((len(ends[0]), self.batches.n_batches)), np.zeros(len(ends[0])))
        by_stratum = ProductSums(np.zeros((len(left), 0 if self.rows is None else len(self.rows))), np.zeros(len(left)))
        for rows, values in chunks:
            factors = np.vstack([values, np.ones(len(rows), np.float32)])
            add_by_label(factors, *ends, self.batches.of_row[rows.start : rows.stop], sums)
            if self.strata is not None:
                add_by_label(values, left, right, self.strata[rows.start : rows.stop], by_stratum)
        return {**sums._asdict(), "by_stratum": by_stratum.by_batch}

    def effects(self, summary: Summary, left: Integers, right: Integers) -> tuple[Floats, Floats]:
        """For the sums of these products, the design effects and their degrees of freedom."""
        n_samples = len(self.batches.of_row)
        products, singles = ProductSums(summary["by_batch"], summary["squares"]).split(len(left))
        if self.rows is not None:
            products = products._replace(by_batch=_levelled(products.by_batch, summary["by_stratum"], self.rows))
        shares = BatchShares.of(self.batches)
        least = 1 + bartlett_floor(singles, shares, left, right, n_samples)
        effects = DesignEffects.of(products, shares, may_drift=True, least=least, n_rows=n_samples)
        own, pooled = effects.own, effects.pooled
        own_counts = half_width(*own, _TYPICAL_LEVEL) >= half_width(*pooled, _TYPICAL_LEVEL)
        return np.where(own_counts, own.value, pooled.value), np.where(own_counts, own.freedom, pooled.freedom)


def design_effects(
    dependence: Dependence | None, series: Series, left: Integers, right: Integers
) -> tuple[Floats, Floats]:
    """`Dependence.effects` for products of series on the scale of counts, or 1 and infinity for independent rows."""
    if dependence is None:
        return np.ones(len(left)), np.full(len(left), np.inf)
    summary = series.fold(partial(dependence.add_up, series.n_series, left, right), "design effects")
    return dependence.effects(summary, left, right)


def add_by_label(values: Array, left: Integers, right: Integers, labels: RowLabels, sums: ProductSums) -> None:
    """Add the products of these series to the sums of their rows' labels."""
    segments = Segments.of(labels)
    in_order = values if segments.order is None else values.take(segments.order, axis=1)
    add_product_sums(in_order, left, right, segments.ends, segments.labels, *sums)


def _levelled(by_batch: Floats, by_stratum: Floats, rows: Floats) -> Floats:
    """The sums (series, batches), with the means of long strata no further apart than the variation within them gives.

    An edge shows more in the strata where its spins vary more. If those strata follow one another, the sums of its
    score rise and fall with them as a random walk's would, though no row depends on another.
    `by_stratum` (series, strata) has the sums over the same rows by stratum, and `rows` (strata, batches) their number.
    """
    sizes = rows.sum(axis=1)
    spans = sizes**2 / np.maximum((rows**2).sum(axis=1), 1)
    if np.count_nonzero(spans >= _LONG) < 2:
        return by_batch
    trial = by_batch - _deviations(by_stratum, sizes, spans[None] >= _LONG) @ rows
    residuals = trial - np.outer(trial.sum(axis=1), rows.sum(axis=0) / sizes.sum())
    squares = (residuals**2).sum(axis=1) + 1e-300
    correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares
    # In batches, for an autoregression of order 1.
    memory = np.maximum((1 + correlation) / (1 - correlation), 1)
    long = spans >= _LONG * memory[:, None]
    deviations = _deviations(by_stratum, sizes, long)
    expected = np.maximum(long.sum(axis=1) - 1, 0) * memory * squares / sizes.sum()
    kept = np.sqrt(np.minimum(expected / (deviations**2 @ sizes + 1e-300), 1))
    return np.asarray(by_batch - (1 - kept[:, None]) * deviations @ rows)


def _deviations(by_stratum: Floats, sizes: Floats, chosen: Array) -> Floats:
    """Each `chosen` stratum's mean (series, strata) less that of all the chosen ones, and 0 for the others."""
    common = (by_stratum * chosen).sum(axis=1) / np.maximum(chosen @ sizes, 1)
    return np.asarray(chosen * (by_stratum / np.maximum(sizes, 1) - common[:, None]))
