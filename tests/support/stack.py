"""The product as users run it: real processes of the command line, on either backend."""

import asyncio
import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.ports import scan
from tests.support.forked import Forked

KEY = "a-key-for-tests"
COMMAND = str(Path(sys.executable).with_name("ctm-stream"))


def eventually(check, seconds=90):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {check}"
        time.sleep(0.05)
    return value


class Process:
    def __init__(self, command, environment, folder, forked=False):
        self.log = folder / f"{uuid.uuid4().hex}.log"
        with self.log.open("wb") as log:
            if forked and command[0] == COMMAND:
                self.popen = Forked(command[1:], environment, folder, self.log)
            else:
                self.popen = subprocess.Popen(
                    command, env=environment, cwd=folder, stdout=log, stderr=subprocess.STDOUT
                )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, pattern, seconds=180):
        def found():
            running, output = self.popen.poll() is None, self.output
            match = re.search(pattern, output)
            assert match or running, f"it ended without {pattern!r}:\n{output}"
            return match

        return eventually(found, seconds)

    def stop(self):
        """Returns the exit code."""
        self.popen.terminate()
        try:
            return self.popen.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Stack:
    """An installation of its own: embedded, or on these servers under a new prefix."""

    forks = False
    """Whether commands skip Python's start-up. Under pytest they do, and in benchmarks not."""

    def __init__(self, folder, kafka=None, redis=None, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.settings = {
            "api_key": KEY,
            "port": 0,
            "data": self.folder / "data",
            "wait_seconds": 50,
        }
        if kafka:
            self.settings |= {"kafka_brokers": kafka.brokers, "redis_url": redis.url}
            self.settings |= {"prefix": f"t{uuid.uuid4().hex[:10]}", "partitions": 4}
        self.settings |= settings
        self.processes = []
        self.http = httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, timeout=90)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        for process in self.processes:
            process.kill()

    def environment(self, **settings):
        ours = {f"CTM_{k.upper()}": v for k, v in (self.settings | settings).items()}
        others = {k: v for k, v in os.environ.items() if not k.startswith("CTM_")}
        return others | {k: str(v) for k, v in ours.items() if v is not None}

    def start(self, *arguments, program=COMMAND, **settings):
        command = [program, *map(str, arguments)]
        environment = self.environment(**settings)
        self.processes.append(Process(command, environment, self.folder, self.forks))
        return self.processes[-1]

    def run(self, *arguments, code=0, **settings):
        """Runs a command to its end, and returns what it printed."""
        process = self.start(*arguments, **settings)
        assert process.popen.wait(500) == code, process.output
        assert "Traceback" not in process.output, process.output
        return process.output

    def serve(self, *arguments, command="serve", **settings):
        """Starts a process with a gateway, and points `http` at it."""
        process = self.start(command, *arguments, **settings)
        self.url = process.wait_for(r"Listening on (\S+)\n")[1]
        self.http.base_url = self.url
        return process

    def post(self, body, wait=True):
        return self.http.post("/v1/responses", params={"wait": wait}, json=body)

    def mastery(self, learner, **query):
        reply = self.http.get("/v1/mastery", params={"learner": learner, **query})
        assert reply.status_code == 200, reply.text
        return {row["skill"]: row for row in reply.json()["skills"]}

    def metric(self, name, url=None, **labels):
        families = text_string_to_metric_families(self.http.get(url or "/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and s.labels.items() >= labels.items()
        )

    def inside(self, work):
        """`await work(runtime)`. An embedded service must have stopped first."""

        async def run():
            given = {name: value for name, value in self.settings.items() if value is not None}
            async with open_runtime(Settings(**given), serving=False) as runtime:
                return await work(runtime)

        return asyncio.run(run())

    def topic(self, topic):
        """The values in a topic, decoded."""

        async def read(runtime):
            batches = [records async for _, records in scan(runtime.backend.log, topic)]
            return [msgspec.json.decode(r.value) for batch in batches for r in batch if r.value]

        return self.inside(read)
