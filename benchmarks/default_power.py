"""Samples for 80% power at level 0.05 on 100 spins: the default tests against rivals calibrated by simulation.

python -m benchmarks.default_power        (about 10 minutes; each figure is good to about 10%)
"""

import zlib
from functools import cache

import numpy as np

import rayising as ri
from benchmarks import rivals
from benchmarks.harness import Targets
from rayising.inference.identity.monte_carlo import STATISTICS, resampler_for
from rayising.sampling.choose import trusted_sampler
from rayising.stats.monte_carlo import PILOT, resample

N, NULLS, ALTERNATIVES, POOL = 100, 400, 200, 2**19
SIZES = np.rint(50 * 2 ** (np.arange(15) / 2)).astype(int)
STEIN_SIZES = SIZES[2:11:2]
M, rng = ri.models, np.random.default_rng(0)


def signs(size):
    return rng.choice([-1.0, 1.0], size)


def edges(u, v, couplings):
    return ri.IsingModel.from_edges(N, u, v, couplings)


def plus(model, change):
    return ri.IsingModel(model.couplings + change.couplings, model.fields + change.fields)


clique, flips = np.triu_indices(20, 1), signs(20)
uniform, torus = M.empty(N), M.grid((10, 10), 0.35, periodic=True)
rare = M.empty(N, np.linspace(-2.8, 0, N))
tree = M.random_tree(N, 0.6 * signs(N - 1), rng.normal(0, 0.5, N), seed=0)
# name: (test, null, truth). The first five of each kind shaped the default tests; the others did not.
CASES = {
    "one edge, 0.25": ("independence", uniform, edges([0], [1], 0.25)),
    "matching, 0.08": ("independence", uniform, M.matching(N, 0.08)),
    "all pairs, +-0.01": ("independence", uniform, M.curie_weiss(N, 0.01 * signs(4950))),
    "all pairs, +0.002": ("independence", uniform, M.curie_weiss(N, 0.002)),
    "signed 20-clique, 0.025": ("independence", uniform, edges(*clique, 0.025 * flips[clique[0]] * flips[clique[1]])),
    "20-regular ferromagnet, 0.01": ("independence", uniform, M.random_regular(N, 20, 0.01, seed=0)),
    "signed star of 40, 0.06": ("independence", uniform, edges([0] * 40, range(1, 41), 0.06 * signs(40))),
    "rare columns, chain +-0.1": ("independence", rare, plus(rare, M.chain(N, 0.1 * signs(N - 1)))),
    "extra edge, 0.25": ("identity", torus, plus(torus, edges([0], [55], 0.25))),
    "one edge weaker by 0.25": ("identity", torus, plus(torus, edges([0], [1], -0.25))),
    "every edge +-0.05": ("identity", torus, plus(torus, edges(*torus.edges[:2], 0.05 * signs(200)))),
    "torus and all pairs +-0.01": ("identity", torus, plus(torus, M.curie_weiss(N, 0.01 * signs(4950)))),
    "every coupling 3% weaker": ("identity", torus, torus.scaled(0.97)),
    "fields +-0.03 on the torus": ("identity", torus, plus(torus, M.empty(N, 0.03 * signs(N)))),
    "tree in a field, 3-regular +-0.04": (
        "identity",
        tree,
        plus(tree, M.random_regular(N, 3, 0.04 * signs(150), seed=1)),
    ),
}
FAVOURED = ("all pairs, +0.002", "20-regular ferromagnet, 0.01", "rare columns, chain +-0.1")
BY_ID = {id(model): model for _, *models in CASES.values() for model in models}


@cache
def pool(model_id):
    """Data sets are random rows of a large pool, each row from its own long chain."""
    seed = zlib.crc32(BY_ID[model_id].couplings.data.tobytes() + BY_ID[model_id].fields.tobytes())
    sweeps = 200 if abs(BY_ID[model_id].couplings.data).max(initial=0) > 0.3 else 20
    return ri.sample(BY_ID[model_id], POOL, method="glauber", sweeps=sweeps, seed=seed).to_numpy().copy(order="C")


def data_sets(model_id, k, count):
    chooser = np.random.default_rng([k, count])
    return (pool(model_id)[chooser.integers(POOL, size=k)].astype("f4") for _ in range(count))


