"""What the network finds, beside other methods or on real files: python -m benchmarks.network_power [real]"""

import gzip
import sys

import numpy as np
import pyarrow.csv as csv
import scipy.sparse as sp
from scipy.special import ndtr

import rayising as ri
from benchmarks.harness import Targets, data_folder
from benchmarks.levels.network import changed, ferromagnet_with_zeros, hubs, reweighted
from rayising.fitting.estimators import L1

regular = ri.models.random_regular
BESIDE_L1 = {
    "weak, 4-regular, 60 x 500": (reweighted(regular(60, 4, 1.0, seed=1), 0.1, 0.2, mixed=True), 500, 1.3),
    "rare items, 40 x 1,000": (reweighted(regular(40, 3, 1.0, seed=2), 0.15, 0.35, field=-0.6), 1000, 1.3),
    "grid at 0.45, 64 x 600": (ri.models.grid((8, 8), 0.45), 600, 0.85),
    "torus at 0.5, 36 x 2,000": (ri.models.grid((6, 6), 0.5, periodic=True), 2000, 0.85),
    "8-regular, 50 x 1,500": (reweighted(regular(50, 8, 1.0, seed=3), 0.1, 0.15), 1500, 0.85),
    "3 hubs of 20 at 0.2, 63 x 400": (hubs(3, 20, 0.2), 400, 0.85),
    "dense ferromagnet, 12 x 1,000": (ferromagnet_with_zeros(12, 1.0), 1000, 0.85),
}


def survey(name):
    table = csv.read_csv(data_folder() / "surveys" / f"{name}.csv")
    return ri.as_samples(table.select([column for column in table.column_names if column != "group"]))


def beside_the_l1_fit(targets, replicates=4):
    for name, (model, n_samples, target) in BESIDE_L1.items():
        counts = np.zeros((2, 2))
        for seed in range(replicates):
            data = ri.sample(model, n_samples, seed=seed)
            for row, (u, v) in enumerate(
                [sp.triu(ri.network(data).to_scipy()).coords, L1().estimate(data, 0).edges[:2]]
            ):
                counts[row] += np.count_nonzero(model.couplings.toarray()[u, v]), len(u)
        found = 100 * counts[:, 0] / (replicates * model.n_edges)
        false = 100 * (1 - counts[:, 0] / counts[:, 1])
        note = f"found {found[0]:.0f}% against {found[1]:.0f}%, false {false[0]:.0f}% against {false[1]:.0f}%"
        targets.at_least(f"times the L1 fit's true edges, {name}", found[0] / found[1], target, note)


def whole_graphs(targets):
    exact = []
    for coupling, n_samples in ((0.3, 1000), (0.3, 2000), (0.4, 5000)):
        torus = ri.models.grid((5, 5), coupling, periodic=True)
        found = (ri.network(ri.sample(torus, n_samples, seed=seed), error="fwer").to_scipy() for seed in range(20))
        exact.append(sum((matrix.astype(bool) != torus.couplings.astype(bool)).nnz == 0 for matrix in found))
    targets.at_least("per cent of 5 x 5 tori recovered exactly", 100 * sum(exact) / 60, 90, f"{exact} of 20 each")
    triangle = ri.IsingModel.from_edges(10, [0, *range(9)], [2, *range(1, 10)], 0.3)
    found = [ri.clique_test(ri.sample(triangle, 500, seed=seed), 3).reject for seed in range(200)]
    targets.at_least("per cent of triangles found in 500 rows", 100 * np.mean(found), 90)


def exact_fit(data):
    """The couplings and their variances, by Newton's method over all states, under a standard normal prior."""
    u, v = np.triu_indices(data.n_spins, 1)
    states = 2 * (np.arange(2**data.n_spins)[:, None] >> np.arange(data.n_spins) & 1) - 1.0
    features, observed = (np.hstack([spins[:, u] * spins[:, v], spins]) for spins in (states, data.to_numpy()))
    parameters = np.append(np.zeros(len(u)), np.arctanh(observed[:, len(u) :].mean(axis=0)))
    for _ in range(40):
        law = np.exp(features @ parameters)
        law /= law.sum()
        centred = features - law @ features
        information = centred.T * law @ centred + np.eye(len(parameters)) / len(data)
        step = np.linalg.solve(information, observed.mean(axis=0) - law @ features - parameters / len(data))
        parameters += step / max(1, 4 * abs(step).max())
    return parameters[: len(u)], np.diag(np.linalg.inv(information))[: len(u)] / len(data)


def changed_edge(targets, replicates=100):
    rows = survey("phq9").complete()
    fitted = ri.fit(rows, method="exact", seed=0).model
    first = ri.IsingModel(fitted.couplings, fitted.fields)
    second = changed(first, 0.3)
    place = first.n_edges // 2
    ends = tuple(int(end[place]) for end in first.edges[:2])
    named = np.zeros(3)
    for seed in range(replicates):
        x, y = ri.sample(first, 1000, seed=2 * seed), ri.sample(second, 1000, seed=2 * seed + 1)
        (one, one_variance), (two, two_variance) = exact_fit(x), exact_fit(y)
        z = (one - two)[place] / np.sqrt(one_variance + two_variance)[place]
        witnesses = ri.two_sample_test(x, y, seed=seed).witnesses.to_pylist()
        named[0] += ri.network(x, against=y, error="fwer").to_scipy()[ends] != 0
        named[1] += any((row["u"], row["v"]) == ends and row["pvalue"] <= 0.05 for row in witnesses)
        named[2] += 2 * ndtr(-abs(z)) * len(one) <= 0.05
    ours, witnessed, wald = 100 * named / replicates
    targets.at_least("per cent of changed edges named", ours, wald, f"two_sample_test names {witnessed:.0f}")


def real_files(targets):
    genomes = data_folder() / "genomes"
    communities = ri.network(survey("bfi")).nodes["community"].to_pylist()
    targets.holds("bfi's communities are its five traits", communities == np.repeat(range(5), 5).tolist())
    tumours = ri.as_samples(sp.load_npz(genomes / "brca_mutations.npz"))
    listed = ri.associations(tumours).to_pylist()
    rarest = min(row["both"] + min(row["only_u"], row["only_v"]) for row in listed)
    targets.holds("no listed gene is mutated once", rarest > 1, f"{len(listed):,} pairs, the rarest gene in {rarest}")
    genes = ri.read_samples(genomes / "presence_absence.Rtab.gz", transpose=True)
    lineages = dict(line.split() for line in (genomes / "lineage_clusters.txt").read_text().splitlines())
    with gzip.open(genomes / "presence_absence.Rtab.gz", "rt") as file:
        isolates = file.readline().split()[1:]
    print(repr(ri.network(genes.grouped([lineages[isolate] for isolate in isolates]))), flush=True)
    people = ri.read_samples(genomes / "hm3.bed", genotypes="dominant", chromosomes="*", subjects="family")
    populations = csv.read_csv(genomes / "hm3_populations.csv").columns[-1].to_numpy()
    print(repr(ri.network(people.grouped(populations))))


if __name__ == "__main__":
    targets = Targets()
    for check in [real_files] if "real" in sys.argv else [beside_the_l1_fit, whole_graphs, changed_edge]:
        check(targets)
    targets.finish()
