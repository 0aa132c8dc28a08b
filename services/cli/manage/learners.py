"""ctm-stream export."""

from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli.manage.remote import Key, Remote, Url
from ctm_stream.errors import InputError


def export(
    learner: Annotated[
        str | None, typer.Argument(help="Without one, everyone's mastery is exported as CSV.")
    ] = None,
    cohort: Annotated[str | None, typer.Option(help="Export this cohort's mastery.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="standard output")
    ] = None,
    ledger: Annotated[bool, typer.Option(help="Include the learner's ledger entries.")] = True,
    url: Url = None,
    key: Key = None,
) -> None:
    """Export all of one learner's data as JSON, or a cohort's mastery as CSV."""
    if learner is not None and cohort is not None:
        raise InputError("Give a learner or --cohort, not both")
    request: tuple[str, dict[str, object]] = "/v1/mastery.csv", {"cohort": cohort}
    if learner is not None:
        request = "/v1/learner/export", {"learner": learner, "ledger": ledger}
    Remote(url, key).download(*request, out)
