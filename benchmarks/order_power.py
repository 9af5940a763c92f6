"""What it costs to leave the order of independent rows undeclared: at most 15% more samples for 80% power.

python -m benchmarks.order_power [--replicates N]

The same data sets are tested declared and undeclared, at two sizes near that power. Power is interpolated between
them on the probit scale, against the square root of the rows.
"""

import argparse

import numpy as np
from scipy.special import ndtri

import rayising as ri
from benchmarks.harness import Targets

M = ri.models
QUICK = {"resamples": 199}
CHAIN = M.chain(20, 0.3)


def independence(x, y, seed):
    return ri.independence_test(x, seed=seed, **QUICK)


def identity(x, y, seed):
    return ri.identity_test(x, CHAIN, seed=seed, **QUICK)


def two_sample(x, y, seed):
    return ri.two_sample_test(x, y, seed=seed, **QUICK)


CASES = {
    "independence, matching of 0.08 on 100 spins": (independence, M.matching(100, 0.08), (700, 1000)),
    "independence, all pairs 0.002 on 100 spins": (independence, M.curie_weiss(100, 0.002), (350, 550)),
    "identity, couplings 15% stronger": (identity, CHAIN.scaled(1.15), (300, 500)),
    "two-sample, fields of 0.03": (two_sample, M.chain(20, 0.3, 0.03), (700, 1050)),
    "two-sample, couplings 20% stronger": (two_sample, CHAIN.scaled(1.2), (1700, 2400)),
    "connectivity, a chain of 20": (lambda x, y, seed: ri.connectivity_test(x, seed=seed), CHAIN, (330, 420)),
    "cycle, a ring of 6": (lambda x, y, seed: ri.cycle_test(x, seed=seed), M.chain(6, 0.3, periodic=True), (260, 360)),
}


def rows_needed(test, truth, sizes, replicates):
    """For declared and for undeclared rows."""
    rejections = np.zeros((2, len(sizes)))
    for at, k in enumerate(sizes):
        for seed in range(replicates):
            groups = ri.sample(truth, k, seed=2 * seed), ri.sample(CHAIN, k, seed=2 * seed + 1)
            for row, rows in enumerate(("independent", "unknown")):
                rejections[row, at] += test(*(group.replace(rows=rows) for group in groups), seed).reject
    probits = ndtri(np.clip(rejections / replicates, 0.005, 0.995))
    return [np.polyval(np.polyfit(own, np.sqrt(sizes), 1), ndtri(0.8)) ** 2 for own in probits]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--replicates", type=int, default=300)
    replicates = parser.parse_args().replicates
    targets = Targets()
    with ri.threads(1):
        for name, case in CASES.items():
            declared, undeclared = rows_needed(*case, replicates)
            targets.at_most(name, undeclared / declared, 1.15, f"{declared:,.0f} and {undeclared:,.0f} rows")
    targets.finish()
