"""What is wrong with the service now, in words for whoever looks at the dashboard.

It reads no server, so it still answers in an outage. The words hold no address and no figure of
traffic, so every key may see them.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ctm_services.gateway.context import Gateway
from ctm_services.monitoring.watch import WATCH
from ctm_stream.control.backpressure import check_room
from ctm_stream.errors import CtmError, FullError, UnavailableError
from ctm_stream.queries.lag import Progress

LATE_SECONDS = 10
"""An answer that has waited this long to be scored is part of a backlog."""
_NOT_TAKEN = "Senders are told to try again, and no answer that was accepted is lost."
_OUTAGES = {
    "Kafka": ("Kafka does not answer", f"No answer can be taken or scored. {_NOT_TAKEN}"),
    "Redis": (
        "Redis does not answer",
        "Answers are still taken, and wait in Kafka. None is scored, and no mastery can be read.",
    ),
    "database is locked": (
        "The database is locked",
        "Another program is writing to the SQLite file, so no answer can be stored until it "
        f"lets go. {_NOT_TAKEN}",
    ),
    "disk is full": ("The disk is full", f"No answer can be stored. {_NOT_TAKEN}"),
}
"""By a part of the error's text, the rest of which may hold a server's address."""


class Problem(Struct):
    tone: Literal["bad", "warning"]
    title: str
    reason: str


def _outage(error: CtmError) -> Problem:
    if not isinstance(error, UnavailableError):
        return Problem("bad", "The store cannot be used", str(error))
    known = (words for part, words in _OUTAGES.items() if part in str(error))
    other = "The database cannot be used", f"The service's log has the cause. {_NOT_TAKEN}"
    return Problem("bad", *next(known, other))


def delay(history: Sequence[Progress]) -> Problem | None:
    """Whether what was in the log `LATE_SECONDS` ago is still not all scored, and why."""
    if not history:
        return None
    now = history[-1]
    then = next((each for each in reversed(history) if each.time <= now.time - LATE_SECONDS), None)
    if then is None or not now.lag or now.handled >= then.handled + then.lag:
        return None
    if now.handled == then.handled:
        reason = (
            "Answers are taken and kept, but no scorer is working on them. Check that one runs."
        )
        return Problem("bad", "Nothing is being scored", reason)
    reason = (
        f"Answers wait over {LATE_SECONDS} seconds to be scored, so the newest do not show yet."
    )
    return Problem("warning", "Scoring is behind", reason)


def problem(gateway: Gateway) -> Problem | None:
    """What keeps the dashboard's figures from being up to date, if anything does."""
    if outage := WATCH.outage:
        return _outage(outage)
    try:
        check_room(gateway.control)
    except FullError as error:
        return Problem("bad", "The store is full", str(error))
    return delay(WATCH.history)
