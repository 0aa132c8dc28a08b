"""redis-server with an append-only file and no eviction: alone, as a replica, or as a cluster."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

import redis

from deploy.local.credentials import Credentials
from deploy.local.server import HOST, Node, Server, free_port, program, wait_until

_INSTALL = "Install Redis 7 or later (apt-get install redis-server; brew install redis)."
_FETCH = "With micromamba installed, `make servers` fetches it."
_USUAL_BUILD = "redis-server"
_SLOTS = 16_384


class Redis(Server):
    """`with Redis() as server:` gives `server.url`, which is all that redis-py needs.

    With `secure`, clients need TLS and the password in `server.credentials`. `replica_of` follows
    a running Redis. `settings` adds to redis.conf. `build` names another server to run in its
    place, such as valkey-server.
    """

    credentials: Credentials
    _count = 1

    def __init__(
        self,
        folder: Path | str | None = None,
        *,
        secure: bool = False,
        replica_of: "Redis | None" = None,
        settings: Mapping[str, object] | None = None,
        build: str = _USUAL_BUILD,
    ) -> None:
        super().__init__(folder)
        self._secure: bool = replica_of._secure if replica_of else secure
        self._primary, self._build = replica_of, build
        self._extra = settings or {}

    @property
    def url(self) -> str:
        return self._url(0)

    def client(self, node: int = 0) -> redis.Redis:
        """A connection to one node, for use in `with`."""
        return redis.Redis.from_url(self._url(node), decode_responses=True)

    def _url(self, node: int) -> str:
        address = f"{HOST}:{self.nodes[node].port}/0"
        if not self._secure:
            return f"redis://{address}"
        trust = urlencode({"ssl_ca_certs": self.credentials.ca_file}, safe="/")
        return f"rediss://:{self.credentials.password}@{address}?{trust}"

    def _prepare(self) -> None:
        server = program(self._build, _INSTALL if self._build == _USUAL_BUILD else _FETCH)
        if self._secure:
            primary = self._primary
            self.credentials = primary.credentials if primary else Credentials.create(self.folder)
        for number in range(self._count):
            folder = self.folder / f"redis-{number}"
            folder.mkdir(exist_ok=True)
            port = free_port()
            settings = {**self._settings(port), **self._extra}
            file = folder / "redis.conf"
            file.touch(0o600)
            file.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
            self.nodes.append(Node([server, str(file)], folder, port, "eady to accept connections"))

    def _settings(self, port: int) -> dict[str, object]:
        settings: dict[str, object] = {
            "bind": HOST,
            "port": port,
            "appendonly": "yes",
            "auto-aof-rewrite-min-size": "1gb",
            "rdbcompression": "no",
            "save": '""',
            "maxmemory-policy": "noeviction",
            "repl-diskless-sync-delay": 0,
        }
        if self._primary:
            settings["replicaof"] = f"{HOST} {self._primary.nodes[0].port}"
        if self._secure:
            settings |= {
                "port": 0,
                "tls-port": port,
                "tls-cert-file": f'"{self.credentials.server_file}"',
                "tls-key-file": f'"{self.credentials.server_file}"',
                "tls-ca-cert-file": f'"{self.credentials.ca_file}"',
                "tls-auth-clients": "no",
                "tls-replication": "yes",
                "tls-cluster": "yes",
                "requirepass": self.credentials.password,
                "masterauth": self.credentials.password,
            }
        return settings

    def _join(self) -> None:
        if self._primary:
            with self.client() as client:
                wait_until(
                    lambda: client.info("replication")["master_link_status"] == "up",
                    "the replica to catch up",
                )


class RedisCluster(Redis):
    """Three primaries that share the slots. `url` names the first."""

    _count = 3

    def _settings(self, port: int) -> dict[str, object]:
        cluster = {"cluster-enabled": "yes", "cluster-port": free_port()}
        return super()._settings(port) | cluster | {"cluster-announce-ip": HOST}

    def _join(self) -> None:
        with self.client() as client:
            first = self.nodes[0].port, client.config_get("cluster-port")["cluster-port"]
        for number in range(self._count):
            with self.client(number) as client:
                if not _cluster_info(client, "cluster_slots_assigned:0"):
                    continue
                low, high = (_SLOTS * edge // self._count for edge in (number, number + 1))
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", low, high - 1)
                client.execute_command("CLUSTER", "MEET", HOST, *first)
        wait_until(lambda: all(map(self._serving, range(self._count))), "the cluster to form")

    def _serving(self, node: int) -> bool:
        with self.client(node) as client:
            return _cluster_info(client, "cluster_state:ok")


def _cluster_info(client: redis.Redis, line: str) -> bool:
    return line in client.execute_command("CLUSTER", "INFO").split()
