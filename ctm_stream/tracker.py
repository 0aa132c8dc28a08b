"""The library's face: learners' mastery in memory, one response at a time, with no server."""

import math
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import load_bank
from ctm_stream.messages.incoming import Response, SentResponse, clean, seconds
from ctm_stream.messages.ledger import SkillScore
from ctm_stream.messages.outgoing import Event, Mastery
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.filter.forward import Answers, Filtered, prepared
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label, sitting_key
from ctm_stream.model.rules import Rules
from ctm_stream.numerics.arrays import Records
from ctm_stream.scoring.batch import columns
from ctm_stream.scoring.events import Cause, Occasion, StoredEvent, tell
from ctm_stream.scoring.mastery import Standing


class Feedback(NamedTuple):
    predicted: float
    """The chance of success before the answer was seen."""
    retry: bool
    skills: list[SkillScore]
    events: list[Event]


class _Row(NamedTuple):
    """One item's row for the filter, which is filled in again for each response to it."""

    answers: Answers
    skills: tuple[str, ...]
    advance: Callable[[Records, Records, Records], Filtered]


def _converted(sent: dict[str, Any]) -> SentResponse:
    try:
        return msgspec.convert(sent, SentResponse)
    except msgspec.ValidationError:
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in sent.items()}
        return msgspec.convert(plain, SentResponse)


def _seconds(at: object) -> float:
    try:
        plain = at.item() if isinstance(at, np.generic) else at
        moment: Any = msgspec.convert(plain, float | datetime)
    except msgspec.ValidationError as error:
        raise InputError(f"`at` must be a datetime, RFC 3339 or Unix seconds: {error}") from None
    return seconds(moment)


class _Slots:
    """State records by name, in an array that doubles."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.records: Records = np.zeros(1, dtype)
        self.places: dict[str, int] = {}

    def place(self, name: str) -> int:
        place = self.places.setdefault(name, len(self.places))
        if place == len(self.records):
            self.records = np.concatenate([self.records, np.zeros(place, self.records.dtype)])
        return place


@dataclass
class _State:
    learner: Records = field(default_factory=lambda: np.zeros(1, LEARNER))
    skills: _Slots = field(default_factory=lambda: _Slots(SKILL))
    items: _Slots = field(default_factory=lambda: _Slots(MEMORY))


@dataclass
class _Learner:
    state: _State = field(default_factory=_State)
    responses: list[Response] = field(default_factory=list)
    clocks: list[float] = field(default_factory=list)
    told: list[StoredEvent] = field(default_factory=list)


class Tracker:
    """Gives the numbers that the service gives. Every call counts; it is for one thread.

    >>> tracker = Tracker()
    >>> feedback = tracker.answer("ada", "q1", 1, skill="fractions")
    >>> tracker.mastery("ada")["fractions"].answers
    1
    """

    def __init__(
        self, bank: Bank | str | os.PathLike[str] = EMPTY_BANK, rules: Rules | None = None
    ) -> None:
        self.model = Model(bank if isinstance(bank, Bank) else load_bank(Path(bank)), rules)
        self._learners: dict[str, _Learner] = {}
        self._rows: dict[tuple[str, tuple[str, ...]], _Row] = {}

    def answer(
        self,
        learner: str,
        item: str,
        score: float,
        *,
        skill: str | None = None,
        skills: Sequence[str] | None = None,
        time: float | datetime | str | None = None,
        sitting: str | None = None,
        attempt: int | None = None,
    ) -> Feedback:
        """Takes one response. A late one is put in its place, and the later ones are replayed."""
        try:
            sent = {
                "learner": learner, "item": item, "score": float(score), "time": time,
                "skill": skill, "skills": skills, "sitting": sitting, "attempt": attempt,
            }  # fmt: skip
            response = clean(_converted(sent))
        except (msgspec.ValidationError, ValueError, TypeError) as error:
            raise InputError(str(error)) from None
        own = self._learners.get(response.learner)
        own = own or self._learners.setdefault(response.learner, _Learner())
        latest = own.clocks[-1] if own.clocks else -math.inf
        clock = latest if response.time is None else response.time
        place = bisect_right(own.clocks, clock)
        own.clocks.insert(place, clock)
        own.responses.insert(place, response)
        if clock >= latest:
            return self._apply(own, response, Cause.ANSWER)

        before, own.state = self.mastery(response.learner), _State()
        cause = Cause.REPLAY if place else Cause.NEW_START
        replay = [self._apply(own, each, cause) for each in own.responses]
        now, at_its_time = self.mastery(response.learner), replay[place]
        for each in at_its_time.skills:
            row = now[each.skill]
            each.before = before[each.skill].mastery if each.skill in before else each.before
            each.mastery, each.sd, each.answers = row.mastery, row.sd, row.answers
        return at_its_time._replace(events=[event for each in replay for event in each.events])

    def mastery(self, learner: str, at: float | datetime | str | None = None) -> dict[str, Mastery]:
        """By skill, as of the learner's last answer or projected to the later time `at`."""
        state = self._learners.get(str(learner), _Learner()).state
        skills = [*state.skills.places]
        found = Standing([str(learner)] * len(skills), skills, state.skills.records[: len(skills)])
        if at is not None:
            found = found.projected(self.model, state.learner, _seconds(at))
        return {row.skill: row for row in found.rows(self.model)}

    def _apply(self, own: _Learner, response: Response, cause: Cause) -> Feedback:
        label = response.item, response.skills
        row, skills, advance = self._rows.get(label) or self._lay_out(response)
        state, time = own.state, math.nan if response.time is None else response.time
        row.score[0], row.time[0] = response.score, time
        row.sitting[0], row.attempt[0] = (
            sitting_key(response.sitting),
            min(response.attempt or 0, 2),
        )
        row.memory[0] = state.items.place(response.item)
        for link, skill in enumerate(skills):
            row.link_slot[link] = state.skills.place(skill)
        done = advance(state.learner, state.skills.records, state.items.records)

        figures = done.before.tolist(), done.mastery.tolist(), done.sd.tolist()
        scores = [*map(SkillScore, skills, *figures, done.answers.tolist())]
        events = []
        for found in done.events if len(done.events) else ():
            on = scores[found["link"]]
            occasion = response.learner, on.skill, response.item, on.answers, time, time, False
            version = self.model.bank.version
            if event := tell(own.told, found, Occasion(*occasion, version), cause):
                events.append(event)
        return Feedback(done.predicted.item(), done.retry.item(), scores, events)

    def _lay_out(self, response: Response) -> _Row:
        alone = replace(columns([response]), labels=[Label(response.item, response.skills)])
        layout = lay_out(self.model, alone)
        made = _Row(layout.answers, layout.label_skills[0], prepared(self.model, layout.answers))
        self._rows[response.item, response.skills] = made
        return made
