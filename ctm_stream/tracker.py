"""The library's face: learners' mastery in memory, one response at a time, with no server.

An answer in order goes straight to the filter, which takes microseconds. A late one goes through
the scorer's own step, over a store in memory, so ordering and replay are those of the service.
"""

import math
import os
import reprlib
import time as clock
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ctm_stream.adaptive.plan import Plan
from ctm_stream.adaptive.pool import Pools
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import load_bank
from ctm_stream.formats.curriculum_file import read_curriculum
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.messages.decoding import clean, drop_blanks, from_fields, seconds
from ctm_stream.messages.incoming import Response, SentResponse, encode
from ctm_stream.messages.ledger import SkillScore
from ctm_stream.messages.outgoing import Event, Mastery
from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.effort import is_rapid, unaided
from ctm_stream.model.filter.advance import prepared
from ctm_stream.model.filter.forward import Answers, Filtered
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.responses import DETAILS, Label, text_key
from ctm_stream.model.rules import Rules
from ctm_stream.numerics.arrays import Records
from ctm_stream.queries.next_item.adviser import NextItem, NextRequest, next_for, plan_for
from ctm_stream.reasons import in_plain_words
from ctm_stream.scoring.batch import columns, is_too_far_ahead, prepare
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.events import Cause, Occasion, StoredEvent, tell, told
from ctm_stream.scoring.mastery import Standing, mastery
from ctm_stream.scoring.past import rewind
from ctm_stream.scoring.rollup import GroupMastery
from ctm_stream.scoring.step import Scored
from ctm_stream.scoring.update import load_skills
from ctm_stream.state import hash_pages
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker import runs
from ctm_stream.worker.decision import Decision

_CODES = [(name, detail.code) for name, detail in DETAILS.items() if name in Answers._fields]
_Advance = Callable[[Records, Records, Records], Filtered]


class Feedback(NamedTuple):
    predicted: float
    """The chance of success before the answer was seen."""
    retry: bool
    skills: list[SkillScore]
    events: list[Event]
    rapid: bool = False
    """Whether it was a rapid guess, which leaves mastery as it was."""


class _Item(NamedTuple):
    key: int
    skills: tuple[str, ...]
    row: Answers
    """For the filter. It is filled in again for each response, so a family's variants share it."""
    advance: _Advance


def _detail(name: str, value: float) -> Any:
    """An optional field of a response, as a column of one row."""
    return np.array([DETAILS[name].code(value)], DETAILS[name].dtype)


def _converted(sent: dict[str, Any]) -> SentResponse:
    try:
        return msgspec.convert(sent, SentResponse)
    except msgspec.ValidationError:
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in sent.items()}
        return from_fields(plain)


def _score(given: Any) -> float:
    try:
        if 0 <= (score := float(given)) <= 1:
            return score
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"`score` cannot be {reprlib.repr(given)}: give a number from 0 to 1")


def _seconds(name: str, at: object) -> float:
    try:
        plain = at.item() if isinstance(at, np.generic) else at
        moment: Any = msgspec.convert(plain, float | datetime)
    except msgspec.ValidationError:
        raise InputError(
            f"`{name}` must be a datetime, RFC 3339 or Unix seconds, not {reprlib.repr(at)}"
        ) from None
    return seconds(moment, name)


class _Slots:
    """State records by name, in an array that doubles when it is full."""

    def __init__(self, names: Sequence[Hashable], records: Records) -> None:
        self.records = np.concatenate([records, np.zeros(1, records.dtype)])
        self.places: dict[Any, int] = {name: place for place, name in enumerate(names)}

    def place(self, name: Hashable) -> int:
        place = self.places.setdefault(name, len(self.places))
        if place == len(self.records):
            self.records = np.concatenate([self.records, np.zeros(place, self.records.dtype)])
        return place


@dataclass
class _Learner:
    overall: Records = field(default_factory=lambda: np.zeros(1, LEARNER))
    skills: _Slots = field(default_factory=lambda: _Slots([], np.zeros(0, SKILL)))
    items: _Slots = field(default_factory=lambda: _Slots([], np.zeros(0, MEMORY)))
    events: list[StoredEvent] = field(default_factory=list)
    latest: float = -math.inf
    last_untimed: float = -math.inf
    """When their latest untimed answer was received."""
    store: Transaction | None = None
    """Their records as the scorer keeps them, up to their last late answer or plan."""
    since: list[tuple[Response, float]] = field(default_factory=list)
    """The responses that the store lacks, and when each was received."""


