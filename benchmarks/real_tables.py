"""Every default method on the real tables, with no word on the order of their rows.

python -m benchmarks.real_tables [--only TEXT] [--calls NAME,NAME]

None may be refused. On the surveys, the default must reject in 90% of the calls in which rows="independent" gives a
p-value of 0.001 or less.
"""

import argparse
import warnings

import h5py
import numpy as np
import pandas as pd
import rdata
import scipy.io
import scipy.sparse

import rayising as ri
from benchmarks.harness import Targets, data_folder


def surveys(folder):
    """(name, samples, each row's group or None)."""
    for path in sorted((folder / "surveys").glob("*.csv")):
        frame = pd.read_csv(path)
        items = frame.loc[:, frame.nunique() <= 2].drop(columns=["group", "time"], errors="ignore")
        groups = next((frame[name] for name in ("group", "time") if name in frame), None)
        yield path.stem, ri.as_samples(items, subjects=frame["pid"].to_numpy() if "pid" in frame else None), groups


def others(folder):
    yield "house84", ri.read_samples(folder / "house84/house-votes-84.data", exclude=[0]), None
    senate = {"long": ["rollnumber", "icpsr", "cast_code"], "yes": "1-3", "no": "4-6", "na": "7-9"}
    yield "senate109", ri.read_samples(folder / "senate109/S109_votes.csv", **senate), None
    yield "scotus", ri.read_samples(folder / "scotus/SCOTUS_n9_N895_Data.dat"), None
    with warnings.catch_warnings(action="ignore"):
        adhd, lsat = (rdata.read_rda(folder / f"psych/{name}.rda")[name].astype(int) for name in ("ADHD", "LSAT"))
    yield "ADHD", ri.as_samples(adhd.drop(columns="group")), adhd["group"]
    yield "LSAT", ri.as_samples(lsat), None
    with h5py.File(folder / "spikes/example15.mat") as file:
        yield "example15", ri.as_samples(np.array(file["spikes15"])), None
    retina = scipy.io.loadmat(folder / "spikes/retina.mat")["bint"][:42, :40]
    yield "retina, 40 cells", ri.as_samples(retina.transpose(0, 2, 1).reshape(-1, 40)), None
    yield "LCT", ri.read_samples(folder / "plink/LCT.bed", genotypes="dominant"), None
    yield (
        "hm3",
        ri.read_samples(folder / "genomes/hm3.bed", genotypes="dominant", chromosomes="*", rows="unknown"),
        None,
    )
    yield (
        "pangenome",
        ri.as_samples(pd.read_csv(folder / "genomes/presence_absence.Rtab.gz", sep="\t", index_col=0).T),
        None,
    )
    yield "brca", ri.as_samples(scipy.sparse.load_npz(folder / "genomes/brca_mutations.npz")), None


def two_groups(data, groups):
    """The two largest groups or, where there are none, the first half of the rows and the second."""
    if groups is None:
        return [data.take(rows) for rows in np.array_split(np.arange(len(data)), 2)]
    return [data.take(np.flatnonzero(groups == value)) for value in groups.value_counts().index[:2]]


def without_couplings(data):
    return ri.models.empty(data.n_spins)


CALLS = {
    "independence": lambda data, groups: ri.independence_test(data, seed=0),
    "identity": lambda data, groups: ri.identity_test(data, without_couplings(data), seed=0),
    "two-sample": lambda data, groups: ri.two_sample_test(*two_groups(data, groups), seed=0),
    "connectivity": lambda data, groups: ri.connectivity_test(data, seed=0),
    "cycle": lambda data, groups: ri.cycle_test(data, seed=0),
    "clique": lambda data, groups: ri.clique_test(data, 3, seed=0),
    "fit": lambda data, groups: ri.fit_test(data, seed=0),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", default="", help='tables whose name holds this text, or "surveys"')
    parser.add_argument("--calls", default=",".join(CALLS))
    settings = parser.parse_args()
    refusals = 0
    kept = []
    for tables in (surveys,) if settings.only == "surveys" else (surveys, others):
        for name, data, groups in tables(data_folder()):
            for call in settings.calls.split(",") if settings.only in f"{tables.__name__} {name}" else ():
                try:
                    result = CALLS[call](data, groups)
                except ri.InputError as error:
                    refusals += isinstance(error, ri.Refusal) or "rows" in str(error)
                    print(f"{name:20}{call:14}{error}", flush=True)
                    continue
                line = f"{name:20}{call:14}{result.route:14}{result.effective_samples:7,.0f} of {result.n_samples:6,}"
                line += f"  p = {result.pvalue:<9.2g}"
                if tables is surveys:
                    plain = CALLS[call](data.replace(rows="independent"), groups).pvalue
                    line += f" independent rows {plain:<9.2g}{'  LOST' if plain <= 0.001 and not result.reject else ''}"
                    # Halves of a file differ just where its order matters, and no survey follows the empty model.
                    if plain <= 0.001 and call != "identity" and not (call == "two-sample" and groups is None):
                        kept.append(result.reject)
                print(line, flush=True)
    targets = Targets()
    targets.at_most("refusals", refusals, 0)
    if kept:
        targets.at_least("clear rejections that are kept", np.mean(kept), 0.9, f"{sum(kept)} of {len(kept)}")
    targets.finish()
