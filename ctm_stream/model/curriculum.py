"""A curriculum: skills with names, a hierarchy of groups, and prerequisites."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec import Struct

from ctm_stream.errors import InputError

MOST_SKILLS = 10_000
"""Groups included."""
MOST_LEVELS = 12
"""Of the hierarchy."""
MOST_LINKS = 100_000
"""From a skill to a prerequisite, once every group is replaced by its skills."""


class Skill(Struct, frozen=True, omit_defaults=True):
    """One entry. An entry that is the parent of another is a group."""

    id: str
    name: str | None = None
    parent: str | None = None
    prerequisites: tuple[str, ...] = ()


class Curriculum:
    """Checked when it is made, and never changed.

    A group's prerequisites hold for everything in it. To need a group is to need all its skills.

    >>> Curriculum([Skill("add"), Skill("multiply", prerequisites=("add",))]).needs["multiply"]
    ('add',)
    """

    def __init__(self, skills: Iterable[Skill] = ()) -> None:
        self.skills = _by_id(skills)
        self.groups_of = _groups_of(self.skills)
        """Each entry's parent, its parent's parent, and so on."""
        self.members: dict[str, list[str]] = {
            group: [] for groups in self.groups_of.values() for group in reversed(groups)
        }
        """Each group's skills, at any depth, without the groups between."""
        for skill, groups in self.groups_of.items():
            for group in () if skill in self.members else groups:
                self.members[group].append(skill)
        self.needs = self._needs()
        """Each entry's direct prerequisites, none of which is a group."""
        self.order = _sorted(self.needs, "The prerequisites form a cycle", self._need_in_words)
        """Every entry, after all that it needs."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Curriculum) and [*self.skills.values()] == [*other.skills.values()]

    def __hash__(self) -> int:
        return hash(tuple(self.skills))

    def __len__(self) -> int:
        return len(self.skills)

    def __repr__(self) -> str:
        groups = len(self.members)
        return f"Curriculum({len(self) - groups:,} skills, {groups:,} groups)"

    def name(self, skill: str) -> str:
        """Where a skill has no name, its id serves."""
        entry = self.skills.get(skill)
        return (entry and entry.name) or skill

    def refuse_groups(self, with_rules: Iterable[str]) -> None:
        """A group's rules would pass unseen, since its skills do not take them."""
        for name in with_rules:
            if name in self.members:
                raise InputError(f"{name[:80]!r} is a group. Give each of its skills the rules.")

    def _needs(self) -> dict[str, tuple[str, ...]]:
        needs, links = {}, 0
        for skill, groups in self.groups_of.items():
            listed = [p for each in (skill, *groups) for p in self.skills[each].prerequisites]
            links += sum(len(self.members.get(each, (each,))) for each in listed)
            if links > MOST_LINKS:
                raise InputError(
                    f"A curriculum may have at most {MOST_LINKS:,} prerequisites, "
                    "counting a group as all the skills in it"
                )
            spelt_out = (member for each in listed for member in self.members.get(each, (each,)))
            needs[skill] = tuple(dict.fromkeys(spelt_out))
        return needs

    def _need_in_words(self, skill: str, needed: str) -> str:
        """Where groups make the link, it names the entry that the user has to change."""
        holder, listed = next(
            (holder, listed)
            for holder in (skill, *self.groups_of[skill])
            for listed in self.skills[holder].prerequisites
            if listed == needed or listed in self.groups_of[needed]
        )
        inside = f"is in {holder[:80]!r}, which " * (holder != skill)
        holding = f", which holds {needed[:80]!r}" * (listed != needed)
        return f"{inside}needs {listed[:80]!r}{holding}"


def _by_id(skills: Iterable[Skill]) -> dict[str, Skill]:
    found: dict[str, Skill] = {}
    for skill in skills:
        if skill.id in found:
            raise InputError(f"The skill {skill.id[:80]!r} is listed twice")
        found[skill.id] = skill
    if len(found) > MOST_SKILLS:
        raise InputError(f"A curriculum may have at most {MOST_SKILLS:,} skills and groups")
    for skill in found.values():
        parents = () if skill.parent is None else (skill.parent,)
        for role, others in ("parent", parents), ("prerequisite", skill.prerequisites):
            for other in others:
                if other not in found:
                    raise InputError(
                        f"The skill {skill.id[:80]!r} has the {role} {other[:80]!r}, "
                        f"which is not in the curriculum{_advice(other, found)}"
                    )
    return found


def _advice(unknown: str, skills: Mapping[str, Skill]) -> str:
    parts = [part.strip() for part in re.split(r"[;,|~\n]", unknown)]
    if len(parts) > 1 and parts[0] in skills:
        return ". In a file, join several prerequisites with ~~"
    alike = {
        text.casefold(): skill.id
        for skill in skills.values()
        for text in (skill.name or "", skill.id)
    }
    meant = alike.get(unknown.casefold().rstrip("."))
    return f". Did you mean {meant[:80]!r}?" if meant else ""


def _groups_of(skills: Mapping[str, Skill]) -> dict[str, tuple[str, ...]]:
    parents = {s.id: () if s.parent is None else (s.parent,) for s in skills.values()}
    groups: dict[str, tuple[str, ...]] = dict.fromkeys(skills, ())
    for skill in _sorted(parents, "The parents form a cycle", lambda _, up: f"is in {up[:80]!r}"):
        for parent in parents[skill]:
            groups[skill] = (parent, *groups[parent])
        if len(groups[skill]) >= MOST_LEVELS:
            raise InputError(
                f"The skill {skill[:80]!r} is past the limit of {MOST_LEVELS} levels of hierarchy"
            )
    return groups


def _sorted(
    before: Mapping[str, Sequence[str]], problem: str, link: Callable[[str, str], str]
) -> list[str]:
    """`link` puts one step of a cycle in words."""
    try:
        return [*TopologicalSorter(before).static_order()]
    except CycleError as error:
        cycle = error.args[1][::-1]
        chain = ", which ".join(link(*pair) for pair in pairwise(cycle[:21]))
        more = ", and so on" * (len(cycle) > 21)
        raise InputError(f"{problem}: {cycle[0][:80]!r} {chain}{more}") from None


NO_CURRICULUM = Curriculum()
