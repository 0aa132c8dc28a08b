"""Runs `ctm-stream` in a process forked from one that has already imported and compiled it.

A real start spends seconds on imports and on loading compiled code, and the tests start hundreds.
"""

import multiprocessing
import os
import subprocess
import sys

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preload"])


def _main(arguments, environment, folder, output, before):
    from ctm_services.cli import main

    with open(output, "ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for act in before:
        act()
    sys.argv = ["ctm-stream", *arguments]
    main()


class Forked:
    """The part of `subprocess.Popen` that tests use. The process first calls each of `before`."""

    def __init__(self, arguments, environment, folder, output, before=()):
        self._arguments = [*map(str, arguments)]
        self._process = _forks.Process(
            target=_main, args=(self._arguments, environment, folder, output, before)
        )
        self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.poll()