class Tracker:
    """Gives the numbers that the service gives. Every call counts; it is for one thread.

    >>> tracker = Tracker()
    >>> feedback = tracker.answer("ada", "q1", 1, skill="fractions")
    >>> tracker.mastery("ada")["fractions"].answers
    1
    """

    def __init__(
        self,
        bank: Bank | str | os.PathLike[str] | None = None,
        rules: Rules | None = None,
        curriculum: Curriculum | str | os.PathLike[str] | None = None,
    ) -> None:
        bank = EMPTY_BANK if bank is None else bank
        bank = bank if isinstance(bank, Bank) else load_bank(Path(bank))
        curriculum = NO_CURRICULUM if curriculum is None else curriculum
        if not isinstance(curriculum, Curriculum):
            curriculum = read_curriculum(Path(curriculum))
        self._scoring = Scoring(Snapshot(bank, rules or Rules(), curriculum=curriculum))
        self.model = self._scoring.model
        self._scoring.snapshot.curriculum.refuse_groups(self.model.rules.skills)
        self._learners: dict[str, _Learner] = {}
        self._items: dict[tuple[str, tuple[str, ...], str | None], _Item] = {}
        self._rows: dict[tuple[int, tuple[str, ...]], tuple[Answers, _Advance]] = {}
        """By the model's row for an item, and the item's skills."""
        self._calls = 0
        self._pools: Pools | None = None
        self._unstocked: list[Label] = []
        """Items that have been answered since `_pools` last took any in."""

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
        hints: int | None = None,
        seconds: float | None = None,
        family: str | None = None,
        received: float | datetime | str | None = None,
    ) -> Feedback:
        """Takes one response. A late one is put in its place, and the later ones are replayed.

        `received` is when it arrived, by default now. A `time` more than a day after that comes
        from a wrong clock, and counts as none.
        """
        try:
            sent = {
                "learner": learner, "item": item, "score": _score(score), "time": time,
                "skill": skill, "skills": skills, "sitting": sitting, "attempt": attempt,
                "hints": hints, "seconds": seconds, "family": family,
            }  # fmt: skip
            response = clean(_converted(sent))
            drop_blanks(response)
            encode(response)  # Refuses text that is not Unicode, such as a lone surrogate.
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None
        arrival = clock.time() if received is None else _seconds("received", received)
        if response.time is not None and is_too_far_ahead(response.time, arrival):
            response.time = None
        own = self._learners.get(response.learner)
        own = own or self._learners.setdefault(response.learner, _Learner())
        own.since.append((response, arrival))
        if response.time is not None:
            if response.time < own.latest:
                return self._apply_late(own)
            own.latest = response.time
        else:
            own.last_untimed = max(own.last_untimed, arrival)
        return self._apply_in_order(own, response, arrival)

    def mastery(self, learner: str, at: float | datetime | str | None = None) -> dict[str, Mastery]:
        """By skill, as of the learner's last answer or at the earlier or later time `at`."""
        own = self._learners.get(str(learner)) or _Learner()
        skills = [*own.skills.places]
        found = Standing([str(learner)] * len(skills), skills, own.skills.records[: len(skills)])
        if at is not None:
            if (moment := _seconds("at", at)) < max(own.latest, own.last_untimed):
                return self._mastery_then(str(learner), own, moment)
            found = found.projected(self.model, own.overall, moment)
        return {row.skill: row for row in found.rows(self.model)}

    def groups(
        self, learner: str, at: float | datetime | str | None = None
    ) -> dict[str, GroupMastery]:
        """Mastery of each of the curriculum's groups in which the learner has answered."""
        return {row.group: row for row in self._scoring.roll_up(self.mastery(learner, at).values())}

    def plan(
        self, learner: str, at: float | datetime | str | None = None, goal: Sequence[str] = ()
    ) -> Plan:
        """What the learner is ready for, what is due, and what is blocked, as `/v1/plan` has it."""
        moment = None if at is None else _seconds("at", at)
        goal = [goal] if isinstance(goal, str) else goal
        records = self._records(str(learner))
        return plan_for(records, self._scoring, self._stock(), str(learner), moment, goal)

    def next(self, learner: str, **options: Any) -> NextItem:
        """The next item, by the options of `/v1/next`. The method is `practice` unless given.

        It is one of the bank's items, or of those that have been answered here.
        """
        usual = {} if options.get("placement") else {"method": "practice"}
        try:
            request = msgspec.convert({"learner": str(learner), **usual, **options}, NextRequest)
        except msgspec.ValidationError as error:
            raise InputError(in_plain_words(error)) from None
        return next_for(
            request, self._records(str(learner)), self._scoring, lambda _: self._stock()
        )

    def _stock(self) -> Pools:
        pools = self._pools = self._pools or Pools(self.model)
        pools.add(self._unstocked)
        self._unstocked.clear()
        return pools

    def _records(self, learner: str) -> Transaction:
        """A scratch copy of the learner's records as the scorer would keep them."""
        if (own := self._learners.get(learner)) is None:
            return Transaction()
        own.store = own.store or Transaction()
        if own.since:
            self._score_the_rest(own, own.store)
            own.since = []
        return Transaction(own.store.get_many)

    def _mastery_then(self, learner: str, own: _Learner, at: float) -> dict[str, Mastery]:
        scratch = Transaction(own.store.get_many) if own.store else Transaction()
        if own.since:
            self._score_the_rest(own, scratch)
        rewind(scratch, self._scoring, [learner], at)
        return {row.skill: row for row in mastery(scratch, self.model, learner, at)}

    def _apply_in_order(self, own: _Learner, response: Response, received: float) -> Feedback:
        item_key, skills, row, advance = self._item(response)
        time = math.nan if response.time is None else response.time
        row.score[0], row.time[0], row.memory[0] = response.score, time, own.items.place(item_key)
        row.item_key[0], row.rapid[0] = item_key, False
        if response.hints:
            row.score[:] = unaided(row.score, _detail("hints", response.hints))
        if response.seconds:
            limit = self.model.items["rapid"][row.item]
            row.rapid[:] = is_rapid(_detail("seconds", response.seconds), limit)
        for name, code in _CODES:
            getattr(row, name)[0] = code(value) if (value := getattr(response, name)) else 0
        for link, skill in enumerate(skills):
            row.link_slot[link] = own.skills.place(skill)
            for k, other in enumerate(self.model.needs.get(skill, ())):
                row.link_needs[link, k] = own.skills.places.get(other, -1)
        done = advance(own.overall, own.skills.records, own.items.records)

        figures = done.before.tolist(), done.mastery.tolist(), done.sd.tolist()
        scores = [*map(SkillScore, skills, *figures, done.answers.tolist())]
        events = []
        for found in done.events if len(done.events) else ():
            occasion = Occasion(
                learner=response.learner,
                skill=scores[found["link"]].skill,
                item=response.item,
                answers=scores[found["link"]].answers,
                time=time,
                received=received,
                backfill=False,
                bank_version=self.model.bank.version,
            )
            if event := tell(own.events, found, occasion, Cause.ANSWER):
                events.append(event)
        return Feedback(done.predicted.item(), done.retry.item(), scores, events, row.rapid.item())

    def _score_the_rest(self, own: _Learner, store: Transaction) -> Scored:
        """The scorer takes the answers that it has not seen."""
        sent, received = [each for each, _ in own.since], [time for _, time in own.since]
        offsets = [*range(self._calls, self._calls + len(sent))]
        for response, offset in zip(sent, offsets, strict=True):
            response.id = str(offset)  # Every call counts, so no two share an id.
        self._calls = offsets[-1] + 1
        decision = Decision(store, 0, lambda _: self._scoring)
        return runs.score([runs.Run(decision, sent, offsets, received)])

    def _apply_late(self, own: _Learner) -> Feedback:
        """The last of the answers that the store lacks is the late one."""
        store = own.store = own.store or Transaction()
        scored = self._score_the_rest(own, store)
        sent, own.since = [each for each, _ in own.since], []

        head, slots = Heads.load(store, [sent[-1].learner.encode()]), np.zeros(1, np.int64)
        (names,), (own.events,) = skill_names(store, head), told(store, head.names)
        own.overall = head.rows["model"].copy().view(LEARNER)
        own.skills = _Slots(names, load_skills(store, [(head.names[0], name) for name in names]))
        _, item_keys, memories = hash_pages.contents(store, hash_pages.ITEMS, head, slots)
        own.items = _Slots(item_keys.tolist(), memories.view(MEMORY).ravel())

        links = zip(
            self._item(sent[-1]).skills, scored.links[scored.link_start[-2] :].tolist(), strict=True
        )
        return Feedback(
            predicted=float(scored.predicted[-1]),
            retry=bool(scored.retry[-1]),
            skills=[SkillScore(skill, *figures) for skill, figures in links],
            events=[event for row, event in scored.events if row == len(sent) - 1],
            rapid=bool(scored.rapid[-1]),
        )

    def _item(self, response: Response) -> _Item:
        sent = response.item, response.skills, response.family
        if (item := self._items.get(sent)) is None:
            (label,), _ = self._scoring.resolve([sent])
            alike = self.model.item_row(*label[:3]), label.skills
            if alike not in self._rows:
                alone, _ = prepare(self._scoring, columns([response]), np.array([np.inf]))
                answers = lay_out(self.model, alone).answers
                self._rows[alike] = answers, prepared(self.model, answers)
            item = self._items[sent] = _Item(text_key(label.item), label.skills, *self._rows[alike])
            self._unstocked.append(label)
        return item
