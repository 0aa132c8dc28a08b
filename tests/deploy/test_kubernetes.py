import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ctm_services.settings import Settings
from tests.monitoring.tools import output, tool
from tests.support.stack import COMMAND


@pytest.fixture(scope="module")
def built():
    return output(tool("kustomize"), "build", "deploy/kubernetes")


def of_kind(built, kind):
    return [each for each in yaml.safe_load_all(built) if each["kind"] == kind]


def test_the_manifests_fit_the_kubernetes_schemas(built, tmp_path):
    (tmp_path / "all.yaml").write_text(built)
    validate = Path(sys.executable).with_name("kubernetes-validate")
    said = output(validate, "--strict", tmp_path / "all.yaml")
    assert said.count("passed for") == len([*yaml.safe_load_all(built)])


def test_each_service_has_probes_time_to_stop_and_no_root(built):
    (settings,) = [each["data"] for each in of_kind(built, "ConfigMap")]
    assert {name.removeprefix("CTM_").lower() for name in settings} <= Settings.model_fields.keys()
    commands = []
    for deployment in of_kind(built, "Deployment"):
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        commands += container["args"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for kind, path in (
            ("startup", "/healthz"),
            ("liveness", "/healthz"),
            ("readiness", "/readyz"),
        ):
            probe = container[f"{kind}Probe"]["httpGet"]
            assert (probe["path"], ports[probe["port"]]) == (
                path,
                int(settings["CTM_METRICS_PORT"]),
            )
        assert pod["terminationGracePeriodSeconds"] >= 30
        assert pod["securityContext"]["runAsNonRoot"]
        subprocess.run([COMMAND, *container["args"], "--help"], check=True, capture_output=True)
    assert sorted(commands) == ["calibrator", "gateway", "notifier", "scorer"]
    assert not of_kind(built, "Secret")


def test_the_service_leads_to_the_gateways_alone(built):
    (service,) = of_kind(built, "Service")
    wanted = service["spec"]["selector"].items()
    pods = [each["spec"]["template"] for each in of_kind(built, "Deployment")]
    (pod,) = [pod for pod in pods if pod["metadata"]["labels"].items() >= wanted]
    (container,) = pod["spec"]["containers"]
    port = {"name": service["spec"]["ports"][0]["targetPort"], "containerPort": Settings().port}
    assert port in container["ports"]
    assert container["lifecycle"]["preStop"]
