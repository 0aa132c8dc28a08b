"""Reads a catalogue (items' skills, names and known parameters) or a roster from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import bank_from_fields
from ctm_stream.formats.skill_lists import read_skills, split_skills
from ctm_stream.formats.snapshot import Listing
from ctm_stream.formats.tables.files import Source, read_table
from ctm_stream.formats.tables.table import Table, counted, listed, quoted, to_numbers
from ctm_stream.formats.untidy import look_alike_notes, look_alikes, without_total
from ctm_stream.messages import headings
from ctm_stream.messages.limits import MAX_SKILLS, MAX_TEXT
from ctm_stream.model.bank import CTM_NAMES, LOGISTIC_NAMES, Bank

_ITEM = (*headings.ITEM, "id")
_ITEM_NAME = ("name", "item_name", "title", "label")
_PARAMETERS = (*CTM_NAMES, *LOGISTIC_NAMES)
_LEARNER = (*headings.LEARNER, "id")
_COHORT = (*headings.COHORT, "group", "section")
_TICKS = {
    **dict.fromkeys(("1", "x", "true", "yes", "y", "✓"), 1.0),
    **dict.fromkeys(("0", "false", "no", "n", "-", "na"), 0.0),
}


@dataclass(frozen=True)
class Catalogue:
    listings: dict[str, Listing]
    """Every item, in the file's order."""
    known: Bank
    """The items whose parameters the file gives, which may be none."""
    left_out: dict[str, list[int]]
    """For each of those, the places among its four parameters of those that the file omits."""
    notes: list[str]
    """What was skipped or looks mistyped, for the command's summary."""


class Member(NamedTuple):
    cohort: str
    learner: str
    name: str | None


