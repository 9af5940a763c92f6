"""python -m benchmarks.planned_power [rates] [learning] [growth] [scale] [--workers N]

rates: at the size from `sample_size`, each method keeps its error rates on hard instances, streamed.
learning: so do the signed sums of learn-then-test alone, where the plan rests on them and not on the screen.
growth: on Theorem 14's matchings, the samples that are really needed grow about as n / epsilon.
scale: learn-then-test takes 1,000 hypotheses over 10^8 streamed rows of 64 spins in flat memory.
"""

import argparse
import math
import tracemalloc
import zlib
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import rayising as ri
from benchmarks.harness import Targets
from rayising.studies.power import required_samples
from rayising.theory.distribution_sizes import METHODS

ALPHA, POWER = 0.05, 0.8


@dataclass(frozen=True)
class Case:
    """`truth` is tested against `null`, with the tightest bounds and the largest epsilon that are true of them."""

    name: str
    test: str
    truth: ri.IsingModel
    null: ri.IsingModel
    options: dict

    @classmethod
    def of(cls, name, test, method, truth, null, epsilon=None, **options):
        both = (truth, null) if test == "identity" else (truth,)
        tightest = {
            "epsilon": epsilon or float(ri.symmetric_kl(truth, null)),
            "max_coupling": max(abs(model.couplings.data).max(initial=0) for model in both),
            "max_field": max(abs(model.fields).max() for model in both),
            "max_degree": max(np.diff(model.couplings.indptr).max() for model in both),
            "max_edges": max(model.n_edges for model in both),
        }
        return cls(name, test, truth, null, tightest | options | {"method": method})

    @property
    def size(self):
        return ri.sample_size(self.test, n_spins=self.truth.n_spins, **self.options)

    def run(self, data, **options):
        if self.test == "identity":
            return ri.identity_test(data, self.null, **self.options, **options)
        return ri.independence_test(data, **self.options, **options)

    def __str__(self):
        return f"{self.test} {self.options['method']}: {self.name}"


def rejections(case, model, replicates, n_samples=None, run=None):
    seed = zlib.crc32(f"{case}/{model is case.truth}".encode())
    streams = partial(ri.stream, model)
    table = ri.power(run or case.run, streams, n_samples=n_samples or case.size, replicates=replicates, seed=seed)
    return table["power"][0].as_py()


def nearest_product(model):
    """For two spins: the product that is closest in symmetric KL divergence."""
    from scipy.optimize import minimize

    found = minimize(lambda h: float(ri.symmetric_kl(model, ri.models.empty(2, h))), model.fields, method="Nelder-Mead")
    return ri.models.empty(2, found.x)


def cases():
    models, uniform = ri.models, ri.models.empty(16)
    matching, dense = models.random_matching(16, 0.1, seed=0), models.curie_weiss(16, 0.02)
    tree = models.random_tree(16, 0.1 * (-1.0) ** np.arange(15), seed=0)
    hidden = models.hidden_coupling(2.0, 0.5)[1]
    # A star and a chain on three spins differ by one strong edge, yet their moments are close.
    rewired = models.chain(3, 1.5), ri.IsingModel.from_edges(3, [0, 0], [1, 2], 1.5)
    general = ("auto", "localization", "learn-then-test")
    listed = [
        ("independence", ("auto", *METHODS["independence"]), "Theorem 14", matching, uniform),
        ("independence", (*general, "forest"), "a tree of both signs", tree, uniform),
        ("independence", METHODS["independence"][3:], "a weak dense ferromagnet", dense, uniform),
        ("independence", general, "Theorem 15", hidden, nearest_product(hidden)),
        ("identity", (*general, "forest"), "Theorem 14", matching, uniform),
        ("identity", general, "Theorem 13", models.random_fields(16, 0.1, seed=0), uniform),
        ("identity", (*general, "forest"), "Theorem 15, coupling", *models.frozen_coupling(3.0, 0.1)),
        ("identity", general, "Theorem 15, field", *models.frozen_field(3.0, 0.1)[::-1]),
        ("identity", ("forest",), "a rewired tree", *rewired),
    ]
    return [Case.of(name, test, method, p, q) for test, methods, name, p, q in listed for method in methods]


