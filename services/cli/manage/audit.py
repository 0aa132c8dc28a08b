"""ctm-stream audit, and the --reason that other commands take for it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import REASON, Key, Remote, Url, show, when

_NAMED = 3
_Reason = Annotated[str | None, typer.Option(help="Why, for the audit trail.")]
_Time = Annotated[str | None, typer.Option(metavar="TIME", help="A date, or RFC 3339.")]


def audit(
    action: Annotated[str | None, typer.Option(help="Such as erase, export or regrade.")] = None,
    by: Annotated[str | None, typer.Option(help="A key's name or id.")] = None,
    learner: Annotated[str | None, typer.Option(help="Only what concerned them.")] = None,
    since: _Time = None,
    until: _Time = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most entries to show.")] = 50,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write all that match as CSV.")
    ] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Show who changed, exported or erased what, newest first."""
    remote = Remote(url, key)
    query = {"action": action, "by": by, "learner": learner, "since": since, "until": until}
    if out is not None:
        remote.download("/v1/audit.csv", query, out)
        return
    page = remote.call("GET", "/v1/audit", query | {"limit": limit})
    rows = [
        (when(each["time"]), each["by"], each["action"], _what(each), each["reason"] or "")
        for each in page["entries"]
    ]
    show(("When", "Who", "Action", "What", "Reason"), rows, "There are no such entries.")
    if page["next"]:
        console.out.print("There are older ones. Raise --limit, or write them all with --out.")


def _what(entry: dict[str, Any]) -> str:
    details = [f"{name}={_detail(name, value)}" for name, value in entry["details"].items()]
    learners = entry["learners"][:_NAMED]
    more = ["and more"] * (len(entry["learners"]) > _NAMED)
    return " ".join([entry["route"], *details, *learners, *more, *["failed"] * entry["failed"]])


def _detail(name: str, value: Any) -> str:
    if name == "expires":
        return when(value)
    return ",".join(value) if isinstance(value, list) else str(value)


def with_reason(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command with one more option, --reason, which goes with each call that it makes."""

    @functools.wraps(command)
    def run(*, reason: str | None = None, **options: Any) -> Any:
        before = REASON.set(reason)
        try:
            return command(**options)
        finally:
            REASON.reset(before)

    own = inspect.signature(command)
    option = inspect.Parameter(
        "reason", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Reason
    )
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), option])  # type: ignore[attr-defined]
    run.__annotations__ = {**command.__annotations__, "reason": _Reason}
    return run
