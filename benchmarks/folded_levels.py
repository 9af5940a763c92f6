"""The level of the routes that large data take, on small tables: the limits that tell the two apart are lowered.

python -m benchmarks.folded_levels [REPLICATES]
"""

import sys
from functools import partial

import numpy as np

import rayising as ri
from benchmarks import levels
from benchmarks.harness import Targets
from benchmarks.levels import Cell
from rayising.data import ranges

MODEL = ri.models.chain(6, 0.3, field=-0.3)
ONE_PASS = {"method": "one-pass", "resamples": 399}


def table(k, *, seed, model=MODEL, sort=False, missing=0.0, n_strata=0, rows="independent"):
    """Each stratum has spins of its own turned over."""
    rng = np.random.default_rng(seed)
    cells = ri.sample(model, k, seed=seed).to_numpy().astype(float)
    strata = rng.integers(n_strata, size=k) if n_strata else None
    if n_strata:
        cells *= 1 - 2 * (strata[:, None] >> np.arange(model.n_spins) & 1)
    cells[rng.random(cells.shape) < missing] = np.nan
    data = ri.Samples.from_numpy(cells, rows=rows, strata=strata)
    return data.take(np.argsort(np.nansum(cells, axis=1), kind="stable")) if sort else data


def two_tables(k, *, seed, first=None, **options):
    return table(k // 3, seed=seed, **options | (first or {})), table(k - k // 3, seed=seed + 1, **options)


def two_sample(name, k, **options):
    return f"two-sample, {name}", partial(two_tables, k, **options), partial(ri.two_sample_test, **ONE_PASS)


def alone(name, test, k, **options):
    return name, lambda seed: [table(k, seed=seed, **options)], test


identity = partial(ri.identity_test, model=MODEL, **ONE_PASS)
learning = partial(ri.independence_test, method="learn-then-test", hypotheses=2)
FREE = ri.models.empty(6, -0.3)
CELLS = [
    two_sample("sorted rows", 3000, sort=True),
    two_sample("13 strata, sorted rows", 7000, n_strata=13, sort=True),
    two_sample("30% v 5% missing", 2000, missing=0.05, first={"missing": 0.3}),
    two_sample("time series", 3000, rows="time-series"),
    alone("identity, sorted rows", identity, 2000, sort=True),
    alone("identity, missing cells", identity, 1500, missing=0.2),
    alone("independence, 3 strata", partial(ri.independence_test, **ONE_PASS), 2000, model=FREE, n_strata=3),
    alone("learn-then-test, sorted rows", learning, 2100, model=FREE, sort=True),
]


def as_cell(name, tables, test):
    """The study hands each replicate one row, and its seed makes the tables."""
    return Cell(name, lambda _, *, alpha, seed: test(*tables(seed=seed), alpha=alpha, seed=seed), FREE, 1)


if __name__ == "__main__":
    ranges.SMALL_BYTES = 0
    ranges.MAX_STRIP_ROWS = 512
    targets = Targets()
    for name, *parts in CELLS:
        level = levels.check(as_cell(name, *parts), int(sys.argv[1]) if sys.argv[1:] else 2000)
        rates = " and ".join(f"{100 * rate:.2f}%" for rate in level.rates)
        targets.holds(name, level.passed, f"{rates} of {level.replicates:,} nulls, at 5% and 1%")
    targets.finish()
