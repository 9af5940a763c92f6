"""The default independence test, on both routes: odd margins, missing cells, strata and ordered rows."""

from functools import partial

import numpy as np
from scipy.signal import lfilter

import rayising as ri
from benchmarks.levels import Cell


def columns(rates, k, *, seed, missing=0.0, sort=False, rows="independent"):
    """Independent columns. Some rows lose far more cells than others, as in surveys."""
    rng = np.random.default_rng(seed)
    cells = rng.random((k, len(rates))) < rates
    if sort:
        cells = cells[np.lexsort(cells.T[::-1])]
    if missing:
        cells = np.where(rng.random(cells.shape) < rng.beta(1, 1 / missing - 1, (k, 1)), np.nan, cells)
    return ri.Samples.from_numpy(cells, rows=rows)


def singletons(n, k, *, seed):
    """One or two ones in each column."""
    rng = np.random.default_rng(seed)
    return ri.Samples.from_numpy(rng.random((k, n)).argsort(axis=0) < rng.integers(1, 3, n), rows="independent")


def stratified(n, n_strata, k, *, seed, missing=0.0):
    """Groups that differ in all their rates, in rows of unknown order."""
    rng = np.random.default_rng(seed)
    strata = np.sort(rng.integers(n_strata, size=k))
    cells = rng.random((k, n)) < rng.uniform(0.05, 0.95, (n_strata, 1))[strata] * rng.uniform(0.3, 1, n)
    return ri.Samples.from_numpy(np.where(rng.random((k, n)) < missing, np.nan, cells), strata=strata)


def autoregressive(n, memory, k, *, seed, rows=None, cut=0.0):
    noise = np.random.default_rng(seed).standard_normal((n, k))
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return ri.Samples.from_numpy(cut < lfilter([1], [1, -memory], noise).T, rows=rows)


def drifting(n, size, k, *, seed, rows=None, waves=0):
    """Rates that follow a linear trend, or slow waves with independent phases."""
    rng, time = np.random.default_rng(seed), np.linspace(0, 1, k)[:, None]
    shape = np.sin(2 * np.pi * (waves * time + rng.random(n))) if waves else (2 * time - 1) * rng.uniform(-1, 1, n)
    return ri.Samples.from_numpy(rng.random((k, n)) < 0.5 + size * shape, rows=rows)


