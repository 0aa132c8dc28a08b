"""The compose file, run as plain processes. Only addresses, ports and folders are changed."""

import os
import re
import subprocess
import sys

import httpx
import yaml

from deploy.local import Kafka, free_port
from tests.monitoring.tools import ROOT, compose_config, tool
from tests.support.stack import COMMAND, KEY, Process, Stack, eventually

COPIES = {"gateway": 1, "scorer": 3, "calibrator": 1, "notifier": 1}


def _moved(text, ports):
    """Every address of the compose network, on loopback at its port here."""

    def address(match):
        return f"127.0.0.1:{ports[match[2]]}" if match[2] in ports else match[0]

    return re.sub(r"(kafka|redis|127\.0\.0\.1|(?<=//)):(\d+)", address, text)


class Native(Stack):
    def __init__(self, folder):
        super().__init__(folder)
        self.services = compose_config(CTM_API_KEY=KEY)["services"]
        self.ports = {port: free_port() for port in ("9092", "9093", "9094", "6379")}
        self.copies = {name: [] for name in COPIES}
        self.settings = {"kafka_brokers": f"127.0.0.1:{self.ports['9092']}"}
        self.settings["redis_url"] = f"redis://127.0.0.1:{self.ports['6379']}"

    def _spawn(self, command, environment=None):
        others = {name: value for name, value in os.environ.items() if not name.startswith("CTM_")}
        environment = others | (environment or {})
        self.processes.append(Process(command, environment, self.folder, self.forks))
        return self.processes[-1]

    def kafka(self):
        """The image turns KAFKA_A_B into the property a.b."""
        settings = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): _moved(value, self.ports)
            for name, value in self.services["kafka"]["environment"].items()
        }
        return Kafka(settings=settings | {"log.dirs": "data"})

    def start_redis(self):
        program, *arguments = self.services["redis"]["command"]
        place = "--bind", "127.0.0.1", "--port", str(self.ports["6379"])
        self.redis = self._spawn([tool(program), *arguments, *place])
        self.redis.wait_for("eady to accept connections")

    def start_service(self, name):
        service, port = self.services[name], free_port()
        environment = {k: _moved(v, self.ports) for k, v in service["environment"].items()}
        (setting,) = environment.keys() & {"CTM_PORT", "CTM_METRICS_PORT"}
        _, _, *check = service["healthcheck"]["test"]
        check = [_moved(word, {environment[setting]: port}) for word in check]
        environment |= {setting: str(port), "CTM_HOST": "127.0.0.1"}
        process = self._spawn([COMMAND, *service["command"]], environment)
        process.address, process.check = f"127.0.0.1:{port}", [sys.executable, *check]
        self.copies[name].append(process)
        if name == "gateway":
            self.http.base_url = f"http://{process.address}"

    def start_prometheus(self):
        config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
        config["global"] = dict.fromkeys(config["global"], "1s")
        config["rule_files"] = [str(ROOT / "deploy/prometheus" / f) for f in config["rule_files"]]
        for job in config["scrape_configs"]:
            ((name,),) = [found["names"] for found in job.pop("dns_sd_configs")]
            job["static_configs"] = [{"targets": [copy.address for copy in self.copies[name]]}]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.prometheus = f"127.0.0.1:{free_port()}"
        command = [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        self._spawn([*command, f"--web.listen-address={self.prometheus}"]).wait_for("is ready")

    def query(self, expression):
        """The value of each series."""
        reply = self.http.get(
            f"http://{self.prometheus}/api/v1/query", params={"query": expression}
        )
        assert reply.status_code == 200, reply.text
        return [float(series["value"][1]) for series in reply.json()["data"]["result"]]

    def probe(self, process, path):
        assert process.popen.poll() is None, process.output
        try:
            return self.http.get(f"http://{process.address}{path}").status_code
        except httpx.TransportError:
            return None

    def wait_until_ready(self):
        for process in self.everyone:
            eventually(lambda process=process: self.probe(process, "/readyz") == 200, 450)

    @property
    def everyone(self):
        return [process for copies in self.copies.values() for process in copies]


def is_healthy(process):
    """By the compose file's own health check."""
    return subprocess.run(process.check, capture_output=True).returncode == 0
