"""Hosts with their own network, processes, shared memory and working folder, and no route but to each other."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import until

GATEWAY = "10.99.0.254"
"""The benchmark's own address, where it relays to the S3 server."""
RAY_PORT = 6379
_INIT = """
hostname "$1"
mount --bind "$2/hosts" /etc/hosts
mount --bind /dev/null /etc/resolv.conf
mount -t tmpfs tmpfs /dev/shm
mount --bind "$2/$1" "$2/disk"
echo ready
read -r _
"""
"""A host's first process. The host ends with it, when its input is closed."""


def run(*command):
    return subprocess.check_output([*map(str, command)], text=True)


class Network:
    """A bridge in this process's network namespace. Every host has a disk of its own at the one path `disk`."""

    def __init__(self, folder, names):
        self.folder = folder
        self.disk = folder / "disk"
        self.disk.mkdir()
        self.addresses = {name: f"10.99.0.{number}" for number, name in enumerate(names, 1)}
        lines = [f"{address} {name}\n" for name, address in ({"localhost": "127.0.0.1"} | self.addresses).items()]
        (folder / "hosts").write_text("".join(lines))
        for command in ("link add hub type bridge", "link set hub up", "link set lo up", f"addr add {GATEWAY} dev lo"):
            run("ip", *command.split())
        run("ip", "route", "add", "10.99.0.0/24", "dev", "hub", "src", GATEWAY)


class Host:
    def __init__(self, network, name):
        self.network = network
        self.name = name
        self.address = network.addresses[name]
        self.disk = network.folder / name
        self.disk.mkdir(exist_ok=True)
        self.link = f"to-{name}"
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = ["unshare", *spaces, "bash", "-ec", _INIT, "init", name, network.folder]
        self.parent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self.parent.stdout.readline():
            sys.exit(f"The host {name} did not start.")
        self.pid = run("pgrep", "-P", self.parent.pid).strip()
        run("ip", "link", "add", self.link, "type", "veth", "peer", "name", "eth0", "netns", self.pid)
        run("ip", "link", "set", self.link, "master", "hub", "up")
        for command in ("link set lo up", f"addr add {self.address}/24 dev eth0", "link set eth0 up"):
            run(*self.entered("ip", *command.split()))

    def entered(self, *command):
        enter = ["nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid", f"--wdns={self.network.disk}"]
        return [*enter, *map(str, command)]

    def start(self, *command, environment=None, **options):
        """Start a process on this host."""
        root = Path(__file__).parents[2]
        own = {"TMPDIR": str(self.network.disk), "RAY_TMPDIR": str(self.network.disk), "PYTHONPATH": str(root)}
        return subprocess.Popen(self.entered(*command), env=os.environ | own | (environment or {}), **options)

    def start_ray(self, *options, environment=None):
        log = self.disk / "ray-start.log"
        common = ["--node-ip-address", self.address, "--object-store-memory", 5 * 10**8, "--disable-usage-stats"]
        with log.open("w") as file:
            command = [Path(sys.executable).with_name("ray"), "start", "--block", *common, *options]
            process = self.start(*command, environment=environment, stdout=file, stderr=file)
        until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        if process.poll() is not None:
            sys.exit(log.read_text())

    def cut(self):
        run("ip", "link", "set", self.link, "down")

    def slow(self, rate):
        """Limit both directions to a rate such as "20mbit", or with None lift the limit."""
        for enter, device in (([], self.link), (self.entered(), "eth0")):
            if rate is None:
                run(*enter, "tc", "qdisc", "del", "dev", device, "root")
            else:
                limit = ["tbf", "rate", rate, "burst", "32kb", "latency", "400ms"]
                run(*enter, "tc", "qdisc", "add", "dev", device, "root", *limit)

    def received_bytes(self):
        (link,) = json.loads(run("ip", "-json", "-statistics", "link", "show", self.link))
        return link["stats64"]["tx"]["bytes"]

    def end(self):
        """End every process of the host."""
        if self.parent.poll() is None:
            run("ip", "link", "del", self.link)
            self.parent.stdin.close()
            self.parent.wait()
