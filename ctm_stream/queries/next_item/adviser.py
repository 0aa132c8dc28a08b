"""The next item for a learner of the live service."""

from collections.abc import Callable, Sequence
from datetime import datetime
from difflib import get_close_matches
from functools import partial
from itertools import compress
from typing import Annotated
from weakref import WeakKeyDictionary

from msgspec import Meta, Struct

from ctm_stream.adaptive.advice import Advice, Course, Past
from ctm_stream.adaptive.plan import Plan, Planner, Progress
from ctm_stream.adaptive.planned import NamedCourse, PlannedCourse, Syllabus, syllabus_of
from ctm_stream.adaptive.policy import MAX_LENGTH, Policy
from ctm_stream.adaptive.pool import Pools
from ctm_stream.adaptive.skill_test import Reason
from ctm_stream.errors import InputError
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.messages.decoding import seconds
from ctm_stream.messages.incoming import Text
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.responses import GENERAL, text_key
from ctm_stream.model.skill_ids import skill_id, skill_ids
from ctm_stream.ports import Store
from ctm_stream.queries.next_item.exposure import SharedCap, digest
from ctm_stream.queries.next_item.past import read_past
from ctm_stream.queries.next_item.stock import Stock
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.past import rewind
from ctm_stream.scoring.progress import read_progress
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction

_Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Name = Annotated[str, Meta(max_length=MAX_TEXT)] | _Number | None
_SYLLABUSES: WeakKeyDictionary[Pools, Syllabus] = WeakKeyDictionary()


class NextRequest(Policy, frozen=True, kw_only=True):
    """Whose next item is wanted, and by what policy."""

    learner: Text | _Number
    skill: _Name = None
    skills: Annotated[tuple[Text | _Number, ...], Meta(max_length=MAX_LENGTH)] = ()
    """Several to choose among. With neither field, those of `content`, or else all."""
    sitting: _Name = None
    at: float | datetime | None = None
    """Allow for forgetting up to this time."""
    exposure_group: _Name = None
    """Tests share the counts behind `max_rate` when they have the same skills and group."""
    placement: bool = False
    """Find out which of the curriculum's skills the learner knows. It needs a `sitting`."""
    goal: Annotated[tuple[Text | _Number, ...], Meta(max_length=MAX_LENGTH)] = ()
    """Skills or groups. Practice or placement keeps to these, and all that they need."""

    @property
    def named(self) -> list[str]:
        return [skill_id(skill) for skill in map(_text, (self.skill, *self.skills)) if skill]

    @property
    def moment(self) -> float | None:
        return None if self.at is None else seconds(self.at, "at")

    def is_planned(self, has_curriculum: bool = False) -> bool:
        """Whether the plan chooses the skill. With a curriculum, it does outside any sitting."""
        free = not (self.named or self.content or self.start.items)
        is_practice = self.method == "practice" or (has_curriculum and not _text(self.sitting))
        return free and (self.placement or is_practice)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.placement and not _text(self.sitting):
            raise InputError("A placement test needs a `sitting`, on its responses too")
        if self.goal and not (self.placement or self.method == "practice"):
            raise InputError('`goal` needs `"method": "practice"` or `"placement": true`')
        if (self.placement or self.goal) and not self.is_planned():
            raise InputError(
                f"With `{'placement' if self.placement else 'goal'}` the curriculum chooses the "
                "skill, so leave out `skill`, `skills`, `content` and `start.items`"
            )


class NextItem(Struct, kw_only=True):
    """An item, or the reason why there is none; and where the learner stands on the skill."""

    item: str | None = None
    done: bool
    reason: Reason | None
    learner: str
    skill: str | None = None
    sitting: str | None
    answers: int
    """In the sitting or, with none, ever."""
    name: str | None = None
    family: str | None = None
    """Set if the item is a family, of which the caller should make a variant."""
    why: str | None = None
    """Where the curriculum chose the skill: the reason, for a teacher to read."""
    chance: float | None = None
    """Of success on the item, by the skill's posterior."""
    calibrated: bool | None = None
    repeat: bool | None = None
    mastery: float | None = None
    sd: float | None = None
    lower: float | None = None
    upper: float | None = None
    mastered: bool | None = None
    ability: float | None = None
    ability_sd: float | None = None
    bank_version: int


def _text(name: str | int | None) -> str | None:
    return None if name is None else str(name) or None


class Adviser:
    def __init__(self, store: Store, reading: Reading) -> None:
        self._store, self._reading = store, reading
        self._stock = Stock(store, len(reading.partitions))

    async def next(self, request: NextRequest) -> NextItem:
        """Writes nothing unless the request has a `max_rate`."""
        learner, skills = str(request.learner), request.named
        likely = keys.first_records(learner.encode(), map(text_key, [*skills, GENERAL]))
        return await self._reading.learner(learner, partial(self._next, request), likely)

    async def suggest(self, learner: str, skill: str | None = None) -> NextItem:
        """What to practise. With no skill, the curriculum chooses one."""
        request = NextRequest(learner=learner, skill=skill, method="practice", trial_share=0.0)
        return await self.next(request)

    async def plan(self, learner: str, at: float | None, goal: Sequence[str] = ()) -> Plan:
        """From the answers up to `at`. With None, as of the learner's last answer."""

        def query(transaction: Transaction, scoring: Scoring) -> Plan:
            pools = self._stock.pools(scoring)
            (met,) = skill_names(transaction, Heads.load(transaction, [learner.encode()]))
            if not all(map(pools.has, met)):
                pools = self._stock.pools(scoring, fresh=True)
            return plan_for(transaction, scoring, pools, learner, at, goal)

        return await self._reading.learner(learner, query)

    def _next(self, request: NextRequest, transaction: Transaction, scoring: Scoring) -> NextItem:
        def stock(fresh: bool) -> Pools:
            return self._stock.pools(scoring, fresh=fresh)

        return next_for(request, transaction, scoring, stock, self._store)


