"""ctm-stream erase and retention."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.lists import Encoding, Sheet
from ctm_services.cli.manage.remote import Key, Remote, Url, printable, show
from ctm_stream.errors import InputError, UnavailableError
from ctm_stream.messages.limits import MAX_BATCH

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
_WAIT_SECONDS = 120


def erase(
    learner: Annotated[str | None, typer.Argument(help="One learner's id.")] = None,
    cohort: Annotated[
        list[str] | None, typer.Option(help="A cohort, with its learners. Repeatable.")
    ] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Also those who are in another cohort too.")
    ] = False,
    file: Annotated[
        Path | None, typer.Option("--list", help="A table with a column of learners.")
    ] = None,
    idle_days: Annotated[
        int | None, typer.Option(min=1, help="Whoever has been idle for this many days.")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="A whole tenant, keys included.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and stop.")] = False,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    yes: Yes = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Erase a learner, cohorts, a list, idle learners or a tenant, for good."""
    if [learner, cohort or None, file, idle_days, tenant].count(None) != 4:
        raise InputError("Give one of LEARNER, --cohort, --list, --idle-days and --tenant")
    remote = Remote(url, key)
    if learner is not None:
        _erase_one(remote, learner, dry_run=dry_run, yes=yes)
        return
    order: dict[str, Any] = {"cohorts": cohort or None, "shared": shared, "tenant": tenant}
    order |= {"idle_days": idle_days, "learners": file and _learners_in(file, sheet, encoding)}
    count = _preview(remote, order, in_full=dry_run)
    if dry_run:
        return
    if not yes:
        _ask(count)
    is_own_tenant = tenant and remote.call("GET", "/v1/key")["tenant"]
    receipt = remote.call("POST", "/v1/erasures", json=order | {"confirm": count})
    # A tenant's admin has no key left to ask with.
    if not (receipt["finished"] or is_own_tenant):
        receipt = _wait(remote, tenant)
    _say_how_it_ended(receipt)


def _wait(remote: Remote, tenant: str | None) -> dict[str, Any]:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        found = remote.call("GET", "/v1/erasures")
        finished = tenant not in found["tenants"] if tenant else not found["pending"]
        if finished or found["problem"] or time.monotonic() > deadline:
            return {"finished": finished, "problem": None if finished else found["problem"]}
        time.sleep(0.5)


def _erase_one(remote: Remote, learner: str, *, dry_run: bool, yes: bool) -> None:
    whom = {"learner": learner}
    held = remote.call("GET", "/v1/learner/export", whom | {"reason": "Preview of an erasure"})
    counts = {name: len(held[name]) for name in ("answers", "events", "cohorts", "dead_letters")}
    console.summary(
        "Held about this learner", {n.replace("_", " ").capitalize(): c for n, c in counts.items()}
    )
    if not any(counts.values()):
        console.out.print("Nothing has been scored under this id. Ids are matched exactly.")
    if dry_run:
        return
    if not yes:
        typer.confirm("Erase them for good?", abort=True)
    _say_how_it_ended(remote.call("DELETE", "/v1/learner", whom))


def _learners_in(file: Path, sheet: str | None, encoding: str) -> list[str]:
    from ctm_stream.formats.catalogue_file import read_learners

    learners = read_learners(file, sheet=sheet, encoding=encoding)
    if len(learners) > MAX_BATCH:
        raise InputError(f"{file} has over {MAX_BATCH:,} learners. Erase them in parts.")
    return learners


def _preview(remote: Remote, order: dict[str, Any], *, in_full: bool = False) -> int:
    """Says whom the order would erase, and returns how many they are."""
    found = remote.call("POST", "/v1/erasures", json=order)
    count: int = found["learners"]
    console.out.print(f"Learners to erase: {count}", style="bold")
    most = len(found["ids"]) if in_full else 10
    if count:
        console.out.print(_some(found["ids"][:most], count))
    if unknown := found["unknown"]:
        named = _some(unknown[:most], len(unknown))
        console.out.print(f"Of those, {len(unknown):,} match no learner's id exactly: {named}")
    if found["shared"]:
        fate = "are erased too" if order["shared"] else "are kept, unless you add --shared"
        console.out.print(f"Also in another cohort: {found['shared']:,}. They {fate}.")
        show(("Other cohort", "Learners"), sorted(found["other_cohorts"].items()), "")
    if order.get("tenant"):
        console.out.print("The tenant's keys, webhooks, items and all else of its own go too.")
    return count


def _some(ids: list[str], count: int) -> str:
    rest = f", and {count - len(ids):,} more" if count > len(ids) else ""
    return printable(", ".join(ids) + rest)


def _ask(count: int) -> None:
    if typer.prompt("This cannot be undone. To go on, type how many learners").strip() != str(
        count
    ):
        raise InputError("That is not the number, so nothing was erased")


def _say_how_it_ended(receipt: dict[str, Any]) -> None:
    if problem := receipt.get("problem"):
        raise UnavailableError(f"The erasure is recorded, but cannot finish yet. {problem}")
    console.out.print(
        "Erased" if receipt["finished"] else "The erasure is recorded, and will finish by itself"
    )


def retention(
    days: Annotated[
        int | None, typer.Argument(min=1, help="Erase learners after this many idle days.")
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Keep learners for good.")] = False,
    yes: Yes = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Show or set how long idle learners are kept. By default it is for good."""
    if days and off:
        raise InputError("Give a number of days or --off, not both")
    remote, count = Remote(url, key), 0
    if days and (count := _preview(remote, {"idle_days": days})) and not yes:
        _ask(count)
    if days or off:
        remote.call("PUT", "/v1/retention", json={"days": days, "confirm": count})
    kept = remote.call("GET", "/v1/retention")["days"]
    console.out.print(
        f"Learners are erased after {kept:,} idle days" if kept else "Learners are kept for good"
    )
