"""ctm-stream roster and cohorts."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.lists import Encoding, Sheet, upload
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show

app = typer.Typer(name="cohorts", help="List, rename and archive cohorts.")
CohortId = Annotated[str, typer.Argument(help="The cohort's id.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and stop.")]
_MOST_SHOWN = 40


def roster(
    file: Annotated[Path, typer.Argument(help="Learners, with their cohorts and names.")],
    cohort: Annotated[str | None, typer.Option(help="For rows that name no cohort.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take them out instead.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take out of its cohorts whoever the file lacks.")
    ] = False,
    dry_run: DryRun = False,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    url: Url = None,
    key: Key = None,
) -> None:
    """Put learners in cohorts."""
    query = {"cohort": cohort, "member": not remove, "replace": replace, "dry_run": dry_run}
    query |= {"sheet": sheet, "encoding": encoding}
    change = upload(Remote(url, key), "roster", file, **query)
    _report("Removed" if remove else "Replaced" if replace else "Enrolled", change, dry_run)


def _report(title: str, change: dict[str, Any], dry_run: bool) -> None:
    facts = {"Places": change["entries"], "Cohorts": change["cohorts"]}
    facts |= {"Added": len(change["added"]), "Removed": len(change["removed"])}
    console.summary("A dry run: nothing was changed" if dry_run else title, facts)
    rows = [
        (what, place["cohort"], place["learner"])
        for what in ("removed", "added")
        for place in change[what]
    ]
    shown = rows if dry_run else rows[:_MOST_SHOWN]
    show(("Change", "Cohort", "Learner"), shown, "Every cohort keeps its members.")
    if len(shown) < len(rows):
        console.out.print(f"And {len(rows) - len(shown):,} more.")
    for note in change["notes"]:
        console.out.print(printable(note))
    if not (change["done"] or dry_run):
        console.out.print("The change is recorded, and shows once the scorers have reached it.")


@app.command("list")
def list_cohorts(
    archived: Annotated[bool, typer.Option("--archived", help="Archived ones too.")] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """List the cohorts that have members."""
    rows = sorted(
        (c["cohort"], c.get("name", ""), f"{c['learners']:,}", "yes" if c.get("archived") else "")
        for c in Remote(url, key).entries("/v1/cohorts", "cohorts", {"archived": archived})
    )
    show(("Id", "Name", "Learners", "Archived"), rows, "There are no cohorts.")


@app.command()
def rename(
    cohort: CohortId,
    name: Annotated[str, typer.Argument(help="The name to show. Empty shows the id again.")],
    url: Url = None,
    key: Key = None,
) -> None:
    """Give a cohort a name. Keys and senders go on using its id."""
    Remote(url, key).call("PATCH", "/v1/cohort", {"cohort": cohort}, json={"name": name or None})
    console.out.print(printable(f"{cohort} is shown as {name or cohort}"))


@app.command()
def archive(
    cohort: CohortId,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Leave a cohort out of lists. Nothing is deleted."""
    Remote(url, key).call("PATCH", "/v1/cohort", {"cohort": cohort}, json={"archived": not undo})
    console.out.print(printable(f"{'Brought back' if undo else 'Archived'} {cohort}"))
