"""Every method in the table, from memory, a local file and S3, on whole, slowed and cut links.

Run as a module, this is the driver on the head. It answers on threads first, and then does a round for each line of
its input. The rows are just too many for a method to load them into the driver by itself. Methods that resample
load theirs anyway, and get fewer.
"""

import sys
import time

import rayising as ri
from benchmarks.hosts.rig import python, s3, targets
from rayising.data.ranges import SMALL_BYTES
from rayising.engine import run
from rayising.engine.run import each
from rayising.engine.workers import current
from rayising.inference.methods import ANALYSES, methods_of
from rayising.studies.exercises import ask

METHODS = [method for analysis in ANALYSES for method in methods_of(analysis.name).values()]
PLACES = ("file", "s3", "memory")
RATE = "20mbit"
MODEL = ri.models.chain(5, 0.3)
N_SAMPLES = SMALL_BYTES // 16 + 1001
N_RESAMPLED = 20_001


def plain(answer):
    """An answer as text that shows every bit of its numbers."""
    if hasattr(answer, "to_dict"):
        return repr(answer.to_dict())
    return repr((answer if hasattr(answer, "to_pylist") else answer.to_arrow()).to_pylist())


def answer(method, groups):
    return plain(ask(method, *(groups[2:] if method.name in ("resampling", "permutation") else groups[:2]), MODEL))


def placed(data, place, name):
    """The name makes the file's content new, so that no worker has it from an earlier round."""
    if place == "memory":
        return data
    path = f"{name}.parquet" if place == "file" else s3(f"{name}.parquet")
    ri.write_samples(data.replace(info=data.info | {"round": name}), path)
    return ri.open_samples(path)


def drive(address):
    with ri.threads(1):
        groups = [
            ri.sample(ri.models.chain(5, coupling), N_SAMPLES, seed=seed) for seed, coupling in enumerate((0.302, 0.3))
        ]
        groups += [group.take(range(N_RESAMPLED)) for group in groups]
        expected = [answer(method, groups) for method in METHODS]
    run.SEND_LONE_UNITS = True
    with ri.cluster(address, workers=2):
        pool = current().pool
        submit = pool.submit
        tasks = []
        pool.submit = lambda *task: tasks.append(None) or submit(*task)
        print("= ready")
        for number, line in enumerate(sys.stdin):
            while len({*each(lambda _: time.sleep(0.1) or __import__("platform").node(), 8, "hosts", most=1)}) < 2:
                time.sleep(1)
            sources = [placed(data, line.strip(), f"{number}-{side}") for side, data in enumerate(groups)]
            for method, wanted in zip(METHODS, expected, strict=True):
                tasks.clear()
                same = answer(method, sources) == wanted
                print("=", same, len(tasks), method.analysis, method.name)


def _report(driver):
    """The driver's next report. What else it says is passed on."""
    for line in driver.stdout:
        if line.startswith("= "):
            return line.split()[1:]
        print("     ", line.rstrip(), flush=True)
    sys.exit("The driver has failed.")


def methods(rig):
    rig.start_s3()
    head, _, _ = rig.cluster()
    driver = python(head, "-m", "benchmarks.hosts.methods", rig.address)
    _report(driver)
    for place in PLACES:
        for link in ("whole", "slowed", "cut"):
            _, _, worker = rig.cluster()
            if link == "slowed":
                worker.slow(RATE)
            print(place, file=driver.stdin, flush=True)
            reports = [_report(driver)]
            if link == "cut":
                worker.cut()
            reports += [_report(driver) for _ in METHODS[1:]]
            wrong = [" ".join(name) for same, _, *name in reports if same != "True"]
            n_sent = sum(n_tasks != "0" for _, n_tasks, *_ in reports)
            figures = f"{len(METHODS) - len(wrong)} of {len(METHODS)}; {n_sent} used the workers. {', '.join(wrong)}"
            targets.holds(f"methods equal the threads, from {place}, with a link {link}", not wrong, figures)
            if link == "slowed":
                worker.slow(None)
            elif link == "cut":
                rig.end("w2")
    driver.communicate()


if __name__ == "__main__":
    drive(sys.argv[1])
