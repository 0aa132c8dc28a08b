"""ctm-stream banks."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Remote, Url, show, when

app = typer.Typer(name="banks", help="List, save, compare, pin and roll back banks.")
Limit = Annotated[int, typer.Option(min=1, max=1000, help="The most rows to show.")]


def _say_live(banks: dict[str, Any]) -> None:
    pinned = ", and pinned: it stays until `ctm-stream banks unpin`" if banks["pinned"] else ""
    console.out.print(f"Bank {banks['live']} is live{pinned}")


@app.command("list")
def list_banks(limit: Limit = 20, url: Url = None, key: Key = None) -> None:
    """List the banks that have been live, newest first."""
    banks = Remote(url, key).call("GET", "/v1/banks", {"limit": limit})
    rows = [
        (
            b["version"],
            "" if b["items"] is None else f"{b['items']:,}",
            when(b["time"]),
            b["reason"] or "",
        )
        for b in banks["banks"]
    ]
    show(("Version", "Items", "First live", "Why"), rows, "There are no banks.")
    _say_live(banks)
    if last := banks["last_calibration"]:
        console.out.print(
            f"The last fit, to {last['responses']:,} responses at {when(last['time'])}, "
            f"was {last['outcome']}. {last['reason']}"
        )


@app.command()
def save(
    version: int,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The bank file to write.")],
    url: Url = None,
    key: Key = None,
) -> None:
    """Save a bank as a file."""
    with Remote(url, key).open("GET", f"/v1/banks/{version}") as reply:
        out.write_bytes(reply.read())
    console.out.print(f"Wrote bank {version} to {out}")


def _item(parameters: dict[str, float] | None, flags: list[str]) -> str:
    if parameters is None:
        return "absent"
    return ", ".join([*(f"{name} {value:.3g}" for name, value in parameters.items()), *flags])


@app.command()
def compare(before: int, after: int, limit: Limit = 20, url: Url = None, key: Key = None) -> None:
    """Show the items that differ most. Shift is the largest gap between an item's two curves."""
    found = Remote(url, key).call("GET", f"/v1/banks/{before}/compare/{after}", {"limit": limit})
    rows = [
        (
            change["item"],
            "" if change["shift"] is None else f"{change['shift']:.3f}",
            *(_item(change[side], change[f"flags_{side}"]) for side in ("before", "after")),
        )
        for change in found["items"]
    ]
    show(("Item", "Shift", f"Bank {before}", f"Bank {after}"), rows, "No item differs.")
    counts = {name.title(): found[name] for name in ("changed", "added", "removed")}
    console.summary(f"From bank {before} to bank {after}", counts)


@app.command()
def pin(version: int, url: Url = None, key: Key = None) -> None:
    """Make a bank live, and stop recalibration."""
    _say_live(Remote(url, key).call("POST", f"/v1/banks/{version}/pin"))


@app.command()
def unpin(url: Url = None, key: Key = None) -> None:
    """Let recalibration replace the live bank again."""
    _say_live(Remote(url, key).call("DELETE", "/v1/pin"))


@app.command()
def rollback(version: int, url: Url = None, key: Key = None) -> None:
    """Go back to an earlier bank, and pin it. `unpin` lets recalibration go on from it."""
    _say_live(Remote(url, key).call("POST", f"/v1/banks/{version}/rollback"))
