"""Run numbered units on the current workers, and take their results in key order.

A unit is a pure function of its number. Units travel in batches, sized as the run goes; each batch is an aligned
power of two, so it is a whole subtree of one fixed merge tree and batching never shows in a result.
Inside `journal.journaled`, finished batches are saved, and a loop that was run before picks up where it stopped.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from tqdm import tqdm

from rayising.arrays import Array
from rayising.engine.checkpoint.journal import Log
from rayising.engine.workers import SERIAL, current, one_blas_thread, using

T = TypeVar("T")
Summary: TypeAlias = dict[str, Array]
"""The state of a fold. Being named arrays, it can be written to a journal."""
Merge: TypeAlias = Callable[[Summary, Summary], Summary]
SEND_LONE_UNITS = False
"""A loop of one unit runs in the caller, which saves a round trip. Checks of the workers turn this on."""


def each(unit: Callable[[int], T], n_units: int, label: str, *, most: int = 1024) -> Generator[T, None, None]:
    """Yield `unit(0)`, `unit(1)` and so on. Closing the generator cancels the rest.

    `unit` must pickle. `label` names the progress bar. `most` caps a batch, for units with large results.
    """
    task = partial(_listed, unit)
    log = Log(task, n_units, covers=False)
    with closing(_resumed(task, log, n_units, label, most)) as batches:
        for units, results in batches:
            log.keep(units, results)
            yield from results


def fold(unit: Callable[[int], Summary], merge: Merge, n_units: int, label: str) -> Summary:
    """Merge the results of all units (at least one), on the workers as far as possible."""
    task = partial(_folded, unit, merge)
    log = Log(task, n_units, covers=True)
    with closing(_resumed(task, log, n_units, label, n_units)) as batches:
        summary = _merge_tree(batches, merge, log.keep)
    log.keep(range(n_units), summary)
    return summary


def once(work: Callable[[], T], *, away: bool) -> T:
    """Do one piece of work as a unit would be done: here or, if it is dear enough to go `away`, on a worker."""
    task = _Timed(partial(_whole, work))
    if not away:
        return task(range(1))[0]
    with current().bind(task) as start:
        return start(range(1)).result()[0]


def _whole(work: Callable[[], T], units: range) -> T:
    return work()


def add(left: Summary, right: Summary) -> Summary:
    """The merge for sums."""
    return {name: left[name] + right[name] for name in left}


def _listed(unit: Callable[[int], T], units: range) -> list[T]:
    return [unit(index) for index in units]


def _folded(unit: Callable[[int], Summary], merge: Merge, units: range) -> Summary:
    return _merge_tree(((range(index, index + 1), unit(index)) for index in units), merge, lambda *_: None)


def _merge_tree(
    parts: Iterable[tuple[range, Summary]], merge: Merge, keep: Callable[[range, Summary], None]
) -> Summary:
    """Merge (units, summary) like a binary counter: equal neighbours first. `keep` sees each new top of the stack."""
    stack: list[tuple[range, Summary]] = []
    for units, summary in parts:
        while stack and len(stack[-1][0]) == len(units):
            before, left = stack.pop()
            units = range(before.start, units.stop)
            summary = merge(left, summary)
        stack.append((units, summary))
        keep(units, summary)
    summary = stack.pop()[1]
    while stack:
        summary = merge(stack.pop()[1], summary)
    return summary


@dataclass(frozen=True)
class _Timed(Generic[T]):
    task: Callable[[range], T]

    def __call__(self, units: range) -> tuple[T, float]:
        start = time.perf_counter()
        with using(SERIAL), one_blas_thread:
            return self.task(units), time.perf_counter() - start


def _resumed(
    task: Callable[[range], T], log: Log, n_units: int, label: str, most: int
) -> Generator[tuple[range, T], None, None]:
    yield from log.replay()
    if log.done < n_units:
        yield from _batches(task, log.done, n_units, label, most)


def _batches(task: Callable[[range], T], sent: int, n_units: int, label: str, most: int) -> Iterator[tuple[range, T]]:
    workers = current()
    if workers is SERIAL:
        yield from ((range(index, index + 1), task(range(index, index + 1))) for index in range(sent, n_units))
        return
    if n_units == 1 and not SEND_LONE_UNITS:
        yield range(1), _Timed(task)(range(1))[0]
        return
    window: deque[tuple[range, Future[tuple[T, float]]]] = deque()
    wanted = 1
    quiet = None if sys.stderr else True
    with (
        workers.bind(_Timed(task)) as start,
        tqdm(desc=label, total=n_units, initial=sent, delay=2, leave=False, disable=quiet) as progress,
    ):
        try:
            while window or sent < n_units:
                while sent < n_units and len(window) < workers.window:
                    share = max(1, (n_units - sent) // (2 * workers.size))
                    alignment = sent & -sent or 1  # The largest power of two that divides the first unit's number.
                    size = 1 << (min(wanted, most, share, alignment).bit_length() - 1)
                    units = range(sent, sent + size)
                    window.append((units, start(units)))
                    sent += size
                units, future = window[0]
                result, seconds = future.result()
                window.popleft()
                wanted = max(1, min(4 * len(units), int(len(units) * workers.task_seconds / max(seconds, 1e-9))))
                progress.update(len(units))
                yield units, result
        finally:
            for _, future in window:
                future.cancel()


def joined(left: Summary, right: Summary) -> Summary:
    """The merge that lays arrays end to end along their last axis."""
    return {name: np.concatenate([left[name], right[name]], axis=-1) for name in left}