CASES = cases()


def error(rate, replicates):
    return 3 * math.sqrt(rate * (1 - rate) / replicates)


def rates(targets, replicates=200):
    for case in CASES:
        power, level = (rejections(case, model, replicates) for model in (case.truth, case.null))
        passed = power >= POWER - error(POWER, replicates) and level <= ALPHA + error(ALPHA, replicates)
        targets.holds(str(case), passed, f"k = {case.size:,}, power {power:.3f}, level {level:.3f}")


def signed_only(case, data, **options):
    result = case.run(data, **options)
    own = [row["pvalue"] for row in result.components.to_pylist() if row["name"].startswith("signed")]
    return replace(result, pvalue=min(1.0, result.components.num_rows * min(own)))


def learning(targets, replicates=20):
    """The distance of a weak model is the sum of J tanh J, up to the third order in J."""
    n, coupling = 64, 0.005
    signs = np.random.default_rng(0).choice([-1, 1], math.comb(n, 2))
    truth, uniform = ri.models.curie_weiss(n, coupling * signs), ri.models.empty(n)
    for test, field in (("independence", 0.0), ("independence", 1.0), ("identity", 0.0)):
        stated = {"epsilon": 0.95 * math.comb(n, 2) * coupling**2, "max_field": field}
        case = Case.of(f"dense signs, max_field={field:g}", test, "learn-then-test", truth, uniform, **stated)
        screen = replace(case, options=case.options | {"method": "localization"}).size
        power = rejections(case, truth, replicates, run=partial(signed_only, case))
        figures = f"k = {case.size:,} (localization {screen:,}), power {power:.3f}"
        targets.holds(str(case), power >= POWER and case.size < screen, figures)


def growth(targets):
    grid = [(n, epsilon) for n in (16, 64, 256) for epsilon in (0.05, 0.2)]
    for method in ("forest", "high-temperature-ferromagnet"):
        needed = []
        for n, epsilon in grid:
            truth = ri.models.random_matching(n, epsilon, seed=0)
            table = required_samples(ri.independence_test, truth, start=n * 16, replicates=100, seed=0, method=method)
            needed.append(table.filter(table["found"])["n_samples"][0].as_py())
            print(f"      {method}, n = {n}, epsilon = {epsilon}: k = {needed[-1] * epsilon / n:.2f} n / epsilon")
        _, in_n, in_epsilon = np.linalg.lstsq(np.column_stack([np.ones(len(grid)), np.log(grid)]), np.log(needed))[0]
        passed = abs(in_n - 1) <= 0.3 and abs(in_epsilon + 1) <= 0.15
        targets.holds(f"{method}: k grows about as n / epsilon", passed, f"n^{in_n:.2f} epsilon^{in_epsilon:.2f}")


def scale(targets):
    """The first run loads the kernels, and is not measured."""
    peaks, model = [], ri.models.random_matching(64, 1e-4, seed=0)
    for k in (2 * 10**6, 10**7, 10**8):
        tracemalloc.start()
        result = ri.independence_test(ri.stream(model, k, seed=0), method="learn-then-test", hypotheses=1000, seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    targets.holds("10^8 rows find a matching at epsilon = 1e-4", result.reject, f"p = {result.pvalue:.3g}")
    targets.at_most("MB of memory added by ten times the rows", peaks[2] - peaks[1], 20, f"peak {peaks[2]:.0f} MB")


if __name__ == "__main__":
    parts, targets = {"rates": rates, "learning": learning, "growth": growth, "scale": scale}, Targets()
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with ri.threads(arguments.workers):
        for name in arguments.parts:
            parts[name](targets)
    targets.finish()
