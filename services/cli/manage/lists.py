"""ctm-stream catalogue and curriculum."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show
from ctm_stream.errors import InputError
from ctm_stream.messages.limits import MAX_BODY_BYTES

Replace = Annotated[bool, typer.Option("--replace", help="Drop the entries that the file lacks.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file.")]


def upload(remote: Remote, name: str, file: Path, **query: object) -> Any:
    """Sends a table to `/v1/NAME/file`, and returns the receipt."""
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as source:
        content = source.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        raise InputError(f"{file} has more than {MAX_BODY_BYTES:,} bytes: gzip it, or split it")
    return remote.call("POST", f"/v1/{name}/file", query, content=content)


def catalogue(
    file: Annotated[
        Path | None, typer.Argument(help="Items and their skills, or a Q-matrix.")
    ] = None,
    replace: Replace = False,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    url: Url = None,
    key: Key = None,
) -> None:
    """Load items' skills, names and known parameters; list answered items that have none."""
    remote = Remote(url, key)
    if file is not None:
        done = upload(remote, "catalogue", file, replace=replace, sheet=sheet, encoding=encoding)
        facts = {"With parameters": done["with_parameters"], "In the catalogue": done["catalogue"]}
        console.summary(f"Loaded {done['items']:,} items", facts)
        for note in done["notes"]:
            console.out.print(printable(note))
    missing = remote.call("GET", "/v1/items", {"uncatalogued": True, "limit": 20 if file else 1000})
    if missing["total"]:
        console.out.print(f"Answered, but not in the catalogue: {missing['total']:,}", style="bold")
    rows = [(item["item"], ", ".join(item["skills"])) for item in missing["items"]]
    show(("Item", "Scored on"), rows, "Every item that was answered is in the catalogue.")


def curriculum(
    file: Annotated[
        Path | None, typer.Argument(help="Skills with their names, parents and prerequisites.")
    ] = None,
    replace: Replace = False,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    url: Url = None,
    key: Key = None,
) -> None:
    """Load a curriculum or, with no file, list the live one."""
    remote = Remote(url, key)
    if file is None:
        skills = remote.call("GET", "/v1/curriculum")["skills"]
        rows = [
            (s["id"], s["name"], s["parent"] or "", ", ".join(s["prerequisites"])) for s in skills
        ]
        show(("Skill", "Name", "Parent", "Prerequisites"), rows, "There is no curriculum.")
        return
    done = upload(remote, "curriculum", file, replace=replace, sheet=sheet, encoding=encoding)
    console.summary("Loaded the curriculum", {name.title(): count for name, count in done.items()})
