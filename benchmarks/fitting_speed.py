"""The L1 fit beside a scikit-learn loop over the spins, on the same penalties and cores.

python -m benchmarks.fitting_speed [--samples K] [--side N] [--workers N] [--tolerance T] [--spins FIRST STOP]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import rayising as ri
from benchmarks.harness import Targets, best_seconds
from rayising.fitting.design import Design
from rayising.fitting.nodewise import edge_cost, l1_neighbourhood

GAMMA = 0.25
INTERCEPT_SCALING = 100
"""liblinear penalises the intercept too; this makes that negligible."""


def scikit_learn_path(cells, u, penalties, solver, tolerance):
    """Spin u's objective at each penalty, and its 0/1 weights at the least EBIC. Predictors are standardised."""
    n_samples, n_spins = cells.shape
    others, spreads = np.delete(cells, u, axis=1), np.delete(cells.std(axis=0), u)
    predictors, signs = (others - others.mean(axis=0)) / spreads, 2 * cells[:, u] - 1
    model = LogisticRegression(
        l1_ratio=1,
        solver=solver,
        tol=tolerance,
        max_iter=1000,
        warm_start=True,
        intercept_scaling=INTERCEPT_SCALING,
        random_state=0,
    )
    objectives, scored = [], []
    for penalty in penalties:
        slopes = model.set_params(C=1 / penalty).fit(predictors, signs).coef_[0].copy()
        loss = np.logaddexp(0, -signs * model.decision_function(predictors)).sum()
        objectives.append(loss + penalty * abs(slopes).sum())
        scored.append((2 * loss + edge_cost(n_samples, n_spins, GAMMA) * np.count_nonzero(slopes), slopes))
    return np.array(objectives), np.insert(min(scored, key=lambda point: point[0])[1] / spreads, u, 0)


def our_objective(cells, u, found):
    """Our objective at the chosen penalty, worked out from the coefficients alone, and that penalty's place."""
    at = np.argmin(found.path[:, 2])
    loss = np.logaddexp(0, (1 - 2 * cells[:, u]) * (found.intercept + cells[:, found.spins] @ found.weights)).sum()
    return loss + found.path[at, 0] * abs(found.weights) @ cells[:, found.spins].std(axis=0), at


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=10, help="the model is a side x side grid")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--solver", default="liblinear", choices=["liblinear", "saga"])
    parser.add_argument("--tolerance", type=float, default=1e-4, help="scikit-learn's; 1e-4 is its default")
    parser.add_argument("--spins", type=int, nargs=2, help="run scikit-learn on these spins only, and scale its time")
    arguments = parser.parse_args()

    rng, shape = np.random.default_rng(0), (arguments.side,) * 2
    n_spins, (u, v, _) = arguments.side**2, ri.models.grid(shape, coupling=0.1).edges
    couplings = rng.choice([-1, 1], len(u)) * rng.uniform(0.05, 0.25, len(u))
    model = ri.IsingModel.from_edges(n_spins, u, v, couplings, rng.normal(0, 0.3, n_spins))
    cells = (ri.sample(model, arguments.samples, seed=0).to_numpy() > 0).astype(float)
    spins, design = range(*arguments.spins or [n_spins]), Design.of(ri.Samples.from_numpy(cells))
    ours = {u: l1_neighbourhood(design, u, gamma=GAMMA) for u in spins}

    with ri.threads(arguments.workers), threadpool_limits(1), ThreadPoolExecutor(arguments.workers) as pool:
        our_seconds = best_seconds(lambda: ri.fit(cells, method="l1", gamma=GAMMA))
        path = partial(scikit_learn_path, cells, solver=arguments.solver, tolerance=arguments.tolerance)
        start = time.perf_counter()
        theirs = dict(zip(spins, pool.map(lambda u: path(u, ours[u].path[:, 0]), spins), strict=True))
        their_seconds = (time.perf_counter() - start) * n_spins / len(spins)

    weights, excess = np.zeros((2, n_spins, n_spins)), []
    for u in spins:
        weights[0, u, ours[u].spins], weights[1, u] = ours[u].weights, theirs[u][1]
        objective, at = our_objective(cells, u, ours[u])
        excess.append(objective / theirs[u][0][at] - 1)
    joined = np.where(weights * weights.transpose(0, 2, 1) != 0, weights + weights.transpose(0, 2, 1), 0) / 2
    edges = np.triu(abs(joined) > 1e-3)
    visited = np.mean([len(found.path) for found in ours.values()])
    print(f"{arguments.samples:,} x {n_spins}, {len(spins)} spins compared, {visited:.0f} penalties a spin")

    targets = Targets()
    note = f"({our_seconds:.2f} s against {their_seconds:.1f} s for {arguments.solver})"
    targets.at_least("speed against scikit-learn", their_seconds / our_seconds, 3, note)
    targets.holds("objective as low", max(excess) < 1e-9, f"relative excess {min(excess):.1e} to {max(excess):.1e}")
    differing, gap = int((edges[0] != edges[1]).sum()), abs(joined[0] - joined[1]).max()
    figures = f"{edges[0].sum()} edges, {differing} differ, weights within {gap:.1e}"
    targets.holds("the same edges above 1e-3", not differing, figures)
    targets.finish()


if __name__ == "__main__":
    main()
