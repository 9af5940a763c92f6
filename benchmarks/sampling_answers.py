"""Draws against answers from outside, and the diagnosed route on 30 hard models.

Run as `python -m benchmarks.sampling_answers [outside] [hard] [planted] [log-z] [--only NUMBER ...]`.
"""

import argparse
from itertools import product

import numpy as np

import rayising as ri
from benchmarks.harness import Targets, data_folder
from rayising.sampling.bridging import annealed_log_partition
from rayising.sampling.choose import BUDGET, checked_sampler
from tests.sampling import answers

M = ri.models
LEVEL = 1e-3
CRITICAL = np.log(1 + 2**0.5) / 2


def how(samples):
    info = samples.info
    return f"{info['method']}, {info['guarantee']}" + (f", {info['sweeps']} sweeps" if info["sweeps"] else "")


def outside(targets, k):
    def agrees(name, samples, pvalue):
        targets.holds(name, pvalue > LEVEL, f"p = {pvalue:.3f} ({how(samples)})")

    path = data_folder() / "models" / "Grids_12.uai"
    model, means = ri.read_model(path), answers.published_means(path.with_suffix(".uai.MAR"))
    gap = abs(answers.edge_moments(model, model)[:100] - means).max() / 2
    targets.holds("Grids_12, exact marginals", gap < 1e-6, f"off by at most {gap:.1e}")
    log10_z = ri.log_partition(model) / np.log(10)
    targets.holds("Grids_12, log10 Z", abs(log10_z - 303.08596) < 1e-5, f"{log10_z:.6f} (published 303.08596)")
    x = ri.sample(model, k, seed=0)
    gap = abs(x.to_numpy().mean(axis=0) - means).max() / 2
    pvalue = answers.moments_pvalue(x, model, answers.edge_moments(model, model))
    agrees(f"Grids_12, drawn marginals off by at most {gap:.3f}", x, pvalue)
    for coupling in (0.35, CRITICAL, 0.55):
        model, exact = M.grid((64, 64), coupling, periodic=True), answers.torus_energy(64, coupling)
        energies = model.energy((x := ri.sample(model, k, seed=0)).to_numpy())
        figures = f"{energies.mean():.2f} +- {energies.std() / k**0.5:.2f}, exactly {exact:.2f}"
        agrees(f"64 x 64 torus at {coupling:.4f}, energy {figures}", x, answers.mean_pvalue(energies, exact))
    for strength in (0.7, 1.5):
        for field in (0.0, 0.005):
            x = ri.sample(M.curie_weiss(200, strength / 200, field), k, seed=0)
            agrees(
                f"Curie–Weiss, nJ = {strength}, h = {field}", x, answers.curie_weiss_pvalue(x, strength / 200, field)
            )


