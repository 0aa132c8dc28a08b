"""ctm-stream imports."""

from typing import Annotated
from urllib.parse import quote

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show, when

app = typer.Typer(name="imports", help="List the files that were sent, and undo one.")


@app.command("list")
def list_imports(url: Url = None, key: Key = None) -> None:
    """List the imports, newest first."""
    rows = [
        (
            each["id"],
            when(each["time"]),
            each["name"],
            each["cohort"] or "",
            f"{each['rows']:,}",
            f"{each['counts']['counted']:,}",
            each["state"],
        )
        for each in Remote(url, key).entries("/v1/imports", "imports")
    ]
    show(("Id", "Sent", "File", "Cohort", "Rows", "Counted", "State"), rows, "No file was sent.")


@app.command()
def undo(
    id: Annotated[str, typer.Argument(help="As `send` and `imports list` show it.")],
    url: Url = None,
    key: Key = None,
) -> None:
    """Take out the answers that an import brought. The file can then be sent again."""
    record = Remote(url, key).call("DELETE", f"/v1/imports/{quote(id, safe='')}")
    what = f"import {record['id']} ({printable(record['name'])})"
    if record["state"] == "undone":
        console.out.print(f"Undid {what}")
    else:
        console.out.print(f"The scorers are undoing {what}. Run this again to see it done.")
