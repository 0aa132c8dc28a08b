"""What a launch leads to: a link to the teacher's class, or to the learner's own page."""

import asyncio
from contextlib import suppress

from ctm_stream.control import cohorts
from ctm_stream.errors import BehindError, FullError, InputError
from ctm_stream.lti import courses, naming, roster
from ctm_stream.lti.calls import PlatformError
from ctm_stream.lti.claims import Context, Launch
from ctm_stream.lti.courses import Course
from ctm_stream.lti.platforms import Platform
from ctm_stream.lti.school import School
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.queries.cohorts import enrolled

LINK_SECONDS = 4 * 3600
_ROSTER_SECONDS = 25
"""The longest that a teacher waits for the roster. Proxies commonly give up after 30 or 60."""


async def admit(school: School, platform: Platform, launch: Launch) -> str:
    """The token of a link."""
    person, setup, context = launch.person, platform.setup, launch.context
    if launch.sub in (None, ""):
        raise InputError("The LMS did not say who you are. Sign in to it first.")
    if context is None:
        raise InputError("Open this tool from within a course.")
    if person.role is None:
        raise InputError("This page is for a course's teachers and learners, and you are neither.")
    cohort = naming.cohort_id(setup.cohort or "", setup.issuer, context)
    if person.role == "teacher":
        await _open_class(school, platform, launch, context, cohort)
        token, _ = await school.keys.link(platform.link_issuer, LINK_SECONDS, cohort=cohort)
        return token
    learner = roster.learner_id(setup, person)
    place, now = roster.place(learner, cohort, person), await enrolled(school.reading, [learner])
    # Moodle spells a name one way here and another in its roster, which is left to change names.
    is_news = cohort not in now[learner].cohorts or (place.name and not now[learner].name)
    if is_news and person.is_real:
        with suppress(FullError):  # Their page can still be read.
            await school.sender.send([place], wait=True)
    token, _ = await school.keys.link(platform.link_issuer, LINK_SECONDS, learner=learner)
    return token


async def _open_class(
    school: School, platform: Platform, launch: Launch, context: Context, cohort: str
) -> None:
    """If the roster cannot be had, the class opens as it was, and its page says why."""
    control = school.control
    roster_url = launch.roster.context_memberships_url if launch.roster else None
    course = Course(platform.id, str(context.id), roster_url, launch.gradebook)
    await courses.note(control, cohort, course)
    if (title := context.title or context.label) and not cohorts.details(control, cohort).name:
        await cohorts.rename(control, cohort, title[:MAX_TEXT])
    try:
        async with asyncio.timeout(_ROSTER_SECONDS), school.services(platform) as lms:
            found = await roster.fetch(lms, platform.setup, course)
        problem = await roster.apply(school, cohort, found)
    except (PlatformError, BehindError, FullError) as error:
        problem = f"The roster was not brought up to date. {error}"
    except TimeoutError:
        problem = "The roster was not brought up to date, since the LMS took too long"
    await courses.note_roster_problem(control, cohort, problem)
