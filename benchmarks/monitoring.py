"""The distance, the tolerance and the monitor, on a simulated device.

Run as `python -m benchmarks.monitoring [device] [quenches] [run-length] [delays] [width] [speed]`, on one core.
dwave-samplers is the device.
"""

import argparse
import time

import numpy as np

import rayising as ri
from benchmarks.harness import Targets
from benchmarks.levels.distance import GRID, SMALL_GRID, changed, noisy

M = ri.models
BATCH_ROWS = 500


def reads(model, n_reads, seed, schedule):
    """Heat-bath sweeps at these inverse temperatures, from random starts."""
    from dwave.samplers import SimulatedAnnealingSampler

    return SimulatedAnnealingSampler().sample(
        ri.to_dimod(model),
        num_reads=n_reads,
        seed=seed,
        beta_schedule_type="custom",
        beta_schedule=schedule,
        proposal_acceptance_criteria="Gibbs",
    )


def signs(shape, size):
    u, _, _ = M.grid(shape, 1.0).edges
    return M.grid(shape, size * np.random.default_rng(0).choice([-1.0, 1.0], len(u)))


def device(targets):
    model = signs((8, 8), 0.4)
    tolerance = ri.symmetric_kl(noisy(model, 0.02 * 0.4), model)
    print(f"2% noise on the couplers is a distance of {tolerance:.4f}.")
    for n_reads, n_runs in ((30_000, 10), (300_000, 2)):
        results = [
            ri.identity_test(reads(model, n_reads, seed, np.ones(60)), model, tolerance=tolerance, seed=seed)
            for seed in range(n_runs)
        ]
        figures = "upper limits " + ", ".join(f"{result.distance_high:.4f}" for result in results)
        targets.at_least(
            f"of {n_runs} well-mixed runs of {n_reads:,}, within", sum(r.within for r in results), 0.9 * n_runs, figures
        )
    dead = changed(model, 27, 28, -model.couplings[27, 28])
    for seed in range(3):
        result = ri.identity_test(reads(dead, 30_000, seed, np.ones(60)), model, tolerance=tolerance, seed=seed)
        named = [(row["u"], row["v"]) for row in result.witnesses.to_pylist() if row["pvalue"] <= result.alpha]
        targets.holds("a dead coupler is farther, and named alone", result.reject and named == [(27, 28)], str(named))


