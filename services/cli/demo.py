"""ctm-stream demo."""

from typing import Annotated

import typer

from ctm_services.cli.serve import Port


def demo(
    port: Port = None,
    seconds: Annotated[
        float | None, typer.Option(min=1, help="Stop after this long, not at Ctrl-C.")
    ] = None,
) -> None:
    """Run the embedded service, fed by a simulated class. Nothing is kept."""
    from ctm_services.demo import run_demo

    run_demo(port, seconds)
