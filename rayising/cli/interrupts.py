"""Making Ctrl-C end a command, whatever it is in the middle of."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

GRACE_SECONDS = 15.0
"""How long a command has to save its work and end its processes."""
_REPEAT_SECONDS = 1.0
"""A signal that comes sooner after the first is taken for a copy of it, as when a parent passes it on."""


def _watch(signals: socket.socket, seen: threading.Event) -> None:
    """After a signal, end the process at a second one or when its time is up. Return if the socket is closed."""
    with signals, suppress(TimeoutError):
        first = None
        while numbers := signals.recv(64):
            if signal.SIGINT in numbers or signal.SIGTERM in numbers:
                if first is not None and time.monotonic() - first > _REPEAT_SECONDS:
                    break
                first = first or time.monotonic()
                seen.set()
                signals.settimeout(GRACE_SECONDS)
        else:
            return
    os.write(2, b"Interrupted.\n")
    os._exit(1)


@contextmanager
def interruptible() -> Iterator[None]:
    """Python handles a signal only between two of its own steps, so a thread watches for them as well.

    Compiled code can also lose the `KeyboardInterrupt`, or turn it into another error.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    seen = threading.Event()
    threading.Thread(target=_watch, args=(reader, seen), name="rayising-signals", daemon=True).start()
    wakeup = signal.set_wakeup_fd(writer.fileno())
    hook = sys.unraisablehook

    def raise_again(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        else:
            hook(lost)

    sys.unraisablehook = raise_again
    try:
        yield
    except (KeyboardInterrupt, Exception) as error:
        if seen.is_set() or isinstance(error, KeyboardInterrupt):
            raise click.Abort from None
        raise
    finally:
        sys.unraisablehook = hook
        signal.set_wakeup_fd(wakeup)
        writer.close()
