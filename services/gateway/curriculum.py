"""The curriculum and the rules, read and set while the service runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from msgspec import Meta, Struct

from ctm_services.gateway.auditing import note_of
from ctm_services.gateway.callers import ADMIN, ANY_READ
from ctm_services.gateway.context import Gateway, Running, as_json, read_json
from ctm_services.gateway.shapes import shapes
from ctm_services.gateway.uploads import SentTable
from ctm_stream.control import banks, curriculum
from ctm_stream.formats.curriculum_file import Entry, read_entries
from ctm_stream.messages.incoming import encode
from ctm_stream.model.curriculum import MOST_SKILLS
from ctm_stream.model.rules import Rules
from ctm_stream.model.skill_ids import by_skill_id

router = APIRouter(tags=["Curriculum and rules"])
Whole = Annotated[bool, Query(description="Replace the whole curriculum with this one.")]


class SentCurriculum(Struct, forbid_unknown_fields=True):
    skills: Annotated[list[Entry], Meta(max_length=MOST_SKILLS)]


class ListedSkill(Struct):
    id: str
    name: str
    """The id, where it has no name."""
    parent: str | None
    prerequisites: tuple[str, ...]


class ListedCurriculum(Struct):
    skills: list[ListedSkill]


class LiveRules(Rules, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """As a reply has them, which may also list what it `ignored`."""


class CurriculumReceipt(Struct):
    """What the curriculum has now."""

    skills: int
    groups: int
    prerequisites: int


async def _store(gateway: Gateway, entries: list[Entry], whole: bool) -> Response:
    now = await curriculum.update(gateway.control, entries, whole=whole)
    links = sum(len(skill.prerequisites) for skill in now.skills.values())
    return as_json(CurriculumReceipt(len(now) - len(now.members), len(now.members), links))


@router.get("/v1/curriculum", dependencies=[ANY_READ], **shapes(ListedCurriculum))
async def get_curriculum(gateway: Running) -> Response:
    """Every skill and group, in the order in which they were first given."""
    live = (await gateway.control.live()).snapshot.curriculum
    skills = live.skills.values()
    listed = [ListedSkill(s.id, live.name(s.id), s.parent, s.prerequisites) for s in skills]
    return as_json(ListedCurriculum(listed))


@router.post("/v1/curriculum", dependencies=[ADMIN], **shapes(CurriculumReceipt, SentCurriculum))
async def post_curriculum(request: Request, gateway: Running, replace: Whole = False) -> Response:
    """Adds or changes skills. What an entry leaves out stays as it was."""
    return await _store(gateway, (await read_json(request, SentCurriculum)).skills, replace)


@router.post("/v1/curriculum/file", dependencies=[ADMIN], **shapes(CurriculumReceipt, bytes))
async def post_curriculum_file(
    table: SentTable, gateway: Running, replace: Whole = False
) -> Response:
    """The same, from a table. The body is the file."""
    return await _store(gateway, await table.read(read_entries), replace)


@router.get("/v1/rules", dependencies=[ANY_READ], **shapes(LiveRules))
async def get_rules(gateway: Running) -> Response:
    """The live rules, with every default spelt out."""
    return as_json((await gateway.control.live()).snapshot.rules)


async def _read_rules(request: Request) -> dict[str, Any]:
    changes = await read_json(request, dict[str, Any])
    if isinstance(own := changes.get("skills"), dict):
        changes["skills"] = by_skill_id(own)
    note_of(request).add(
        rules=[f"{name} = {encode(new).decode()}" for name, new in changes.items()]
    )
    return changes


@router.post("/v1/rules", dependencies=[ADMIN], **shapes(LiveRules, Rules))
async def post_rules(request: Request, gateway: Running) -> Response:
    """Changes the rules that the request names. Every learner is scored again under them."""
    changes = await _read_rules(request)
    return as_json(await banks.set_rules(gateway.control, changes))


@router.put("/v1/rules", dependencies=[ADMIN], **shapes(LiveRules, Rules))
async def put_rules(request: Request, gateway: Running) -> Response:
    """The same, but the rules that the request leaves out go back to their defaults."""
    changes = await _read_rules(request)
    return as_json(await banks.set_rules(gateway.control, changes, whole=True))
