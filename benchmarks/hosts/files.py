"""Files and spools that only the driver can see, and how many bytes travel."""

import shutil

import rayising as ri
from benchmarks.hosts.rig import python, targets

_DRIVER = """
import sys, time
import rayising as ri
from rayising.data import rereadable
from rayising.engine.run import each

model = ri.models.chain(1500, 0.01)
rereadable.MAX_STREAMED_SPINS = rereadable.LOAD_BYTES = 0
memory = ri.read_samples("x.parquet")
sources = {"memory": memory, "spool": ri.stream(model, 20_000, seed=0)}

def answer(name):
    source = sources.get(name) or ri.open_samples(name)
    return [ri.correlations(source, top=9).to_pylist() for _ in range(3)]

names = sys.argv[2:]
with ri.threads(1):
    expected = [*map(answer, names)]
with ri.cluster(sys.argv[1], workers=2):
    while len({*each(lambda _: time.sleep(0.1) or __import__("platform").node(), 8, "hosts", most=1)}) < 2:
        time.sleep(1)
    for name, wanted in zip(names, expected):
        print("= next")
        input()
        print("=", answer(name) == wanted)
"""


def files(rig):
    head, *workers = rig.cluster()
    model = ri.models.chain(1500, 0.01)
    for seed, name in enumerate(("x.parquet", "stale.parquet", "copied.parquet")):
        ri.write_samples(ri.stream(model, 40_000, seed=seed), head.disk / name)
    for worker in workers:
        shutil.copy(head.disk / "copied.parquet", worker.disk)
        shutil.copy(head.disk / "x.parquet", worker.disk / "stale.parquet")
        shutil.copystat(head.disk / "stale.parquet", worker.disk / "stale.parquet")
    size = (head.disk / "x.parquet").stat().st_size
    cases = {
        "x.parquet": ("a file that only the driver has, scanned three times", 1.2),
        "stale.parquet": ("other data at that path on the workers", 1.2),
        "copied.parquet": ("an honest copy on the workers", 0.1),
        "memory": ("samples in memory, scanned three times", 1.2),
        "spool": ("a spool with no shared folder", None),
    }
    driver = python(head, "-c", _DRIVER, rig.address, *cases)
    reports = (line[2:].strip() for line in driver.stdout if line.startswith("= ") or print("     ", line.rstrip()))
    for what, most in cases.values():
        next(reports)
        before = [worker.received_bytes() for worker in workers]
        print(file=driver.stdin, flush=True)
        targets.holds(f"{what}: the threads' result", next(reports) == "True")
        sent = max(worker.received_bytes() - start for worker, start in zip(workers, before, strict=True))
        if most is not None:
            targets.at_most("  bytes to a node / those of the data", sent / size, most, f"of {size / 1e6:.1f} MB")
    driver.communicate()
