"""The class map's columns: the skills that a class has begun, named, grouped and averaged."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

from ctm_stream.model.curriculum import Curriculum
from ctm_stream.queries.dashboard.rows import MASTERED, NEEDS_HELP, Cell, Row, Verdict


class Column(Struct):
    skill: str
    name: str
    group: str | None
    """The name of the group that it is shown in."""
    mean: int | None
    """Of the learners who have begun it, in points."""
    answers: int
    begun: int
    """This and the rest are numbers of learners."""
    mastered: int
    need_help: int
    too_few: int


def told_apart(names: Mapping[str, str]) -> dict[str, str]:
    """By id, each name, with the id after it if another has the same name."""
    uses = Counter(names.values())
    return {id: name if uses[name] == 1 else f"{name} ({id})" for id, name in names.items()}


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts "Unit 2" before "Unit 10"."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [(len(part), part) if at % 2 else (0, part) for at, part in enumerate(parts)]


def _groups(skills: Iterable[str], curriculum: Curriculum) -> dict[str, str]:
    """Each skill's group, at the highest level of the hierarchy that tells the skills apart."""
    paths = {s: path[::-1] for s in skills if (path := curriculum.groups_of.get(s))}
    level = 0
    while len({path[level] for path in paths.values()}) == 1 and all(
        len(path) > level + 1 for path in paths.values()
    ):
        level += 1
    return {skill: path[level] for skill, path in paths.items()}


def columns_of(rows: Sequence[Row], curriculum: Curriculum) -> list[Column]:
    """In the curriculum's order with each group's skills together, then the others by name."""
    cells: dict[str, list[Cell]] = {skill: [] for row in rows for skill in row.guessing}
    for row in rows:
        for cell in row.cells:
            cells.setdefault(cell.skill, []).append(cell)
    names = told_apart({skill: curriculum.name(skill) for skill in cells})
    groups = _groups(cells, curriculum)
    group_names = told_apart({group: curriculum.name(group) for group in groups.values()})
    places = {skill: at for at, skill in enumerate(curriculum.skills)}

    def column(skill: str) -> Column:
        own = cells[skill]
        verdicts = Counter([cell.verdict for cell in own])
        return Column(
            skill,
            names[skill],
            group_names[groups[skill]] if skill in groups else None,
            mean=int(fmean([cell.mastery for cell in own]) + 0.5) if own else None,
            answers=sum([cell.answers for cell in own]),
            begun=len(own),
            mastered=sum(verdicts[each] for each in MASTERED),
            need_help=sum(verdicts[each] for each in NEEDS_HELP),
            too_few=verdicts[Verdict.TOO_FEW],
        )

    def place(skill: str) -> tuple[int, int]:
        return places[groups.get(skill, skill)], places[skill]

    listed = sorted(cells.keys() & places, key=place)
    return [*map(column, [*listed, *sorted(cells.keys() - places, key=natural)])]
