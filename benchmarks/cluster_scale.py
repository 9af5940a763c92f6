"""Throughput, driver cost and memory on an embedded Ray. Run it on an idle machine with at least two cores.

python -m benchmarks.cluster_scale [--small] [SECTION ...]

Each section runs in a process of its own. `--small` only checks that the sections work: its figures mean nothing.
"""

import math
import subprocess
import sys
import time
from functools import partial

import numba
import numpy as np
import psutil

import rayising as ri
from benchmarks.harness import Targets, watching_memory
from rayising.engine.cores import n_cores
from rayising.engine.run import each
from rayising.kernels.pairs.counts import HEIGHT, WIDTH, count_block, load_strip, workspace

SMALL = "--small" in sys.argv
targets = Targets()


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def planted(n_spins, coupling):
    ends = n_spins // 7, n_spins - 5
    return ri.IsingModel.from_edges(n_spins, [ends[0]], [ends[1]], coupling), ends


def names(result, ends):
    return result.reject and (result.witnesses["u"][0].as_py(), result.witnesses["v"][0].as_py()) == ends


def throughput():
    """One study, sized to take a minute on two threads. One actor does half of it."""
    model = ri.models.grid((8, 8), 0.02)

    def study(replicates):
        return timed(lambda: ri.power(ri.independence_test, model, n_samples=2000, replicates=replicates, seed=0))

    with ri.threads(2):
        study(4)
        replicates = 2 * math.ceil((1 if SMALL else 31) * 100 / study(100)[1])
        expected, on_threads = study(replicates)
    with ri.cluster(workers=2):
        study(16)
        found, on_two = study(replicates)
        with ri.cluster(workers=1):
            on_one = study(replicates // 2)[1]
    targets.holds("actors and threads agree", found == expected, f"{replicates:,} replicates")
    targets.at_least("actors against threads", on_threads / on_two, 0.9, f"{on_two:.1f} s, {on_threads:.1f} s")
    targets.at_least("2 actors against 1", 2 * on_one / on_two, 1.8, f"one took {on_one:.1f} s for half")


def driver():
    """The driver's CPU time and loopback traffic for a task that is bound to 32 MB of samples."""
    data, n_tasks = ri.sample(ri.models.empty(1024), 2**18, seed=0), 200 if SMALL else 10_000

    def loopback_bytes():
        return next(count for name, count in psutil.net_io_counters(pernic=True).items() if name[:2] == "lo").bytes_sent

    with ri.cluster(workers=2):
        unit = partial(lambda data, index: int(data.bits[0, index % 64]), data)
        list(each(unit, 100, "tasks", most=1))
        cpu, moved = time.process_time(), loopback_bytes()
        list(each(unit, n_tasks, "tasks", most=1))
        cpu, moved = (time.process_time() - cpu) / n_tasks, (loopback_bytes() - moved) / n_tasks
    figures = f"with 2 s tasks; {1e3 * cpu:.2f} ms of driver CPU and {moved:,.0f} bytes a task"
    targets.at_least("cores that one driver can feed", 2 / cpu, 1000, figures)


def streamed():
    """Learn-then-test with 1,000 hypotheses on a weak 64-spin matching, at 10^7 rows and at 10^8."""
    model, peaks = ri.models.matching(64, 0.01 if SMALL else 0.001), []
    with ri.cluster():
        for n_samples in (10**7, 2 * 10**7 if SMALL else 10**8):
            test = partial(ri.independence_test, method="learn-then-test", hypotheses=1000, seed=0)
            with watching_memory() as peak:
                result, seconds = timed(partial(test, ri.stream(model, n_samples, seed=0)))
            peaks += peak
            print(
                f"      {n_samples:,} rows: {seconds:.1f} s, {peak[0] / 1e9:.2f} GB a process, p = {result.pvalue:.2g}"
            )
    targets.holds("the matching is found", result.reject and len(result.hypotheses) == 1000)
    targets.at_most("memory at the longer stream against the shorter", peaks[1] / peaks[0], 1.2)


def localization():
    """100,000 spins x 2,048 samples, with one edge of 0.25."""
    model, ends = planted(5000 if SMALL else 100_000, 0.25)
    with ri.cluster(), watching_memory() as peak:
        result, seconds = timed(lambda: ri.independence_test(ri.stream(model, 2048, seed=0), method="localization"))
    targets.holds("the edge is named", names(result, ends), f"p = {result.pvalue:.2g}, {seconds:.1f} s")
    targets.at_most("GB a process", peak[0] / 1e9, 1.5)


@numba.njit(nogil=True)
def bare_kernel(rows, columns):
    """Count every pair of a tile, and do nothing with the counts."""
    strip, block = workspace(rows.shape[1])
    for first in range(0, len(columns), WIDTH):
        load_strip(columns, first, strip)
        for top in range(0, len(rows), HEIGHT):
            count_block(rows, top, min(top + HEIGHT, len(rows)), strip, block)
    return block[0, 0]


def million():
    """The default test on 10^6 spins x 256 samples with one edge of 0.9, beside the bare kernel on all cores."""
    model, ends = planted(20_000 if SMALL else 10**6, 0.9)
    data, side, n_tiles = ri.sample(model, 256, seed=0), 8192, 8 if SMALL else 500
    tile = partial(bare_kernel, data.bits[:side], data.bits[side : 2 * side])
    tile()
    bare = timed(lambda: list(each(lambda _: tile(), n_tiles, "bare kernel")))[1]
    bare *= math.comb(model.n_spins, 2) / (n_tiles * side**2)
    with ri.cluster(), watching_memory() as peak:
        ri.independence_test(data.subset(np.arange(20_000)), seed=0)
        result, seconds = timed(lambda: ri.independence_test(data, seed=0))
    targets.holds("the edge is named", names(result, ends), f"p = {result.pvalue:.2g}")
    targets.at_most("GB a process", peak[0] / 1e9, 2)
    figures = f"{seconds:.1f} s on {n_cores()} actors; the kernel's rate on as many threads gives {bare:.1f} s"
    targets.at_most("time against the bare kernel's", seconds / bare, 2, figures)


SECTIONS = {section.__name__: section for section in (throughput, driver, streamed, localization, million)}

if __name__ == "__main__":
    chosen = [name for name in sys.argv[1:] if name != "--small"] or list(SECTIONS)
    if len(chosen) == 1:
        print(f"{chosen[0]}: {SECTIONS[chosen[0]].__doc__}", flush=True)
        SECTIONS[chosen[0]]()
        targets.finish()
    sys.exit(max(subprocess.call([sys.executable, "-m", __spec__.name, name, *["--small"] * SMALL]) for name in chosen))
