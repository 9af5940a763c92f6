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

    Returns
    -------
    context manager
        It gives no value. Read streamed results before the block ends.

    Raises
    ------
    ClusterError
        If the cluster cannot be reached or used.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.stream(ri.models.chain(64, 0.1), 10**6, seed=0)
    >>> with ri.cluster("local", workers=2):  # doctest: +SKIP
    ...     ri.independence_test(x, seed=0).reject
    True
    """
    if not isinstance(address, str):
        raise InputError(f'address must be "local", "auto" or "HOST:PORT", not {address!r}. Give a number as workers=.')
    limit = None if workers is None else check_count("workers", workers)
    from rayising.engine.ray.backend import actors

    with actors(address, limit) as view, using(view):
        yield