def quenches(targets):
    """A fast cooling, and then enough sweeps that each spin is in equilibrium with its neighbours."""
    glass = M.grid((12, 12), 2 * np.random.default_rng(0).normal(size=264))
    models = {
        "8 x 8 x 8, +-2": signs((8, 8, 8), 2.0),
        "12 x 12 glass": glass,
        "cold ferromagnet": M.grid((12, 12), 1.0, 0.01),
    }
    for name, model in models.items():
        tolerance = ri.symmetric_kl(noisy(glass, 0.04), glass) * model.n_spins / glass.n_spins
        for n_reads, n_sweeps in ((200, 100), (2000, 100), (500, 1000)):
            rows = reads(model, n_reads, 0, np.append(np.linspace(0.1, 1, n_sweeps // 5), np.ones(n_sweeps)))
            for fitted in (False, True):
                plain = ri.identity_test(rows, model, fit_temperature=fitted, seed=0)
                gate = ri.identity_test(rows, model, fit_temperature=fitted, tolerance=tolerance, seed=0)
                title = f"{name}, {n_reads} reads of {n_sweeps} sweeps" + (", fitted" if fitted else "")
                honest = not gate.within and plain.conclusion != "consistent with the model"
                targets.holds(title, honest, f"{plain.conclusion}; {gate.conclusion}")


def batches_to_alarm(monitor, source, seed, most, n_rows=BATCH_ROWS):
    for count in range(1, most + 1):
        if monitor.update(ri.sample(source, n_rows, seed=1000 * seed + monitor.n_batches)).alarm:
            return count
    return most


def run_length(targets, promised=20, n_runs=60):
    """Runs are cut off at five times the promise, which can only lower their mean."""
    cold = M.curie_weiss(40, 0.05, 0.01)
    for name, model, n_rows in (
        ("4 x 4 grid", SMALL_GRID, 200),
        ("rare items", M.chain(6, 0.2, -1.5), 20),
        ("cold", cold, 50),
    ):
        runs = n_runs if model is not cold else n_runs // 4
        lengths = [
            batches_to_alarm(ri.Monitor(model, run_length=promised, seed=seed), model, seed, 5 * promised, n_rows)
            for seed in range(runs)
        ]
        error = np.std(lengths) / runs**0.5
        targets.at_least(f"{name}: batches to a false alarm", np.mean(lengths), promised, f"+- {error:.1f}")


DRIFTS = {
    "temperature": (lambda size: SMALL_GRID.scaled(1 + size), (0.028, 0.06)),
    "one coupler": (lambda size: changed(SMALL_GRID, 5, 6, size), (0.155, 0.235)),
    "an extra edge": (lambda size: changed(SMALL_GRID, 0, 10, size), (0.16, 0.225)),
    "all couplers": (lambda size: noisy(SMALL_GRID, size), (0.055, 0.095)),
}
"""The two sizes show in about 20% of single batches: at level 0.05, and at the level of one false alarm in 1,000."""


def delays(targets, promised=1000, n_runs=100, n_good=5):
    def delay(source, seed):
        monitor = ri.Monitor(SMALL_GRID, run_length=promised, seed=seed)
        batches_to_alarm(monitor, SMALL_GRID, seed, n_good)
        return batches_to_alarm(monitor, source, seed, 200)

    for name, (drifted, sizes) in DRIFTS.items():
        for size in sizes:
            source = drifted(size)
            batches = (ri.sample(source, BATCH_ROWS, seed=seed) for seed in range(2 * n_runs))
            pvalues = np.array([ri.identity_test(x, SMALL_GRID, resamples=1999, seed=0).pvalue for x in batches])
            # One more success keeps the separate tests' delay finite, and can only shorten it.
            separate = (len(pvalues) + 1) / ((pvalues <= 1 / promised).sum() + 1)
            found = np.mean([delay(source, seed) for seed in range(n_runs)])
            figures = (
                f"{found:.2f} against {separate:.1f}; one batch shows it in {np.mean(pvalues <= 0.05):.0%} at 0.05"
            )
            targets.at_most(f"{name} by {size}: batches, over those of separate tests", found / separate, 0.5, figures)
    gross = [delay(changed(SMALL_GRID, 5, 6, -0.6), seed) for seed in range(n_runs // 4)]
    targets.at_most("a coupler with the wrong sign: most batches", max(gross), 1)


def width(targets, n_runs=50):
    """The bars are the widths of a plain estimator from two halves of the rows, on the edges alone."""
    for noise, bar in ((0, 0.0372), (0.02, 0.0443), (0.06, 0.0925)):
        found = [ri.distance(ri.sample(noisy(GRID, noise), 4000, seed=seed), GRID) for seed in range(n_runs)]
        on_edges = np.mean([one.on_edges.high - one.on_edges.low for one in found])
        targets.at_most(f"noise {noise}: width on the edges", 1000 * on_edges, 1000 * bar, "thousandths")
        targets.at_most(
            f"noise {noise}: width over all pairs",
            1000 * np.mean([one.high - one.low for one in found]),
            1000 * bar,
            "thousandths",
        )


def speed(targets):
    cases = [(M.chain(10, 0.3), 500), (GRID, 4000), (GRID, 300_000), (M.grid((20, 25), 0.3), 5000)]
    cases += [
        (M.sherrington_kirkpatrick(100, 0.3, seed=0), 5000),
        (M.grid((50, 100), 0.2), 1000),
        (M.grid((50, 100), 0.2), 20_000),
    ]
    for model, n_rows in cases:
        for name, source in (("right", model), ("wrong", noisy(model, 0.2 * abs(model.couplings.data).mean()))):
            rows = ri.sample(source, n_rows, seed=0)
            seconds = []
            for call in (ri.distance, ri.identity_test) * 2:
                start = time.process_time()
                call(rows, model, seed=0)
                seconds.append(time.process_time() - start)
            title = f"{model.n_spins:,} x {n_rows:,}, {name} model: distance over identity test"
            targets.at_most(title, seconds[2] / seconds[3], 3, f"{seconds[2]:.3f} s and {seconds[3]:.3f} s")


if __name__ == "__main__":
    parts = {
        "device": device,
        "quenches": quenches,
        "run-length": run_length,
        "delays": delays,
        "width": width,
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    targets = Targets()
    with ri.threads(1):
        for part in parser.parse_args().parts:
            parts[part](targets)
    targets.finish()
