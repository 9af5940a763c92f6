"""The graph tests on many spins: memory a process, and time beside a bare scan.

python -m benchmarks.graph_scale [--spins 50000] [--samples 4096] [--cluster local | --threads] [--workers N]
"""

import argparse
from functools import partial

import numpy as np

import rayising as ri
from benchmarks.harness import Targets, best_seconds, watching_memory


def hidden_hub(n_spins, n_samples):
    """Noisy copies of one unseen spin: every pair is significant, and the graph is complete."""
    rng, words = np.random.default_rng(0), -(-n_samples // 64)
    noise = np.bitwise_and.reduce(rng.integers(2**64, size=(3, n_spins, words), dtype=np.uint64))
    return ri.Samples(noise ^ rng.integers(2**64, size=words, dtype=np.uint64), n_samples, rows="independent")


def cases(n_spins, n_samples):
    """(name, data, a cap on the couplings, whether the graph has a cycle)."""
    yield "tree", ri.sample(ri.models.random_tree(n_spins, 0.5, seed=0), n_samples, seed=0), 0.5, False
    yield "ring", ri.sample(ri.models.chain(n_spins, 0.5, periodic=True), n_samples, seed=0), 0.5, True
    yield "every pair significant", hidden_hub(n_spins, n_samples), 0.75, True


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--spins", type=int, default=50_000)
    parser.add_argument("--samples", type=int, default=4096)
    parser.add_argument("--cluster", default="local")
    parser.add_argument("--threads", action="store_true", help="run in this process, not on Ray")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--repeats", type=int, default=2)
    given, targets = parser.parse_args(), Targets()
    workers = ri.threads(given.workers) if given.threads else ri.cluster(given.cluster, given.workers)
    with watching_memory() as peak, workers:
        for name, data, cap, cyclic in cases(given.spins, given.samples):
            bare = best_seconds(partial(ri.correlations, data, top=10), given.repeats)
            print(f"      {name}, bare scan: {bare:.2f} s")
            for test, expected in ((ri.connectivity_test, True), (ri.cycle_test, cyclic)):
                for method in ("screening", "auto"):
                    run = partial(test, data, method=method, max_coupling=cap, seed=0)
                    title, seconds = f"{name}, {test.__name__} by {method}", best_seconds(run, given.repeats)
                    targets.holds(f"{title}, verdict", run().reject == expected)
                    if method == "screening":
                        targets.at_most(f"{title}, in bare scans", seconds / bare, 2, f"{seconds:.2f} s")
                    else:
                        print(f"      {title}, in bare scans: {seconds / bare:.2f} {seconds:.2f} s")
    targets.at_most("GB in the largest process", peak[0] / 1e9, 1.5)
    targets.finish()


if __name__ == "__main__":
    main()
