"""The level check. Each module here lists CELLS: a test, and a true null to run it on."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import rayising as ri

ALPHAS = (0.05, 0.01)


@dataclass(frozen=True)
class Cell:
    """`null` is a model, or a function (n_samples, seed=) that returns data. `options` go to the test."""

    name: str
    test: Callable
    null: object
    n_samples: int
    options: dict = field(default_factory=dict)
    may_refuse: bool = False

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Level:
    replicates: int
    rates: tuple
    refusals: int
    passed: bool


def measure(cell, replicates):
    """The seed comes from the cell's name, so that nobody picks it."""
    seed = zlib.crc32(f"{cell.name}/{replicates}".encode())
    row = ri.power(cell.test, cell.null, n_samples=cell.n_samples, replicates=replicates, seed=seed, **cell.options)
    pvalues = np.array(row["pvalues"][0].as_py(), float)
    rates, refusals = tuple(float(np.mean(pvalues <= alpha)) for alpha in ALPHAS), int(np.isnan(pvalues).sum())
    limits = [*zip(rates, ALPHAS, strict=True), *[(refusals / replicates, 0.001)] * (not cell.may_refuse)]
    passed = all(rate <= limit + 3 * math.sqrt(limit * (1 - limit) / replicates) for rate, limit in limits)
    return Level(replicates, rates, refusals, passed)


def check(cell, replicates=2000):
    """A cell over alpha + 3 standard errors is run once more on ten times as many fresh nulls, and judged on those."""
    level = measure(cell, replicates)
    return level if level.passed else measure(cell, 10 * replicates)