def read_catalogue(
    path: Source,
    items: Sequence[str] | None = None,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Catalogue:
    """A list of items and skills, or a Q-matrix. `items` names rows that have no item column."""
    expected = (*_ITEM, *_ITEM_NAME, *headings.SKILLS, *_PARAMETERS)
    table = read_table(path, expected, sheet=sheet, encoding=encoding)
    if not len(table):
        raise table.error("there are no items under the header.")
    item = table.find(*_ITEM) or _unusual_item(table)
    table = without_total(table, item)
    notes = list(table.notes)
    ids = table.ids(item).to_list() if item else _given_ids(table, items)
    table = table.without([item or ""])
    name = table.find(*_ITEM_NAME)
    names = table.texts(name).to_list() if name else [None] * len(ids)
    family = table.find(*headings.FIELDS["family"])
    families = table.texts(family).to_list() if family else [None] * len(ids)
    table = table.without([name or "", family or ""])
    if heading := table.find(*headings.SKILLS):
        skills = list(map(split_skills, read_skills(table, heading)))
        parameters = _parameter_columns(table)
    else:
        # Skills may be called A, B and C too, but their columns hold only ticks.
        parameters = _parameter_columns(table)
        if all(_ticks(table.cells[heading]).count() == len(ids) for heading in parameters.values()):
            parameters = {}
        skills = _ticked_skills(
            table.without(parameters.values()), len(ids), bool(name or family or parameters)
        )
    listings = _listings(table, ids, skills, names, families)
    notes += look_alike_notes(items=ids, skills=[skill for each in skills for skill in each])
    return Catalogue(listings, *_known(table, ids, parameters, listings), notes)


def known_items(entries: list[dict[str, Any]]) -> tuple[Bank, dict[str, list[int]]]:
    """A catalogue's `known` and `left_out`, from each item's id and given parameters."""
    names = [*enumerate(zip(CTM_NAMES, LOGISTIC_NAMES, strict=True))]
    left_out = {
        entry["id"]: [place for place, either in names if entry.keys().isdisjoint(either)]
        for entry in entries
    }
    return bank_from_fields({"items": entries}), left_out


def _ticks(cells: pl.Series) -> pl.Series:
    """1 for a tick, 0 for none, and null for anything else."""
    text = cells.fill_null("0").str.to_lowercase()
    words = text.replace_strict(_TICKS, default=None, return_dtype=pl.Float64)
    numbers = to_numbers(text).replace_strict({0.0: 0.0, 1.0: 1.0}, default=None)
    return words.fill_null(numbers)


def _unusual_item(table: Table) -> str | None:
    """A Q-matrix's first column, if it has no heading or does not hold ticks."""
    first = table.cells.to_series()
    unique = first.is_unique().all() and _ticks(first).has_nulls()
    is_field = first.name == table.find(*headings.SKILLS) or first.name in _PARAMETERS
    return first.name if table.typed.get(first.name) == "" or (unique and not is_field) else None


def _given_ids(table: Table, items: Sequence[str] | None) -> list[str]:
    if items is None:
        raise table.error(
            f"there is no item column among {listed(table.cells.columns)}. "
            "Add one headed 'item', with each row's item."
        )
    if len(items) == len(table):
        return list(items)
    raise table.error(
        f"there is no item column, and {counted(len(table), 'row')} cannot be matched with "
        f"{counted(len(items), 'item')}. Add a column headed 'item'."
    )


def _parameter_columns(table: Table) -> dict[str, str]:
    return {name: heading for name in _PARAMETERS if (heading := table.find(name))}


def _ticked_skills(table: Table, rows: int, optional: bool) -> list[tuple[str, ...]]:
    skills: list[list[str]] = [[] for _ in range(rows)]
    found = False
    for cells in table.cells:
        ticks = _ticks(cells)
        if ticks.null_count() == cells.count() > 0 and not to_numbers(cells).count():
            continue  # Text, such as the item's wording.
        table.refuse(ticks.is_null(), cells.name, "is not 0 or 1, as a Q-matrix's cells must be.")
        if cells.name in table.typed or len(cells.name) > MAX_TEXT:
            raise table.error(f"{quoted(cells.name)} needs a heading of its own, to name a skill.")
        found = True
        for row in (ticks == 1).arg_true():
            skills[row].extend(split_skills(cells.name))
    if not found and (table.cells.width or not optional):
        raise table.error(
            f"there is no skill column among {listed(table.cells.columns) or 'its columns'}. "
            "Head it 'skills', or give each skill a column of 0 and 1."
        )
    return list(map(tuple, skills))


def _listings(
    table: Table,
    ids: list[str],
    skills: list[tuple[str, ...]],
    names: list[str | None],
    families: list[str | None],
) -> dict[str, Listing]:
    """An item may have a row for each of its skills."""
    listings: dict[str, Listing] = {}
    for row, (item, added, name, family) in enumerate(
        zip(ids, skills, names, families, strict=True)
    ):
        before = listings.get(item, Listing())
        if name and before.name and name != before.name:
            raise table.error(
                f"item {quoted(item)} was named {quoted(before.name)} above.", row=row
            )
        if family and before.family and family != before.family:
            cause = f"item {quoted(item)} is of the family {quoted(before.family)} above."
            raise table.error(cause, row=row)
        merged = tuple(dict.fromkeys(before.skills + added))
        if len(merged) > MAX_SKILLS:
            raise table.error(f"item {quoted(item)} has more than {MAX_SKILLS} skills.", row=row)
        listings[item] = Listing(merged, name or before.name, family or before.family)
    return listings


def _known(
    table: Table, ids: list[str], columns: dict[str, str], listings: dict[str, Listing]
) -> tuple[Bank, dict[str, list[int]]]:
    numbers = pl.DataFrame({name: table.numbers(heading) for name, heading in columns.items()})
    known: dict[str, tuple[int, dict[str, Any]]] = {}
    for row, cells in enumerate(numbers.iter_rows(named=True)):
        if given := {name: value for name, value in cells.items() if value is not None}:
            entry = {"id": ids[row], "skills": [*listings[ids[row]].skills], **given}
            if known.setdefault(ids[row], (row, entry))[1] != entry:
                raise table.error(f"item {quoted(ids[row])} has other parameters above.", row=row)
    try:
        return known_items([entry for _, entry in known.values()])
    except InputError as whole:
        for row, entry in known.values():
            try:
                known_items([entry])
            except InputError as error:
                raise table.error(str(error), row=row) from None
        raise table.error(str(whole)) from None


def read_roster(
    path: Source,
    cohort: str | None = None,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> list[Member]:
    """Each learner once in each of their cohorts. `cohort` serves rows that name none."""
    table = read_table(path, (*_LEARNER, *_COHORT, *headings.NAME), sheet=sheet, encoding=encoding)
    learner, group = table.find(*_LEARNER), table.find(*_COHORT)
    if learner is None or (group is None and cohort is None):
        raise table.error(
            f"there is no column headed {'cohort' if learner else 'learner'!r} among "
            f"{listed(table.cells.columns)}."
        )
    if not len(table):
        raise table.error("there are no learners under the header.")
    name = table.find(*headings.NAME)
    halves = table.find("first_name"), table.find("last_name", "surname")
    parts = [table.texts(part) for part in ([name] if name else halves) if part]
    cohorts = table.texts(group, required=cohort is None) if group else None
    if group and len(twins := look_alikes(table.texts(group))):
        cause = f"looks like {quoted(twins[0])}. Spell each cohort in one way."
        table.refuse(table.cells[group] == twins[1], group, cause)
    members = pl.DataFrame({"learner": table.ids(learner)}).select(
        cohort=pl.coalesce(pl.lit(cohorts), pl.lit(cohort, pl.String)),
        learner="learner",
        name=pl.concat_str(pl.lit(None, pl.String), *parts, separator=" ", ignore_nulls=True),
    )
    named = pl.col("name").str.head(MAX_TEXT).replace("", None).drop_nulls().first()
    distinct = members.group_by("cohort", "learner", maintain_order=True).agg(named)
    return list(map(Member._make, distinct.iter_rows()))


def read_learners(path: Source, *, sheet: str | None = None, encoding: str = "utf-8") -> list[str]:
    """The ids in a table's column of learners, each once. Its other columns are ignored."""
    table = read_table(path, _LEARNER, sheet=sheet, encoding=encoding)
    if (column := table.find(*_LEARNER)) is None:
        raise table.error(
            f"there is no column headed 'learner' among {listed(table.cells.columns)}. "
            "Put that heading above the ids."
        )
    if not len(table):
        raise table.error("there are no learners under the header.")
    return table.ids(column).unique(maintain_order=True).to_list()
