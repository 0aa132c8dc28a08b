"""ctm-stream dead-letters."""

import json
from collections import Counter
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show
from ctm_stream.errors import InputError

app = typer.Typer(name="dead-letters", help="List, resend and discard unusable messages.")
_AT_ONCE = 1000


@app.command("list")
def list_letters(
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most to show.")] = 20,
    url: Url = None,
    key: Key = None,
) -> None:
    """List the newest dead letters, with their reasons."""
    page = Remote(url, key).call("GET", "/v1/dead-letters", {"limit": limit})
    rows = [(each["id"], each["reason"], each["body"][:200]) for each in page["dead_letters"]]
    show(("Id", "Reason", "Message"), rows, "There are no dead letters.")
    if page["next"]:
        console.out.print(f"These are {len(rows):,} of {page['total']:,}.")


@app.command()
def resend(
    ids: Annotated[list[str] | None, typer.Argument(help="Without any, all of them.")] = None,
    response: Annotated[
        str | None, typer.Option(metavar="JSON", help="A corrected response, for one letter.")
    ] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Send dead letters again. Those that are still unusable stay."""
    remote, correction = Remote(url, key), dict[str, Any]()
    if response is not None:
        if len(ids or ()) != 1:
            raise InputError("--response corrects one letter: give exactly one id")
        try:
            correction["response"] = json.loads(response)
        except ValueError as error:
            raise InputError(f"--response is not JSON: {error}") from None
    ids = ids or [letter["id"] for letter in remote.entries("/v1/dead-letters", "dead_letters")]
    results = []
    for first in range(0, len(ids), _AT_ONCE):
        orders = [{"id": each} | correction for each in ids[first : first + _AT_ONCE]]
        results += remote.call("POST", "/v1/dead-letters/resend", json=orders)["results"]
    outcomes = Counter(result["outcome"].title() for result in results)
    console.summary(f"Tried {len(ids):,} dead letters", outcomes)
    if errors := Counter(printable(result["error"]) for result in results if "error" in result):
        raise InputError(f"Some are still unusable: {console.counted(dict(errors.most_common(5)))}")


@app.command()
def discard(ids: list[str], url: Url = None, key: Key = None) -> None:
    """Remove dead letters for good."""
    for each in ids:
        Remote(url, key).call("DELETE", "/v1/dead-letters", {"id": each})
        console.out.print(f"Discarded {each}")
