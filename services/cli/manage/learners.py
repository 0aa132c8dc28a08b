"""ctm-stream export and erase."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.formats.private_file import open_private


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
    # Nothing is written until all has come, so a broken connection leaves no half of a file.
    with tempfile.TemporaryFile() as whole:
        with Remote(url, key).open("GET", *request) as reply:
            whole.writelines(reply.iter_bytes())
        whole.seek(0)
        if out is None:
            shutil.copyfileobj(whole, sys.stdout.buffer)
            return
        with open_private(out) as file:
            shutil.copyfileobj(whole, file)
        console.out.print(f"Wrote {whole.tell():,} bytes to {out}")


def erase(
    learner: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Erase one learner for good."""
    remote, whom = Remote(url, key), {"learner": learner}
    held = remote.call("GET", "/v1/learner/export", whom)
    counts = {name: len(held[name]) for name in ("answers", "events", "cohorts", "dead_letters")}
    console.summary(
        "Held about this learner", {n.replace("_", " ").capitalize(): c for n, c in counts.items()}
    )
    if not any(counts.values()):
        console.out.print("Nothing has been scored under this id. Ids are matched exactly.")
    if not yes:
        typer.confirm("Erase them for good?", abort=True)
    receipt = remote.call("DELETE", "/v1/learner", whom)
    if problem := receipt.get("problem"):
        raise UnavailableError(f"The erasure is recorded, but cannot finish yet. {problem}")
    console.out.print(
        "Erased" if receipt["finished"] else "The erasure is recorded, and will finish by itself"
    )
