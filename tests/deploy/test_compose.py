"""What can be said of the compose file without running it. tests/monitoring runs it."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.monitoring.tools import ROOT, compose_config

OURS = {"gateway", "scorer", "calibrator", "notifier"}


@pytest.fixture(scope="module")
def services():
    return compose_config()["services"]


def test_everything_is_there_with_a_health_check(services):
    assert services.keys() == OURS | {"kafka", "redis", "prometheus", "grafana"}
    assert all(service["healthcheck"]["test"] for service in services.values())


def test_ports_are_on_loopback_and_scorers_can_be_scaled(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert not {"ports", "container_name", "volumes"} & services["scorer"].keys()


def test_there_is_no_default_password(services):
    settings = [pair for each in services.values() for pair in each.get("environment", {}).items()]
    assert not any(value for name, value in settings if re.search("PASSWORD|SECRET|API_KEY", name))
    assert ("GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION", "true") in settings
    assert "ports" not in services["redis"]


def test_data_is_on_volumes_and_every_mounted_file_exists(services):
    for name in services.keys() - OURS:
        mounts = services[name]["volumes"]
        assert any(mount["type"] == "volume" for mount in mounts)
        assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    assert "--appendonly yes --maxmemory-policy noeviction" in " ".join(
        services["redis"]["command"]
    )


def test_the_image_is_not_root(services):
    build = services["scorer"]["build"]
    last_stage = Path(build["context"], build["dockerfile"]).read_text().rpartition("FROM")[2]
    assert re.findall(r"^USER (\d+)", last_stage, re.MULTILINE) == ["10001"]


def test_prometheus_looks_where_the_services_listen(services):
    jobs = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    found = {each["names"][0]: each["port"] for job in jobs for each in job["dns_sd_configs"]}
    assert found.keys() == OURS
    for name, port in found.items():
        setting = "CTM_PORT" if name == "gateway" else "CTM_METRICS_PORT"
        assert services[name]["environment"][setting] == str(port)
        assert services[name]["networks"].keys() & services["prometheus"]["networks"].keys()


def test_grafana_is_given_its_dashboard_and_the_source_that_it_names(services):
    folder = ROOT / "deploy/grafana"
    (source,), (provider,) = (
        yaml.safe_load(next(folder.glob(f"provisioning/{kind}/*.yml")).read_text())[key]
        for kind, key in (("datasources", "datasources"), ("dashboards", "providers"))
    )
    mounted = {mount["target"]: mount["source"] for mount in services["grafana"]["volumes"]}
    (file,) = Path(mounted[provider["options"]["path"]]).glob("*.json")
    panels = json.loads(file.read_text())["panels"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