@cache
def rival(kind, null_id):
    if kind == "identity":
        return rivals.identity(BY_ID[null_id], pool(null_id).astype("f4"))
    return rivals.stein(BY_ID[null_id]) if kind == "stein" else rivals.independence


@cache
def rival_values(kind, null_id, model_id, k, count):
    rows = [rival(kind, null_id)(x) for x in data_sets(model_id, k, count)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def rival_powers(kind, null, truth, k):
    nulls, found = (
        rival_values(kind, id(null), id(model), k, count) for model, count in ((null, NULLS), (truth, ALTERNATIVES))
    )

    def pvalues(values):
        return {name: (1 + (nulls[name] >= values[name][:, None]).sum(axis=1)) / (1 + NULLS) for name in nulls}

    alone, under_null = pvalues(found), pvalues(nulls)
    powers = {name: np.mean(p <= 0.05) for name, p in alone.items()}
    if kind == "independence":
        both, null_both = (np.minimum(p["max"], p["squares"]) for p in (alone, under_null))
        powers["Schott + Cai-Jiang"] = np.mean(both <= np.quantile(null_both, 0.05))
    return powers


@cache
def identity_resamples(null_id, k):
    """Null copies do not depend on the data, so all data sets of one size share those of seed 0."""
    model = BY_ID[null_id]
    first = ri.Samples.from_numpy(next(data_sets(null_id, k, 1)), rows="independent")
    resampler = resampler_for(first, model, trusted_sampler(model)[0], seed=0, refit=False)
    resamples = resampler(range(PILOT + 999))

    def pvalue(x):
        observed = np.array(resampler.statistic(x.bits))
        return resample(STATISTICS, observed, lambda numbers: resamples[numbers], draws=999, nanoseconds=1).pvalue

    assert pvalue(first) == ri.identity_test(first, model, seed=0).pvalue
    return pvalue


def auto_power(kind, null, truth, k):
    samples = (ri.Samples.from_numpy(x, rows="independent") for x in data_sets(id(truth), k, ALTERNATIVES))
    if kind == "identity":
        return np.mean([identity_resamples(id(null), k)(x) <= 0.05 for x in samples])
    return np.mean([ri.independence_test(x, seed=seed).reject for seed, x in enumerate(samples)])


def needed(power, sizes):
    """Bisect the sizes, then interpolate. A search that runs out counts as its end."""
    power, low, high = cache(power), -1, len(sizes)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if power(sizes[middle]) >= 0.8 else (middle, high)
    if low < 0 or high == len(sizes):
        return float(sizes[max(low, 0)])
    return float(np.exp(np.interp(0.8, [power(sizes[low]), power(sizes[high])], np.log(sizes[low : high + 1]))))


def measure(kind, null, truth):
    names = rival_powers(kind, null, truth, SIZES[7])
    row = {name: needed(lambda k, name=name: rival_powers(kind, null, truth, k)[name], SIZES) for name in names}
    row["learn-then-test"] = min(row.pop("learn 1"), row.pop("learn 22"))
    row["best single"] = min(k for name, k in row.items() if name != "Schott + Cai-Jiang")
    row["stein"] = needed(lambda k: rival_powers("stein", null, truth, k)["stein"], STEIN_SIZES)
    return {"auto": needed(lambda k: auto_power(kind, null, truth, k), SIZES), **row}


if __name__ == "__main__":
    targets, rows = Targets(), {}
    for case, setting in CASES.items():
        rows[case] = row = measure(*setting)
        print(f"{case}:", ", ".join(f"{name} {k:,.0f}" for name, k in row.items()), flush=True)
        targets.at_most("  auto / best single", row["auto"] / row["best single"], 2)
        if "Schott + Cai-Jiang" in row:
            targets.at_most(
                "  auto / Schott + Cai-Jiang", row["auto"] / row["Schott + Cai-Jiang"], 0.5 if case in FAVOURED else 1.4
            )
    for name, target in (("best single", 1.5), ("learn-then-test", 0.5), ("max", 0.5), ("stein", 0.5)):
        mean = np.exp(np.mean([np.log(row["auto"] / row[name]) for row in rows.values()]))
        targets.at_most(f"geometric mean of auto / {'localization' if name == 'max' else name}", mean, target)
    targets.finish()
