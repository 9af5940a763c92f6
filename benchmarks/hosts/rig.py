"""A head with no CPUs, two workers with one each, and an S3 server."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil

from benchmarks.harness import Targets
from benchmarks.hosts.network import GATEWAY, RAY_PORT, Host, Network
from benchmarks.hosts.relay import Relay
from benchmarks.s3_server import serving, uri

targets = Targets()
_S3_PORT = 9000


def s3(key):
    return uri(key, f"{GATEWAY}:{_S3_PORT}")


class Rig:
    """Hosts are started when they are first needed, and again after they were ended."""

    def __init__(self, folder):
        self.network = Network(folder, ["head", "w1", "w2", "other"])
        self.address = f"{self.network.addresses['head']}:{RAY_PORT}"
        self.hosts = {}
        self.relay = None
        self.stack = ExitStack()

    def host(self, name):
        if name not in self.hosts:
            self.hosts[name] = Host(self.network, name)
        return self.hosts[name]

    def cluster(self):
        """(head, w1, w2), with Ray running on each."""
        if "head" not in self.hosts:
            self.host("head").start_ray("--head", "--port", RAY_PORT, "--num-cpus", 0, "--include-dashboard=false")
        for name in ("w1", "w2"):
            if name not in self.hosts:
                self.host(name).start_ray("--address", self.address, "--num-cpus", 1)
        return [self.hosts[name] for name in ("head", "w1", "w2")]

    def start_s3(self):
        if self.relay is None:
            port = self.stack.enter_context(serving(self.network.folder / "s3"))
            self.relay = Relay((GATEWAY, _S3_PORT), port)

    def end(self, *names):
        for name in names:
            self.hosts.pop(name).end()

    def close(self):
        self.end(*self.hosts)
        self.stack.close()


def python(host, *arguments, **options):
    """Start Python on the host, with all that it prints in one pipe."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return host.start(sys.executable, "-u", *arguments, **pipes | options)


def command(host, *arguments, before="pass"):
    """Start `rayising` on the host. `before` is Python that runs first."""
    return python(host, "-c", f"{before}; from rayising.cli.main import main; main()", *arguments)


def send(process, number=signal.SIGTERM):
    """Signal a process on a host, which is a child of the one that entered it. False if it has ended."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        for child in psutil.Process(process.pid).children():
            os.kill(child.pid, number)
            return True
    return False


def last_line(text):
    return text.strip().rpartition("\n")[2]
