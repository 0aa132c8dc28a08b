"""Apache Kafka in KRaft mode, each node both broker and controller."""

import re
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path

from deploy.local.credentials import Credentials
from deploy.local.jars import kafka_jars
from deploy.local.server import (
    HOST,
    LaunchError,
    Node,
    NotInstalledError,
    Server,
    free_port,
    program,
)

_INSTALL_JAVA = (
    "Install Java 17 or later (apt-get install default-jre-headless; brew install openjdk)."
)
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_JVM = (
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


class Kafka(Server):
    """`with Kafka() as kafka:` gives `kafka.brokers`. Topics are never created by themselves.

    With `secure`, clients need TLS and SASL (PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512) with
    `kafka.credentials`. `settings` adds to each broker's properties. `nodes[i]` is broker i.
    """

    credentials: Credentials

    def __init__(
        self,
        folder: Path | str | None = None,
        *,
        brokers: int = 1,
        secure: bool = False,
        heap: str = "512m",
        settings: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(folder)
        self._count, self._secure, self._heap = brokers, secure, heap
        self._extra = settings or {}

    @property
    def brokers(self) -> str:
        """host:port of every broker, joined by commas."""
        return ",".join(f"{HOST}:{node.port}" for node in self.nodes)

    def _prepare(self) -> None:
        java = [_java(), *_JVM, f"-Xmx{self._heap}", "-cp", f"{kafka_jars()}/*"]
        if self._secure:
            self.credentials = Credentials.create(self.folder)
        controllers = [free_port() for _ in range(self._count)]
        cluster = "c" + secrets.token_hex(10) + "A"  # 16 bytes in Base64
        for number in range(self._count):
            folder = self.folder / f"kafka-{number}"
            folder.mkdir(exist_ok=True)
            port = free_port()
            settings = self._settings(number, port, controllers)
            file = folder / "server.properties"
            file.touch(0o600)
            file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
            if not (folder / "data" / "meta.properties").exists():
                self._format(java, file, cluster)
            command = [*java, "kafka.Kafka", file.name]
            self.nodes.append(Node(command, folder, port, ready="Kafka Server started"))

    def _settings(self, number: int, port: int, controllers: list[int]) -> dict[str, object]:
        listeners = f"CLIENT://{HOST}:{port},BROKER://{HOST}:{free_port()}"
        protocol = "SASL_SSL" if self._secure else "PLAINTEXT"
        copies = min(self._count, 3)
        in_sync = copies // 2 + 1
        return {
            "node.id": number,
            "process.roles": "broker,controller",
            "log.dirs": "data",
            "listeners": f"{listeners},CONTROLLER://{HOST}:{controllers[number]}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                f"CLIENT:{protocol},BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT"
            ),
            "inter.broker.listener.name": "BROKER",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(
                f"{voter}@{HOST}:{at}" for voter, at in enumerate(controllers)
            ),
            "auto.create.topics.enable": "false",
            "default.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            **(self._security() if self._secure else {}),
            **self._extra,
        }

    def _security(self) -> dict[str, object]:
        module = "org.apache.kafka.common.security"
        user, password = self.credentials.user, self.credentials.password
        settings: dict[str, object] = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": f"../{self.credentials.server_file.name}",
            "sasl.enabled.mechanisms": ",".join(("PLAIN", *_SCRAM)),
            "listener.name.client.plain.sasl.jaas.config": (
                f'{module}.plain.PlainLoginModule required user_{user}="{password}";'
            ),
        }
        for mechanism in _SCRAM:
            name = f"listener.name.client.{mechanism.lower()}.sasl.jaas.config"
            settings[name] = f"{module}.scram.ScramLoginModule required;"
        return settings

    def _format(self, java: list[str], file: Path, cluster: str) -> None:
        command = [*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format"]
        command += ["--cluster-id", cluster, "--config", file.name]
        if self._secure:
            login = f"name={self.credentials.user},password={self.credentials.password}"
            command += [f"--add-scram={mechanism}=[{login}]" for mechanism in _SCRAM]
        run = subprocess.run(command, cwd=file.parent, capture_output=True, text=True)
        if run.returncode:
            raise LaunchError(f"Kafka could not format its storage:\n{run.stdout}{run.stderr}")


def _java() -> str:
    java = program("java", _INSTALL_JAVA)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', said)
    if version is None or int(version[1]) < 17:
        raise NotInstalledError(f"Kafka 4 cannot run on {java}. {_INSTALL_JAVA}")
    return java
