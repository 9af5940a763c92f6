"""The power of the graph tests.

python -m benchmarks.graph_power [planned] [threshold] [connectivity] [cycle] [clique] [--workers N]

`planned` is the power at the size that `sample_size` asks for. `threshold` compares the samples needed with those of
the rule "reject above Q + tau". The other three draw a phase diagram into docs/.
"""

import argparse
import math
from bisect import bisect_left
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

import rayising as ri
from benchmarks.harness import Targets
from rayising.models import chain, curie_weiss, grid, open_cliques, random_tree, two_cycles
from rayising.theory import graph_bounds
from rayising.theory.graph_sizes import threshold

ring = partial(chain, periodic=True)
SPINS, REPLICATES = 120, 50
COUPLINGS, SIZES = np.geomspace(0.05, 3.2, 10), 4 ** np.arange(1, 9)
DIAGRAMS = {
    "connectivity": (
        partial(two_cycles, SPINS),
        partial(graph_bounds.ladder, SPINS, spacing=1, closed=True),
        {"max_degree": 3},
    ),
    "cycle": (partial(open_cliques, SPINS, 3), partial(graph_bounds.open_cliques, SPINS, 3), {"max_degree": 2}),
    "clique": (
        partial(open_cliques, SPINS, 4),
        partial(graph_bounds.open_cliques, SPINS, 4),
        {"max_degree": 3, "size": 4},
    ),
}


def outcomes(test, model, k, replicates, **options):
    """The shares of rejections and of refusals."""
    run = getattr(ri, f"{test}_test") if isinstance(test, str) else test
    row = ri.power(run, model, n_samples=int(k), replicates=replicates, seed=0, **options).to_pylist()[0]
    return row["rejections"] / replicates, row["refusals"] / replicates


def planned(targets):
    signs = np.resize([0.5, -0.5, 0.5], 5)
    for test, method, name, model, coupling, options in [
        ("connectivity", "auto", "path of 50", chain(50, 0.3), 0.3, {}),
        ("connectivity", "screening", "path of 50", chain(50, 0.3), 0.3, {}),
        ("connectivity", "screening", "tree of 500", random_tree(500, 0.1, seed=0), 0.1, {}),
        ("connectivity", "all-equal", "path of 20", chain(20, 2.5), 2.5, {}),
        ("connectivity", "correlation-fit", "signed path of 4", chain(4, signs[:3]), 0.5, {"max_degree": 2}),
        ("cycle", "screening", "ring of 50", ring(50, 0.5), 0.5, {}),
        ("cycle", "screening", "triangle", ring(3, 0.5), 0.5, {}),
        ("cycle", "screening", "cold ring of 12", ring(12, 1.5), 1.5, {"max_degree": 2}),
        ("cycle", "correlation-fit", "frustrated ring of 4", ring(4, signs[:4]), 0.5, {"max_degree": 2}),
        *(
            (
                "clique",
                method,
                "one 4-clique in 40",
                open_cliques(40, 4, 0.15, alternative=0),
                0.15,
                {"size": 4, "max_degree": 3},
            )
            for method in ("auto", "screening")
        ),
        (
            "clique",
            "correlation-fit",
            "antiferromagnetic triangle",
            curie_weiss(3, -0.5),
            0.5,
            {"size": 3, "max_degree": 2},
        ),
    ]:
        options |= {"method": method, "min_coupling": coupling, "max_coupling": coupling}
        k = ri.sample_size(test, n_spins=model.n_spins, **options)
        targets.at_least(f"{test} by {method}, {name}, k = {k:,}", outcomes(test, model, k, 200, **options)[0], 0.8)


def threshold_rule(test, cap, data, alpha, seed):
    """Reject if the witness's weakest moment is above Q + tau, where Q comes from the true cap."""
    caps = {"max_coupling": cap, "max_degree": 4}
    weakest = getattr(ri, f"{test}_test")(data, method="screening", seed=seed, **caps).statistic
    bar = (math.tanh(cap) ** 2 if test == "cycle" else 0.0) + threshold(data.n_spins, data.n_samples, alpha)
    return SimpleNamespace(pvalue=float(weakest <= bar))


def samples_for_power(test, model):
    """The least k with 80% power, on a grid with steps of 4%."""
    sizes = np.geomspace(10, 50_000, 218).round().astype(int)
    return sizes[bisect_left(sizes[:-1], True, key=lambda k: outcomes(test, model, k, 300)[0] >= 0.8)]


