"""The pool's actors: starting them, checking their versions, and ending them."""

import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import ray
from ray import cloudpickle

from rayising.core.errors import ClusterError
from rayising.engine.ray import worker
from rayising.engine.ray.courier import start_courier
from rayising.engine.ray.serialization import SharedBuffers
from rayising.engine.ray.session import Session, import_paths

MAX_LOSSES = 5
"""After this many deaths in a row, of starting actors or under one task, the fault is not the cluster's."""


@dataclass(eq=False)
class Member:
    """An actor as the driver sees it. It runs its `jobs` in order, and holds the task of `binding`."""

    handle: Any
    jobs: deque[Any] = field(default_factory=deque)
    binding: Any = None
    alive: bool = True
    node: str = ""


def say(message: str) -> None:
    print(f"rayising: {message}", file=sys.stderr, flush=True)


def reason(error: BaseException) -> str:
    """The cause of an actor's death: the last line of Ray's account of it."""
    return str(error).strip().rpartition("\n")[2][:400]


def _object_store_bytes() -> int:
    """The size of the object store on the driver's node."""
    here = ray.get_runtime_context().get_node_id()
    return int(next(node["Resources"]["object_store_memory"] for node in ray.nodes() if node["NodeID"] == here))


class ActorSet:
    """The actors that are starting and those that are ready.

    `when_done(reference, callback)` must call back on the thread that calls these methods.
    """

    def __init__(self, session: Session, when_done: Callable[[Any, Callable[[Future[Any]], None]], None]) -> None:
        self.session = session
        self.when_done = when_done
        self.ready: list[Member] = []
        self.starting: list[Member] = []
        self.false_starts = 0
        self.versions = worker.library_versions()
        self.code: Any = None
        self.courier: Any = None
        self.buffers: SharedBuffers | None = None
        if not session.embedded:  # The actors may be on other machines.
            store_bytes = _object_store_bytes()
            self.code = ray.put(worker.installed_code())
            self.courier = start_courier(store_bytes // 2)
            self.buffers = SharedBuffers(store_bytes // 8)
        cloudpickle.register_pickle_by_value(worker)
        self.remote: Any = ray.remote(num_cpus=1)(worker.Actor)

    def resize(self, wanted: int, *, shrink: bool) -> None:
        """Ask for actors up to that number. Those that cannot be placed yet are what makes an autoscaler add nodes."""
        for _ in range(wanted - len(self.ready) - len(self.starting)):
            self._start()
        surplus = [*reversed(self.starting), *(member for member in reversed(self.ready) if shrink and not member.jobs)]
        for member in surplus[: max(0, len(self.ready) + len(self.starting) - wanted)]:
            self.end(member)

    def end(self, member: Member) -> None:
        member.alive = False
        (self.starting if member in self.starting else self.ready).remove(member)
        ray.kill(member.handle)

    def close(self) -> None:
        for member in [*self.starting, *self.ready]:
            self.end(member)
        if self.courier is not None:
            ray.kill(self.courier)
        self.buffers = None

    def _start(self) -> None:
        member = Member(self.remote.remote())
        self.starting.append(member)
        paths = import_paths() if self.session.embedded else []
        report = member.handle.prepare.remote(self.code, self.session.environment, paths, self.courier)
        self.when_done(report, lambda done: self._started(member, done))

    def _started(self, member: Member, done: Future[tuple[str, dict[str, str]]]) -> None:
        if not member.alive:
            return
        if error := done.exception():
            self.end(member)
            self.false_starts += 1
            if self.false_starts >= MAX_LOSSES + len(self.starting) and not self.ready:
                raise ClusterError(f"Ray's workers fail as they start: {reason(error)}")
            return
        member.node, versions = done.result()
        check_versions(member.node, versions, self.versions)
        self.false_starts = 0
        self.starting.remove(member)
        self.ready.append(member)


def check_versions(node: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    """Refuse a node whose libraries differ beyond the patch level, as that may change random streams and pickles."""
    if unlike := [name for name in ours if theirs[name].split(".")[:2] != ours[name].split(".")[:2]]:
        found = "; ".join(f"{name} is {theirs[name]} there and {ours[name]} here" for name in unlike)
        raise ClusterError(f"Version mismatch with the worker on {node}: {found}. Install the same on every node.")
