"""ctm-stream demo."""

import subprocess
import sys
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.serve import Port

_COMPILE_FITTING = "from ctm_services.compile import compile_fitting; compile_fitting()"


def demo(
    port: Port = None,
    seconds: Annotated[
        float | None, typer.Option(min=1, help="Stop after this long, not at Ctrl-C.")
    ] = None,
) -> None:
    """Run the embedded service, fed by a simulated class. Nothing is kept."""
    console.out.print("Starting. The first run compiles the model, which takes a moment.")
    # numba compiles one function at a time, so another process fills part of its cache meanwhile.
    command = [sys.executable, "-P", "-c", _COMPILE_FITTING]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as helper:
        try:
            from ctm_services.demo import run_demo

            run_demo(port, seconds)
        finally:
            helper.kill()
