"""Keeps a course's gradebook equal to mastery (LTI's Assignment and Grade Services).

Each chosen skill or group is a column, marked out of 100. No grade is remembered here: a pass
compares mastery with what the LMS holds, and sends what differs. So regrades, voids and new banks
all reach the gradebook in the same way as answers do.
"""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.service_connector import ServiceConnector

from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.lti import courses, platforms, roster
from ctm_stream.lti.calls import PlatformError
from ctm_stream.lti.courses import COLUMNS, GRADES_SENT, Course
from ctm_stream.lti.school import School
from ctm_stream.queries.cohorts import cohort_mastery

MAX_COLUMNS = 50
FULL_MARKS = 100
_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/"
SCOPES = WRITE_COLUMNS, WRITE_SCORES, READ_SCORES = tuple(
    _SCOPE + name for name in ("lineitem", "score", "result.readonly")
)
_DAY = 86_400
_ABOUT_ONE_LEARNER = 400, 403, 404, 409, 422
"""Statuses with which a platform refuses one score, such as of a learner who has just left."""

_NO_SUBMISSION = {"https://canvas.instructure.com/lti/submission": {"new_submission": False}}
"""Otherwise Canvas records each change of a grade as another attempt by the learner."""

Marks: TypeAlias = dict[str, dict[str, int]]
"""By learner, then by skill or group. Those that a learner has not answered on are left out."""


class Status(Struct, frozen=True):
    digest: str = ""
    """Of the whole class's marks, if the LMS is known to hold them."""
    sent: float | None = None
    """When the LMS was last found or made to hold them."""
    problem: str | None = None


def columns(control: Control, cohort: str) -> list[str]:
    return control.entry(COLUMNS, cohort, list[str]) or []


def cohorts_with_columns(control: Control) -> list[str]:
    return [*control.entries(COLUMNS, list[str])]


def tenants_with_columns(control: Control) -> set[str]:
    return {tenant for tenant, _ in control.whole.entries_of_all(COLUMNS, msgspec.Raw)}


def status(control: Control, cohort: str) -> Status:
    return control.entry(GRADES_SENT, cohort, Status) or Status()


def why_unavailable(course: Course | None) -> str | None:
    if course is None:
        return "No teacher has opened this cohort from an LMS"
    offered = course.gradebook
    if not (offered and offered.lineitems and {WRITE_COLUMNS, WRITE_SCORES} <= {*offered.scope}):
        return "The LMS does not let this tool add columns to the gradebook"
    if course.roster_url is None:
        return "The LMS does not let this tool read the course's members, whom grades go to"
    return None


async def choose(control: Control, cohort: str, skills: Sequence[str]) -> None:
    """With no skills, nothing more is sent. Columns are never deleted from the LMS."""
    if skills and (problem := why_unavailable(courses.of_cohort(control, cohort))):
        raise InputError(problem)
    await control.put(COLUMNS, cohort, [*dict.fromkeys(skills)] or None)
    await control.put(GRADES_SENT, cohort, None)


async def marks_of(school: School, cohort: str) -> Marks:
    """Each member's mastery as of their last answer, in whole percent."""
    marks: Marks = {}
    cursor = None
    while True:
        page = await cohort_mastery(school.reading, cohort, cursor=cursor)
        for each in page.learners:
            found = {row.skill: row.mastery for row in each.skills if row.answers}
            found |= {row.group: row.mastery for row in each.groups}
            marks[each.learner] = {skill: round(FULL_MARKS * at) for skill, at in found.items()}
        if (cursor := page.next) is None:
            return marks


