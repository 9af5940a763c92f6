"""Every feature through the API, the command line and a job, at three sizes, on all cores.

python -m benchmarks.features [--only TEXT] [--no-jobs]

The inputs have odd sizes, skewed degrees and rare columns. The baseline for drawing is dwave-samplers at 20 sweeps a
row, scaled up from a few rows. For the rest it is numpy's correlation matrix in float32, which a test written in
numpy would need once, and again for every resample. Ratios are baseline / API. Memory is the command's peak, and a
job's time leaves out the start of Ray.
"""

import argparse
import contextlib
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import rayising as ri
from benchmarks.harness import Targets, best_seconds
from rayising.cli.main import rayising

SIZES = {"small": (13, 433), "usual": (301, 5003), "large": (3011, 50_021)}
RESAMPLED_SIZES = SIZES | {"large": (953, 15_823)}
FIT_SIZES = {"small": (7, 433), "usual": (11, 5003), "large": (12, 50_021)}
L1_SIZES = {"small": (13, 433), "usual": (61, 5003), "large": (193, 15_823)}
COMMAND = [str(Path(sys.executable).with_name("rayising"))]
CAPS = {"max_coupling": 0.6, "max_degree": 40}


def skewed_model(n, *, fields=True):
    """A tree with hubs, and a few edges more."""
    rng, v = np.random.default_rng(n), np.arange(1, n)
    u = (v * rng.random(n - 1) ** 1.5).astype(int)
    u, v = np.append(u, np.arange(n // 10)), np.append(v, n - 1 - np.arange(n // 10))
    return ri.IsingModel.from_edges(
        n, u, v, rng.uniform(0.05, 0.3, len(u)) * rng.choice([-1, 1], len(u)), fields * -rng.exponential(0.6, n)
    )


class Inputs:
    def __init__(self, folder, n, k):
        self.folder, self.n, self.k, self.model = folder, n, k, skewed_model(n)
        self.x, self.y = (ri.sample(self.model, k, seed=seed) for seed in (0, 1))
        self.balanced = ri.sample(skewed_model(n, fields=False), k, seed=0)
        self.unordered = self.x.replace(rows="unknown")
        self.incomplete = self.x.replace(observed=ri.sample(ri.models.empty(n, 1.2), k, seed=2).bits)
        self.free = ri.sample(ri.models.empty(n, self.model.fields), k, seed=0)
        self.grouped, self.series = self.x.grouped(np.arange(k) ** 2 % 13), self.x.replace(rows="time-series")
        ri.write_model(self.model, self.path("model"))
        for name in ("x", "y", "balanced", "unordered", "incomplete", "free", "grouped", "series"):
            ri.write_samples(getattr(self, name), self.path(name))

    def path(self, name):
        return str(self.folder / f"{name}-{self.n}-{self.k}.parquet")


class Feature(NamedTuple):
    """Each of the three takes the `Inputs`."""

    call: object
    arguments: object
    job: object = None
    sizes: dict = SIZES


def toml(table):
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items()) + " }"


def asked(name, data="x", sizes=SIZES, second=None, **options):
    """`second` is the name of the test's second input, a model or more samples."""
    function = getattr(ri, name.replace("-", "_") + "_test")
    flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", str(value))]

    def job(given):
        more = f"{'against' if second == 'model' else 'other'} = {toml({'path': given.path(second)})}" if second else ""
        return (
            f'[[tests]]\ntest = "{name}"\ndata = {toml({"path": given.path(data)})}\noptions = {toml(options)}\n{more}'
        )

    def arguments(given):
        more = [*["--model"] * (second == "model"), given.path(second)] if second else []
        return ["test", name, given.path(data), *more, *flags]

    return Feature(
        lambda given: function(*(getattr(given, part) for part in (data, second) if part), seed=0, **options),
        arguments,
        job,
        sizes,
    )


FEATURES = {
    "sample": Feature(
        lambda given: ri.sample(given.model, given.k, seed=0),
        lambda given: ["sample", given.path("model"), "--samples", str(given.k), "-o", given.path("out")],
        lambda given: f"[sample]\nmodel = {toml({'path': given.path('model')})}\nn_samples = {given.k}",
    ),
    "correlations": Feature(
        lambda given: ri.correlations(given.x, top=100), lambda given: ["correlations", given.path("x"), "--top", "100"]
    ),
    "independence": asked("independence"),
    "independence, unknown order": asked("independence", "unordered"),
    "independence, missing cells": asked("independence", "incomplete"),
    "independence, true null": asked("independence", "free"),
    "independence, 7 strata": asked("independence", "grouped", RESAMPLED_SIZES),
    "independence, time series": asked("independence", "series", RESAMPLED_SIZES),
    "independence, localization": asked("independence", method="localization"),
    "independence, learn-then-test": asked("independence", method="learn-then-test"),
    "identity": asked("identity", second="model"),
    "identity, wrong model": asked("identity", "balanced", second="model"),
    "identity, localization": asked("identity", second="model", method="localization"),
    "identity, learn-then-test": asked("identity", second="model", method="learn-then-test"),
    "two-sample": asked("two-sample", second="y"),
    "two-sample, groups differ": asked("two-sample", second="balanced"),
    "connectivity": asked("connectivity"),
    "cycle": asked("cycle"),
    "clique": asked("clique", "balanced", size=3, **CAPS),
    "goodness-of-fit test": asked("fit", sizes=FIT_SIZES),
    "fit, l1": Feature(
        lambda given: ri.fit(given.x, method="l1"),
        lambda given: ["fit", given.path("x"), "--method", "l1"],
        sizes=L1_SIZES,
    ),
}


def command(arguments):
    """A command's seconds and peak megabytes. A small parent measures it, as a child inherits its parent's peak."""
    meter = "import os, subprocess as s, sys; child = s.Popen(sys.argv[1:], stdout=s.DEVNULL, stderr=s.DEVNULL)"
    meter += "; _, status, use = os.wait4(child.pid, 0)"
    start = time.perf_counter()
    kilobytes = subprocess.check_output(
        [sys.executable, "-S", "-c", f"{meter}; print(use.ru_maxrss); sys.exit(status > 0)", *arguments]
    )
    return time.perf_counter() - start, int(kilobytes) / 1024


def seconds_of(work):
    """A first call loads the kernels. If it is so long that this hardly shows, it stands."""
    start = time.perf_counter()
    work()
    first = time.perf_counter() - start
    return first if first > 15 else best_seconds(work, 1)


def job_seconds(text, folder):
    (file := folder / "job.toml").write_text(f"seed = 0\n{text}\n")

    def run():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            rayising(["run", str(file), "-o", tempfile.mkdtemp(dir=folder)], standalone_mode=False)

    return seconds_of(run)


def baseline_seconds(name, given):
    if name == "sample":
        u, v, couplings = given.model.edges
        model = dimod.BQM.from_numpy_vectors(-given.model.fields, (u, v, -couplings), 0, "SPIN")
        options = {"num_reads": 400, "num_sweeps": 20, "beta_range": (1, 1), "proposal_acceptance_criteria": "Gibbs"}
        return best_seconds(lambda: SimulatedAnnealingSampler().sample(model, **options), 1) * given.k / 400
    if not hasattr(given, "baseline"):
        spins = given.x.to_numpy()
        with np.errstate(invalid="ignore"):
            given.baseline = best_seconds(lambda: np.corrcoef(spins.T, dtype="f4"), 1)
    return given.baseline


def time_features(features, folder, jobs):
    shapes = {shape for feature in features.values() for shape in feature.sizes.values()}
    inputs = {shape: Inputs(folder, *shape) for shape in sorted(shapes)}
    rows = {}
    for name, feature in features.items():
        for shape in feature.sizes.values():
            given = inputs[shape]
            seconds = seconds_of(partial(feature.call, given))
            rows[name, shape] = (
                seconds,
                baseline_seconds(name, given),
                *command([*COMMAND, *feature.arguments(given), "--seed", "0"]),
            )
    print(f"{'feature':31} spins x samples    API s   ratio  growth  command s    MB   job s")
    with ri.cluster() if jobs else contextlib.nullcontext():
        before = math.nan
        for (name, (n, k)), (seconds, baseline, by_command, megabytes) in rows.items():
            feature = features[name]
            by_job = job_seconds(feature.job(inputs[n, k]), folder) if jobs and feature.job else math.nan
            growth, before = (seconds / before if (n, k) != feature.sizes["small"] else math.nan), seconds
            figures = (
                f"{seconds:9.4f}{baseline / seconds:8.2f}{growth:8.1f}{by_command:11.2f}{megabytes:6.0f}{by_job:8.2f}"
            )
            print(f"{name:31}{f'{n:,} x {k:,}':>16}{figures}".replace("nan", "  -"), flush=True)


def time_start(folder, targets):
    cells = ri.sample(skewed_model(16), 435, seed=0).to_numpy()
    np.savetxt(folder / "votes.csv", cells > 0, "%d", ",", header=",".join(f"vote{u}" for u in range(16)), comments="")
    small = [*COMMAND, "test", "independence", str(folder / "votes.csv")]
    ours, imports, usage = (
        best_seconds(lambda arguments=arguments: subprocess.check_output(arguments), 5)
        for arguments in (
            small,
            [sys.executable, "-c", "import numpy, numba, pyarrow, scipy.special"],
            [*COMMAND, "--help"],
        )
    )
    targets.at_most(
        "a small test / the imports", ours / imports, 2, f"{ours:.2f} s and {imports:.2f} s; --help {usage:.2f} s"
    )
    start = time.perf_counter()
    subprocess.run(small, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}, capture_output=True, check=True)
    print(f"the same test with nothing compiled yet: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", default="", help='features whose name holds this text, or "start"')
    parser.add_argument("--no-jobs", action="store_true")
    settings, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        if chosen := {name: feature for name, feature in FEATURES.items() if settings.only in name}:
            time_features(chosen, Path(scratch), not settings.no_jobs)
        if settings.only in "start":
            time_start(Path(scratch), targets)
    targets.finish()