def against_threshold(targets):
    for test, name, family, couplings, most in [
        ("connectivity", "path of 8", partial(chain, 8), (0.3, 1.0), 1),
        ("connectivity", "path of 50", partial(chain, 50), (0.1, 0.5), 1),
        ("connectivity", "4 x 4 grid", partial(grid, (4, 4)), (0.3,), 1),
        ("cycle", "ring of 4", partial(ring, 4), (0.5, 1.0), 0.5),
        ("cycle", "ring of 8", partial(ring, 8), (0.5, 1.0), 0.5),
        ("cycle", "ring of 12", partial(ring, 12), (0.5, 1.0, 1.5), 0.5),
        ("cycle", "ring of 50", partial(ring, 50), (0.5, 1.0), 0.5),
    ]:
        for coupling in couplings:
            ours, rule = (
                samples_for_power(each, family(coupling)) for each in (test, partial(threshold_rule, test, coupling))
            )
            targets.at_most(
                f"{test}, {name} at {coupling}, auto over rule", ours / rule, most, f"{ours:,} and {rule:,}"
            )


def mixture(family, coupling):
    """Draws all rows from one alternative, chosen at random."""
    count, member = family(coupling).info["n_alternatives"], cache(partial(family, coupling))
    return lambda k, seed: ri.sample(member(alternative=seed % count), k, seed=seed)


def measured_risk(test, family, coupling, k, options):
    """Type I on the null plus type II on the mixture. A refusal counts as an error."""
    options = options | {"max_coupling": coupling}
    missed = 1 - outcomes(test, mixture(family, coupling), k, REPLICATES, **options)[0]
    return sum(outcomes(test, family(coupling), k, REPLICATES, **options)) + missed


def sufficient(test, coupling, options):
    try:
        return ri.sample_size(test, n_spins=SPINS, coupling=coupling, power=0.95, **options)
    except ri.InputError:
        return math.nan


def phase_diagram(test, targets):
    family, divergence, limits = DIAGRAMS[test]
    methods = ["screening"] if test == "clique" else ["screening", "auto"]
    figure = Figure(figsize=(1.2 + 3.4 * len(methods), 3.9), layout="constrained")
    fine, finer = np.geomspace(0.04, 4, 80), np.geomspace(2, 2**17, 80)

    def bound(couplings, sizes):
        return np.array([[graph_bounds.le_cam(divergence(j, k)) for j in couplings] for k in sizes])

    for method, axes in zip(methods, figure.subplots(1, len(methods), sharey=True, squeeze=False)[0], strict=True):
        options = limits | {"method": method}
        risk = np.array([[measured_risk(test, family, j, k, options) for j in COUPLINGS] for k in SIZES])
        noise, enough = (
            3 * math.sqrt(0.25 / REPLICATES),
            SIZES[:, None] >= [sufficient(test, j, options) for j in COUPLINGS],
        )
        targets.at_most(f"{test} by {method}, bound less measured risk", (bound(COUPLINGS, SIZES) - risk).max(), noise)
        if enough.any():
            targets.at_most(f"{test} by {method}, mean risk where k suffices", risk[enough].mean(), 0.1)
        edges = [
            np.geomspace(at[0] / step, at[-1] * step, len(at) + 1)
            for at in (COUPLINGS, SIZES)
            for step in [math.sqrt(at[1] / at[0])]
        ]
        mesh = axes.pcolormesh(*edges, risk, cmap="Blues", vmin=0, vmax=1.3)
        axes.contour(fine, finer, bound(fine, finer), [0.5], colors="darkorange")
        axes.plot([], [], color="darkorange", label="below: any test has risk over 0.5")
        axes.plot(fine, [sufficient(test, j, options) for j in fine], "k--", label="above: risk proved under 0.1")
        axes.set(xscale="log", yscale="log", xlim=(0.04, 4), ylim=(2, 2**17), xlabel="coupling")
        axes.set_title(f"{test} by {method}, {SPINS} spins", fontsize=10)
    figure.axes[0].set_ylabel("samples")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", frameon=False)
    figure.colorbar(mesh, label="measured risk").ax.set_ylim(0, 1)
    figure.savefig(Path(__file__).parents[1] / "docs" / f"phase-{test}.png", dpi=80)


def main():
    parts = {"planned": planned, "threshold": against_threshold} | {
        test: partial(phase_diagram, test) for test in DIAGRAMS
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--workers", type=int)
    given, targets = parser.parse_args(), Targets()
    with ri.threads(given.workers):
        for part in given.parts:
            parts[part](targets)
    targets.finish()


if __name__ == "__main__":
    main()
