"""Sampling on one thread beside dwave-samplers in Gibbs mode, and a model of a million spins.

Run as `python -m benchmarks.sampling_speed [sweeps] [error] [million] [--smoke]` on an idle machine.
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import rayising as ri
from benchmarks.harness import Targets, best_seconds
from tests.sampling import answers

M = ri.models
ERROR = 0.02
"""The root mean square error in the means and edge moments that a sampler must reach."""


def fresh(model):
    """A copy, so that every timing pays for choosing and preparing the sampler."""
    return model.scaled(1.0)


def weighted(graph, scale, field=0.0):
    couplings = scale * np.random.default_rng(0).normal(size=graph.n_edges)
    return ri.IsingModel.from_edges(graph.n_spins, *graph.edges[:2], couplings, field)


def gibbs(model):
    """dwave-samplers as a function of (rows, sweeps), at a fixed temperature and with its model already built."""
    from dimod import BinaryQuadraticModel
    from dwave.samplers import SimulatedAnnealingSampler

    u, v, couplings = model.edges
    theirs = BinaryQuadraticModel.from_numpy_vectors(-model.fields, (u, v, -couplings), 0, "SPIN")
    settings = {"beta_schedule_type": "custom", "proposal_acceptance_criteria": "Gibbs", "seed": 0}

    def draw(k, sweeps):
        found = SimulatedAnnealingSampler().sample(theirs, num_reads=k, beta_schedule=np.ones(sweeps), **settings)
        return found.record.sample[:, np.argsort(list(found.variables))]

    return draw


def draw(model, k, **options):
    return ri.sample(fresh(model), k, seed=0, **options)


def sweeps(targets, smoke):
    torus, regular = M.grid((64, 64), 0.3, periodic=True), M.random_regular(4096, 8, 0.1, seed=0)
    cases = [
        ("64 x 64 torus, Gaussian", weighted(torus, 0.3), 1024, 20),
        ("8-regular, 4,096, Gaussian", weighted(regular, 0.2), 1024, 20),
        ("complete, 256, Gaussian", M.sherrington_kirkpatrick(256, 0.8, seed=0), 2048, 15),
        ("64 x 64 torus, equal", torus, 8192, 100),
        ("8-regular, 4,096, equal", regular, 8192, 100),
    ]
    length = 5 if smoke else 400
    for name, model, k, target in cases:
        ours = best_seconds(partial(draw, model, k, method="glauber", sweeps=length)) / k
        theirs = best_seconds(partial(gibbs(model), 32, length)) / 32
        rates = [model.n_spins * length / seconds / 1e6 for seconds in (ours, theirs)]
        targets.at_least(name, theirs / ours, target, "times: {:,.0f} against {:,.1f} M updates/s".format(*rates))


def error(targets, smoke):
    """dwave-samplers cannot tell how many sweeps it needs, so it is told, and is charged for that run alone."""
    narrow = {
        "16 x 16 grid, Gaussian, warm": weighted(M.grid((16, 16), 1), 0.3, 0.1),
        "10 x 10 grid, Gaussian, cold": weighted(M.grid((10, 10), 1), 3.0, 0.1),
    }
    cases = {name: (model, answers.edge_moments(model, model)) for name, model in narrow.items()}
    torus = M.grid((32, 32), 0.35, periodic=True)
    bond = -answers.torus_energy(32, 0.35) / (0.35 * torus.n_edges)
    cases["32 x 32 torus at 0.35"] = torus, np.repeat([0, bond], [torus.n_spins, torus.n_edges])
    cases["Curie–Weiss, 100, warm"] = answers.block_model([100], [[0.005]], [0.05])
    cases["Curie–Weiss, 100, cold"] = answers.block_model([100], [[0.02]], [0.01])
    k = 4096
    for name, (model, truth) in cases.items():

        def distance(rows, model=model, truth=truth):
            return np.sqrt(np.mean((answers.edge_moments(rows, model) - truth) ** 2))

        x, theirs = draw(model, k), gibbs(model)
        ours = best_seconds(partial(draw, model, k), 1 if smoke else 3)
        for length in 2 ** np.arange(1 if smoke else 8):
            start = time.perf_counter()
            rows = theirs(k, length)
            seconds = time.perf_counter() - start
            if (left := distance(rows)) <= ERROR:
                break
        rival = f"{seconds:.3f} s at {length} sweeps" + ("" if left <= ERROR else f", still off by {left:.3f}")
        figures = f"{ours:.3f} s by {x.info['method']}, off by {distance(x):.3f}; dwave-samplers {rival}"
        targets.holds(name, distance(x) <= ERROR, figures)


LARGE = {
    "grid at 0.2": lambda n: M.grid((round(n**0.5),) * 2, 0.2),
    "4-regular, Gaussian": lambda n: weighted(M.random_regular(n, 4, 1, seed=0), 0.15),
    "tree": lambda n: M.random_tree(n, 1.0, 0.1, seed=0),
}


def peak_megabytes():
    """Linux only. `getrusage` would count the parent's peak too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def build_and_draw(name, n_spins):
    """Seconds, added peak megabytes and the method, in a process of its own."""
    with ri.threads(1):
        ri.sample(LARGE[name](2500), 512, seed=0)
        start, before = time.perf_counter(), peak_megabytes()
        x = ri.sample(LARGE[name](n_spins), 512, seed=0)
    added = peak_megabytes() - before
    return time.perf_counter() - start, max(added, 1.0), x.info["method"]


def million(targets, smoke):
    """Linear growth gives 4. The margin is for caches, which the larger model no longer fits."""
    sizes = (10_000, 40_000) if smoke else (250_000, 1_000_000)
    for name in LARGE:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            small, large = pool.map(partial(build_and_draw, name), sizes)
        figures = "{:.1f} s and {:,.0f} MB for 512 rows by {}".format(*large)
        targets.at_most(f"{name}: time for 4 times the spins", large[0] / small[0], 7, figures)
        targets.at_most(f"{name}: memory for 4 times the spins", large[1] / small[1], 6)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweeps, error, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--smoke", action="store_true", help="Tiny runs, whose figures mean nothing.")
    arguments, targets = parser.parse_args(), Targets()
    with ri.threads(1):
        for part in arguments.parts:
            parts[part](targets, arguments.smoke)
    targets.finish()