def hard_models():
    """Yield (name, model, its means and edge moments summed over blocks, or None where elimination gives them)."""
    rng = np.random.default_rng(0)

    def on(graph, couplings, field=0.0):
        u, v, _ = graph.edges
        fields = field * rng.normal(size=graph.n_spins) if np.isscalar(field) else field
        return ri.IsingModel.from_edges(graph.n_spins, u, v, couplings(len(u)), fields)

    def normal(scale):
        return lambda size: scale * rng.normal(size=size)

    def signed(scale):
        return lambda size: scale * rng.choice([-1, 1], size)

    def equal(scale):
        return lambda size: scale

    def planted(n_spins, n_patterns, coldness):
        """Hamze et al.'s Wishart ensemble: a deep state in a narrow basin."""
        patterns, signs = rng.normal(size=(n_spins, n_patterns)), rng.choice([-1, 1], n_spins)
        patterns = (patterns - patterns.mean(axis=0)) * signs[:, None]
        return ri.IsingModel(-coldness / n_spins * (patterns @ patterns.T) * (1 - np.eye(n_spins)), 0.01 * signs)

    square, torus, cube = M.grid((12, 12), 1), M.grid((8, 8), 1, periodic=True), M.grid((4, 4, 4), 1)
    regular, halves = M.random_regular(80, 3, 1, seed=0), np.repeat([0.06, -0.05], 72)
    pinned = np.full(144, 0.04) - 3.0 * np.isin(np.arange(144), [52, 91])
    locked = M.grid((10, 10), np.where(rng.random(180) < 0.1, 8.0, 0.3 * rng.normal(size=180)), 0.1)
    narrow = {
        "glass, 12 x 12": on(square, normal(2.0)),
        "glass, 12 x 12, colder, fields": on(square, normal(4.0), 0.2),
        "+-J glass, 12 x 12": on(square, signed(2.0), 0.05),
        "+-J glass, 8 x 8 torus": on(torus, signed(3.0)),
        "glass, 8 x 8 torus, frozen": on(torus, normal(10.0), 0.5),
        "glass, 4 x 4 x 4": on(cube, normal(2.0), 0.1),
        "+-J glass, 4 x 4 x 4": on(cube, signed(1.5)),
        "glass, 3-regular": on(regular, normal(3.0), 0.1),
        "antiferromagnet, 3-regular": on(regular, equal(-2.0), 0.05),
        "Sherrington–Kirkpatrick, 22": M.sherrington_kirkpatrick(22, 4.0, seed=0),
        "Sherrington–Kirkpatrick, 22, fields": M.sherrington_kirkpatrick(22, 8.0, 0.1, seed=1),
        "planted, 22": planted(22, 14, 6.0),
        "planted, 22, narrower": planted(22, 6, 20.0),
        "cold ferromagnet, small field": on(square, equal(1.0), np.full(144, 0.004)),
        "cold ferromagnet, opposed halves": on(square, equal(1.0), halves),
        "cold ferromagnet, two pins against the field": on(square, equal(1.2), pinned),
        "cold ferromagnet, random fields": on(square, equal(1.0), 0.6),
        "cold ferromagnet, strong random fields": on(square, equal(2.0), 2.0),
        "cold antiferromagnet in a field": on(torus, equal(-1.5), np.full(64, 1.0)),
        "cold ladder": on(M.grid((3, 100), 1), equal(1.5), 0.05),
        "weak glass with locked pairs": locked,
    }
    yield from ((name, model, None) for name, model in narrow.items())

    def blocks(sizes, within, between, fields, hidden=False):
        couplings = np.where(np.eye(len(sizes)), within, between)
        return answers.block_model(sizes, couplings, fields, rng.choice([-1, 1], sum(sizes)) if hidden else None)

    yield "Curie–Weiss, small field", *blocks([100], 0.03, 0, [0.005])
    yield "Curie–Weiss, opposed fields", *blocks([50, 50], 0.03, 0.03, [0.1, -0.08])
    yield "Curie–Weiss, a few strong fields against many weak", *blocks([76, 4], 0.05, 0.05, [0.15, -3.0])
    yield "the same, hidden", *blocks([76, 4], 0.05, 0.05, [0.15, -3.0], hidden=True)
    yield "two cliques, weakly joined", *blocks([40, 40], 0.08, 0.0003, [0.02, -0.03])
    yield "three cliques, frustrated", *blocks([25, 25, 25], 0.12, -0.004, [0.02, 0.0, -0.01])
    yield "four cliques, frustrated, hidden", *blocks([16] * 4, 0.25, -0.01, [0.05, 0.02, 0.0, -0.03], hidden=True)
    yield "first order: aligned or opposed", *blocks([40, 40], 0.06, -0.02, [0.8, 0.8], hidden=True)
    wide_basin = [[0.1, 0.1, -0.01], [0.1, 0.1, 0.02], [-0.01, 0.02, 0.08]]
    yield "the wide basin is the wrong one", *answers.block_model([40, 4, 30], wide_basin, [0.4, -4.6, 0.05])


