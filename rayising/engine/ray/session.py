"""Start a private Ray that talks to nobody, or attach to a cluster and fail fast."""

import atexit
import importlib
import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import ray

from rayising.core.errors import ClusterError
from rayising.engine.cores import n_cores
from rayising.engine.ray import internals
from rayising.engine.ray.worker import THREAD_LIMITS

_CONNECT_SECONDS = 4
_NODE_SECONDS = 8
_STARTS = 3
"""Ray gives its processes a fixed time to come up, which a busy machine can miss."""
_HTTP2_HELLO = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_MAX_TEMP_LENGTH = 24
"""Ray's sockets lie some 80 characters below its folder, and a socket's path may have 103."""


@dataclass(frozen=True)
class Session:
    """What actors must be told. Those of an embedded Ray share the driver's files, so they need none of its code."""

    embedded: bool = False
    environment: dict[str, str] = field(default_factory=dict)


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Set variables for the block. Unlike `mock.patch.dict`, this never empties the environment under Ray's threads."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        os.environ.update(before)
        for name in settings.keys() - before.keys():
            os.environ.pop(name, None)


@contextmanager
def quiet_start(home: Path) -> Iterator[None]:
    """The environment in which to start Ray's processes: loopback only, a fresh token, and no outbound calls.

    A new head asks cloud metadata addresses where it is, unless HOME holds a ray_bootstrap_config.yaml.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    settings = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_MODE": "token",
        "RAY_ENABLE_K8S_TOKEN_AUTH": "false",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_worker_niceness": "0",  # Ray's 15 starves actors on a busy machine, where threads get their share.
    }
    with _environment(settings | THREAD_LIMITS), internals.loopback_only(), internals.no_uv_upload():
        internals.reread_authentication()
        yield


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[Session]:
    """Start Ray or attach to it for the block. A Ray that was running before is left running."""
    if ray.is_initialized():
        check_same(address)
        yield Session()
        return
    with ExitStack() as stack:
        if address == "local":
            base = os.environ.get("RAY_TMPDIR", tempfile.gettempdir())
            base = base if len(base) <= _MAX_TEMP_LENGTH or os.name == "nt" else "/tmp"
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="ri", dir=base, ignore_cleanup_errors=True))
        # Ray replaces this handler for good. Its own, a clean exit, is better than none while it runs.
        handler = signal.getsignal(signal.SIGTERM) if threading.current_thread() is threading.main_thread() else None
        if handler is not None:
            stack.callback(signal.signal, signal.SIGTERM, handler)
        stack.enter_context(internals.no_notices())
        stack.callback(internals.reread_authentication)
        stack.callback(_leave, attached=address != "local")
        session = _start(Path(home), workers) if address == "local" else _attach(address)
        if callable(handler):
            signal.signal(signal.SIGTERM, handler)
        yield session


def _leave(*, attached: bool) -> None:
    if attached and ray.is_initialized() and not internals.head_answers(_CONNECT_SECONDS):
        atexit.unregister(ray.shutdown)  # It would wait a minute for the head, deaf to Ctrl-C.
        threading.Thread(target=ray.shutdown, name="rayising-leave", daemon=True).start()
    else:
        ray.shutdown(wait_for_processes=True)


def _start(home: Path, workers: int | None) -> Session:
    session = Session(True, {"HOME": os.path.expanduser("~")})
    with quiet_start(home):
        for _ in range(_STARTS):
            try:
                ray.init(
                    address="local",
                    num_cpus=max(n_cores(), workers or 1),
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    **internals.temp_folder_option(home),
                )
                return session
            except BaseException as error:
                _end_strays(home)
                if not isinstance(failure := error, Exception):
                    raise
    raise ClusterError(f"Ray did not start in {_STARTS} tries; this machine may be too busy. Ray says: {failure}")


def _end_strays(home: Path) -> None:
    """End the processes of a failed or interrupted start, which Ray forgets. Their arguments name our folder."""
    ray.shutdown()
    psutil = importlib.import_module("psutil")  # Ray brings its own.
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if str(home) in " ".join(child.cmdline()):
                child.kill()


def _attach(address: str) -> Session:
    try:
        found = internals.find_cluster() if address == "auto" else address
    except ConnectionError:
        raise ClusterError('No Ray cluster was found here. Give its HOST:PORT, or "local" to start one.') from None
    _probe(found)
    try:
        with internals.no_uv_upload(), internals.short_search_for_node(_NODE_SECONDS):
            ray.init(address=found, logging_level=logging.ERROR)
    except ray.exceptions.AuthenticationError:
        raise ClusterError(f"The cluster at {found} needs its token. Set RAY_AUTH_TOKEN to the right one.") from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        if "No node info found" in str(error.__cause__):
            raise ClusterError(
                f"This machine is not a node of the cluster at {found}, and a driver must run on one. Join it with "
                f"`ray start --address {found} --num-cpus 0`, or submit a job with `ray job submit`."
            ) from None
        raise ClusterError(f"Cannot use the cluster at {found}: {error.__cause__ or error}") from None
    return Session()


def check_same(address: str) -> None:
    """Refuse an address other than that of the running Ray, since a process has only one."""
    if address not in ("local", "auto"):
        running = ray.get_runtime_context().gcs_address
        if address != running and _probe(address) != _probe(running):
            raise ClusterError(f"This process is attached to Ray at {running}, so it cannot use {address} as well.")


def _probe(address: str) -> tuple[str, int]:
    """The (host, port) that answers at the address. Ray itself would try for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or "@" in address:
        raise ClusterError(
            "A cluster's address is HOST:PORT of its head (usually port 6379), not a URL. "
            "From outside the cluster, submit a job with `ray job submit`."
        )
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ClusterError(f'{address!r} is not a cluster\'s address. Give HOST:PORT, "auto" or "local".')
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as link:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                link.sendall(_HTTP2_HELLO)
                if link.recv(9)[3:4] != _HTTP2_HELLO[-6:-5]:
                    raise OSError("what answers there is not a Ray head")
            peer = link.getpeername()[0]
            return "this machine" if peer == link.getsockname()[0] else peer, int(port)
    except OSError as error:
        raise ClusterError(
            f"Cannot reach a Ray cluster at {address}: {error.strerror or error}. "
            'Check that it is running, or use "local" to start one here.'
        ) from None


def import_paths() -> list[str]:
    return [os.path.abspath(path) for path in sys.path]
