"""ctm-stream keys."""

from typing import Annotated
from urllib.parse import quote

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, show, when

app = typer.Typer(name="keys", help="Make, list and revoke API keys.")


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="Whom it is for.")],
    scope: Annotated[list[str], typer.Option(help="send, read or admin. Repeat it for several.")],
    cohort: Annotated[
        list[str] | None, typer.Option(help="Limit a read key to this cohort. Repeatable.")
    ] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Make a key. Only the key goes to standard output, and it is never shown again."""
    if unknown := {*scope} - {"send", "read", "admin"}:
        raise typer.BadParameter(f"{unknown.pop()!r} is not send, read or admin")
    new = {"name": name, "scopes": scope, "cohorts": cohort or None}
    made = Remote(url, key).call("POST", "/v1/keys", json=new)
    console.errors.print(f"Made key {made['id']}. Keep it now: it is not shown again.")
    console.out.print(made["key"])


@app.command("list")
def list_keys(url: Url = None, key: Key = None) -> None:
    """List the stored keys. The service's own CTM_API_KEY is not one of them."""
    rows = [
        (
            k["id"],
            k["name"],
            ", ".join(k["scopes"]),
            ", ".join(k["cohorts"] or ["all"]),
            when(k["created"]),
        )
        for k in Remote(url, key).call("GET", "/v1/keys")["keys"]
    ]
    show(("Id", "Name", "Scopes", "Cohorts", "Made"), rows, "There are no stored keys.")


@app.command()
def revoke(id: str, url: Url = None, key: Key = None) -> None:
    """Revoke a key by its id."""
    Remote(url, key).call("DELETE", f"/v1/keys/{quote(id, safe='')}")
    console.out.print(f"Revoked key {id}")
