"""Every default method on gibibytes of bits in files, on two actors: its memory, the driver's share, and its growth.

python -m benchmarks.scale [--only PATTERN] [--gib 2] [--folder DIR] [--threads] [--once]

Each case runs on a 25th of the rows to load its kernels, then on a tenth, and then on all. Time is the CPU time of the
driver and the actors together, and memory is the highest peak of any one of them. The files are made once and kept.
It needs Linux.
"""

import argparse
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import rayising as ri
from benchmarks.harness import Targets
from rayising.api.monitor import first_status
from rayising.core.rows import RowDesign
from rayising.data.source import Block
from rayising.data.views import View, with_design

TALL = 20
WIDE = 1536
"""Past 1,024 spins the pairs are cut into tiles. Counting them takes time in proportion to the spins, for each bit."""
MIDDLING = 256
"""A network multiplies the residuals of all pairs, which is dearer than counting them."""
WIDEST = 2112
"""Past 2,048 spins the cycle test does without the whole network."""


def chain(n):
    return ri.models.chain(n, 0.3, field=-0.1)


def free(n):
    return ri.models.empty(n, -0.1)


@dataclass(frozen=True, eq=False)
class Incomplete(View):
    masks: object
    has_missing = True

    def block(self, spins, samples):
        observed = self.masks.block(spins, samples).bits
        return Block(self.source.block(spins, samples).bits & observed, observed, len(samples))


class Files(NamedTuple):
    """Tables of `n` spins that hold so many GiB of bits."""

    folder: Path
    n: int
    gib: float

    def open(self, model=chain, *, seed=0, share=1.0, missing=False, strata=0, **options):
        """Draws from `model(n)`. With `missing`, 8% of the cells are, and the mask counts among the bits."""
        k = int(share * self.gib * 2**33 / self.n / (1 + missing))
        name = f"{model.__name__}-{self.n}x{k}-{seed}{'-missing' if missing else ''}{f'-{strata}' if strata else ''}"
        if not (path := self.folder / f"{name}.parquet").exists():
            rows = ri.stream(model(self.n), k, seed=seed)
            if missing:
                rows = Incomplete(rows, ri.stream(ri.models.empty(self.n, 1.2), k, seed=seed + 100))
            if strata:
                rows = with_design(
                    rows, RowDesign("independent", np.random.default_rng(seed).integers(strata, size=k, dtype="i4"))
                )
                rows.info["strata_names"] = list(range(strata))
            ri.write_samples(rows, path)
        return ri.open_samples(path, **options)

    def halves(self, second=chain, **options):
        return self.open(share=0.5, **options), self.open(second, seed=1, share=0.5, **options)


def network_edges(data, against=None, **options):
    return ri.network(data, against=against, **options).edges


class Case(NamedTuple):
    """`inputs(files)` gives the arguments of `function`. It runs at each of the `widths`."""

    function: object
    inputs: object
    widths: tuple = (TALL, WIDE)
    options: dict = {"seed": 0}  # noqa: RUF012


