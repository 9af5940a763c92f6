"""Missing cells in the independence, identity and two-sample tests: skip logic, other kinds of MAR, and MCAR.

A mechanism takes a generator and (rows, spins) booleans, and returns the cells that are missing.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import rayising as ri
from benchmarks.levels import Cell

RESAMPLES = 199
ROUTES = ("resampling", "one-pass")


def scattered(rng, cells, rate=0.1):
    return rng.random(cells.shape) < rate


def whole_rows(rng, cells, rate=0.5):
    """Some rows have their first spin alone."""
    return (rng.random((len(cells), 1)) < rate) & (np.arange(cells.shape[1]) > 0)


def skip_logic(rng, cells):
    """The other items are asked only if item 0 or item 1 is yes."""
    return ~cells[:, :2].any(axis=1, keepdims=True) & (np.arange(cells.shape[1]) > 1)


def nested_skips(rng, cells):
    """Item 0 opens items 1 to 5, of which item 1 opens 2 and 3. Cells of the items after those go missing at random."""
    missing = scattered(rng, cells) & (np.arange(cells.shape[1]) > 5)
    missing[~cells[:, 0], 1:6] = True
    missing[~cells[:, 1], 2:4] = True
    return missing


def dropout(rng, cells):
    """After each item a row may end, and after a yes it is four times as likely to."""
    ends = rng.random(cells.shape) < np.where(cells, 0.2, 0.05)
    return np.cumsum(ends, axis=1) - ends > 0


def screening(rng, cells):
    """The second half is asked of those with two yeses in the first half, and of a tenth of the others."""
    half = cells.shape[1] // 2
    asked = (cells[:, :half].sum(axis=1) >= 2) | (rng.random(len(cells)) < 0.1)
    return ~asked[:, None] & (np.arange(cells.shape[1]) >= half)


def extremes(rng, cells):
    """The second half is measured where nearly all of the first half agree."""
    half = cells.shape[1] // 2
    measured = abs(cells[:, :half].mean(axis=1) - 0.5) > 0.3
    return ~measured[:, None] & (np.arange(cells.shape[1]) >= half)


def likelier_after_no(rng, cells):
    """The other cells go missing at 50% where item 0 is no, and at 10% where it is yes."""
    return (rng.random(cells.shape) < np.where(cells[:, :1], 0.1, 0.5)) & (np.arange(cells.shape[1]) > 0)


def pilot(rng, cells, n_rows):
    """Four spins in five are seen on the first few rows only."""
    return (np.arange(len(cells))[:, None] >= n_rows) & (np.arange(cells.shape[1]) % 5 > 0)


def table(n_samples, *, seed, model, mechanism, rows="independent"):
    cells = ri.sample(model, n_samples, seed=seed).to_numpy() > 0
    missing = mechanism(np.random.default_rng(seed), cells)
    return ri.Samples.from_numpy(np.where(missing, np.nan, cells), rows=rows)


def groups(n_samples, *, seed, model, mechanisms, share=0.5, rows="independent", second_model=None):
    seeds = np.random.default_rng(seed).integers(2**62, size=2).tolist()
    ours = round(share * n_samples)
    return (
        table(ours, seed=seeds[0], model=model, mechanism=mechanisms[0], rows=rows),
        table(n_samples - ours, seed=seeds[1], model=second_model or model, mechanism=mechanisms[1], rows=rows),
    )


def sites(n_samples, *, seed, n_sites, rates=(0.3, 0.02)):
    """Sites with laws of their own. The first group misses more cells in the even sites, the second in the odd."""
    rng = np.random.default_rng(seed)
    site = rng.integers(n_sites, size=n_samples)
    ours = rng.random(n_samples) < 0.3 + 0.3 * (site % 3 == 0)
    cells = rng.random((n_samples, 8)) < 0.15 + 0.4 * (site % 2)[:, None] + 0.3 * rng.random((n_samples, 1))
    cells = np.where(rng.random(cells.shape) < np.where(ours == site % 2, *rates)[:, None], np.nan, cells)
    return tuple(ri.Samples.from_numpy(cells[own], rows="independent", strata=site[own]) for own in (ours, ~ours))


def two_sample_test(pair, **options):
    return ri.two_sample_test(*pair, **options)


def claim_of_dependence(pair, **options):
    """The two-sample test, with the p-value of its claim that the couplings differ."""
    result = two_sample_test(pair, **options)
    return replace(result, pvalue=result.dependence_pvalue or 1.0)


def cells_of(test, name, null, n_samples, routes=ROUTES, undeclared=False, **options):
    """A cell for each route and, if asked, one for the default on rows whose order is not declared."""
    label = test.__name__.removesuffix("_test").replace("_", "-")
    options["resamples"] = RESAMPLES
    cells = [Cell(f"{label} {route}: {name}", test, null, n_samples, {"method": route, **options}) for route in routes]
    if undeclared:
        cells.append(Cell(f"{label} undeclared: {name}", test, partial(null, rows=None), n_samples, options))
    return cells


def independence(name, model, mechanism, n_samples, **options):
    return cells_of(ri.independence_test, name, partial(table, model=model, mechanism=mechanism), n_samples, **options)


def identity(name, truth, mechanism, n_samples, **options):
    options.setdefault("model", truth)
    return cells_of(ri.identity_test, name, partial(table, model=truth, mechanism=mechanism), n_samples, **options)


def two_sample(name, model, mechanisms, n_samples, share=0.5, **options):
    null = partial(groups, model=model, mechanisms=mechanisms, share=share)
    return cells_of(two_sample_test, name, null, n_samples, **options)


def fields_differ(name, model, change, mechanisms, n_samples):
    second = ri.IsingModel(model.couplings, model.fields + change)
    null = partial(groups, model=model, second_model=second, mechanisms=mechanisms)
    return cells_of(claim_of_dependence, name, null, n_samples, routes=("one-pass",))


COINS = ri.models.empty(8)
RARE_GATES = ri.models.empty(12, np.repeat([-1.5, -0.5], 6))
ITEMS = ri.IsingModel(0.15 * (1 - np.eye(8)), np.linspace(-0.3, 0.1, 8))
RARE = ri.models.chain(8, 0.2, field=-1.5)
COLD = ri.models.grid((6, 6), 0.8, periodic=True)
GLASS = ri.models.grid((6, 6), np.random.default_rng(0).choice([-1.0, 1.0], 72), periodic=True)
NONE = partial(scattered, rate=0.0)
HALF = partial(scattered, rate=0.5)

CELLS = [
    *independence("skip logic", COINS, skip_logic, 400, undeclared=True),
    *independence("nested skips", COINS, nested_skips, 400),
    *independence("dropout", COINS, dropout, 400, undeclared=True),
    *independence("extremes", ri.models.empty(12), extremes, 600),
    *independence("screening by rare items", RARE_GATES, screening, 1500),
    *(
        cell
        for n_rows in (4, 10)
        for cell in independence(
            f"spins seen on {n_rows} rows", ri.models.empty(100), partial(pilot, n_rows=n_rows), 256, routes=ROUTES[1:]
        )
    ),
    *identity("skip logic", ITEMS, skip_logic, 200, routes=(*ROUTES, "localization"), undeclared=True),
    *identity("dropout", ITEMS, dropout, 200, routes=ROUTES[1:], undeclared=True),
    *identity("cold torus, skip logic", COLD, skip_logic, 64, routes=ROUTES[1:]),
    *identity("cold glass, skip logic", GLASS, skip_logic, 64, routes=ROUTES[1:]),
    *identity("fitted temperature, dropout", ITEMS, dropout, 200, model=ITEMS.scaled(3), fit_temperature=True),
    *two_sample("skip logic in both", ITEMS, (skip_logic, skip_logic), 600, undeclared=True),
    *two_sample("skip logic in one", ITEMS, (skip_logic, NONE), 600, undeclared=True),
    *two_sample("nested skips in one", ITEMS, (nested_skips, scattered), 600),
    *two_sample("MAR on one item in one", ITEMS, (likelier_after_no, scattered), 600),
    *two_sample("dropout in both", ITEMS, (dropout, dropout), 600),
    *two_sample("dropout in one", ITEMS, (dropout, NONE), 600),
    *two_sample("screening in one", ITEMS, (screening, NONE), 600),
    *two_sample("50% v 10% missing", ITEMS, (HALF, scattered), 600, undeclared=True),
    *two_sample("whole rows v cells, 1 to 9", ITEMS, (whole_rows, HALF), 1000, share=0.1),
    *two_sample("rare spins, 1 to 19", RARE, (NONE, HALF), 1000, share=0.05),
    *(
        cell
        for n_sites in (4, 100)
        for cell in cells_of(two_sample_test, f"{n_sites} sites", partial(sites, n_sites=n_sites), 600)
    ),
    *fields_differ(
        "one field, 30% missing", COLD.scaled(0.4), 0.8 * np.eye(36)[0], (partial(scattered, rate=0.3),) * 2, 4000
    ),
    *fields_differ("all fields, 30% missing", ITEMS, -0.3, (partial(scattered, rate=0.3),) * 2, 4000),
    *fields_differ("all fields, skip logic", ITEMS, -0.3, (skip_logic, skip_logic), 4000),
]
