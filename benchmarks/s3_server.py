"""An S3 server on loopback. It needs SeaweedFS's `weed` on PATH (conda-forge: seaweedfs)."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

from benchmarks.harness import until
from rayising.io.paths import locate

SECRET = os.environ.setdefault("RAYISING_BENCHMARK_SECRET", secrets.token_hex(16))
"""In the environment, so that the processes which a benchmark starts have the same."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def uri(key, endpoint):
    return f"s3://rayising:{SECRET}@bucket/{key}?scheme=http&region=us-east-1&endpoint_override={endpoint}"


@contextmanager
def serving(folder):
    """Gives the port of a server that has the one bucket of `uri`, and keeps its files in this new folder."""
    if not shutil.which("weed"):
        sys.exit(__doc__)
    folder.mkdir()
    identity = {
        "name": "rayising",
        "credentials": [{"accessKey": "rayising", "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    flags = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags |= {"s3.port.iceberg": 0, "s3.config": folder / "keys.json", "dir": folder}
    flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "master.volumeSizeLimitMB": 64}
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]

    def bucket_made():
        with suppress(OSError):
            locate(uri("", f"127.0.0.1:{flags['s3.port']}&allow_bucket_creation=true")).system.create_dir("bucket")
            return True

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            until(bucket_made, 120)
            yield flags["s3.port"]
        finally:
            server.kill()
