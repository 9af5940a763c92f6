"""What the two-sample test's one pass costs in samples, beside permuting the rows.

python -m benchmarks.two_sample_power

The first group follows each model on 100 spins, and the second is independent. Sizes are the first group's, for 80%
power at level 0.05, to about 10%.
"""

from functools import partial

import numpy as np

import rayising as ri
from benchmarks.harness import Targets

M, SPINS = ri.models, 100
FREE, RARE = M.empty(SPINS), M.empty(SPINS, -1.3)
CASES = {
    "one edge, 0.25": (ri.IsingModel.from_edges(SPINS, [3], [70], 0.25), FREE, 1),
    "one field, 0.2": (M.empty(SPINS, 0.2 * (np.arange(SPINS) == 7)), FREE, 1),
    "all pairs, normal of 0.015": (M.sherrington_kirkpatrick(SPINS, 0.15, seed=0), FREE, 1),
    "all pairs, +0.002": (M.curie_weiss(SPINS, 0.002), FREE, 1),
    "all fields, +-0.04": (M.empty(SPINS, 0.04 * (-1) ** np.arange(SPINS)), FREE, 1),
    "all pairs, normal, against 10 times the rows": (M.sherrington_kirkpatrick(SPINS, 0.15, seed=0), FREE, 10),
    "rare columns, matching of 0.1": (M.matching(SPINS, 0.1, -1.21), RARE, 1),
}


def groups(first, second, ratio, n_samples, *, seed):
    return ri.sample(first, n_samples, seed=seed), ri.sample(second, ratio * n_samples, seed=seed ^ 1)


def compare(pair, **options):
    return ri.two_sample_test(*pair, resamples=399, **options)


def needed(case, method):
    table = ri.required_samples(compare, partial(groups, *case), start=512, replicates=200, seed=0, method=method)
    return table.filter(table["found"])["n_samples"][0].as_py()


if __name__ == "__main__":
    targets = Targets()
    for name, case in CASES.items():
        one_pass, permuted = (needed(case, method) for method in ("one-pass", "resampling"))
        targets.at_most(name, one_pass / permuted, 1.5, f"{one_pass:,} in one pass, {permuted:,} by resampling")
    targets.finish()
