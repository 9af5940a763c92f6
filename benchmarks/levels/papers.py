"""The methods of Daskalakis, Dikkala and Kamath, on the nulls of the default tests and on their own."""

from functools import partial

import numpy as np

import rayising as ri
from benchmarks.levels import Cell
from benchmarks.levels.identity import MODELS, sorted_rows
from benchmarks.levels.independence import SHAPES, columns, stratified
from rayising.theory.alternatives import ZERO_FIELD_METHODS


def fair(n, **options):
    return partial(columns, np.full(n, 0.5), **options)


def with_missing(model, k, *, seed):
    spins = ri.sample(model, k, seed=seed).to_numpy()
    rng = np.random.default_rng(seed)
    return ri.Samples.from_numpy(np.where(rng.random(spins.shape) < 0.03, np.nan, spins), strata=np.arange(k) % 3)


ANY_FIELD = SHAPES | {
    "stream 8 x 5000": (partial(ri.stream, ri.models.empty(8, np.linspace(-2, 1, 8))), 5000),
    "3 strata": (partial(stratified, 6, 3), 120),
    "20 strata, 20% missing": (partial(stratified, 4, 20, missing=0.2), 120),
}
ZERO_FIELD = {
    "balanced 20 x 1100": (fair(20), 1100),
    "n >> k 100 x 12": (fair(100), 12),
    "k >> n 4 x 20000": (fair(4), 20000),
    "n = 2 x 60": (fair(2), 60),
    "sorted rows 5 x 1100": (fair(5, sort=True, rows=None), 1100),
    "5% missing 10 x 300": (fair(10, missing=0.05), 300),
    "stream 8 x 5000": (partial(ri.stream, ri.models.empty(8)), 5000),
}
# These break the assumption of zero field, some too slightly to be refused. No verdict may be wrong.
FIELDS = {
    "1% columns 30 x 20": (partial(columns, np.full(30, 0.01)), 20),
    "singletons 60 x 40": SHAPES["singletons 60 x 40"],
    "faint fields 30 x 1100": (partial(columns, np.full(30, 0.54)), 1100),
}

rng = np.random.default_rng(0)
dense = ri.models.sherrington_kirkpatrick(32, 0.1, field=np.linspace(-1, 1, 32), seed=0)
tree = ri.models.random_tree(16, rng.normal(0, 0.6, 15), seed=0)
warm = ri.models.grid((3, 3), 0.03)
FOLLOWED = {name: (model, model, k) for name, (model, k) in MODELS.items()} | {
    "estimated moments 32 x 100": (dense, dense, 100),
    "sorted rows 9 x 400": (warm, partial(sorted_rows, warm), 400),
    "missing cells and strata 9 x 200": (warm, partial(with_missing, warm), 200),
    "stream 9 x 5000": (warm, partial(ri.stream, warm), 5000),
}
frozen, long, short = ri.models.chain(12, 2.8), ri.models.chain(100, 0.5), ri.models.chain(3, [0.3, -1.0])
FORESTS = {
    "mixed signs 16 x 200": (tree, tree, 200),
    "cold chain 12 x 300": (frozen, frozen, 300),
    "n >> k 100 x 12": (long, long, 12),
    "k >> n 3 x 20000": (short, partial(ri.stream, short), 20000),
    "n = 2 x 60": (ri.models.chain(2, 0.4), ri.models.chain(2, 0.4), 60),
    "sorted rows 16 x 200": (tree, partial(sorted_rows, tree), 200),
}


def independence(method, shapes, tests_refusal=False, **options):
    label = f"independence {method}{', zero field' * bool(options)}"
    options["method"] = method
    return [
        Cell(f"{label}: {name}", ri.independence_test, null, k, options, tests_refusal)
        for name, (null, k) in shapes.items()
    ]


def identity(method, cases, **options):
    label = f"identity {method}{', zero field' * bool(options)}"
    return [
        Cell(f"{label}: {name}", ri.identity_test, null, k, options | {"model": model, "method": method})
        for name, (model, null, k) in cases.items()
    ]


CELLS = [
    *independence("localization", ANY_FIELD),
    *independence("learn-then-test", ANY_FIELD),
    *independence("learn-then-test", ZERO_FIELD, max_field=0),
    *independence("learn-then-test", FIELDS, True, max_field=0),
    *(cell for method in ZERO_FIELD_METHODS for cell in independence(method, ZERO_FIELD)),
    *(cell for method in ZERO_FIELD_METHODS for cell in independence(method, FIELDS, True)),
    *identity("localization", FOLLOWED),
    *identity("learn-then-test", FOLLOWED),
    *identity("learn-then-test", {name: FOLLOWED[name] for name in FOLLOWED if " 9 x " in name}, max_field=0),
    *identity("forest", FORESTS),
]
