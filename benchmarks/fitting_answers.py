"""The default fit and the goodness-of-fit test on real data: whether fresh draws match, and how long they take.

Run as `python -m benchmarks.fitting_answers [speed] [draws] [held-out] [all-cells] [power]`, on one core.
`speed` takes under two minutes, and `all-cells` a few.
"""

import argparse
import time

import numpy as np
import pandas as pd
import scipy.io

import rayising as ri
from benchmarks.harness import Targets, data_folder, watching_memory
from benchmarks.levels.goodness_of_fit import curie_weiss
from rayising.sampling.impute import ClampedGlauber

REPEATS = 42
"""The repeats of the film that make 40,026 bins."""


def retina(n_cells, repeats=slice(REPEATS)):
    bins = scipy.io.loadmat(data_folder() / "spikes" / "retina.mat")["bint"][repeats, :n_cells]
    return bins.transpose(0, 2, 1).reshape(-1, n_cells)


def survey(name):
    table = pd.read_csv(data_folder() / "surveys" / f"{name}.csv")
    return table.drop(columns=["group", "pid", "time"], errors="ignore").to_numpy(float)


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def speed(targets):
    ri.fit(curie_weiss(300, seed=0, n_spins=30))  # These load the kernels.
    ri.fit_test(survey("cope"))
    for n_cells in (40, 100):
        found, seconds = timed(ri.fit, retina(n_cells))
        targets.holds(f"fit and check of {n_cells} cells x 40,026 bins", found.failure is None, f"{seconds:.1f} s")
    names = [path.stem for path in (data_folder() / "surveys").glob("*.csv")]
    seconds, slowest = max((timed(ri.fit_test, survey(name), seed=0)[1], name) for name in names)
    targets.at_most("seconds for the slowest survey's fit test", seconds, 15, slowest)
    seconds = timed(ri.fit_test, retina(40, slice(None)), seed=0)[1]
    targets.at_most("seconds for the fit test of 40 cells x 283,041 bins", seconds, 60)


def compare(targets, name, cells, model, n_starts):
    """Rows of `ri.sample`, each followed by a Glauber chain, against the observed cells. Their noise is left in."""
    starts = ri.sample(model, n_starts, seed=1).bits
    n_draws = max(16, 20 * len(cells) // n_starts)
    bits = ClampedGlauber.of(model).run(starts, 1, 0, spacing=32, n_draws=n_draws).reshape(model.n_spins, -1)
    drawn = ri.Samples(bits, 64 * bits.shape[1]).to_numpy() > 0
    both = sum(part.T.astype("f4") @ part.astype("f4") for part in np.array_split(drawn, 64)) / len(drawn)
    ones = (cells == 1).astype(float)
    seen = np.isfinite(cells).astype(float)
    n_rows = seen.T @ seen
    wanted = ones.T @ ones / n_rows
    z = (both - wanted) / np.sqrt(np.maximum(wanted, 1 / n_rows) * (1 - wanted) / n_rows)
    targets.at_most(f"{name}, rates", np.sqrt(np.mean(z.diagonal() ** 2)), 1.2)
    targets.at_most(f"{name}, pairs", np.sqrt(np.mean(z[np.triu_indices(len(z), 1)] ** 2)), 1.2)
    variance = (wanted - np.outer(wanted.diagonal(), wanted.diagonal())).sum()
    targets.at_most(f"{name}, % off in the variance of the sum", 100 * abs(drawn.sum(axis=1).var() / variance - 1), 10)


def draws(targets):
    tables = {"retina, 40 cells": retina(40), "bfi": survey("bfi"), "mcmi": survey("mcmi")}
    for n_spins, n_rows in ((21, 500), (40, 500), (40, 2000)):
        tables[f"ferromagnet, {n_spins} x {n_rows:,}"] = curie_weiss(n_rows, seed=0, n_spins=n_spins)
    for name, cells in tables.items():
        compare(targets, name, cells, ri.fit(cells).model, 2048)


def all_cells(targets):
    cells = retina(160)
    with watching_memory() as peak:
        found, seconds = timed(ri.fit, cells)
    print(found.to_text(top=0))
    targets.at_most("GB for 160 cells", peak[0] / 1e9, 2)
    targets.at_most("minutes for 160 cells", seconds / 60, 5)
    compare(targets, "retina, 160 cells", cells, found.model, 256)


def held_out(targets):
    training, others = retina(40), retina(40, slice(REPEATS, 2 * REPEATS))
    methods = ("auto", "l1", "pseudo-likelihood")
    found = {method: ri.log_likelihood(ri.fit(training, method=method).model, others) for method in methods}
    figures = ", ".join(f"{method} {value:.3f} +- {value.error:.3f}" for method, value in found.items())
    targets.holds("held-out likelihood of 40 cells", max(found, key=found.get) == "auto", figures)


def power(targets, runs=200):
    def one_triplet(rng):
        spins = rng.choice([-1, 1], (500, 20))
        spins[:, 0] = np.where(rng.logistic(size=500) < 0.5 * spins[:, 1] * spins[:, 2], 1, -1)
        return spins

    def common_input(rng):
        return 0.55 * rng.normal(size=(3000, 1)) + 0.835 * rng.normal(size=(3000, 20)) > 1.2

    for name, draw, least, count in (("one triplet", one_triplet, 80, runs), ("common input", common_input, 95, 60)):
        rejected = [ri.fit_test(draw(np.random.default_rng(seed)), seed=seed).reject for seed in range(count)]
        targets.at_least(f"% of {count} runs that find {name} at 20 spins", 100 * np.mean(rejected), least)


if __name__ == "__main__":
    parts = {"speed": speed, "draws": draws, "held-out": held_out, "all-cells": all_cells, "power": power}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed"], help=", ".join(parts))
    targets = Targets()
    with ri.threads(1):
        for part in parser.parse_args().parts:
            parts[part](targets)
    targets.finish()
