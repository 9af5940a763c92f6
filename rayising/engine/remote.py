"""Calls to object stores. Arrow's clients are deaf to signals and may retry for minutes, so they run in a thread."""

import copy
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeVar

from pyarrow import fs

T = TypeVar("T")

ANSWER_SECONDS = 20.0
"""How long a store may take over a question about a file or a folder."""
GRACE_SECONDS = 5.0
"""How long an interrupted upload is given to end."""
_SLOW_SECONDS = 2.0
_GCS_RETRY_SECONDS = 15
_outages: dict[str, tuple[float, str]] = {}
"""For each store that was slow to fail: when that was, and the error."""


def _start(call: Callable[[], T], future: Future[T]) -> None:
    """Run the call in a thread that does not keep the process alive."""

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="rayising-storage", daemon=True).start()


def ask(store: str, call: Callable[[], T]) -> T:
    """The result of a short call, or an `OSError` if the store does not give one in time.

    Cleaning up after an outage makes further calls. Those fail at once, so that their waits do not add up.
    """
    began = time.monotonic()
    if store in _outages and began - _outages[store][0] < _SLOW_SECONDS:
        raise OSError(_outages[store][1])
    future: Future[T] = Future()
    _start(call, future)
    try:
        if not wait([future], ANSWER_SECONDS).done:
            raise OSError(f"{store} has not answered for {ANSWER_SECONDS:g} s. Check its address and the network.")
        return future.result()
    except OSError as error:
        if time.monotonic() - began > _SLOW_SECONDS:
            _outages[store] = time.monotonic(), str(error)
        raise


def upload(call: Callable[[], object]) -> None:
    """Run an upload that no signal can cut short. Arrow completes one whose stream is dropped, as a short object.

    If the process ends first, the upload is never completed.
    """
    future: Future[object] = Future()
    try:
        _start(call, future)  # A signal may come before this returns, with the upload under way.
        future.result()
    finally:
        wait([future], GRACE_SECONDS)


def connect(uri: str) -> tuple[Any, str]:
    """The file system of a `pyarrow.fs` URI, and the path within it."""
    scheme = uri.partition("://")[0]
    if scheme in ("gs", "gcs") and "retry_limit_seconds=" not in uri:
        uri += f"{'&' if '?' in uri else '?'}retry_limit_seconds={_GCS_RETRY_SECONDS}"
    system, path = ask(f"The {scheme} storage", partial(fs.FileSystem.from_uri, uri))
    # An S3 client from a URI retries for minutes. Its copy, like those on the workers, makes three attempts.
    return copy.copy(system) if system.type_name == "s3" else system, path
