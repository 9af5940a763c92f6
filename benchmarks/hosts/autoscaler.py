"""Ray's autoscaler, with its fake node provider, adds nodes for a study and releases them afterwards.

It runs inside one host, and ends with that host. Run as a module, this is the driver there.
"""

import json
import sys
import time

import ray

import rayising as ri
from benchmarks.harness import until
from benchmarks.hosts.network import RAY_PORT
from benchmarks.hosts.rig import last_line, python, targets

MAX_NODES = 2
_HEAD_ID = "f" * 51 + "00000"
"""What the fake provider calls its head."""
CONFIG = {
    "cluster_name": "fake",
    "max_workers": MAX_NODES,
    "idle_timeout_minutes": 0.1,
    "upscaling_speed": 2.0,
    "provider": {
        # Ray's wheel lacks the file of defaults that the type "fake_multinode" reads, so the class is named instead.
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": _HEAD_ID,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 1, "object_store_memory": 10**8},
            "node_config": {},
            "min_workers": 0,
            "max_workers": MAX_NODES,
        },
    },
    "auth": {},
    "docker": {},
    "file_mounts": {},
    "cluster_synced_files": [],
} | {
    f"{name}_commands": []
    for name in ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
}


def n_workers():
    return sum(node["Alive"] for node in ray.nodes()) - 1


def drive(address):
    def study(pause, log=None):
        def test(data, **options):
            time.sleep(pause)
            if log:
                with open(log, "a") as file:
                    print(ray.get_runtime_context().get_node_id(), file=file)
            return ri.independence_test(data, method="localization", **options)

        return ri.power(test, ri.models.chain(6, 0.1), n_samples=200, replicates=300, seed=0)

    with ri.threads(1):
        expected = study(0)
    ray.init(address, logging_level="error", log_to_driver=False)
    found = {"before": n_workers()}
    with ri.cluster(address):
        found["same"] = study(0.25, "nodes.log") == expected
    ended = time.monotonic()
    with open("nodes.log") as log:
        found["worked"] = len(set(log))
    until(lambda: time.sleep(1) or n_workers() == 0, 120)
    found["seconds"] = time.monotonic() - ended
    print(json.dumps(found))


def autoscaler(rig):
    host = rig.host("other")
    address = f"{host.address}:{RAY_PORT}"
    (host.disk / "fake.json").write_text(
        json.dumps(CONFIG | {"provider": CONFIG["provider"] | {"gcs_address": address}})
    )
    environment = {
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID,
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    options = ["--head", "--port", RAY_PORT, "--num-cpus", 0, "--include-dashboard=false"]
    host.start_ray(*options, "--autoscaling-config", rig.network.disk / "fake.json", environment=environment)
    driver = python(host, "-m", "benchmarks.hosts.autoscaler", address, environment={"RAYISING_PATIENCE": "120"})
    said = driver.communicate(timeout=400)[0]
    if driver.returncode:
        sys.exit(said + "".join(log.read_text()[-3000:] for log in host.disk.glob("ray/session_2*/logs/monitor.*")))
    rig.end("other")
    found = json.loads(last_line(said))
    grew = (found["before"], found["worked"]) == (0, MAX_NODES)
    targets.holds("the autoscaler adds nodes for a study", grew, f"from {found['before']} to {found['worked']} at work")
    targets.holds("  which gives the threads' table", found["same"])
    targets.at_most("  seconds until all are released", found["seconds"], 60, "with an idle timeout of 6 s")


if __name__ == "__main__":
    drive(sys.argv[1])
