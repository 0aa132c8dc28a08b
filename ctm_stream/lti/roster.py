"""Keeps a cohort in step with its course's roster (LTI's Names and Role Provisioning Services)."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from pylti1p3.names_roles import NamesRolesProvisioningService
from pylti1p3.service_connector import ServiceConnector

from ctm_stream.errors import InputError
from ctm_stream.imports.rosters import change_roster
from ctm_stream.lti import naming
from ctm_stream.lti.calls import PlatformError, Services
from ctm_stream.lti.claims import Member, Person
from ctm_stream.lti.courses import Course
from ctm_stream.lti.platforms import Setup
from ctm_stream.lti.school import School
from ctm_stream.messages.incoming import Enrol
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries.cohorts import members_of
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import erasures
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


class Roster(NamedTuple):
    learners: dict[str, Person]
    """By their ids here."""
    others: set[str]
    """The ids that its teachers and former learners would have here."""
    problem: str | None
    """Why some of its learners have no id here."""


def learner_id(setup: Setup, person: Person) -> str:
    return naming.learner_id(setup.learner or "", setup.issuer, person)


def place(learner: str, cohort: str, person: Person) -> Enrol:
    return Enrol(learner, cohort, name=person.name[:MAX_TEXT] if person.name else None)


async def fetch(services: Services, setup: Setup, course: Course) -> Roster:
    if (url := course.roster_url) is None:
        raise PlatformError("The LMS does not let this tool read the course's members")
    # Canvas adds custom parameters only to the roster of a link. A course counts as one.
    link = course.context if setup.product == "canvas" else None

    def read(connector: ServiceConnector) -> list[Member]:
        service = NamesRolesProvisioningService(connector, {"context_memberships_url": url})
        return msgspec.convert(service.get_members(link), list[Member])

    return _identified(setup, [member.person for member in await services.run(read)])


def _identified(setup: Setup, people: Sequence[Person]) -> Roster:
    learners, others, problem = dict[str, Person](), set[str](), None
    people_with_id = Counter[str]()
    for person in {person.sub: person for person in people}.values():
        is_learner = person.role == "learner" and person.is_real
        try:
            learner = learner_id(setup, person)
        except InputError as error:
            problem = f"Some learners are left out. {error}" if is_learner else problem
            continue
        if is_learner:
            learners[learner] = person
            people_with_id[learner] += 1
        else:
            others.add(learner)
    for learner, count in people_with_id.items():
        if count > 1:  # Neither may be given the other's name or grade.
            del learners[learner]
            problem = f"Some learners are left out, since they share their {setup.learner}"
    return Roster(learners, others, problem)


class _Known(NamedTuple):
    has_answered: bool
    is_erased: bool


def _known(transaction: Transaction, _: Scoring, learners: list[str]) -> list[_Known]:
    names = [*map(str.encode, learners)]
    heads, marks = Heads.load(transaction, names).rows, erasures.load(transaction, names)
    return [
        _Known(bool(head["count"]), math.isfinite(mark.until) and not head["listed"])
        for head, mark in zip(heads, marks, strict=True)
    ]


async def apply(school: School, cohort: str, roster: Roster) -> str | None:
    """Makes the roster's learners the cohort's members. Returns what is amiss, if anything is.

    An erased learner stays out until they answer or launch again. The teacher is told how many do.
    """
    members = (await members_of(school.reading, [cohort]))[cohort]
    everyone = sorted({*members, *roster.learners})
    known = dict(zip(everyone, await school.reading.learners(everyone, _known), strict=True))
    answered = {each for each in members if known[each].has_answered} - roster.others
    problem = roster.problem
    if answered and not any(known[each].has_answered for each in roster.learners):
        # Most likely answers name learners in another way. Replacing would empty the class.
        problem = problem or (
            "Nobody who has answered in this class is on the LMS's roster. An administrator "
            "should check how learners are named, with `ctm-stream lti list`"
        )
    entries = [
        place(learner, cohort, person)
        for learner, person in roster.learners.items()
        if not known[learner].is_erased
    ]
    await change_roster(school.sender, school.reading, entries, whole=[] if problem else [cohort])
    return (
        ". ".join(filter(None, [problem, _left_out(len(roster.learners) - len(entries))])) or None
    )


def _left_out(erased: int) -> str | None:
    if not erased:
        return None
    who = (
        "1 learner of this course is" if erased == 1 else f"{erased:,} learners of this course are"
    )
    return (
        f"{who} not listed, since their data was erased. "
        "A learner is listed again once they answer, or open this tool from the course"
    )