LEARNING = {"seed": 0, "method": "learn-then-test"}
CASES = {
    "independence": Case(ri.independence_test, lambda files: [files.open(free)]),
    "independence, dependent spins": Case(ri.independence_test, lambda files: [files.open(rows="unknown")]),
    "independence, time series": Case(ri.independence_test, lambda files: [files.open(free, rows="time-series")]),
    "independence, missing cells": Case(ri.independence_test, lambda files: [files.open(missing=True)]),
    "independence, strata": Case(ri.independence_test, lambda files: [files.open(strata=40)], (WIDE,)),
    "independence, learn-then-test": Case(ri.independence_test, lambda files: [files.open(free)], options=LEARNING),
    "identity": Case(ri.identity_test, lambda files: [files.open(), chain(files.n)]),
    "identity, wrong model": Case(ri.identity_test, lambda files: [files.open(free), chain(files.n)]),
    "identity, time series": Case(ri.identity_test, lambda files: [files.open(rows="time-series"), chain(files.n)]),
    "identity, missing cells": Case(ri.identity_test, lambda files: [files.open(missing=True), chain(files.n)]),
    "identity, learn-then-test": Case(ri.identity_test, lambda files: [files.open(), chain(files.n)], options=LEARNING),
    "two-sample": Case(ri.two_sample_test, lambda files: files.halves()),
    "two-sample, groups differ": Case(ri.two_sample_test, lambda files: files.halves(free)),
    "two-sample, time series": Case(ri.two_sample_test, lambda files: files.halves(rows="time-series")),
    "two-sample, missing cells": Case(ri.two_sample_test, lambda files: files.halves(missing=True)),
    "two-sample, strata": Case(ri.two_sample_test, lambda files: files.halves(strata=40), (WIDE,)),
    "distance": Case(ri.distance, lambda files: [files.open(), chain(files.n)], (TALL, MIDDLING)),
    "monitor": Case(first_status, lambda files: [files.open(), chain(files.n)], (TALL,)),
    "correlations": Case(ri.correlations, lambda files: [files.open()], options={"top": 100}),
    "associations": Case(ri.associations, lambda files: [files.open()]),
    "connectivity": Case(ri.connectivity_test, lambda files: [files.open()]),
    "cycle": Case(ri.cycle_test, lambda files: [files.open()], (TALL, WIDEST)),
    "clique": Case(ri.clique_test, lambda files: [files.open(), 3], (TALL,)),
    "network": Case(network_edges, lambda files: [files.open()], (TALL, MIDDLING)),
    "network, against a model": Case(network_edges, lambda files: [files.open(), chain(files.n)], (TALL,)),
    "network, against a group": Case(network_edges, lambda files: files.halves(), (TALL,)),
    "fit": Case(ri.fit, lambda files: [files.open()], (TALL, 32)),
    "fit test": Case(ri.fit_test, lambda files: [files.open()], (TALL,)),
    "log-likelihood": Case(ri.log_likelihood, lambda files: [chain(files.n), files.open()]),
}


class Use(NamedTuple):
    seconds: float
    driver_seconds: float
    megabytes: float
    driver_megabytes: float
    answer: object


def measured(case, files):
    arguments = case.inputs(files)
    driver = psutil.Process()
    processes = [driver, *(child for child in driver.children(recursive=True) if child.name().startswith("ray::"))]
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # This resets the peak.
    before = [sum(process.cpu_times()[:2]) for process in processes]
    answer = case.function(*arguments, **case.options)
    seconds = [sum(process.cpu_times()[:2]) - start for process, start in zip(processes, before, strict=True)]
    peaks = [re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()) for process in processes]
    megabytes = [int(peak[1]) * 1024 / 1e6 for peak in peaks]
    return Use(sum(seconds), seconds[0], max(megabytes), megabytes[0], answer)


def check(name, case, files, targets, settings):
    if not settings.once:
        measured(case, files._replace(gib=files.gib / 25))
        tenth = measured(case, files._replace(gib=files.gib / 10))
    start = time.perf_counter()
    whole = measured(case, files)
    figures = {f"MB ({whole.driver_megabytes:,.0f} in the driver)": (whole.megabytes, 1000)}
    if not settings.threads:
        figures["% in the driver"] = 100 * whole.driver_seconds / whole.seconds, 10
    if not settings.once:
        figures["times a tenth"] = whole.seconds / tenth.seconds, 12
    text = ", ".join(f"{value:,.1f} {unit}" for unit, (value, _) in figures.items())
    pvalue = f", p = {whole.answer.pvalue:.3g}" if isinstance(whole.answer, ri.Result) else ""
    passed = all(value <= most for value, most in figures.values())
    wall = time.perf_counter() - start
    targets.holds(name, passed, f"{whole.seconds:,.1f} CPU s ({wall:,.0f} s with the files), {text}{pvalue}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", default="", help='cases whose name, such as "identity: 20 spins", has this pattern')
    parser.add_argument("--gib", type=float, default=2.0)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "scale"))
    parser.add_argument("--threads", action="store_true", help="one thread, and no Ray")
    parser.add_argument("--once", action="store_true", help="only the run on all the rows")
    settings = parser.parse_args()
    settings.folder.mkdir(exist_ok=True)
    targets = Targets()
    print(f"{settings.gib:g} GiB. At most 1,000 MB, 10% in the driver, and 12 times a tenth of the rows.")
    with ri.threads(1) if settings.threads else ri.cluster(workers=2):
        for name, case in CASES.items():
            for n in case.widths:
                if re.search(settings.only, title := f"{name}: {n} spins"):
                    check(title, case, Files(settings.folder, n, settings.gib), targets, settings)
    targets.finish()
