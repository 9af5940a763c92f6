"""Subjects that are few, unequal, scattered or shared between groups; and memory with strata or missing cells."""

import os
from functools import cache, partial

import numpy as np
import scipy.io
from scipy.special import ndtri

import rayising as ri
from benchmarks.harness import data_folder
from benchmarks.levels import Cell
from benchmarks.levels._series import Series, autoregressive, chain_model, chains, on_two_tables, two_tables

QUICK = {"resamples": 199}
RATE = 0.3
MODEL = chain_model(RATE, 4)


def scattered(n_subjects, skew, shared, rng, k, n):
    """Subjects in any order, of very unequal sizes if `skew` is large, whose rows have this share of their variance."""
    sizes = rng.lognormal(0, skew, n_subjects)
    subjects = rng.choice(n_subjects, k, p=sizes / sizes.sum())
    own = rng.standard_normal((n_subjects, n))[subjects]
    return Series(np.sqrt(shared) * own + np.sqrt(1 - shared) * rng.standard_normal((k, n)), subjects)


def of_subjects(series, lengths, k, *, seed):
    spins, subjects = chains(series, RATE, lengths, np.random.default_rng(seed), k)
    return ri.Samples.from_numpy(spins, subjects=subjects + seed % 2**32 * k)


def paired(series, k, *, seed):
    """Each subject's rows fall into the two groups at random, so some subjects are in one group only."""
    rows = of_subjects(series, [4], k, seed=seed)
    return [rows.take(half) for half in np.array_split(np.arange(k), 2)]


def before_and_after(rate, k, *, seed):
    """One row of each subject in each group, of which few differ."""
    rng = np.random.default_rng(seed)
    waves = rng.standard_normal((k, 5)) + 0.3 * rng.standard_normal((2, k, 5)) > rate
    return [ri.Samples.from_numpy(wave, subjects=np.arange(k)) for wave in waves]


def series_at_sites(lengths, n_sites, missing, k, *, seed):
    """A series at each site, whose rates differ from site to site."""
    rng = np.random.default_rng(seed)
    sites = np.arange(k) * n_sites // k
    rates = np.linspace(0.2, 0.7, n_sites)
    parts = [
        chains(partial(autoregressive, 0.8), rate, lengths, rng, sum(sites == at))[0] for at, rate in enumerate(rates)
    ]
    spins = np.vstack(parts)
    return ri.Samples.from_numpy(np.where(rng.random(spins.shape) < missing, np.nan, spins), strata=sites)


@cache
def retina():
    """(repeats, bins, cells): the first 12 cells, over the first quarter of the film."""
    return scipy.io.loadmat(data_folder() / "spikes/retina.mat")["bint"][:, :12, :238].transpose(0, 2, 1) > 0


def halves_of_repeats(k, *, seed):
    chosen = np.random.default_rng(seed).permutation(len(retina()))[: k // retina().shape[1]]
    halves = (np.sort(half) for half in np.array_split(chosen, 2))
    return [
        ri.Samples.from_numpy(retina()[half].reshape(-1, 12), subjects=np.repeat(half, retina().shape[1]))
        for half in halves
    ]


DESIGNS = {
    "8 subjects": partial(scattered, 8, 0, 0.5),
    "12 subjects whose rows are all equal": partial(scattered, 12, 0, 1),
    "40 very unequal subjects": partial(scattered, 40, 1.5, 0.3),
}
CELLS = [
    *(
        cell
        for name, series in DESIGNS.items()
        for rows in [partial(partial, of_subjects, series)]
        for cell in (
            Cell(f"independence: {name}", ri.independence_test, rows([1] * 4), 400, QUICK),
            Cell(f"identity: {name}", ri.identity_test, rows([4]), 400, QUICK | {"model": MODEL}),
            Cell(f"two-sample: {name}", on_two_tables, partial(two_tables, rows([4])), 400, QUICK),
            Cell(f"two-sample, paired: {name}", on_two_tables, partial(paired, series), 400, QUICK),
            Cell(f"connectivity: {name}", ri.connectivity_test, rows([1, 1]), 400),
            Cell(f"cycle: {name}", ri.cycle_test, rows([3]), 400),
        )
    ),
    Cell("two-sample, paired: 300 before and after", on_two_tables, partial(before_and_after, 0), 300, QUICK),
    Cell("two-sample, paired: 60 before and after, rare", on_two_tables, partial(before_and_after, 1.3), 60, QUICK),
    *(
        cell
        for n_sites, missing in ((3, 0.1), (40, 0))
        for name in [f"AR(0.8) at {n_sites} sites, {missing:.0%} missing"]
        for rows in [partial(partial, series_at_sites)]
        for cell in (
            Cell(f"independence: {name}", ri.independence_test, rows([1] * 5, n_sites, missing), 800, QUICK),
            Cell(f"two-sample: {name}", on_two_tables, partial(two_tables, rows([4], n_sites, missing)), 800, QUICK),
        )
    ),
]
if "RAYISING_TEST_DATA" in os.environ:
    CELLS += [
        Cell(
            f"two-sample: halves of {count} repeats of the retina", on_two_tables, halves_of_repeats, count * 238, QUICK
        )
        for count in (20, 297)
    ]


def one_slow_column(by_subject, k, *, seed):
    """Five rare spins, of which the first is slow enough to be often stuck."""
    rng = np.random.default_rng(seed)
    cells = rng.standard_normal((k, 5))
    subjects = np.arange(k) // 50
    cells[:, 0] = rng.standard_normal(k)[subjects] if by_subject else autoregressive(0.98, rng, k, 1).cells[:, 0]
    design = {"subjects": subjects} if by_subject else {"rows": "time-series"}
    return ri.Samples.from_numpy(cells < ndtri(0.05), **design)


CELLS += [
    Cell(
        f"identity: one slow rare column, {name}",
        ri.identity_test,
        partial(one_slow_column, name == "20 subjects"),
        1000,
        QUICK | {"model": ri.models.empty(5, np.log(0.05 / 0.95) / 2)},
    )
    for name in ("20 subjects", "time series")
]
