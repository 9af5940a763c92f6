"""What the benchmarks share: timing, targets, and the folder of real data."""

import os
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def best_seconds(work, repeats=3):
    """The least of several timings, after one call that loads or compiles the kernels."""
    work()
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def until(condition, seconds=900):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.2)
    return found


@contextmanager
def watching_memory():
    """Yields a list that ends up holding the most bytes resident in this process or in any that it started."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.2):
            for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
                with suppress(psutil.Error):
                    peak[0] = max(peak[0], process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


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
