"""Reads a curriculum from a file, and merges entries into one."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from ctm_stream.errors import InputError
from ctm_stream.formats.skill_lists import SEPARATOR, split_skills
from ctm_stream.formats.tables.files import Source, read_table
from ctm_stream.formats.tables.table import Table, listed, quoted
from ctm_stream.messages import headings
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.curriculum import MOST_LINKS, MOST_SKILLS, NO_CURRICULUM, Curriculum, Skill
from ctm_stream.model.skill_ids import skill_id

_ID = ("skill", "skill_id", "id", "code", "standard", *headings.SKILLS)
_NAME = ("name", "skill_name", "title", "label")
_PARENT = ("parent", "parent_id", "group")
_PREREQUISITES = ("prerequisites", "prerequisite", "prereqs", "prereq", "requires", "depends_on")

_Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_Id = _Text | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Entry(Struct, forbid_unknown_fields=True):
    """A change to one skill. What it leaves out stays as it was, and null clears a field."""

    id: _Id
    name: _Text | UnsetType | None = UNSET
    parent: _Id | UnsetType | None = UNSET
    prerequisites: Annotated[tuple[_Id, ...], Meta(max_length=MOST_SKILLS)] | UnsetType | None = (
        UNSET
    )


def _clean(text: str | int | None) -> str:
    return "" if text is None else skill_id(str(text).strip())


def merged(curriculum: Curriculum, entries: Iterable[Entry]) -> Curriculum:
    """The curriculum with these skills added or changed."""
    skills, seen = dict(curriculum.skills), set()
    for entry in entries:
        if not (name := _clean(entry.id)):
            raise InputError("A skill's id is empty")
        if name in seen:
            raise InputError(f"The skill {quoted(name)} is listed twice")
        seen.add(name)
        skill = skills.get(name, Skill(name))
        if entry.name is not UNSET:
            skill = replace(skill, name=_clean(entry.name) or None)
        if entry.parent is not UNSET:
            skill = replace(skill, parent=_clean(entry.parent) or None)
        if entry.prerequisites is not UNSET:
            distinct = dict.fromkeys(filter(None, map(_clean, entry.prerequisites or ())))
            skill = replace(skill, prerequisites=tuple(distinct))
        skills[name] = skill
    return Curriculum(skills.values())


def read_entries(path: Source, *, sheet: str | None = None, encoding: str = "utf-8") -> list[Entry]:
    """A column that the file lacks is left out of each entry, and an empty cell clears its field.

    A skill may have a row for each of its prerequisites.
    """
    expected = (*_ID, *_NAME, *_PARENT, *_PREREQUISITES)
    table = read_table(path, expected, sheet=sheet, encoding=encoding)
    if (skill := table.find(*_ID)) is None:
        raise table.error(f"there is no column headed 'skill' among {listed(table.cells.columns)}.")
    if not len(table):
        raise table.error("there are no skills under the header.")
    if len(table) > MOST_SKILLS + MOST_LINKS:
        raise table.error(f"a curriculum may have at most {MOST_SKILLS + MOST_LINKS:,} rows.")
    ids = [*map(_clean, table.ids(skill))]
    table = table.without([skill])
    name, parent, needs = (table.find(*each) for each in (_NAME, _PARENT, _PREREQUISITES))
    if table.cells.width and not (name or parent or needs):
        raise table.error(
            f"none of {listed(table.cells.columns)} is headed 'name', 'parent' or 'prerequisites'."
        )
    if not (needs and parent):
        _refuse_unread_links(table.without(filter(None, (name, parent, needs))), ids)
    entries = {each: Entry(each) for each in ids}
    for field, heading in ("name", name), ("parent", parent):
        for each, value in _one_each(table, ids, heading).items() if heading else ():
            setattr(entries[each], field, value)
    if needs:
        found: dict[str, list[str]] = {each: [] for each in ids}
        cells = table.texts(needs, longest=MOST_SKILLS * (40 + len(SEPARATOR)))
        for each, cell in zip(ids, cells, strict=True):
            found[each] += split_skills(cell)
        for each, prerequisites in found.items():
            entries[each].prerequisites = tuple(prerequisites)
    return [*entries.values()]


def _refuse_unread_links(rest: Table, ids: list[str]) -> None:
    """Parents or prerequisites under an unknown heading must not be dropped in silence."""
    skills = {*ids}
    for column in rest.cells:
        pairs = [(each, split_skills(cell)) for each, cell in zip(ids, column, strict=True) if cell]
        links = sum(each not in named and not skills.isdisjoint(named) for each, named in pairs)
        if 2 * links > len(pairs):
            raise rest.error(
                f"the column {quoted(column.name)} names other skills. "
                "Head it 'prerequisites' or 'parent', or delete it."
            )


def _one_each(table: Table, ids: list[str], heading: str) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for row, (skill, value) in enumerate(zip(ids, table.texts(heading), strict=True)):
        before = values.get(skill)
        if before and value and before != value:
            cause = f"skill {quoted(skill)} has {quoted(before)} as its {quoted(heading)} above."
            raise table.error(cause, row=row)
        values[skill] = value or before
    return values


def read_curriculum(
    path: Source, *, sheet: str | None = None, encoding: str = "utf-8"
) -> Curriculum:
    """From a table with the columns `skill`, `name`, `parent` and `prerequisites`."""
    return merged(NO_CURRICULUM, read_entries(path, sheet=sheet, encoding=encoding))
