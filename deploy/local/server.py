"""What the servers share: ports, a folder, and processes that can be killed and started again."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 15
# Below the ports that the kernel gives to clients, so none takes the port of a killed server.
_PORTS = range(15_000, 32_000)
_ports_given: set[int] = set()


class LaunchError(RuntimeError):
    """A server did not start."""


class NotInstalledError(LaunchError):
    """A program is missing. The message says what to install."""


def find(name: str) -> str | None:
    """Where install.sh puts it, or else on PATH."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return shutil.which(name, path=cache / "ctm-stream/tools/bin") or shutil.which(name)


def program(name: str, advice: str) -> str:
    if (path := find(name)) is None:
        raise NotInstalledError(f"{name} was not found. {advice}")
    return path


def free_port() -> int:
    """A loopback port that is free now, and that this process has not been given before."""
    for port in random.SystemRandom().sample(_PORTS, 1000):
        if port in _ports_given:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        _ports_given.add(port)
        return port
    raise LaunchError("No loopback port is free.")


def wait_until(done: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise LaunchError(f"Waited {_START_SECONDS} s for {what}.")
        time.sleep(0.02)


@dataclass
class Node:
    """One process of a server. It is ready once its log says `ready`."""

    command: Sequence[str]
    folder: Path
    port: int
    ready: str
    process: subprocess.Popen[bytes] | None = None
    _log_start: int = 0

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def launch(self) -> None:
        if self.running:
            return
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def is_ready(self) -> bool:
        running = self.running
        text = self.log.read_bytes()[self._log_start :].decode(errors="replace")
        if not running:
            raise LaunchError(f"{self.command[0]} stopped as it started:\n{text[-3000:]}")
        return self.ready in text

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self.kill()


class Server:
    """Runs inside `with`. Its data is thrown away afterwards, unless a `folder` was given."""

    def __init__(self, folder: Path | str | None) -> None:
        self._temporary = folder is None
        self._given = folder
        self.nodes: list[Node] = []

    def _prepare(self) -> None:
        """Write the settings into `self.folder`, and fill `self.nodes`."""
        raise NotImplementedError

    def _join(self) -> None:
        """Introduce the nodes to each other, once they run."""

    def __enter__(self) -> Self:
        self.folder = Path(self._given or tempfile.mkdtemp(prefix="ctm-server-")).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._prepare()
            self.start()
            self._join()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._temporary:
            self.kill()
            shutil.rmtree(self.folder)
        else:
            self.stop()

    def start(self, node: int | None = None) -> None:
        """Start one node or all, on the same folders and ports as before, and wait for them."""
        nodes = self._chosen(node)
        for each in nodes:
            each.launch()
        wait_until(
            lambda: sum(each.is_ready() for each in nodes) == len(nodes),
            f"{type(self).__name__} to start in {self.folder}",
        )

    def kill(self, node: int | None = None) -> None:
        """kill -9 one node or all."""
        for each in self._chosen(node):
            each.kill()

    def stop(self, node: int | None = None) -> None:
        """Shut one node or all down cleanly."""
        for each in self._chosen(node):
            each.stop()

    def _chosen(self, node: int | None) -> list[Node]:
        return self.nodes if node is None else [self.nodes[node]]
