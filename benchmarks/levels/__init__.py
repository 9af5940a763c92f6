"""The level check. Each module here lists CELLS: a test, and a true null to run it on."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import rayising as ri

ALPHAS = (0.05, 0.01)
MOST_REFUSED = 0.01


@dataclass(frozen=True)
class Cell:
    """`null` is a model, or a function (n_samples, seed=) that returns data. `options` go to the test."""

    name: str
    test: Callable
    null: object
    n_samples: int
    options: dict = field(default_factory=dict)
    tests_refusal: bool = False
    """Whether the null breaks what a method assumes, so that refusing is a right answer."""
    allowed: float = 1.0
    """The rate that passes, as a multiple of alpha."""

    def __str__(self):
        return self.name


@dataclass(frozen=True)
class Level:
    replicates: int
    rates: tuple
    refusals: int
    passed: bool


def _is_within(rate, limit, count):
    return rate <= limit + 3 * math.sqrt(limit * (1 - limit) / count)


def measure(cell, replicates):
    """The rates are taken among answers. The seed comes from the cell's name, so that nobody picks it."""
    seed = zlib.crc32(f"{cell.name}/{replicates}".encode())
    row = ri.power(cell.test, cell.null, n_samples=cell.n_samples, replicates=replicates, seed=seed, **cell.options)
    pvalues = np.array(row["pvalues"][0].as_py(), float)
    answers = pvalues[~np.isnan(pvalues)]
    refusals = replicates - len(answers)
    if not len(answers):
        return Level(replicates, (math.nan,) * len(ALPHAS), refusals, cell.tests_refusal)
    rates = tuple(float(np.mean(answers <= alpha)) for alpha in ALPHAS)
    holds = all(_is_within(rate, cell.allowed * alpha, len(answers)) for rate, alpha in zip(rates, ALPHAS, strict=True))
    answers_enough = cell.tests_refusal or refusals <= MOST_REFUSED * replicates
    return Level(replicates, rates, refusals, holds and answers_enough)


def check(cell, replicates=2000):
    """A cell over alpha + 3 standard errors is run once more on ten times as many fresh nulls, and judged on those."""
    level = measure(cell, replicates)
    refuses_too_often = not cell.tests_refusal and level.refusals > MOST_REFUSED * replicates
    return level if level.passed or refuses_too_often else measure(cell, 10 * replicates)


@dataclass(frozen=True)
class ClaimsCell:
    """Data on which a method makes many claims, only some of them about true nulls.

    `errors(seed)` gives, for each kind of error, its share in one run at each of ALPHAS: the false discovery
    proportion, say. A kind whose name ends in "missed" is the share of intervals that miss, which must be 2% to 7% at
    the first of ALPHAS. `cost` divides the number of runs, for a cell whose runs are slow.
    """

    name: str
    errors: Callable
    cost: int = 1

    def __str__(self):
        return self.name


def measure_claims(cell, replicates):
    first = zlib.crc32(f"{cell.name}/{replicates}".encode())
    runs = [cell.errors(first + run) for run in range(replicates)]
    found = {}
    for kind in runs[0]:
        shares = np.array([run[kind] for run in runs], float)
        rates = shares.mean(axis=0)
        if kind.endswith("missed"):
            passed = 0.02 <= rates[0] <= 0.07
        else:
            # A share's own spread is below that of a coin with its mean, so this is the stricter check.
            errors = np.minimum(shares.std(axis=0), np.sqrt(np.multiply(ALPHAS, np.subtract(1, ALPHAS))))
            passed = (rates <= ALPHAS + 3 * errors / math.sqrt(replicates)).all()
        found[f"{cell.name}: {kind}"] = Level(replicates, tuple(rates.tolist()), 0, bool(passed))
    return found


def check_all(cell, replicates=2000):
    """The checked levels of a cell of either kind, by title."""
    if isinstance(cell, Cell):
        return {cell.name: check(cell, replicates)}
    replicates = max(replicates // cell.cost, 2)
    found = measure_claims(cell, replicates)
    return found if all(level.passed for level in found.values()) else measure_claims(cell, 10 * replicates)
