"""SIGTERM at random moments of a run to S3."""

import random
import sys
import threading
import time

from pyarrow import fs

import rayising as ri
from benchmarks.hosts.rig import command, s3, send, targets
from rayising.io.paths import locate

N_SIGNALS = 30
JOB = """
seed = 0
[sample]
model = { family = "chain", n_spins = 16, coupling = 0.02 }
n_samples = 2000
""" + "".join(
    f'[[tests]]\nname = "{count}"\ntest = "independence"\noptions = {{ method = "resampling", resamples = {count} }}\n'
    for count in range(499, 505)
)
_SAVE_OFTEN = "from rayising.engine.checkpoint import journal; journal.SAVE_SECONDS = 0"


def _contents(name):
    run = ri.read_run(s3(name))
    tables = run.results, run.witnesses, run.components, run.hypotheses
    return run.finished, tables, ri.read_samples(s3(f"{name}/samples.parquet"))


def _empty_objects(name):
    folder = locate(s3(name))
    found = folder.system.get_file_info(fs.FileSelector(folder.path, recursive=True, allow_not_found=True))
    return [info.path for info in found if info.is_file and not info.size]


class _Trigger:
    """Sends SIGTERM to a process as its nth write to S3 begins, or after some seconds."""

    def __init__(self, process, *, nth_write=None, seconds=None):
        self.process = process
        self.nth_write = nth_write
        self.n_writes = 0
        self.fired_at = None
        if seconds is not None:
            threading.Timer(seconds, self.fire).start()

    def count(self):
        self.n_writes += 1
        if self.n_writes == self.nth_write:
            self.fire()

    def fire(self):
        if self.process.poll() is None and send(self.process):
            self.fired_at = time.monotonic()


def signals(rig):
    """One signal in three comes at a random time from the start, and the others at a random request that writes."""
    rig.start_s3()
    head, _, _ = rig.cluster()
    (head.disk / "job.toml").write_text(JOB)

    def attempt(name, **moment):
        options = ["--cluster", rig.address, "--workers", 1, "-o", s3(name)]
        trigger = _Trigger(command(head, "run", "job.toml", *options, before=_SAVE_OFTEN), **moment)
        rig.relay.on_write = trigger.count
        return trigger, trigger.process.communicate()[0]

    began = time.monotonic()
    whole, said = attempt("undisturbed")
    seconds = time.monotonic() - began
    if whole.process.returncode:
        sys.exit(said)
    expected = _contents("undisturbed")

    chance = random.Random(0)
    agreed = []
    waits = []
    n_faults = 0
    unfinished = False
    while len(waits) < N_SIGNALS or unfinished:
        name = f"signalled-{len(agreed)}"
        if len(waits) == N_SIGNALS:
            moment = {}
        elif len(waits) % 3:
            moment = {"nth_write": chance.randint(1, whole.n_writes // 3)}
        else:
            moment = {"seconds": chance.uniform(0.1, seconds)}
        trigger, said = attempt(name, **moment)
        unfinished = trigger.process.returncode != 0
        if unfinished and trigger.fired_at is None:
            sys.exit(said)
        if unfinished:
            waits.append(time.monotonic() - trigger.fired_at)
        else:
            agreed.append(_contents(name) == expected)
        if "Traceback" in said or "Error" in said or _empty_objects(name):
            n_faults += 1
            print(said, _empty_objects(name))
    figures = f"{len(waits)} signals over {len(agreed)} runs; {n_faults} errors or empty objects"
    targets.holds("a run to S3 resumes to the same tables after SIGTERM", all(agreed) and not n_faults, figures)
    targets.at_most("seconds from a signal to the exit", max(waits), 30)
