"""Each file of deploy/ against its own schema or tool. None of them is run here."""

import json
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.servers import program

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("name", ["on-premises.yaml", "aws.yaml"])
def test_a_cluster_file_fits_rays_schema_with_the_token_on_and_reports_off(name):
    config = yaml.safe_load((DEPLOY / name).read_text())
    jsonschema.validate(config, json.loads((files("ray") / "autoscaler" / "ray-schema.json").read_text()))
    assert config["auth_mode"] == "token"
    for role in "head", "worker":
        assert "--disable-usage-stats" in config[f"{role}_start_ray_commands"][-1]


def test_systemd_has_nothing_to_say_of_the_unit(tmp_path):
    unit = tmp_path / "foveate.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/foveate/bin/foveate", sys.executable))
    checked = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0
    assert unit.name not in checked.stdout + checked.stderr


def test_hadolint_passes_the_dockerfile():
    subprocess.run([program("hadolint"), DEPLOY / "Dockerfile"], check=True)


def test_the_pods_of_the_job_fit_the_schema_of_kubernetes(tmp_path):
    claim, job = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    cluster = job["spec"]["rayClusterSpec"]
    groups = cluster["headGroupSpec"], *cluster["workerGroupSpecs"]
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}} | group["template"] for group in groups]
    (tmp_path / "parts.yaml").write_text(yaml.safe_dump_all([claim, *pods]))
    subprocess.run([program("kubernetes-validate"), "--strict", tmp_path / "parts.yaml"], check=True)
    assert cluster["authOptions"] == {"mode": "token"}
