"""What is refused for its size alone, before any work is done or any memory is taken."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from rayising.core.errors import InputError

MAX_ROWS = 10**13
"""Exact tails subtract logarithms of factorials, which past this many rows are too large to leave any digits."""
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def memory_bytes() -> int:
    """The memory of this machine or, if that is less, what its container or a limit leaves this process."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")] if hasattr(os, "sysconf") else []
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(ImportError, OSError):  # Under `ulimit -v`, as batch schedulers set it, what is not yet taken.
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(cap - int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize())
    return min(limits, default=2**34)


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse to make something, named in the plural by `what`, that would take over half of the memory."""
    if n_bytes > 2**26 and n_bytes > (memory := memory_bytes()) / 2:
        raise InputError(
            f"{what} take {n_bytes / 2**30:,.1f} GiB, over half of this machine's {memory / 2**30:,.1f} GiB. {advice}"
        )


def check_fits(n_samples: float, n_spins: int, advice: str, extra_bytes: int = 0) -> None:
    """Refuse to hold samples whose bits, with `extra_bytes` for each row, would crowd the memory."""
    check_memory(n_samples * (n_spins / 8 + extra_bytes), f"{n_samples:,.0f} rows of {n_spins:,} spins", advice)


def check_rows(n_samples: int) -> int:
    if n_samples > MAX_ROWS:
        raise InputError(f"{n_samples:,} rows are past the limit of {MAX_ROWS:,}. Use fewer.")
    return n_samples


def check_disk(n_samples: int, n_spins: int, path: str) -> None:
    """Refuse to write rows that would not fit where this local file is to go, even if they shrank tenfold."""
    if (size := n_samples * n_spins / 8) > 2**26:
        folder = next(folder for folder in Path(path).absolute().parents if folder.exists())
        if size > 10 * (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"{n_samples:,} rows of {n_spins:,} spins take {size / 2**30:,.1f} GiB, but {folder} has "
                f"{free / 2**30:,.1f} free. Use fewer, or write them elsewhere."
            )
