"""ctm-stream keys."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show, when

app = typer.Typer(name="keys", help="Make, list and revoke API keys.")


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="Whom it is for.")],
    scope: Annotated[list[str], typer.Option(help="send, read or admin. Repeat it for several.")],
    cohort: Annotated[
        list[str] | None, typer.Option(help="Limit a read key to this cohort. Repeatable.")
    ] = None,
    learner: Annotated[str | None, typer.Option(help="Limit a read key to this learner.")] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d", "%Y-%m-%dT%H:%M"], help="When it stops working, in UTC."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Act within this tenant alone.")] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Make a key. Only the key goes to standard output, and it is never shown again."""
    if unknown := {*scope} - {"send", "read", "admin"}:
        raise typer.BadParameter(f"{unknown.pop()!r} is not send, read or admin")
    new = {
        "name": name,
        "scopes": scope,
        "cohorts": cohort or None,
        "learner": learner,
        "tenant": tenant,
        "expires": expires and expires.replace(tzinfo=UTC).timestamp(),
    }
    made = Remote(url, key).call("POST", "/v1/keys", json=new)
    for warning in made.get("warnings", []):
        console.errors.print(printable(warning))
    console.errors.print(f"Made key {made['id']}. Keep it now: it is not shown again.")
    console.out.print(made["key"])


def _expiry(key: dict[str, Any]) -> str:
    if key["expires"] is None:
        return "never"
    return "expired" if key["expires"] <= time.time() else when(key["expires"])


@app.command("list")
def list_keys(url: Url = None, key: Key = None) -> None:
    """List the stored keys. The service's own CTM_API_KEY is not one of them."""
    rows = [
        (
            k["id"],
            k["name"],
            k["tenant"] or "",
            ", ".join(k["scopes"]),
            f"learner {k['learner']}" if k["learner"] else ", ".join(k["cohorts"] or ["all"]),
            when(k["created"]),
            _expiry(k),
        )
        for k in Remote(url, key).call("GET", "/v1/keys")["keys"]
    ]
    show(
        ("Id", "Name", "Tenant", "Scopes", "Sees", "Made", "Expires"),
        rows,
        "There are no stored keys.",
    )


@app.command()
def revoke(id: str, url: Url = None, key: Key = None) -> None:
    """Revoke a key by its id."""
    Remote(url, key).call("DELETE", f"/v1/keys/{quote(id, safe='')}")
    console.out.print(f"Revoked key {id}")
