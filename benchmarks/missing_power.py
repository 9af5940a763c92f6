"""What 10% of missing cells cost the identity and two-sample tests at 100 spins.

python -m benchmarks.missing_power [--only TEXT] [--replicates N]

Each case has a number of rows at which complete data give middling power. With cells missing at random, 1.5 times as
many rows must give as much. Both powers are printed, with the standard error of their difference.
"""

import argparse
import math
from functools import partial

import numpy as np

import rayising as ri
from benchmarks.harness import Targets
from benchmarks.levels.missing import groups, scattered, table, two_sample_test

SPINS = 100
MORE_ROWS = 1.5
CHAIN = ri.models.chain(SPINS, 0.3)
ONE_EDGE = ri.IsingModel(CHAIN.couplings + ri.IsingModel.from_edges(SPINS, [3], [70], 0.25).couplings)
ONE_FIELD = ri.IsingModel(CHAIN.couplings, 0.2 * (np.arange(SPINS) == 7))
ALL_PAIRS = ri.IsingModel(CHAIN.couplings + ri.models.sherrington_kirkpatrick(SPINS, 0.15, seed=0).couplings)


def identity(truth, rates):
    null = partial(table, model=truth, mechanism=partial(scattered, rate=rates[0]))
    return partial(ri.identity_test, model=CHAIN), null


def two_sample(truth, rates):
    mechanisms = [partial(scattered, rate=rate) for rate in rates]
    return two_sample_test, partial(groups, model=truth, second_model=CHAIN, mechanisms=mechanisms)


CASES = {
    "identity: one edge": (identity, ONE_EDGE, 480, (0.1,)),
    "identity: one field": (identity, ONE_FIELD, 480, (0.1,)),
    "identity: all pairs": (identity, ALL_PAIRS, 200, (0.1,)),
    "identity: colder": (identity, CHAIN.scaled(1.07), 150, (0.1,)),
    "two-sample: one edge": (two_sample, ONE_EDGE, 1700, (0.1, 0.1)),
    "two-sample: one field": (two_sample, ONE_FIELD, 1700, (0.1, 0.1)),
    "two-sample: all pairs": (two_sample, ALL_PAIRS, 800, (0.1, 0.1)),
    "two-sample: all pairs, 15% v 5% missing": (two_sample, ALL_PAIRS, 800, (0.15, 0.05)),
}


def power(test, truth, n_samples, replicates):
    found = ri.power(test, truth, n_samples=int(n_samples), replicates=replicates, seed=0, resamples=99)
    return float(np.mean(np.array(found["pvalues"][0].as_py()) <= 0.05))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--replicates", type=int, default=400)
    settings = parser.parse_args()
    targets = Targets()
    for name, (make, truth, n_samples, rates) in CASES.items():
        if settings.only in name:
            complete = power(*make(truth, (0.0, 0.0)), n_samples, settings.replicates)
            incomplete = power(*make(truth, rates), MORE_ROWS * n_samples, settings.replicates)
            error = math.sqrt((complete * (1 - complete) + incomplete * (1 - incomplete)) / settings.replicates)
            targets.at_least(
                name, incomplete, round(complete, 2), f"+- {error:.2f}, against {n_samples:,} complete rows"
            )
    targets.finish()
