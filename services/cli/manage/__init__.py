"""The commands that manage a running service, through its HTTP interface."""

import typer

from ctm_services.cli.manage import (
    answer_keys,
    audit,
    banks,
    dead_letters,
    erasures,
    imports,
    keys,
    learners,
    lists,
    lti,
    rosters,
    webhooks,
)
from ctm_services.cli.serve import MetricsPort

_PANEL = "Manage a running service"
app = typer.Typer()
for command in (
    lists.catalogue,
    lists.curriculum,
    rosters.roster,
    rosters.oneroster,
    answer_keys.regrade,
    learners.export,
    erasures.erase,
    erasures.retention,
    audit.audit,
):
    app.command(rich_help_panel=_PANEL)(audit.with_reason(command))
for group in rosters, imports, keys, lti, webhooks, banks, dead_letters:
    for each in group.app.registered_commands:
        if (
            each.callback
            and each.name != "list"
            and each.callback not in (banks.save, banks.compare)
        ):
            each.callback = audit.with_reason(each.callback)
    app.add_typer(group.app, no_args_is_help=True, rich_help_panel=_PANEL)


@app.command(rich_help_panel="One service of a cluster")
def notifier(metrics_port: MetricsPort = None) -> None:
    """Run one notifier of a cluster, which calls the webhooks."""
    from ctm_services.host import run
    from ctm_services.notifier.service import notifier
    from ctm_services.settings import load_settings

    run(load_settings(cluster_only=True, metrics_port=metrics_port), notifier)
