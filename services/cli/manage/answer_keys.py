"""ctm-stream regrade."""

from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, show
from ctm_stream.errors import InputError

_COUNTS = ("raised", "lowered", "unchanged", "left")


def regrade(
    right: Annotated[
        list[str] | None,
        typer.Argument(metavar="ITEM=OPTION...", help="Such as q32=C, or 'q32=C|D' for either."),
    ] = None,
    answer_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of items and their right options.")
    ] = None,
    quiz: Annotated[
        str | None, typer.Option(metavar="NAME", help="The quiz that the items were sent under.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and change nothing.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on, though nobody chose an item's right option.")
    ] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Correct an answer key, and regrade everyone by the options that they chose."""
    from ctm_stream.formats.response_files.keys import read_key, right_options
    from ctm_stream.formats.response_files.options import pairs

    given = read_key(answer_key) if answer_key else {}
    given |= {item: right_options(cell) for item, cell in pairs(right or (), "ITEM=OPTION").items()}
    if not given:
        raise InputError("Give ITEM=OPTION, or a key file with --answer-key")
    body = {f"{quiz} / {item}" if quiz else item: options for item, options in given.items()}
    query = {"dry_run": dry_run, "force": force}
    result = Remote(url, key).call("POST", "/v1/corrections/key", query, json=body)
    rows = [
        (item, *(f"{tally[name]:,}" for name in _COUNTS)) for item, tally in result["items"].items()
    ]
    show(("Item", "Now right", "Now wrong", "Unchanged", "No choice, or partial"), rows, "")
    if not result["done"]:
        console.out.print("Nothing was changed." if dry_run else "The scorers are regrading them.")
