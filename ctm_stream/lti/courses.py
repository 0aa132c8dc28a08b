"""The courses from which a teacher has launched. Each is a cohort."""

from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.control.topic import Control
from ctm_stream.lti.claims import GradeService

_KIND, _ROSTER_PROBLEM = "lti-course", "lti-roster-problem"
COLUMNS, GRADES_SENT = "lti-columns", "lti-grades-sent"
"""The kinds of entry that `gradebook` keeps for a cohort."""


class Course(Struct, frozen=True):
    """Where a course's services are. It names nobody."""

    platform: str
    context: str
    """The platform's id for it."""
    roster_url: str | None
    gradebook: GradeService | None


def listed(control: Control) -> dict[str, Course]:
    return control.entries(_KIND, Course)


def of_cohort(control: Control, cohort: str) -> Course | None:
    return control.entry(_KIND, cohort, Course)


async def note(control: Control, cohort: str, course: Course) -> None:
    """Writes only what is new, so that launches add nothing to the control topic."""
    if course.gradebook:  # A platform lists the scopes in any order.
        scopes = tuple(sorted(course.gradebook.scope))
        course = replace(course, gradebook=replace(course.gradebook, scope=scopes))
    if course != of_cohort(control, cohort):
        await control.put(_KIND, cohort, course)


def roster_problem(control: Control, cohort: str) -> str | None:
    """What went wrong when the roster was last fetched."""
    return control.entry(_ROSTER_PROBLEM, cohort, str)


async def note_roster_problem(control: Control, cohort: str, problem: str | None) -> None:
    if problem != roster_problem(control, cohort):
        await control.put(_ROSTER_PROBLEM, cohort, problem)


async def forget(control: Control, cohorts: list[str]) -> None:
    """Deletes all that LTI keeps about these cohorts, so no more of their grades are sent."""
    if known := dict.fromkeys(cohort for cohort in cohorts if of_cohort(control, cohort)):
        for kind in COLUMNS, GRADES_SENT, _ROSTER_PROBLEM, _KIND:
            await control.put_many(kind, known)
