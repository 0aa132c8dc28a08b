"""Shares a command's first run, which compiles the model, among several processes.

numba compiles one function at a time. So other processes fill its cache with the functions that
the command will come to later. It takes what is ready, and waits for what is under way.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from numba.core import event

Part = Literal["filter", "fitting", "calibration", "scoring"]
"""The names of `ctm_services.compile.PARTS`."""


class _Helpers(event.Listener):
    """Starts them when the first function turns out not to be in the cache."""

    def __init__(self, shares: Sequence[Sequence[Part]], running: ExitStack) -> None:
        self._waiting, self._running = [*shares], running

    def on_start(self, _: Any) -> None:
        while self._waiting:
            command = [sys.executable, "-P", "-m", "ctm_services.compile", *self._waiting.pop(0)]
            quiet: Any = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            helper = subprocess.Popen(command, stdin=subprocess.PIPE, **quiet)
            self._running.callback(self._running.enter_context(helper).kill)

    def on_end(self, _: Any) -> None:
        gc.freeze()  # Searching the compiler's millions of objects for cycles would free few.


@contextmanager
def compiling_beside(*shares: Sequence[Part]) -> Iterator[None]:
    """If this block has to compile anything, a process for each share compiles its parts in turn.

    The filter takes longest, and much waits for it, so it should begin a share.
    """
    with ExitStack() as running:
        if (os.cpu_count() or 1) > 1:
            running.enter_context(
                event.install_listener("numba:compile", _Helpers(shares, running))
            )
        yield
