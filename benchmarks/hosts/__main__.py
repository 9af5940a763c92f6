"""Check a Ray cluster of separate hosts, which this benchmark makes on one Linux machine.

python -m benchmarks.hosts [methods] [files] [signals] [outages] [autoscaler]

It needs root, util-linux, iproute2, and SeaweedFS's `weed` on PATH. It moves into a network namespace of its own,
so nothing in it can reach this machine's network.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.hosts.autoscaler import autoscaler
from benchmarks.hosts.files import files
from benchmarks.hosts.methods import methods
from benchmarks.hosts.outages import outages
from benchmarks.hosts.rig import Rig, targets
from benchmarks.hosts.signals import signals
from rayising.engine.ray.session import quiet_start

SECTIONS = {section.__name__: section for section in (methods, files, signals, outages, autoscaler)}
_INSIDE = "RAYISING_BENCHMARK_HAS_NAMESPACE"


def main(names):
    if not set(names) <= set(SECTIONS):
        sys.exit(__doc__)
    if _INSIDE not in os.environ:
        environment = os.environ | {_INSIDE: "1", "AWS_EC2_METADATA_DISABLED": "true"}
        os.execvpe("unshare", ["unshare", "--net", sys.executable, "-m", "benchmarks.hosts", *names], environment)
    with tempfile.TemporaryDirectory(prefix="ri", dir="/tmp") as folder, quiet_start(Path(folder)):
        del os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]  # Hosts reach each other at their own addresses.
        rig = Rig(Path(folder))
        try:
            for name in names:
                SECTIONS[name](rig)
        finally:
            rig.close()
    targets.finish()


if __name__ == "__main__":
    main(sys.argv[1:] or list(SECTIONS))
