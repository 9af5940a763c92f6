"""One pool of Ray actors, which may come and go.

One thread owns all of the pool's state, and other threads post calls to it. Tasks are pure, so the answer to every
mishap is to run the task again elsewhere, and the first result stands.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import ray

from rayising.core.errors import ClusterError, some
from rayising.engine.ray import internals
from rayising.engine.ray.actor_set import MAX_LOSSES, ActorSet, Member, reason, say
from rayising.engine.ray.serialization import unpack
from rayising.engine.ray.session import Session
from rayising.engine.settings import setting

TICK_SECONDS = 0.5
STALL_SECONDS = 10.0
"""A task is sent again after this long, or after four times the longest of its kind, if an actor is free."""
ABANDON_SECONDS = 60.0
"""An actor is replaced once it has spent this long on a task that nobody wants. It may just be compiling."""
NOTICE_SECONDS = 20.0
HEAD_SECONDS = 10.0
GROW_SECONDS = 5.0
"""Once work has queued for this long, more actors are asked for than there are CPUs."""
IDLE_SECONDS = 120.0
"""After this long without work, an attached cluster gets all CPUs but one back."""
_START_SECONDS = 30.0
_SHORT_SECONDS = 0.2
_LARGE_BYTES = 2**20


@dataclass(eq=False)
class Binding:
    """A packed task or its reference, for the first `limit` actors. `longest` is its slowest recent batch."""

    serialized: Any
    n_bytes: int
    limit: int | None
    longest: float | None = None


@dataclass(eq=False)
class _Job:
    binding: Binding
    units: range
    future: Future[Any] = field(default_factory=Future)
    sent: float = math.inf
    copies: int = 0
    losses: int = 0
    unwanted: float = math.inf

    def settle(self, result: Any, error: BaseException | None) -> None:
        with suppress(InvalidStateError):  # It was cancelled, or another copy came first.
            if error is None:
                self.future.set_result(result)
            else:
                self.future.set_exception(error)


class Pool:
    def __init__(self, session: Session) -> None:
        self.patience = setting("RAYISING_PATIENCE", 900)
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.actor_set = ActorSet(session, self._when_done)
        self.queue: deque[_Job] = deque()
        self.limits: list[int | None] = [1]
        self.n_waiting = 0
        self.head_is_up = True
        self.last_notice = -math.inf
        self.failure: BaseException | None = None
        self.gate = threading.Lock()
        self.last_work = self.last_slack = self.last_staffed = self.last_news = time.monotonic()
        self.thread = threading.Thread(target=self._serve, name="rayising-pool", daemon=True)
        self.thread.start()

    def check_open(self) -> None:
        if self.failure is None and not ray.is_initialized():
            raise ClusterError("Ray was shut down inside the cluster block.")
        if self.failure is not None:
            raise self.failure

    def submit(self, binding: Binding, units: range) -> Future[Any]:
        job = _Job(binding, units)
        with self.gate:
            self.check_open()
            self.queue.append(job)
        self.inbox.put(lambda: None)
        return job.future

    def release(self, binding: Binding) -> None:
        self.inbox.put(partial(self._release, binding))

    def resize(self, limits: list[int | None]) -> None:
        """Keep enough actors for blocks with these limits."""
        self.limits = limits
        self.inbox.put(self._tick)

    def wait_for_actors(self, limit: int | None) -> None:
        """Wait for the first actor; on an embedded Ray, where they all come at once, for all."""
        cpus = int(ray.cluster_resources().get("CPU", 1)) if self.actor_set.session.embedded else 1
        deadline = time.monotonic() + _START_SECONDS
        self.n_waiting += 1
        try:
            while len(self.actor_set.ready) < (min(cpus, limit or cpus) if time.monotonic() < deadline else 1):
                self.check_open()
                time.sleep(0.02)
        finally:
            self.n_waiting -= 1

    def close(self) -> None:
        def stop() -> None:
            raise ClusterError("The cluster block has ended. Read all results inside it.")

        self.inbox.put(stop)
        self.thread.join(10)

    def _when_done(self, reference: Any, callback: Callable[[Future[Any]], None]) -> None:
        reference.future().add_done_callback(lambda done: self.inbox.put(partial(callback, done)))

    def _serve(self) -> None:
        next_tick = time.monotonic() + TICK_SECONDS
        try:
            while True:
                with suppress(Empty):
                    self.inbox.get(timeout=TICK_SECONDS)()
                self.check_open()
                if time.monotonic() > next_tick:
                    self._tick()
                    next_tick = time.monotonic() + TICK_SECONDS
                self._dispatch()
        except BaseException as error:
            with self.gate:
                self.failure = error
            for job in [*self.queue, *(job for member in self.actor_set.ready for job in member.jobs)]:
                job.settle(None, error)
            if ray.is_initialized() and self.head_is_up:
                self.actor_set.close()

    def _dispatch(self) -> None:
        while self.queue:
            if not self.queue[0].future.done():
                if (member := self._free_member(self.queue[0].binding)) is None:
                    return
                self._send(self.queue[0], member)
            self.queue.popleft()
        self.last_slack = time.monotonic()

    def _free_member(self, binding: Binding, *, idle: bool = False) -> Member | None:
        """An idle actor, or for short tasks one with a single task, which hides the round trip."""
        short = not idle and binding.longest is not None and binding.longest < _SHORT_SECONDS
        members = self.actor_set.ready[: binding.limit]
        for member in members:
            if not member.jobs:
                return member
        if not short:
            return None
        return next((member for member in members if len(member.jobs) == 1 and member.binding is binding), None)

    def _send(self, job: _Job, member: Member) -> None:
        serialized = () if member.binding is job.binding else (job.binding.serialized,)
        member.binding = job.binding
        job.sent = self.last_work = time.monotonic()
        job.copies += 1
        member.jobs.append(job)
        reply = member.handle.run.remote(job.units.start, job.units.stop, *serialized)
        self._when_done(reply, partial(self._answered, member, job))

    def _answered(self, member: Member, job: _Job, done: Future[Any]) -> None:
        if not member.alive:
            return
        if error := done.exception():
            self._lose(member, error)
            return
        member.jobs.remove(job)
        job.copies -= 1
        self.last_work = self.last_news = time.monotonic()
        if not job.future.done():
            job.binding.longest = max(0.8 * (job.binding.longest or 0.0), self.last_work - job.sent)
            try:
                job.settle(*unpack(done.result(), shared=False))
            except Exception as unreadable:
                job.settle(None, unreadable)

    def _lose(self, member: Member, error: BaseException | None) -> None:
        """End an actor and queue its jobs again. With an error, it counts against the job that was running."""
        self.actor_set.end(member)
        if error is not None and not (running := member.jobs[0]).future.done():
            running.losses += 1
            if running.losses >= MAX_LOSSES:
                message = f"One task killed its worker {MAX_LOSSES} times; memory may be short. {reason(error)}"
                running.settle(None, ClusterError(message))
            else:
                say(f"A worker was lost on {member.node}. Its work is being sent again.")
        for job in reversed(member.jobs):
            job.copies -= 1
            if not job.copies:
                self.queue.appendleft(job)

    def _release(self, binding: Binding) -> None:
        binding.serialized = None
        for member in self.actor_set.ready:
            if member.binding is binding and binding.n_bytes > _LARGE_BYTES:
                member.binding = None
                member.handle.load.remote(None)

    def _tick(self) -> None:
        if not self._check_head():
            return
        now = time.monotonic()
        for member in [member for member in self.actor_set.ready if member.jobs]:
            self._watch(member, now)
        if self.queue or self.n_waiting or any(member.jobs for member in self.actor_set.ready):
            self.last_work = now
            self._report(now)
        else:
            self.last_news = self.last_staffed = now
        idle = now - self.last_work > IDLE_SECONDS and not self.actor_set.session.embedded
        self.actor_set.resize(1 if idle else self._wanted(now), shrink=idle)

    def _check_head(self) -> bool:
        was_up = self.head_is_up
        self.head_is_up = self.actor_set.session.embedded or internals.head_answers(HEAD_SECONDS)
        if was_up and not self.head_is_up:
            say("The cluster's head does not answer. Ray ends this process unless it is back within a minute.")
        return self.head_is_up

    def _wanted(self, now: float) -> int:
        """How many actors to have. While work queues on an attached cluster, that is more than it has CPUs."""
        wanted = max(limit or 1 for limit in self.limits)
        if None not in self.limits:
            return wanted
        cpus = int(ray.cluster_resources().get("CPU", 0))
        pressed = now - self.last_slack > GROW_SECONDS and not self.actor_set.session.embedded
        extra = min(len(self.queue), cpus) if pressed else 0
        return max(wanted, cpus + extra)

    def _watch(self, member: Member, now: float) -> None:
        """Replace an actor that is stuck on unwanted work, and send stalled work to a free one."""
        if (running := member.jobs[0]).future.done():
            running.unwanted = min(running.unwanted, now)
            if now - running.unwanted > ABANDON_SECONDS:
                self._lose(member, None)
                return
        for job in member.jobs:
            expected = STALL_SECONDS if job.binding.longest is None else job.binding.longest
            stalled = not job.future.done() and now - job.sent > max(STALL_SECONDS, 4 * expected) * job.copies
            if stalled and job.copies < 3 and (free := self._free_member(job.binding, idle=True)):
                self._send(job, free)

    def _report(self, now: float) -> None:
        """Work is waiting. Say so if nothing is coming of it, and give up if nobody comes to do it."""
        if self.actor_set.ready:
            self.last_staffed = now
        if now - self.last_staffed > self.patience:
            raise ClusterError(
                f"The cluster has had no free CPU for {self.patience:g} s. Add a node, end other work on it, "
                "or set RAYISING_PATIENCE to more seconds."
            )
        # On a private Ray a long silence is only a long task. Elsewhere it may be a node that is cut off.
        interval = NOTICE_SECONDS * (15 if self.actor_set.ready else 1)
        first = interval if self.actor_set.session.embedded else NOTICE_SECONDS
        if now - self.last_news > first and now - self.last_notice > interval:
            self.last_notice = now
            if nodes := sorted({member.node for member in self.actor_set.ready if member.jobs}):
                say(
                    f"No task has finished for {now - self.last_news:.0f} s. "
                    f"The workers on {some(nodes)} may be compiling, busy or cut off."
                )
            elif not self.actor_set.ready:
                say(f"No worker is up yet; the cluster may have no free CPU. Waiting up to {self.patience:g} s.")
