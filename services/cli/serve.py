"""The commands that run services."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The embedded backend's folder.", show_default="ctm-data"),
]
Host = Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")]
BankFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The first bank.")]
RulesFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Rules for events, as JSON.")]
Frozen = Annotated[bool | None, typer.Option("--frozen", help="Turn recalibration off.")]
MetricsPort = Annotated[int | None, typer.Option(help="Serve Prometheus metrics on this port.")]


def serve(
    data: Data = None,
    host: Host = None,
    port: Port = None,
    bank: BankFile = None,
    rules: RulesFile = None,
    frozen: Frozen = None,
) -> None:
    """Run every service in one process.

    It is embedded, on one SQLite file, unless CTM_KAFKA_BROKERS and CTM_REDIS_URL are set.
    """
    from ctm_services.everything import SERVICES
    from ctm_services.host import run
    from ctm_services.settings import load_settings

    settings = load_settings(data=data, host=host, port=port, bank=bank, rules=rules, frozen=frozen)
    run(settings, *SERVICES)


def scorer(
    bank: BankFile = None, rules: RulesFile = None, metrics_port: MetricsPort = None
) -> None:
    """Run one scorer of a cluster. Several share the partitions."""
    from ctm_services.host import run
    from ctm_services.scorer.service import scorer
    from ctm_services.settings import load_settings

    run(load_settings(cluster_only=True, bank=bank, rules=rules, metrics_port=metrics_port), scorer)


def calibrator(
    bank: BankFile = None, frozen: Frozen = None, metrics_port: MetricsPort = None
) -> None:
    """Run the calibrator of a cluster."""
    from ctm_services.calibrator.service import calibrator
    from ctm_services.host import run
    from ctm_services.settings import load_settings

    settings = load_settings(cluster_only=True, bank=bank, frozen=frozen, metrics_port=metrics_port)
    run(settings, calibrator)


def gateway(host: Host = None, port: Port = None, bank: BankFile = None) -> None:
    """Run one gateway of a cluster."""
    from ctm_services.gateway.service import gateway
    from ctm_services.host import run
    from ctm_services.settings import load_settings

    run(load_settings(cluster_only=True, host=host, port=port, bank=bank), gateway)
