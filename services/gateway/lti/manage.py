"""Registering platforms, and a teacher's choice of what goes to the gradebook."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, Name, Reader, check_cohort
from ctm_services.gateway.context import Gateway, Running, as_json, read_json
from ctm_services.gateway.lti.schools import base_url, school_of, tool_urls
from ctm_services.gateway.shapes import shapes
from ctm_stream.control.api_keys import Key
from ctm_stream.errors import InputError
from ctm_stream.lti import courses, gradebook, invitations, platforms
from ctm_stream.lti.platforms import Choices, Platform, Setup
from ctm_stream.messages.incoming import Text
from ctm_stream.model.skill_ids import skill_ids

router = APIRouter(prefix="/v1/lti", tags=["LTI"])
Admin = Annotated[Key, ADMIN]


class PlatformRow(Struct):
    id: str
    setup: Setup
    created: float
    active: bool
    """False once the key with this id has been revoked or has expired."""
    cohorts: list[str]
    """Those of its courses from which a teacher has launched."""


class PlatformRows(Struct):
    login_url: str
    launch_url: str
    keys_url: str
    platforms: list[PlatformRow]


class Invited(Struct):
    url: str
    expires: float


class Columns(Struct, forbid_unknown_fields=True):
    skills: Annotated[list[Text], Meta(max_length=gradebook.MAX_COLUMNS)]
    """Skills or groups of the curriculum. With none, no more grades are sent."""


class Option(Struct):
    skill: str
    name: str


class Gradebook(Struct):
    skills: list[str]
    options: list[Option]
    """Those that are chosen, or that anyone in the cohort has answered on."""
    unavailable: str | None
    """Why grades cannot be sent."""


class CourseRow(Struct):
    platform: str
    skills: list[str]
    """Those whose mastery goes to the gradebook."""
    grades_sent: float | None
    problems: list[str]
    """With the roster or with grades."""
    may_change: bool


class Course(Struct):
    course: CourseRow | None
    """None for a cohort that is no LMS's course."""


def _row(gateway: Gateway, platform: Platform) -> PlatformRow:
    own = [c for c, each in courses.listed(gateway.control).items() if each.platform == platform.id]
    active = platforms.is_active(gateway.control, gateway.keys, platform)
    return PlatformRow(platform.id, platform.setup, platform.created, active, own)


@router.get("/platforms", dependencies=[ADMIN], **shapes(PlatformRows))
async def get_platforms(request: Request, gateway: Running) -> Response:
    """The registered platforms, and the addresses to give to a new one."""
    await platforms.make_key_pair(gateway.control)
    rows = [_row(gateway, each) for each in platforms.listed(gateway.control).values()]
    return as_json(PlatformRows(*tool_urls(request, gateway), rows))


@router.post("/platforms", **shapes(PlatformRow, Setup, [201]))
async def add_platform(request: Request, gateway: Running, key: Admin) -> Response:
    """Registers a platform by hand. It works for as long as the caller's key would."""
    setup, public_only = await read_json(request, Setup), gateway.calls_public_only
    made = await platforms.add(
        gateway.control, gateway.keys, setup, public_only=public_only, expires=key.expires
    )
    note_of(request).add(id=made.id, issuer=setup.issuer)
    return as_json(_row(gateway, made), 201)


@router.patch("/platforms/{id}", dependencies=[ADMIN], **shapes(PlatformRow, Choices))
async def change_platform(request: Request, gateway: Running, id: str) -> Response:
    """What is left out stays as it was. A class follows at its teacher's next launch."""
    changed = await platforms.change(gateway.control, id, await read_json(request, Choices))
    return as_json(_row(gateway, changed))


@router.delete("/platforms/{id}", dependencies=[ADMIN], status_code=204)
async def remove_platform(gateway: Running, id: str) -> None:
    """Its open pages stop, and no more grades are sent. Cohorts and answers stay."""
    await platforms.remove(gateway.control, gateway.keys, id)
    own = [c for c, each in courses.listed(gateway.control).items() if each.platform == id]
    await courses.forget(gateway.control, own)


@router.post("/invitations", **shapes(Invited, Choices, [201]))
async def invite_platform(request: Request, gateway: Running, key: Admin) -> Response:
    """An address with which one platform can register itself, within a day."""
    choices = await read_json(request, Choices)
    secret, made = await invitations.invite(gateway.control, choices, key_expires=key.expires)
    url = f"{base_url(request, gateway)}/register?invitation={secret}"
    return as_json(Invited(url, made.expires), 201)


def _may_change(key: Key, course: courses.Course | None) -> bool:
    """A platform's key makes links to a cohort only for the course's teachers."""
    return key.has("admin") or (course is not None and key.issuer == course.platform)


async def _course(gateway: Gateway, key: Key, cohort: str) -> courses.Course | None:
    check_cohort(key, cohort)
    await gateway.control.refresh()
    return courses.of_cohort(gateway.control, cohort)


@router.get("/course", **shapes(Course))
async def get_course(gateway: Running, key: Reader, cohort: Name) -> Response:
    """How a cohort's roster and grades stand with its LMS."""
    if (course := await _course(gateway, key, cohort)) is None:
        return as_json(Course(None))
    control = gateway.control
    skills, status = gradebook.columns(control, cohort), gradebook.status(control, cohort)
    problems = [*filter(None, [courses.roster_problem(control, cohort), status.problem])]
    row = CourseRow(course.platform, skills, status.sent, problems, _may_change(key, course))
    return as_json(Course(row))


async def _gradebook(gateway: Gateway, cohort: str, course: courses.Course | None) -> Gradebook:
    chosen = gradebook.columns(gateway.control, cohort)
    marks = await gradebook.marks_of(school_of(gateway), cohort)
    curriculum = (await gateway.control.live()).snapshot.curriculum
    options = [Option(each, curriculum.name(each)) for each in {*chosen}.union(*marks.values())]
    options.sort(key=lambda option: option.name)
    return Gradebook(chosen, options, gradebook.why_unavailable(course))


@router.get("/gradebook", **shapes(Gradebook))
async def get_gradebook(gateway: Running, key: Reader, cohort: Name) -> Response:
    """The skills whose mastery goes to the course's gradebook, and those that could."""
    return as_json(await _gradebook(gateway, cohort, await _course(gateway, key, cohort)))


@router.put("/gradebook", **shapes(Gradebook, Columns))
async def put_gradebook(request: Request, gateway: Running, key: Reader, cohort: Name) -> Response:
    """Chooses those skills. It needs a teacher's launch, or an admin key."""
    if not _may_change(key, course := await _course(gateway, key, cohort)):
        raise HTTPException(403, "This needs a teacher's launch of this class, or an admin key")
    skills = skill_ids((await read_json(request, Columns)).skills)
    now = await _gradebook(gateway, cohort, course)
    if unknown := {*skills} - {option.skill for option in now.options}:
        raise InputError(f"Nobody in this cohort has answered on {min(unknown)!r}")
    await gradebook.choose(gateway.control, cohort, skills)
    note_of(request).add(skills=[*skills])
    now.skills = gradebook.columns(gateway.control, cohort)
    return as_json(now)
