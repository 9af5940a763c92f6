"""The five main tests on rows that depend on each other, declared and undeclared."""

from functools import partial

import numpy as np
from scipy.sparse import block_diag

import rayising as ri
from benchmarks.levels import Cell
from benchmarks.levels._series import KINDS, chain_model, chains, cluster_flips, on_two_tables, table, two_tables

ROWS = 1000
QUICK = {"resamples": 199}
TORUS = ri.models.grid((4, 4), 0.44, periodic=True)
PATH = ri.models.chain(6, 1.0)
TWO_PATHS = ri.IsingModel(block_diag([PATH.couplings] * 2))


def cells(kind, model, *, alone, together, apart, tree):
    """Each argument draws rows: of independent spins, of `model`, of two separate parts, and of a tree."""
    for declared in (False, True):
        name = f"{'declared' if declared else 'undeclared'}: {kind}"
        if alone:
            yield Cell(f"independence, {name}", ri.independence_test, partial(table, alone, declared), ROWS, QUICK)
        one_table = partial(table, together, declared)
        yield Cell(f"identity, {name}", ri.identity_test, one_table, ROWS, QUICK | {"model": model})
        yield Cell(f"two-sample, {name}", on_two_tables, partial(two_tables, one_table), ROWS, QUICK)
        yield Cell(f"connectivity, {name}", ri.connectivity_test, partial(table, apart, declared), ROWS)
        yield Cell(f"cycle, {name}", ri.cycle_test, partial(table, tree, declared), ROWS)


def cells_of_kind(kind):
    series, rate = KINDS[kind]
    of_lengths = partial(partial, chains, series, rate)
    path = of_lengths([6])
    return cells(
        kind, chain_model(rate, 6), alone=of_lengths([1] * 8), together=path, apart=of_lengths([2, 2]), tree=path
    )


def four_batches(rng, k):
    """Twenty spins, whose rates move by about their own sampling error from each quarter of the rows to the next."""
    return rng.random((k, 20)) < 0.5 + np.repeat(0.03 * rng.standard_normal((4, 20)), k // 4, axis=0), None


CELLS = [
    *(cell for kind in KINDS for cell in cells_of_kind(kind)),
    *cells(
        "cluster flips",
        TORUS,
        alone=None,
        together=partial(cluster_flips, TORUS),
        apart=partial(cluster_flips, TWO_PATHS),
        tree=partial(cluster_flips, PATH),
    ),
    *(
        Cell(
            f"two-sample, {'declared' if declared else 'undeclared'}: four batches a group",
            on_two_tables,
            partial(two_tables, partial(table, four_batches, declared)),
            ROWS,
            QUICK,
            allowed=2,
        )
        for declared in (False, True)
    ),
]
