"""ctm-stream roster, oneroster and cohorts."""

import io
import zipfile
from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.lists import Encoding, Sheet, upload
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show
from ctm_stream.errors import InputError
from ctm_stream.messages.limits import MAX_BODY_BYTES
from ctm_stream.messages.oneroster import FILES, LearnerId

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


def oneroster(
    package: Annotated[Path, typer.Argument(help="The zip, or a folder of its CSV files.")],
    learner_id: Annotated[
        LearnerId, typer.Option(help="The column of users.csv that responses name learners by.")
    ] = "sourcedId",
    dry_run: DryRun = False,
    dates: Annotated[str | None, typer.Option(help="dmy or mdy, for dates like 1/2/2025.")] = None,
    encoding: Encoding = "utf-8",
    url: Url = None,
    key: Key = None,
) -> None:
    """Load classes and their students from OneRoster 1.1 or 1.2 CSV."""
    content = _zipped(package) if package.is_dir() else package.read_bytes()
    if len(content) > MAX_BODY_BYTES:
        raise InputError(
            f"{package} zips to over {MAX_BODY_BYTES >> 20} MiB. Send a school at a time."
        )
    query = {"learner_id": learner_id, "dry_run": dry_run, "dates": dates, "encoding": encoding}
    change = Remote(url, key).call("POST", "/v1/roster/oneroster", query, content=content)
    _report("Loaded the classes", change, dry_run)
    if change["archived"]:
        console.out.print(printable(f"Archived: {', '.join(change['archived'])}"))


def _zipped(folder: Path) -> bytes:
    """Only the files that are read, so that demographics and grades stay where they are."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in folder.iterdir():
            if file.name.lower() in FILES:
                archive.write(file, file.name)
    return packed.getvalue()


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
