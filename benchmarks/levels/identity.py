"""The default identity test, on both routes, with and without a fitted temperature."""

from dataclasses import replace
from functools import partial

import numpy as np

import rayising as ri
from benchmarks.levels import Cell
from rayising.inference.identity.monte_carlo import monte_carlo_test

rng = np.random.default_rng(0)
MODELS = {
    "balanced torus 16 x 200": (ri.models.grid((4, 4), 0.25, periodic=True), 200),
    "1% columns 12 x 400": (ri.models.chain(12, 0.2, field=-1.9), 400),
    "singletons 12 x 300": (ri.models.chain(12, 0.1, field=-2.7), 300),
    "strong fields 12 x 200": (ri.models.grid((3, 4), rng.normal(0, 0.5, 17), rng.normal(0, 1.5, 12)), 200),
    "cold ferromagnet 16 x 200": (ri.models.grid((4, 4), 0.8, periodic=True), 200),
    "n >> k 64 x 8": (ri.models.chain(64, 0.5, field=0.1), 8),
    "k >> n 3 x 4000": (ri.models.curie_weiss(3, 0.3, field=[0.2, -0.4, 0]), 4000),
    "n = 2 x 60": (ri.models.chain(2, 0.4, field=[0.3, 0]), 60),
}
WIDE = {"screened 300 x 64": (ri.models.chain(300, 0.4, field=np.linspace(-1.5, 0.5, 300)), 64)}
FITTED = (
    "balanced torus 16 x 200",
    "strong fields 12 x 200",
    "1% columns 12 x 400",
    "n >> k 64 x 8",
    "k >> n 3 x 4000",
)


def parallel_method(data, *, model, alpha, seed):
    """The route for models that cannot be sampled, run on one that can, so that the null is known to be true."""
    return monte_carlo_test(data, model, None, seed=seed, draws=999, refit=False)


def sorted_rows(model, k, *, seed):
    spins = ri.sample(model, k, seed=seed).to_numpy()
    return spins[np.lexsort(spins.T)]


def cell(method, name, model, k):
    return Cell(f"identity {method}: {name}", ri.identity_test, model, k, {"model": model, "method": method})


def fitted(method, name, model, k):
    options = {"model": model.scaled(3), "method": method, "fit_temperature": True}
    return Cell(f"identity {method}, fitted temperature: {name}", ri.identity_test, model, k, options)


small = MODELS["strong fields 12 x 200"][0]
CELLS = [
    *(cell("resampling", name, *case) for name, case in MODELS.items()),
    *(cell("one-pass", name, *case) for name, case in (MODELS | WIDE).items()),
    *(fitted(method, name, *MODELS[name]) for method in ("resampling", "one-pass") for name in FITTED),
    *(
        Cell(
            f"identity from a hub: {name}",
            parallel_method,
            MODELS[name][0],
            MODELS[name][1],
            {"model": MODELS[name][0]},
        )
        for name in ("strong fields 12 x 200", "cold ferromagnet 16 x 200", "1% columns 12 x 400")
    ),
    *(fitted(method, "hot chain 6 x 60", ri.models.chain(6, 0.05), 60) for method in ("resampling", "one-pass")),
    *(
        replace(usual, name=f"{usual.name}, sorted rows", null=partial(sorted_rows, small))
        for make in (cell, fitted)
        for method in ("resampling", "one-pass")
        for usual in [make(method, "strong fields 12 x 200", small, 200)]
    ),
]
