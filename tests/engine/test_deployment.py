"""The files for AWS and Kubernetes, as far as they can be checked without either."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CLUSTER = yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_cluster_yaml_fits_rays_schema_and_opens_no_port():
    from ray.autoscaler._private.util import prepare_config, validate_config

    from rayising.engine.ray.worker import LIBRARIES

    config = prepare_config(CLUSTER)
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "0.0.0.0" not in str(config)
    assert "ray-wheels/latest" not in str(config)
    assert all(f"{name}==" in str(config["worker_setup_commands"]) for name in ("ray[default]", *LIBRARIES))
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(config | {"max_wrokers": 1})


def test_the_head_may_pass_workers_their_role_and_end_them():
    resources = yaml.safe_load((ROOT / "cluster-roles.yaml").read_text())["Resources"]
    profiles = [resources[name]["Properties"] for name in ("HeadProfile", "WorkerProfile")]
    named = [kind["node_config"]["IamInstanceProfile"]["Name"] for kind in CLUSTER["available_node_types"].values()]
    assert named == [profile["InstanceProfileName"] for profile in profiles]
    (policy,) = resources["HeadRole"]["Properties"]["Policies"]
    allowed = {str(statement["Action"]): statement for statement in policy["PolicyDocument"]["Statement"]}
    assert allowed["iam:PassRole"]["Resource"] == {"Fn::GetAtt": [profiles[1]["Roles"][0]["Ref"], "Arn"]}
    assert [*allowed["ec2:TerminateInstances"]["Condition"]["StringEquals"].values()] == [CLUSTER["cluster_name"]]


@pytest.mark.skipif(os.name == "nt", reason="runs sh")
def test_a_tick_ends_earlier_work_and_then_starts_its_own(tmp_path):
    cron, template, *_ = yaml.safe_load_all((ROOT / "jobs/kubernetes-schedule.yaml").read_text())
    (tmp_path / "rayjob.yaml").write_text(template["data"]["rayjob.yaml"])
    *shell, script = cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["command"]
    script = 'kubectl() { echo "# $*"; cat; }\n' + script.replace("/template", str(tmp_path))
    began = datetime.now(UTC).date().isoformat()
    shown = subprocess.check_output([*shell, script], stdin=subprocess.DEVNULL, text=True)
    job = yaml.safe_load(shown)
    tick = job["metadata"]["labels"]["tick"]
    assert tick >= began
    assert shown.startswith(
        f"# delete rayjobs --selector schedule={job['metadata']['labels']['schedule']},tick!={tick}"
    )
    assert job["spec"]["entrypoint"].endswith(f"--tick {tick}")
    assert job["spec"]["shutdownAfterJobFinishes"]
    assert job["spec"]["activeDeadlineSeconds"] * (1 + job["spec"]["backoffLimit"]) < 24 * 3600