def next_for(
    request: NextRequest,
    transaction: Transaction,
    scoring: Scoring,
    stock: Callable[[bool], Pools],
    store: Store | None = None,
) -> NextItem:
    """`stock(True)` lacks no item that has been scored. `store` keeps the counts of exposure."""
    learner, sitting, skills = str(request.learner), _text(request.sitting), request.named
    head = Heads.load(transaction, [learner.encode()])
    asked = skills or [*request.content]
    at = request.moment
    is_guided = skills and request.method == "practice" and not request.start.items
    has_curriculum = bool(scoring.snapshot.curriculum)
    needs_plan = request.is_planned(has_curriculum) or (is_guided and has_curriculum)
    progress = read_progress(transaction, scoring, head, at) if needs_plan else None
    past = read_past(transaction, scoring, head, asked, sitting, at, progress)

    group = digest(sorted({*skills} or request.content), _text(request.exposure_group))
    test = digest(learner, sitting, group)

    def advise(pools: Pools) -> Advice:
        course = _course(request, scoring, pools, past, progress)
        if request.max_rate is None:
            return course.advise(test)
        if store is None:
            raise InputError("`max_rate` counts exposures, so it needs a Tester or a service")
        turn = digest(request, head.rows["count"].item(), head.rows["erased"].item())
        under_way = sitting is not None and course.answers > 0
        cap = SharedCap(store, group, request.max_rate, test, turn, under_way)
        return course.advise(test, cap.take)

    pools = stock(False)
    familiar = all(map(pools.has, request.content)) and all(map(pools.knows, skills))
    advice = advise(pools) if familiar else None
    if advice is None or advice.reason in ("exhausted", "no_items"):
        pools = stock(True)
        begun = {*compress(past.skills, past.states["answers"])}
        _check_skills(scoring, pools, [skill for skill in skills if skill not in begun])
        advice = advise(pools)
    reply = _reply(request, scoring, advice)
    reply.family = reply.item if reply.item in pools.families else None
    return reply


def _syllabus(scoring: Scoring, pools: Pools) -> Syllabus:
    found = syllabus_of(scoring.snapshot.curriculum, pools, _SYLLABUSES.get(pools))
    _SYLLABUSES[pools] = found
    return found


def plan_for(
    transaction: Transaction,
    scoring: Scoring,
    pools: Pools,
    learner: str,
    at: float | None,
    goal: Sequence[str],
) -> Plan:
    """Takes the learner back to `at` within the transaction, which must not be committed."""
    if at is not None:
        rewind(transaction, scoring, [learner], at)
    head = Heads.load(transaction, [learner.encode()])
    progress = read_progress(transaction, scoring, head, at, rewound=at is not None)
    return Planner(_syllabus(scoring, pools).graph, progress, skill_ids(goal)).plan(learner)


def _course(
    request: NextRequest, scoring: Scoring, pools: Pools, past: Past, progress: Progress | None
) -> Course:
    if progress is None:
        return Course(pools, request, past, request.named)
    syllabus = _syllabus(scoring, pools)
    planner = Planner(syllabus.graph, progress, skill_ids(map(str, request.goal)))
    if request.named:
        return NamedCourse(pools, request, past, syllabus, planner, skills=request.named)
    return PlannedCourse(pools, request, past, syllabus, planner, placing=request.placement)


def _check_skills(scoring: Scoring, pools: Pools, skills: list[str]) -> None:
    """A mistyped skill must not pass for a finished test. An empty installation cannot tell."""
    for skill in skills:
        if not pools.knows(skill) and pools.skills:
            if skill in scoring.snapshot.curriculum.members:
                raise InputError(f"{skill[:80]!r} is a group of skills. Send it in `goal`.")
            alike = get_close_matches(skill.lower(), pools.skills, 1)
            advice = f"Did you mean {alike[0]!r}?" if alike else "Give it items in the catalogue."
            raise InputError(f"No item has the skill {skill[:80]!r}. {advice}")


def warm_up_advice() -> None:
    """Compiles or loads the numba code of every method, so that no request waits for it."""
    scoring, transaction = Scoring(Snapshot()), Transaction()
    past = read_past(transaction, scoring, Heads.load(transaction, [b"learner"]))
    pools = Pools(scoring.model, {"item": ()})
    for policy in Policy(), Policy(method="information", randomesque=2):
        Course(pools, policy, past, ()).advise("learner")
    request = NextRequest(learner="learner", sitting="sitting", placement=True)
    next_for(request, transaction, scoring, lambda _: pools)


def _reply(request: NextRequest, scoring: Scoring, advice: Advice) -> NextItem:
    offer, reason, skill_test, answers, why = advice
    reply = NextItem(
        done=offer is None,
        reason=reason,
        why=why,
        learner=str(request.learner),
        sitting=_text(request.sitting),
        answers=answers,
        bank_version=scoring.model.bank.version,
    )
    if skill_test:
        reply.skill = skill_test.pool.skill
        for name, value in skill_test.estimate(request)._asdict().items():
            setattr(reply, name, round(value, 6) if isinstance(value, float) else value)
    if offer:
        pool, place = offer.skill_test.pool, offer.place
        listing = scoring.snapshot.catalogue.get(offer.item)
        reply.item, reply.name = offer.item, listing.name if listing else None
        curve = scoring.model.items["right"][pool.rows[place]]
        reply.chance = round(float(offer.skill_test.posterior @ curve), 6)
        reply.calibrated, reply.repeat = (
            bool(pool.calibrated[place]),
            bool(offer.skill_test.seen[place]),
        )
    return reply