async def update(school: School, cohort: str) -> None:
    """One pass. It calls the LMS if a mark has changed, and otherwise once a day."""
    control, skills = school.control, columns(school.control, cohort)
    course = courses.of_cohort(control, cohort)
    platform = platforms.by_id(control, course.platform) if course else None
    if course is None or platform is None or not skills:
        return
    read_at = datetime.fromtimestamp(control.clock(), UTC).isoformat(timespec="milliseconds")
    marks = await marks_of(school, cohort)
    table = [(learner, [*map(own.get, skills)]) for learner, own in sorted(marks.items())]
    content = skills, table, course, platform.setup, control.clock() // _DAY
    digest = hashlib.sha256(msgspec.json.encode(content)).hexdigest()
    before = status(control, cohort)
    if digest == before.digest:
        return
    if before.digest:  # From here on the LMS may hold some of the old marks and some of the new.
        await control.put(GRADES_SENT, cohort, Status(sent=before.sent))
    try:
        if not platforms.is_active(control, school.keys, platform):
            raise PlatformError("The key of this LMS has expired or been revoked")
        if problem := why_unavailable(course):
            raise PlatformError(problem)
        await _send(school, platform, course, skills, marks, read_at)
        after = Status(digest, control.clock())
    except PlatformError as error:
        after = Status(sent=before.sent, problem=f"Grades are not up to date. {error}")
    if after != status(control, cohort) and columns(control, cohort) == skills:
        await control.put(GRADES_SENT, cohort, after)


async def _send(
    school: School,
    platform: platforms.Platform,
    course: Course,
    skills: Sequence[str],
    marks: Marks,
    read_at: str,
) -> None:
    curriculum = (await school.control.live()).snapshot.curriculum
    async with school.services(platform) as lms:
        people = (await roster.fetch(lms, platform.setup, course)).learners
        # Whoever is not in the cohort, as after an erasure, keeps the grade that they have.
        by_sub = {
            person.sub: marks[learner] for learner, person in people.items() if learner in marks
        }
        labels = {skill: f"Mastery: {curriculum.name(skill)}" for skill in skills}
        refused = await lms.run(partial(_write, course, labels, by_sub, read_at))
    if refused:
        raise PlatformError(f"The LMS refused {len(refused):,} of them, with status {refused[0]}")


class _Result(Struct, rename="camel"):
    user_id: str | int
    result_score: float | None = None
    result_maximum: float | None = None


def _write(
    course: Course,
    labels: Mapping[str, str],
    marks: Marks,
    read_at: str,
    connector: ServiceConnector,
) -> list[int]:
    """`marks` is by the platform's own ids. Returns the status of each refusal."""
    assert course.gradebook is not None
    scopes = [scope for scope in SCOPES if scope in course.gradebook.scope]
    offered: Any = {"scope": scopes, "lineitems": course.gradebook.lineitems}
    service, refused = AssignmentsGradesService(connector, offered), []
    existing = {each.get("tag"): LineItem(each) for each in service.get_lineitems()}
    # All columns come first. If the grades take long, another gateway's pass must find them.
    by_skill = {}
    for skill, label in labels.items():
        tag = f"ctm-{hashlib.sha256(skill.encode()).hexdigest()[:20]}"
        by_skill[skill] = existing.get(tag) or service.create_lineitem(
            LineItem().set_tag(tag).set_label(label[:200]).set_score_maximum(FULL_MARKS)
        )
    for skill, column in by_skill.items():
        held = _held(service, column) if READ_SCORES in scopes else None
        for sub, own in marks.items():
            if held is not None and held.get(sub) == own.get(skill):
                continue
            try:
                service.put_grade(_grade(sub, own.get(skill), read_at), column)
            except PlatformError as error:
                if error.status not in _ABOUT_ONE_LEARNER:
                    raise
                refused.append(error.status)
    return refused


def _held(service: AssignmentsGradesService, column: LineItem) -> dict[str, int]:
    """The marks that a column holds, out of 100 even if a teacher has changed its maximum."""
    results = msgspec.convert([*service.get_grades(column)], list[_Result], strict=False)
    return {
        str(each.user_id): round(FULL_MARKS * each.result_score / (each.result_maximum or 1))
        for each in results
        if each.result_score is not None
    }


def _grade(sub: str, mark: int | None, read_at: str) -> Grade:
    """With no mark, it clears the grade of a learner whose answers were all voided.

    An LMS refuses a grade that is older than the one it holds. So with the time at which the marks
    were read, a slow pass cannot undo a later one.
    """
    grade = Grade().set_user_id(sub).set_timestamp(read_at).set_extra_claims(_NO_SUBMISSION)
    if mark is None:
        return grade.set_activity_progress("Initialized").set_grading_progress("NotReady")
    grade.set_score_given(mark).set_score_maximum(FULL_MARKS)
    return grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")
