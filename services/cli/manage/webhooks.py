"""ctm-stream webhooks."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, show, when

app = typer.Typer(name="webhooks", help="Add, list and remove the receivers of events.")


@app.command()
def add(
    address: Annotated[str, typer.Argument(help="Where to POST each event.")],
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type", help="growth, decline, mastered, struggling or guessing. Repeatable."
        ),
    ] = None,
    cohort: Annotated[list[str] | None, typer.Option(help="Only this cohort. Repeatable.")] = None,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Also send events that came of old answers.")
    ] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Add a webhook. Only its signing secret goes to standard output."""
    kinds = [f"ctm.{kind.removeprefix('ctm.')}" for kind in types or ()]
    new = {"url": address, "types": kinds or None, "cohorts": cohort or None, "backfill": backfill}
    made = Remote(url, key).call("POST", "/v1/webhooks", json=new)
    console.errors.print(f"Added webhook {made['id']}. Its secret is not shown again.")
    console.out.print(made["secret"])


def _state(trouble: dict[str, Any] | None) -> str:
    if trouble is None:
        return "working"
    state = "stopped" if trouble["stopped"] else "failing"
    return f"{state} since {when(trouble['since'])}: {trouble['error']}"


@app.command("list")
def list_webhooks(url: Url = None, key: Key = None) -> None:
    """List the webhooks, and whether their deliveries succeed."""
    rows = []
    for webhook in Remote(url, key).call("GET", "/v1/webhooks")["webhooks"]:
        wanted = webhook["subscription"]
        limits = [", ".join(wanted[field] or ["all"]) for field in ("types", "cohorts")]
        rows.append((webhook["id"], wanted["url"], *limits, _state(webhook["trouble"])))
    show(("Id", "Address", "Events", "Cohorts", "State"), rows, "There are no webhooks.")


@app.command()
def remove(id: str, url: Url = None, key: Key = None) -> None:
    """Remove a webhook by its id, with whatever it has not yet been sent."""
    Remote(url, key).call("DELETE", f"/v1/webhooks/{quote(id, safe='')}")
    console.out.print(f"Removed webhook {id}")
