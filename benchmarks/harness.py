"""What the benchmarks share: timing, targets, and the folder of real data."""

import os
import sys
import time
from pathlib import Path


def best_seconds(work, repeats=3):
    """The least of several timings, after one call that loads or compiles the kernels."""
    work()
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


class Targets:
    """Prints each figure beside its target. `finish` exits with status 1 if one was missed."""

    def __init__(self):
        self.missed = 0

    def holds(self, name, passed, figures=""):
        self.missed += not passed
        print(f"{'pass' if passed else 'MISS'}  {name}{': ' * bool(figures)}{figures}", flush=True)

    def at_least(self, name, value, target, note=""):
        self.holds(name, value >= target, f"{value:,.2f} (at least {target:g}) {note}")

    def at_most(self, name, value, target, note=""):
        self.holds(name, value <= target, f"{value:,.2f} (at most {target:g}) {note}")

    def finish(self):
        sys.exit(self.missed > 0)


def data_folder():
    if "RAYISING_TEST_DATA" not in os.environ:
        sys.exit("Set RAYISING_TEST_DATA to the folder of real data files.")
    return Path(os.environ["RAYISING_TEST_DATA"])
