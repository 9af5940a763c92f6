"""The network's time on one core, beside its peers, a bare scan and the L1 fit.

    python -m benchmarks.network_speed [--spins 20000] [--peers PYTHON]

PYTHON is an interpreter with adelie, and perhaps glmnet, which need a venv of their own. Each peer runs 20 penalties
for a few spins, and its time is scaled to all. `--spins 100000` takes some minutes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.csv as csv

import rayising as ri
from benchmarks.harness import Targets, best_seconds, data_folder, watching_memory
from rayising.fitting.estimators import L1

N_SAMPLES = 2048
PEER_SPINS = 2000


def sparse_data(n_spins):
    model = ri.models.random_regular(n_spins, 4, 0.2, seed=0)
    return model, ri.sample(model, N_SAMPLES, seed=0)


def peer_seconds(python, data):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "spins.npy", data.to_numpy())
        one_thread = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        script = Path(__file__).with_name("network_peers.py")
        done = subprocess.run([python, "-P", script, path], env=one_thread, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def beside_peers(targets, python):
    _, data = sparse_data(PEER_SPINS)
    seconds = best_seconds(lambda: ri.network(data).edges)
    print(f"network of {PEER_SPINS:,} x {N_SAMPLES:,}: {seconds:.2f} s")
    for name, theirs in peer_seconds(python, data).items() if python else ():
        targets.at_least(f"times {name}", theirs / seconds, 200, f"{theirs:.0f} s")


def beside_a_scan(targets, n_spins):
    model, data = sparse_data(n_spins)
    scan = best_seconds(lambda: ri.correlations(data, top=1), repeats=1)
    with watching_memory() as peak:
        start = time.perf_counter()
        found = ri.network(data).to_scipy()
        seconds = time.perf_counter() - start
    targets.at_most(f"bare scans for {n_spins:,} spins", seconds / scan, 40, f"{seconds:.1f} s against {scan:.2f} s")
    targets.at_most("GB in the process", peak[0] / 1e9, 2)
    n_true = found.multiply(model.couplings).nnz
    targets.at_least("per cent of the edges found", 100 * n_true / model.couplings.nnz, 99)
    print(f"{100 * (1 - n_true / found.nnz):.1f}% of the edges found are false")


def beside_the_l1_fit(targets):
    """The L1 fit is the bare estimate on the complete rows. The network uses all rows, in their own order."""
    for path in sorted((data_folder() / "surveys").glob("*.csv")):
        table = csv.read_csv(path)
        if "pid" not in table.column_names:
            data = ri.as_samples(table.select([name for name in table.column_names if name != "group"]))
            complete = data.complete()
            ours = best_seconds(lambda data=data: ri.network(data).edges, repeats=1)
            theirs = best_seconds(lambda complete=complete: L1().estimate(complete, 0), repeats=1)
            note = f"{ours:.3f} s; {len(complete):,} of {len(data):,} rows are complete"
            targets.at_most(f"L1 fits for {path.stem}", ours / theirs, 10, note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--spins", type=int, default=20_000)
    parser.add_argument("--peers", metavar="PYTHON")
    arguments = parser.parse_args()
    targets = Targets()
    with ri.threads(1):
        beside_peers(targets, arguments.peers)
        beside_a_scan(targets, arguments.spins)
        beside_the_l1_fit(targets)
    targets.finish()
