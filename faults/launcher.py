"""Runs the product's own commands, each in a process of its own, after any sabotage."""

import asyncio
import os
import time
from pathlib import Path

from tests.support.forked import Forked

PATIENCE_SECONDS = 240


class FailedError(AssertionError):
    """A guarantee did not hold."""


def require(holds, problem):
    if not holds:
        raise FailedError(problem)


async def until(check, what):
    """The first true value of `check()`, which may be a coroutine."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        value = check()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        require(time.monotonic() < deadline, f"Waited {PATIENCE_SECONDS} s for {what}")
        await asyncio.sleep(0.1)


class Process:
    def __init__(self, arguments, settings, output: Path, sabotage):
        self.name, self._output = arguments[0], output
        self.is_expected_to_end = False
        output.touch()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CTM_")}
        environment |= {f"CTM_{name.upper()}": str(value) for name, value in settings.items()}
        self._process = Forked(arguments, environment, output.parent, output, sabotage)
        self.pid = self._process.pid

    @property
    def output(self):
        return self._output.read_text()

    @property
    def code(self):
        return self._process.poll()

    async def says(self, text):
        def said():
            code, output = self.code, self.output
            require(text in output or code is None, f"The {self.name} ended:\n{output[-3000:]}")
            return text in output

        await until(said, f"the {self.name} to say {text!r}")

    async def ended(self):
        """Returns the exit code."""
        self.is_expected_to_end = True
        await until(lambda: self.code is not None, f"the {self.name} to end")
        return self.code

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self.is_expected_to_end = True
        self._process.kill()
        self._process.wait()

    async def stop(self):
        self._process.terminate()
        require(await self.ended() == 0, f"The {self.name} left with {self.code}:\n{self.output}")
