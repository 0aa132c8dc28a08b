"""What `POST /v1/responses` answers."""

from typing import Literal, Self

from msgspec import Struct

from ctm_stream.messages.ledger import SkillScore
from ctm_stream.messages.outgoing import Event, Outcome, Result


class Receipt(Struct, omit_defaults=True, gc=False):
    """`accepted` is durable but not yet scored. The figures come only with `scored`."""

    outcome: Outcome | Literal["accepted", "rejected"]
    id: str | None = None
    error: str | None = None
    predicted: float | None = None
    retry: bool | None = None
    late: bool | None = None
    bank_version: int | None = None
    skills: list[SkillScore] | None = None
    events: list[Event] | None = None
    ignored: list[str] | None = None
    """The response's fields that were not understood, and a `time` that was before 2000."""
    rapid: bool = False
    """It was a rapid guess, and left mastery as it was."""

    @classmethod
    def of(cls, result: Result) -> Self:
        if (score := result.score) is None:
            retry, events = result.retry or None, result.events or None
            return cls(result.outcome, result.id, retry=retry, events=events)
        figures = score.predicted, score.retry, score.late, score.bank_version, score.skills
        return cls(result.outcome, result.id, None, *figures, result.events, rapid=score.rapid)


class Receipts(Struct):
    accepted: int
    rejected: int
    results: list[Receipt]

    @classmethod
    def of(cls, results: list[Receipt]) -> Self:
        rejected = sum(result.outcome == "rejected" for result in results)
        return cls(len(results) - rejected, rejected, results)
