"""True nulls for the two-sample test, and for its two claims about what differs."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import rayising as ri
from benchmarks.levels import Cell


@cache
def law(n_spins, coupling, field, spread=0.0, shift=0.0):
    """The states and their chances. Every 0/1 weight is 4 * (coupling + spread * normal), and `field` is half the log
    odds of a lone 1. `shift` moves the fields by that much, two spins up for one down."""
    rng = np.random.default_rng(n_spins)
    weights = 4 * np.triu(coupling + spread * rng.standard_normal((n_spins, n_spins)), 1)
    fields = field + 0.3 * rng.standard_normal(n_spins) + shift * np.where(np.arange(n_spins) % 3, 1, -1)
    states = np.arange(2**n_spins)[:, None] >> np.arange(n_spins) & 1
    probabilities = np.exp(((states @ weights) * states).sum(axis=1) + 2 * states @ fields)
    return states, probabilities / probabilities.sum()


def draw(rng, n_samples, model, shift=0.0):
    states, probabilities = law(*model, shift=shift)
    return states[rng.choice(len(states), n_samples, p=probabilities)].astype(float)


def rows(n_samples, *, seed, model, gaps=0.0, sort=False, shift=0.0):
    rng = np.random.default_rng(seed)
    cells = draw(rng, n_samples, model, shift)
    cells[rng.random(cells.shape) < gaps] = np.nan
    return cells[np.lexsort(cells.T)] if sort else cells


def groups(n_samples, *, seed, model, share=0.5, gaps=(0.0, 0.0), sort=False, shift=0.0):
    ours = round(share * n_samples)
    return (
        rows(ours, seed=[seed, 0], model=model, gaps=gaps[0], sort=sort, shift=shift),
        rows(n_samples - ours, seed=[seed, 1], model=model, gaps=gaps[1], sort=sort),
    )


def wide_groups(n_samples, *, seed, n_spins, share, shift=0.0):
    """Independent spins, from rare to common. `shift` raises the first group's log odds."""
    rng, ours = np.random.default_rng(seed), round(share * n_samples)
    odds = np.geomspace(0.01, 1, n_spins) * np.exp(shift * (np.arange(n_samples) < ours))[:, None]
    return np.split(rng.random(odds.shape) < odds / (1 + odds), [ours])


def sites(n_samples, *, seed, model, n_sites, shift=0.0):
    """Sites that differ, and hold the groups in different shares. The first group never saw the first site."""
    rng = np.random.default_rng(seed)
    site = rng.integers(n_sites, size=n_samples)
    ours = rng.random(n_samples) < 0.8 * site / (n_sites - 1)
    cells = np.empty((n_samples, model[0]))
    for kind in range(3):
        for side in (0, 1):
            at = (3 * site // n_sites == kind) & (ours == side)
            cells[at] = draw(rng, at.sum(), model, 0.4 * (kind - 1) + side * shift * (-1) ** kind)
    return [ri.as_samples(cells[at], strata=site[at]) for at in (ours, ~ours)]


def crossed(n_samples, *, seed):
    """Equal means. In the small group the spins are copies of each other, and in the large one independent."""
    rng, ours = np.random.default_rng(seed), n_samples // 8
    return np.repeat(rng.random((ours, 1)) < 0.3, 6, axis=1), rng.random((n_samples - ours, 6)) < 0.3


def declared(data):
    """Rows that are said to be independent skip the check of their order, which costs more than the test."""
    return (data if isinstance(data, ri.Samples) else ri.Samples.from_numpy(data)).replace(rows="independent")


def undeclared(pair, **options):
    return ri.two_sample_test(*pair, **options)


def two_sample(pair, **options):
    return ri.two_sample_test(*map(declared, pair), **options)


def claim(kind, pair, **options):
    """The p-value of the claim that the `kind` differ, which needs the overall rejection too."""
    result = two_sample(pair, resamples=199, **options)
    return replace(result, pvalue=max(result.pvalue, result.details[f"{kind}_pvalue"] or 1.0))


dependence, means = partial(claim, "dependence"), partial(claim, "means")

MIXED, STRONG, RARE = (8, 0.0, 0.0, 0.15), (8, 0.25, -1.75), (8, 0.15, -2.0)

_ONE_PASS = {
    "8 spins, 1,000 v 1,000": (two_sample, partial(groups, model=MIXED), 2000),
    "2 spins, 500 v 500": (two_sample, partial(groups, model=(2, 0.3, -0.5)), 1000),
    "strong couplings, 15 v 285": (two_sample, partial(groups, model=STRONG, share=0.05), 300),
    "rare items, 40 v 360": (two_sample, partial(groups, model=RARE, share=0.1), 400),
    "600 spins, some rare, 10 v 40": (two_sample, partial(wide_groups, n_spins=600, share=0.2), 50),
    "sorted rows": (undeclared, partial(groups, model=MIXED, share=0.3, sort=True), 1000),
}

CELLS = [
    *(Cell(f"two-sample in one pass: {name}", *case, {"method": "one-pass"}) for name, case in _ONE_PASS.items()),
    Cell("two-sample: 8 spins, 100 v 100", undeclared, partial(groups, model=MIXED), 200),
    Cell("two-sample: strong couplings, 15 v 285", two_sample, partial(groups, model=STRONG, share=0.05), 300),
    Cell("two-sample: rare items, 40 v 360", two_sample, partial(groups, model=RARE, share=0.1), 400),
    Cell("two-sample: 60 spins, some rare, 10 v 40", two_sample, partial(wide_groups, n_spins=60, share=0.2), 50),
    Cell("two-sample: 6 confounded strata", two_sample, partial(sites, model=MIXED, n_sites=6), 300),
    Cell("two-sample: 60 tiny strata", two_sample, partial(sites, model=MIXED, n_sites=60), 200),
    Cell("two-sample: 15% v 1% missing", two_sample, partial(groups, model=STRONG, gaps=(0.15, 0.01)), 300),
    Cell("two-sample: sorted rows", undeclared, partial(groups, model=MIXED, share=0.3, sort=True), 200),
    Cell("claim of dependence: fields differ", dependence, partial(groups, model=STRONG, shift=0.4), 2000),
    Cell("claim of dependence: far apart, 30 v 270", dependence, partial(groups, model=MIXED, shift=1, share=0.1), 300),
    Cell("claim of dependence: rare items", dependence, partial(groups, model=RARE, shift=0.8, share=0.25), 600),
    Cell("claim of dependence: 30 spins", dependence, partial(wide_groups, n_spins=30, share=0.5, shift=1.0), 180),
    Cell("claim of dependence: strata", dependence, partial(sites, model=STRONG, n_sites=3, shift=0.5), 900),
    Cell("claim of means: couplings differ, 40 v 280", means, crossed, 320),
]