def both_codings(n, count, k, *, seed):
    """Rare ones in half the columns, and rare zeros in the others."""
    rng, bits = np.random.default_rng(seed), np.zeros((n, -(-k // 64)), np.uint64)
    rows = rng.integers(k, size=(n, count)).astype(np.uint64)
    np.bitwise_or.at(bits, (np.arange(n)[:, None], rows // 64), np.uint64(1) << rows % 64)
    bits[::2] = ~bits[::2]
    return ri.Samples(bits, k, rows="independent")


def few_together(n, k, *, seed):
    """Each row answers one item, except that the first two items go together."""
    rng = np.random.default_rng(seed)
    asked = rng.integers(1, n, (k, 1)) == np.maximum(np.arange(n), 1)
    return ri.Samples.from_numpy(np.where(asked, rng.random((k, n)) < 0.5, np.nan), rows="independent")


def with_missing(series, gaps):
    return ri.Samples.from_numpy(np.where(gaps, np.nan, series.to_numpy()), rows=series.rows)


def shared_missing(share, k, *, seed, rows=None):
    return with_missing(
        autoregressive(8, 0.9, k, seed=seed, rows=rows), np.random.default_rng([seed, 1]).random((k, 1)) < share
    )


def bursts(k, *, seed, rows=None):
    return with_missing(autoregressive(8, 0.9, k, seed=seed, rows=rows), np.arange(k)[:, None] % 25 >= 5)


def half_rate(k, *, seed, rows=None):
    return with_missing(autoregressive(8, 0.9, k, seed=seed, rows=rows), np.outer(np.arange(k) % 2, np.arange(8) == 0))


def few_slow(n, n_slow, k, *, seed, rows=None):
    slow = autoregressive(n_slow, 0.95, k, seed=seed).to_numpy() > 0
    return ri.Samples.from_numpy(
        np.hstack([slow, np.random.default_rng([seed, 1]).random((k, n - n_slow)) < 0.5]), rows=rows
    )


def allele_like(n):
    return np.geomspace(0.005, 0.5, n)


SHAPES = {
    "balanced 20 x 200": (partial(columns, np.full(20, 0.5)), 200),
    "1% columns 30 x 500": (partial(columns, np.full(30, 0.01)), 500),
    "allele-like 40 x 300": (partial(columns, allele_like(40)), 300),
    "singletons 20 x 2000": (partial(singletons, 20), 2000),
    "singletons 60 x 40": (partial(singletons, 60), 40),
    "n >> k 100 x 12": (partial(columns, np.linspace(0.1, 0.5, 100)), 12),
    "k >> n 4 x 20000": (partial(columns, np.array([0.5, 0.3, 0.1, 0.01])), 20000),
    "n = 2 x 60": (partial(columns, np.array([0.5, 0.2])), 60),
    "sorted rows 5 x 1000": (partial(columns, np.linspace(0.5, 0.9, 5), sort=True, rows=None), 1000),
    "unknown order 12 x 300": (partial(columns, allele_like(12), rows=None), 300),
    "25% missing 20 x 300": (partial(columns, np.linspace(0.05, 0.5, 20), missing=0.25), 300),
}
WIDE = {
    "allele-like 2000 x 64": (partial(columns, allele_like(2000)), 64),
    "balanced 1100 x 200": (partial(columns, np.full(1100, 0.5)), 200),
    "25% missing 500 x 64": (partial(columns, np.linspace(0.05, 0.5, 500), missing=0.25), 64),
    "50% missing, rare 200 x 1000": (partial(columns, allele_like(200), missing=0.5), 1000),
    "both codings 40 x 20000": (partial(both_codings, 40, 2), 20_000),
    "both codings 40 x 400000": (partial(both_codings, 40, 8), 400_000),
    "both codings 200 x 10000": (partial(both_codings, 200, 1), 10_000),
    "one pair observed together 32 x 3000": (partial(few_together, 32), 3000),
    "stream 8 x 100000": (ri.models.empty(8, np.linspace(-2, 1, 8)), 100_000),
}
ORDERED = {
    "AR(0.3)": partial(autoregressive, 8, 0.3),
    "AR(0.9)": partial(autoregressive, 8, 0.9),
    "AR(0.9), sparse": partial(autoregressive, 8, 0.9, cut=1.8),
    "AR(0.998)": partial(autoregressive, 8, 0.998),
    "AR(0.9), 75% shared missing rows": partial(shared_missing, 0.75),
    "AR(0.9), seen in bursts": bursts,
    "AR(0.9), a half-rate channel": half_rate,
    "two slow among 40": partial(few_slow, 40, 2),
    "two very slow": partial(autoregressive, 2, 0.99999),
    "weak waves": partial(drifting, 8, 0.1, waves=3),
    "weak trends": partial(drifting, 8, 0.1),
    "trends": partial(drifting, 8, 0.4),
}

test = ri.independence_test
CELLS = [
    *(
        Cell(f"independence {method}: {name}", test, null, k, {"method": method})
        for method, shapes in (("resampling", SHAPES), ("one-pass", SHAPES | WIDE))
        for name, (null, k) in shapes.items()
    ),
    Cell(
        "independence auto, time-series: AR(0.9) 100 x 200",
        test,
        partial(autoregressive, 100, 0.9, rows="time-series"),
        200,
    ),
    Cell("independence auto: 3 strata", test, partial(stratified, 10, 3), 300),
    Cell("independence auto: 40 strata", test, partial(stratified, 6, 40), 200),
    Cell("independence auto: 3 strata, 20% missing", test, partial(stratified, 10, 3, missing=0.2), 300),
    *(
        Cell(
            f"independence auto, {rows or 'unknown order'}: {name}",
            test,
            partial(null, rows=rows),
            1000,
        )
        for rows in (None, "time-series")
        for name, null in ORDERED.items()
    ),
]
