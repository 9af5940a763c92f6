"""The way in to Ray. Importing this module does not import it."""

from collections.abc import Iterator
from contextlib import contextmanager

from rayising.core.errors import InputError, check_count
from rayising.engine.workers import using


@contextmanager
def cluster(address: str = "local", workers: int | None = None) -> Iterator[None]:
    """Run the calls inside on Ray actors. They give the same answers as on threads.

    Parameters
    ----------
    address
        "local" starts a private Ray on this machine and ends it afterwards. "auto" or "HOST:PORT" attaches to a
        cluster. A Ray that is already running in this process is used, and left running.
    workers
        The most actors to use, one CPU each. By default all CPUs, and as many more as an autoscaler will add.
    """
    if not isinstance(address, str):
        raise InputError(f'address must be "local", "auto" or "HOST:PORT", not {address!r}. Give a number as workers=.')
    limit = None if workers is None else check_count("workers", workers)
    from rayising.engine.ray.backend import actors

    with actors(address, limit) as view, using(view):
        yield