def hard(targets, k, only):
    outcomes, fooled = [], 0
    for number, (name, model, summed) in enumerate(hard_models(), 1):
        if only and number not in only:
            continue
        truth = answers.edge_moments(model, model) if summed is None else summed
        plain = answers.moments_pvalue(ri.sample(model, k, sweeps=100, seed=0), model, truth)
        fooled += plain <= LEVEL
        try:
            x = ri.sample(model, k, method="diagnosed", seed=0)
        except ri.MixingError as error:
            outcome, figures = "refused", str(error)
        else:
            pvalue = answers.moments_pvalue(x, model, truth)
            figures = f"p = {pvalue:.2g} ({how(x)})"
            if pvalue <= LEVEL:  # Chance does this in 1 run of 30. A real bias is far plainer in ten times the rows.
                pvalue = answers.moments_pvalue(ri.sample(model, 10 * k, method="diagnosed", seed=1), model, truth)
                figures += f", then p = {pvalue:.2g} on {10 * k:,} fresh rows"
            outcome = "right" if pvalue > LEVEL else "wrong"
        outcomes.append(outcome)
        print(f"{number:2} {outcome:8}{name}: {figures}; plain Glauber p = {plain:.2g}", flush=True)
    print(f"100 unchecked Glauber sweeps are wrong on {fooled} of {len(outcomes)}.")
    targets.at_most("silently wrong", outcomes.count("wrong"), 0)
    targets.at_least("right", outcomes.count("right"), 0.8 * len(outcomes))


def planted_model(n_spins, share, coldness, *, seed):
    """Hamze et al.'s Wishart ensemble with `share` * n patterns, and the state that is orthogonal to them all."""
    rng = np.random.default_rng(seed)
    planted = rng.choice([-1.0, 1.0], n_spins)
    patterns = rng.standard_normal((n_spins, int(share * n_spins)))
    patterns -= np.outer(planted, planted @ patterns) / n_spins
    return ri.IsingModel(-coldness / (n_spins - 1) * (patterns @ patterns.T) * (1 - np.eye(n_spins))), planted


def planted_phases(targets, only):
    """Below the first-order transition, where the planted state and its negative hold about 99% of the mass."""
    for number in only or range(1, 11):
        model, state = planted_model(200, 0.8, 5.4, seed=number - 1)
        try:
            share = np.mean(abs(ri.sample(model, 128, seed=0).to_numpy() @ state) >= 160)
        except ri.MixingError as error:
            targets.holds(f"planted {number}", True, f"refused: {error}")
        else:
            targets.holds(f"planted {number}", share >= 0.9, f"{share:.0%} of the rows are near the planted state")


def log_partitions(targets):
    """Annealing, forced, on five families that elimination reaches, each from warm to frozen."""
    rng = np.random.default_rng(0)
    families = {
        "ferromagnet, 8 x 8 torus": M.grid((8, 8), 0.44, 0.005, periodic=True),
        "glass, 6 x 6": M.grid((6, 6), 0.6 * rng.normal(size=60), 0.1),
        "+-J glass, 6 x 6 torus": M.grid((6, 6), 0.5 * rng.choice([-1, 1], 72), periodic=True),
        "antiferromagnet, 3-regular": M.random_regular(40, 3, -0.6, seed=0),
        "Sherrington–Kirkpatrick, 20": M.sherrington_kirkpatrick(20, 1.0, 0.1, seed=0),
    }
    for (family, warm), factor in product(families.items(), (0.5, 1, 2, 4)):
        name = f"{family}, times {factor}"
        model = warm.scaled(factor)
        try:
            found = annealed_log_partition(model, checked_sampler(model, "auto", BUDGET)[0], 0, BUDGET)
        except ri.MixingError as error:
            targets.holds(name, False, str(error))
        else:
            off = found - ri.log_partition(model)
            targets.holds(name, abs(off) <= 3 * found.error, f"off by {off:+.3f}, with error {found.error:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["outside", "hard"])
    parser.add_argument("--samples", type=int, default=2048)
    parser.add_argument("--only", type=int, nargs="+", help="Run only these hard or planted models, numbered from 1.")
    arguments, targets = parser.parse_args(), Targets()
    if "outside" in arguments.parts:
        outside(targets, arguments.samples)
    if "hard" in arguments.parts:
        hard(targets, arguments.samples, arguments.only)
    if "planted" in arguments.parts:
        planted_phases(targets, arguments.only)
    if "log-z" in arguments.parts:
        log_partitions(targets)
    targets.finish()
