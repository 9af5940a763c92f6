"""Every method in the table, from memory, a local file and S3, on whole, slowed and cut links.

Run as a module, this is the driver on the head. It answers on threads first, and then does a round for each line of
its input. Every process has its limits lowered, so that a few rows take the routes of large data: they are not loaded
into the driver, and are read in several strips.
"""

import platform
import sys
import time

import rayising as ri
from benchmarks.hosts.rig import python, s3, targets
from rayising.data import ranges
from rayising.engine import run
from rayising.engine.run import each
from rayising.engine.workers import current
from rayising.inference.methods import ANALYSES, methods_of
from rayising.studies.exercises import ask

METHODS = [method for analysis in ANALYSES for method in methods_of(analysis.name).values()]
PLACES = ("file", "s3", "memory")
RATE = "20mbit"
MODEL = ri.models.chain(5, 0.3)
N_SAMPLES = 140_001


def plain(answer):
    """An answer as text that shows every bit of its numbers."""
    if hasattr(answer, "to_dict"):
        return repr(answer.to_dict())
    return repr((answer if hasattr(answer, "to_pylist") else answer.to_arrow()).to_pylist())


def lower_limits(_):
    """Do so in this process, and give its host's name. It lasts long enough for the next call to go to another."""
    ranges.SMALL_BYTES = 2**20
    ranges.MAX_STRIP_ROWS = 2**15
    time.sleep(0.1)
    return platform.node()


def placed(data, place, name):
    """The name makes the file's content new, so that no worker has it from an earlier round."""
    if place == "memory":
        return data
    path = f"{name}.parquet" if place == "file" else s3(f"{name}.parquet")
    ri.write_samples(data.replace(info=data.info | {"round": name}), path)
    return ri.open_samples(path)


def drive(address):
    lower_limits(0)
    with ri.threads(1):
        groups = [
            ri.sample(ri.models.chain(5, coupling), N_SAMPLES, seed=seed) for seed, coupling in enumerate((0.302, 0.3))
        ]
        expected = [plain(ask(method, *groups, MODEL)) for method in METHODS]
    run.SEND_LONE_UNITS = True
    with ri.cluster(address, workers=2):
        pool = current().pool
        submit = pool.submit
        tasks = []
        pool.submit = lambda *task: tasks.append(None) or submit(*task)
        print("= ready")
        for number, line in enumerate(sys.stdin):
            while len({*each(lower_limits, 8, "hosts", most=1)}) < 2:
                time.sleep(1)
            sources = [placed(data, line.strip(), f"{number}-{side}") for side, data in enumerate(groups)]
            for method, wanted in zip(METHODS, expected, strict=True):
                tasks.clear()
                same = plain(ask(method, *sources, MODEL)) == wanted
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
