"""Spins that only their strata tie together: the independence test in one pass, and the graph tests."""

from functools import partial

import numpy as np

import rayising as ri
from benchmarks.levels import Cell
from rayising.models import biclique, chain


def confounded(n_spins, sizes, k, *, seed, rates=(0.05, 0.95), missing=0.0):
    """Independent spins whose rates rise and fall together between strata. `sizes` are repeated to fill k rows."""
    rng = np.random.default_rng(seed)
    strata = rng.permutation(np.repeat(np.arange(k), np.resize(sizes, k))[:k])
    cells = rng.random((k, n_spins)) < rng.uniform(*rates, (k, 1))[strata] * rng.uniform(0.3, 1, n_spins)
    cells = np.where(rng.random(cells.shape) < missing, np.nan, cells)
    return ri.Samples.from_numpy(cells, strata=strata, rows="independent")


def few_rows_vary(k, *, seed, by_stratum):
    """Most of 150 spins vary in 12 rows alone: elsewhere they are constant, or missing."""
    rng = np.random.default_rng(seed)
    cells = (rng.random((k, 150)) < 0.5).astype(float)
    cells[12:, 5:] = 0 if by_stratum else np.nan
    strata = np.arange(k) >= (12 if by_stratum else k // 2)
    return ri.Samples.from_numpy(cells, strata=strata, rows="independent")


def with_own_fields(model, n_strata, k, *, seed, missing=0.0):
    """Draws from a model whose fields all shift with the stratum, by rejection from the unshifted one."""
    rng = np.random.default_rng(seed)
    spins = ri.sample(model, 20 * k, seed=seed).to_numpy()
    strata = rng.integers(n_strata, size=len(spins))
    shifts = rng.uniform(-0.35, 0.35, n_strata)[strata]
    kept = np.flatnonzero(rng.random(len(spins)) < np.exp(shifts * spins.sum(axis=1) - abs(shifts) * model.n_spins))[:k]
    cells = np.where(rng.random((len(kept), model.n_spins)) < missing, np.nan, spins[kept])
    return ri.Samples.from_numpy(cells, strata=strata[kept], rows="independent")


def _one_pass(name, null, k):
    return Cell(f"independence one-pass: {name}", ri.independence_test, null, k, {"method": "one-pass"})


TWO_PAIRS = ri.models.matching(4, 0.6)
PATH = chain(5, [0.6, -0.6, 0.6, 0.6])

CELLS = [
    _one_pass("3 spins, 3 strata", partial(confounded, 3, [200]), 600),
    _one_pass("12 spins, 3 strata", partial(confounded, 12, [200]), 600),
    _one_pass("100 spins, unequal strata", partial(confounded, 100, [1, 5, 300, 40]), 346),
    _one_pass("200 spins, 30 rows in 3 strata", partial(confounded, 200, [10]), 30),
    _one_pass("40 spins, 200 strata of 2", partial(confounded, 40, [2]), 400),
    _one_pass("100 rare spins, 4 strata", partial(confounded, 100, [100], rates=(0.0, 0.03)), 400),
    _one_pass("100 rare spins, strata of 1 to 6", partial(confounded, 100, range(1, 7), rates=(0.0, 0.05)), 420),
    _one_pass("60 spins, 4 strata, 30% missing", partial(confounded, 60, [50], missing=0.3), 200),
    _one_pass("60 spins, strata of 4, 60% missing", partial(confounded, 60, [4], missing=0.6), 200),
    _one_pass("spins that vary in one small stratum", partial(few_rows_vary, by_stratum=True), 300),
    _one_pass("spins that are seen in 12 rows", partial(few_rows_vary, by_stratum=False), 300),
    Cell("connectivity: two lone spins, 3 strata", ri.connectivity_test, partial(confounded, 2, [500]), 1500),
    Cell("connectivity: two lone spins, strata of 2", ri.connectivity_test, partial(confounded, 2, [2]), 1500),
    Cell("connectivity: two pairs, 4 strata", ri.connectivity_test, partial(with_own_fields, TWO_PAIRS, 4), 1000),
    Cell("cycle: path of 3, 4 strata", ri.cycle_test, partial(with_own_fields, chain(3, 0.6), 4), 2000),
    Cell("cycle: star, 200 strata", ri.cycle_test, partial(with_own_fields, biclique(1, 3, 0.6), 200), 2000),
    Cell("cycle: path, 4 strata, 15% missing", ri.cycle_test, partial(with_own_fields, PATH, 4, missing=0.15), 2000),
]
