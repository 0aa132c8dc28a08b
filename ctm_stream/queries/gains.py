"""A cohort's gains between two times or sittings, from its stored answers."""

import asyncio
from contextlib import suppress
from datetime import date, datetime, time

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import seconds
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.gains.window import Moment
from ctm_stream.model.responses import Responses, sitting_key
from ctm_stream.queries.cohorts import members
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.gains import DECIMALS, gather, joined, tables
from ctm_stream.scoring.timeline import applied_responses
from ctm_stream.state.transaction import Transaction

MOST_LEARNERS = 10_000
_AT_ONCE = 100


class LearnerGain(Struct, gc=False):
    """A row of gains.csv. A null `skill` is all of the learner's skills together."""

    learner: str
    skill: str | None
    start: float
    end: float
    gain: float
    lower: float
    """With `upper`, a 90% interval for the gain."""
    upper: float


class ClassGain(Struct, gc=False):
    """A row of class_gains.csv: the mean gain of so many `learners`."""

    cohort: str | None
    skill: str | None
    learners: int
    start: float
    end: float
    gain: float
    lower: float
    upper: float


class CohortGains(Struct):
    gains: list[LearnerGain]
    class_gains: list[ClassGain]


def _histories(
    transaction: Transaction, scoring: Scoring, learners: list[str]
) -> list[tuple[Model, Responses]]:
    return [
        (scoring.model, applied_responses(transaction, scoring, [learner])) for learner in learners
    ]


def _moment(name: str, text: str | None, sittings: set[int]) -> Moment:
    """A sitting of the cohort's, or else a time. A date takes in the whole of its day."""
    if text is None or sitting_key(text) in sittings:
        return text
    with suppress(msgspec.ValidationError):
        day = datetime.combine(msgspec.convert(text, date), time.max if name == "to" else time.min)
        return seconds(day, name)
    with suppress(msgspec.ValidationError):
        return seconds(msgspec.convert(text, float, strict=False), name)
    with suppress(msgspec.ValidationError):
        return seconds(msgspec.convert(text, datetime), name)
    raise InputError(
        f"`{name}` is neither a sitting of these learners nor a time:"
        " give a date, RFC 3339 (with + as %2B) or Unix seconds"
    )


def _reply(
    histories: list[tuple[Model, Responses]],
    cohort: str | None,
    first: str | None,
    last: str | None,
) -> CohortGains:
    sittings = {key for _, own in histories for key in np.unique(own.sitting).tolist()}
    since, until = _moment("from", first, sittings), _moment("to", last, sittings)
    if isinstance(since, float) and isinstance(until, float) and since >= until:
        raise InputError("`from` must be earlier than `to`")
    parts = []
    for model, own in histories:
        trace = run(model, own)
        parts.append(gather(model, trace.layout, own.learners, trace.outcome.retry, since, until))
    if not parts:
        return CohortGains([], [])
    names = pl.DataFrame({"learner": [own.learners[0] for _, own in histories]})
    by_learner, by_class = (
        table.with_columns(pl.col(pl.Float64).round(DECIMALS)).iter_rows()
        for table in tables(joined(parts), names.with_columns(cohort=pl.lit(cohort, pl.String)))
    )
    return CohortGains([LearnerGain(*r) for r in by_learner], [ClassGain(*r) for r in by_class])


async def cohort_gains(
    reading: Reading, cohort: str | None, first: str | None = None, last: str | None = None
) -> CohortGains:
    """Of a cohort or of all learners, under the live bank. Each end is a sitting or a time."""
    listed, more = await members(reading, cohort, None, MOST_LEARNERS)
    if more is not None:
        raise InputError(f"Gains are for at most {MOST_LEARNERS:,} learners: give a `cohort`")
    learners, histories = sorted(set(listed)), list[tuple[Model, Responses]]()
    for at in range(0, len(learners), _AT_ONCE):
        found = await reading.learners(learners[at : at + _AT_ONCE], _histories)
        histories += [(model, own) for model, own in found if len(own)]
    return await asyncio.to_thread(_reply, histories, cohort, first, last)
