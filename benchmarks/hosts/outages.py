"""A driver outside the cluster, storage that is unreachable, and a node or the head cut off: each is told in 30 s."""

import signal
import sys
import time

from benchmarks.hosts.rig import command, last_line, python, s3, send, targets
from benchmarks.hosts.signals import JOB

_SLEEPER = """
import sys, time
import rayising as ri
from rayising.engine.run import each

try:
    with ri.cluster(sys.argv[1], workers=int(sys.argv[2])):
        for node in each(lambda _: time.sleep(0.2) or __import__("platform").node(), 10**6, "units", most=1):
            print("=", node)
except KeyboardInterrupt:
    print("Interrupted.")
"""


def _told(what, began, said, wanted):
    seconds = time.monotonic() - began
    passed = seconds < 30 and wanted in said and "Traceback" not in said
    targets.holds(what, passed, f"{seconds:.0f} s: {last_line(said)[:230]}")


def _next_line(process, test):
    skipped = []
    for line in process.stdout:
        if test(line):
            return line
        skipped.append(line)
    sys.exit("".join(skipped))


def _interrupt(what, process):
    began = time.monotonic()
    send(process, signal.SIGINT)
    _told(what, began, process.communicate()[0], "Interrupted.")


def outages(rig):
    rig.start_s3()
    head, _, _ = rig.cluster()
    outside = rig.host("other")
    (head.disk / "job.toml").write_text(JOB)
    (outside.disk / "job.toml").write_text(JOB)

    began = time.monotonic()
    said = command(outside, "run", "job.toml", "--cluster", rig.address).communicate()[0]
    _told("a driver outside the cluster", began, said, "not a node of the cluster")

    outside.cut()
    began = time.monotonic()
    said = command(outside, "test", "independence", s3("x.parquet")).communicate()[0]
    _told("no route to S3", began, said, "NETWORK_CONNECTION")
    rig.end("other")

    driver = command(head, "run", "job.toml", "--cluster", rig.address, "--workers", 1, "-o", s3("frozen"))
    _next_line(driver, lambda line: line.startswith("samples.parquet"))
    rig.relay.flowing.clear()
    _told("S3 goes silent during a run", time.monotonic(), driver.communicate()[0], "Error")
    driver = command(head, "report", s3("frozen"))
    time.sleep(8)
    _interrupt("Ctrl-C while S3 is silent", driver)
    rig.relay.flowing.set()

    driver = python(head, "-c", _SLEEPER, rig.address, 1)
    node = _next_line(driver, lambda line: line.startswith("= ")).split()[1]
    rig.hosts[node].cut()
    _told("the only worker is cut off", time.monotonic(), _next_line(driver, lambda line: line[0] != "="), node)
    began = time.monotonic()
    other = _next_line(driver, lambda line: line.startswith("= ") and node not in line)
    targets.holds("  and its work goes to the other node", bool(other), f"{time.monotonic() - began:.0f} s later")
    _interrupt("  and Ctrl-C", driver)
    rig.end(node)

    (worker,) = (rig.hosts[name] for name in ("w1", "w2") if name != node)
    driver = python(worker, "-c", _SLEEPER, rig.address, 1)
    _next_line(driver, lambda line: line.startswith("= "))
    head.cut()
    _told("the head is cut off", time.monotonic(), _next_line(driver, lambda line: line[0] != "="), "does not answer")
    _interrupt("  and Ctrl-C", driver)
    rig.end(*rig.hosts)
