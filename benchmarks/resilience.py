"""Disturb a job on a real multi-node Ray on loopback, and check that its results are those of an undisturbed run.

python -m benchmarks.resilience [--small] [SECTION ...]

`--small` shortens the job, for a slow or busy machine.
`disk` mounts a tmpfs, so it needs root. `s3` needs SeaweedFS's `weed` on PATH (conda-forge: seaweedfs).
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from ray.cluster_utils import Cluster
from ray.job_submission import JobSubmissionClient

import rayising as ri
from benchmarks.harness import Targets, until
from benchmarks.s3_server import SECRET, free_port, serving, uri
from rayising.engine.checkpoint.journal import SAVE_SECONDS
from rayising.engine.ray.session import quiet_start

JOB = """
[[tests]]
name = "tiles"
test = "independence"
data = { model = { family = "empty", n_spins = 400_000, plant = [[7, 100_000, 0.9]] }, n_samples = 256 }

[[tests]]
name = "stream"
test = "independence"
data = { model = { family = "matching", n_spins = 64, coupling = 0.001 }, n_samples = 50_000_000 }
options = { method = "learn-then-test", hypotheses = 200 }

[[tests]]
name = "resamples"
test = "independence"
data = { model = { family = "chain", n_spins = 100, coupling = 0.1 }, n_samples = 2000 }
options = { method = "resampling", resamples = 99_999 }
"""
if "--small" in sys.argv:
    sys.argv.remove("--small")
    JOB = JOB.replace("400_000", "150_000").replace("50_000_000", "20_000_000").replace("99_999", "19_999")
DRIVER = "from rayising.cli.main import main"
DRIVER += "; from rayising.engine.checkpoint import journal; journal.SAVE_SECONDS = {}; main()"
targets = Targets()


def tables(folder):
    run = ri.read_run(folder)
    return run.finished, run.results, run.witnesses, run.components, run.hypotheses


class Rig:
    """A head with no CPUs and two nodes with one each. Drivers are processes of their own."""

    def __init__(self, folder):
        self.folder, port = folder, free_port()
        head = {"num_cpus": 0, "include_dashboard": True, "dashboard_port": port}
        self.cluster = Cluster(initialize_head=True, head_node_args=head)
        self.jobs_api = f"http://127.0.0.1:{port}"
        self.nodes = []
        self.staff(2)
        (folder / "job.toml").write_text(JOB)
        self.expected = None

    def staff(self, count):
        while len(self.nodes) > count:
            self.cluster.remove_node(self.nodes.pop(), allow_graceful=False)
        while len(self.nodes) < count:
            self.nodes.append(self.cluster.add_node(num_cpus=1))

    def actors(self, node):
        """The actors that are in the middle of a task."""
        with suppress(psutil.Error):
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            return [child for child in raylet.children() if "Actor.run" in "".join(child.cmdline())]
        return []

    def start(self, name, save_seconds=SAVE_SECONDS):
        command = [sys.executable, "-c", DRIVER.format(save_seconds), "run"]
        options = ["--seed", "0", "--cluster", self.cluster.address, "-o", self.folder / name]
        with open(self.folder / "stderr", "w") as log:
            return subprocess.Popen(
                [*command, self.folder / "job.toml", *options], stdout=subprocess.DEVNULL, stderr=log
            )

    def said(self):
        return (self.folder / "stderr").read_text()

    def same(self, name, status):
        if status:
            print(self.said())
        return status == 0 and tables(self.folder / name) == self.expected

    def script(self, text, folder=None):
        script = f"import rayising as ri\nwith ri.cluster({self.cluster.address!r}):\n" + text
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-u", "-c", script], cwd=folder or self.folder, **pipes)


def undisturbed(rig):
    """Also the most that a resume could repeat: the longest time for which nothing was saved."""
    driver, seen, moments = rig.start("undisturbed"), set(), []
    while driver.poll() is None:
        files = {name for _, _, names in os.walk(rig.folder / "undisturbed") for name in names}
        moments += [time.monotonic()] * bool(files - seen)
        seen |= files
        time.sleep(0.2)
    if driver.returncode:
        sys.exit(rig.said())
    rig.expected = tables(rig.folder / "undisturbed")
    targets.at_most(
        "seconds between saves", np.diff(moments).max(), 60, f"in a run of {moments[-1] - moments[0]:.0f} s"
    )


def actor(rig):
    driver = rig.start("actor")
    for node, number in zip(rig.nodes, (signal.SIGKILL, signal.SIGSTOP), strict=True):
        time.sleep(2)
        until(lambda node=node: rig.actors(node))[0].send_signal(number)
    targets.holds("an actor killed, and another frozen", rig.same("actor", driver.wait()) and "lost" in rig.said())


def nodes(rig):
    driver = rig.start("removed")
    until(lambda: rig.actors(rig.nodes[1]))
    time.sleep(2)
    rig.staff(1)
    targets.holds("a node removed: the same results", rig.same("removed", driver.wait()))
    targets.holds("a node removed: in the middle of a task, which it says", "lost" in rig.said())

    driver = rig.start("added")
    until(lambda: rig.actors(rig.nodes[0]))
    rig.staff(0)
    until(lambda: "no free CPU" in rig.said())
    rig.staff(1)
    until(lambda: rig.actors(rig.nodes[0]))
    rig.staff(2)
    until(lambda: rig.actors(rig.nodes[1]))
    targets.holds("no node left, which it says; then two added and used", rig.same("added", driver.wait()))


def kills(rig):
    """Most kills come while actors work. The journal is saved twice a second, so that each resume has some to use."""
    moments, n_kills, mid_loop, agreed = random.Random(0), 0, 0, []
    while True:
        stale = {*rig.actors(rig.nodes[0])}
        driver = rig.start(name := f"killed-{len(agreed)}", save_seconds=0.5)
        if n_kills % 4:
            until(lambda driver=driver, stale=stale: driver.poll() is not None or {*rig.actors(rig.nodes[0])} - stale)
        try:
            agreed.append(rig.same(name, driver.wait(moments.uniform(0.5, 8) if n_kills < 20 else None)))
            if n_kills == 20 or not agreed[-1]:
                break
        except subprocess.TimeoutExpired:
            driver.kill()
            driver.wait()
            n_kills += 1
            mid_loop += any((rig.folder / name).glob("journal/*/*.arrow"))
    figures = f"{n_kills} kills over {len(agreed)} runs; {mid_loop} left a journal to resume from"
    targets.holds("the driver killed and resumed", all(agreed), figures)


def disk(rig):
    (small := rig.folder / "small").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", small], check=True)
    try:
        driver = rig.start("small/run")
        until(lambda: any(small.glob("run/*/*/0*")))
        with suppress(OSError):
            (small / "ballast").write_bytes(bytes(2**25))
        clear = driver.wait() == 1 and "No space left" in (said := rig.said()) and "Traceback" not in said
        (small / "ballast").unlink()
        targets.holds("a full disk, then a resume", clear and rig.same("small/run", rig.start("small/run").wait()))
    finally:
        subprocess.run(["umount", small], check=True)


def spool(rig):
    driver = rig.script("""
        from rayising.data import rereadable
        rereadable.LOAD_BYTES = 0
        data = rereadable.make_rereadable(ri.stream(ri.models.chain(20_000, 0.01), 30_000, seed=0))
        print(type(data).__name__)
        print(ri.correlations(data, top=20).to_pylist())
    """)
    kind = driver.stdout.readline().strip()
    until(lambda: rig.actors(rig.nodes[1]))
    rig.staff(1)
    rig.staff(2)
    expected = ri.correlations(ri.stream(ri.models.chain(20_000, 0.01), 30_000, seed=0), top=20).to_pylist()
    said = driver.communicate()[0]
    targets.holds("a spool outlives a node", kind == "Spool" and str(expected) in said and "lost" in said)


def s3(rig):
    with serving(rig.folder / "s3") as port:
        data, output = (uri(name, f"127.0.0.1:{port}") for name in ("x.parquet", "run"))
        ri.write_samples(samples := ri.sample(ri.models.chain(3000, 0.1), 2000, seed=0), data)
        (submitted := rig.folder / "submitted").mkdir()
        job = f'seed = 0\noutput = "{output}"\ndata.path = "{data}"\n[[tests]]\ntest = "independence"'
        (submitted / "job.toml").write_text(job)
        client = JobSubmissionClient(rig.jobs_api)
        entry = f"{Path(sys.executable).with_name('rayising')} run job.toml --cluster auto"
        name = client.submit_job(entrypoint=entry, runtime_env={"working_dir": str(submitted)})
        until(lambda: client.get_job_status(name).is_terminal())
        print(logs := client.get_job_logs(name))
        run = ri.read_run(output)
        same = run.results.drop_columns("name") == ri.independence_test(samples, seed=0).to_arrow()
        targets.holds("a Jobs API job reads and writes S3", run.finished and same)
        targets.holds("no key in its manifest or log", SECRET not in logs + json.dumps(run.manifest))


def code(rig):
    """Nodes that lack rayising, or have another numba."""
    (bare := rig.folder / "bare").mkdir()
    (bare / "sitecustomize.py").write_text("import sys\nsys.modules['rayising'] = None\n")
    (other := rig.folder / "other" / "numba-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
    unit = "list(each(lambda _: __import__('rayising').__file__, 2, 'units'))"
    for folder, expected in ((bare, "rayising-code-"), (other.parent, "numba is 0.1 there")):
        rig.staff(0)
        with mock.patch.dict(os.environ, PYTHONPATH=str(folder)):
            rig.staff(1)
        said = rig.script(f"    from rayising.engine.run import each\n    print({unit})").communicate()[0]
        targets.holds(f"a node with {folder.name} libraries", expected in said, said.strip().rpartition("\n")[2])
    rig.staff(0)
    rig.staff(2)


SECTIONS = {section.__name__: section for section in (actor, nodes, kills, disk, spool, s3, code)}


def main(names):
    if "s3" in names and not shutil.which("weed"):
        sys.exit("The s3 section needs `weed` on PATH.")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory(prefix="ri", dir="/tmp") as folder, quiet_start(Path(folder)):
        os.environ["RAY_TMPDIR"] = folder
        rig = Rig(Path(folder))
        try:
            if {"actor", "nodes", "kills", "disk"} & set(names):
                undisturbed(rig)
            for name in names:
                SECTIONS[name](rig)
        finally:
            for child in psutil.Process().children():
                if "rayising" in " ".join(child.cmdline()[1:4]):
                    child.kill()
            rig.cluster.shutdown()
    targets.finish()


if __name__ == "__main__":
    main(sys.argv[1:] or list(SECTIONS))
