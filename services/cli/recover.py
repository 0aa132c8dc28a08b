"""The commands that recover, back up and move an installation. docs/recovery.md describes them."""

from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli.serve import Data

app = typer.Typer()
_PANEL = "Recovery"


@app.command(rich_help_panel=_PANEL)
def rebuild(
    data: Data = None,
    partition: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Only this one. May be repeated.")
    ] = None,
    rescore: Annotated[
        bool,
        typer.Option(
            "--rescore", help="Bring everyone up to the live bank now, not in the background."
        ),
    ] = False,
    bank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make this bank live, then --rescore.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Move this embedded installation here."),
    ] = None,
) -> None:
    """Make every learner's state anew from the ledger.

    Scorers of a cluster may keep running: each partition pauses for its turn.
    """
    import asyncio

    from ctm_services import recovery
    from ctm_services.settings import load_settings
    from ctm_stream.errors import InputError

    settings = load_settings(data=data)
    if source is None:
        asyncio.run(recovery.rebuild_in_place(settings, partition, rescore, bank))
    elif partition or rescore or bank:
        raise InputError("--from moves an installation as it is. Run any other rebuild after it.")
    else:
        asyncio.run(recovery.move(settings, source))


@app.command(rich_help_panel=_PANEL)
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The backup to write.")],
    data: Data = None,
) -> None:
    """Save the ledger, banks, keys and unscored responses to one file, while services run."""
    from ctm_services import recovery
    from ctm_services.settings import load_settings

    recovery.back_up(load_settings(data=data), file)


@app.command(rich_help_panel=_PANEL)
def restore(file: Annotated[Path, typer.Argument(metavar="FILE")], data: Data = None) -> None:
    """Make a new installation, embedded or a cluster, from a backup of either."""
    import asyncio

    from ctm_services import recovery
    from ctm_services.settings import load_settings

    asyncio.run(recovery.restore_file(load_settings(data=data), file))
