"""ctm-stream demo."""

from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.serve import Port


def demo(
    port: Port = None,
    seconds: Annotated[
        float | None, typer.Option(min=1, help="Stop after this long, not at Ctrl-C.")
    ] = None,
) -> None:
    """Run the embedded service, fed by a simulated class. Nothing is kept."""
    console.out.print("Starting. The first run compiles the model, which takes a moment.")
    from ctm_services.demo import run_demo
    from ctm_services.first_run import compiling_beside

    with compiling_beside(["filter"], ["fitting", "calibration"]):
        run_demo(port, seconds)
