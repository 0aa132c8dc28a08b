"""Decides which column holds each field, and reads the fields that both layouts have."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.response_files.reading import Reading, leave_out, name_column
from ctm_stream.formats.tables.table import counted, quoted, to_numbers, unless
from ctm_stream.formats.times import CLOCK, read_times
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key
from ctm_stream.messages.limits import EARLIEST_DATE

RELATIVE_SECONDS = 1e8
"""Times below this do not count from 1970."""
_END_OF_1970 = 365 * 86_400
_SYNONYMS = {"skill": "skills", "correct": "score"}
_POSITION = re.compile(r"(?:[^\W\d]{1,10}[ .#-]*){0,2}(\d{1,3})[a-z]?")
_ID = re.compile(r".*(id|number|username|email|address|adresse)")
_ASKS_NAME = re.compile(r"(whatis|whats|enter)?(your|pupils?|students|childs?)(full)?name")
_LEARNERS_ID = re.compile(
    r"(learner|student|pupil|user|candidate|roll|admission|registration)(id|no|number|code)|upn"
)


def named_columns(reading: Reading) -> dict[str, list[str]]:
    """The columns that the user gave to fields."""
    named = {}
    for given, name in reading.options.columns.items():
        field = given.lower().replace("-", "_")
        field = _SYNONYMS.get(field, field)
        if field not in headings.FIELDS:
            fields = ", ".join(headings.FIELDS)
            raise InputError(f"There is no field {quoted(given)}. The fields are {fields}.")
        parts = [name] if reading.table.find(name) else name.split("+")
        named[field] = [reading.heading(part.strip()) for part in parts]
    return named


def find_fields(reading: Reading, fields: Iterable[str]) -> None:
    """Give each field that has no column yet the one with a usual heading, if there is one."""
    for field in fields:
        # A topic may name each quiz, and still be its skill.
        shared = reading.fields.get("quiz") if field == "skills" else None
        free = reading.table.without(reading.uses.keys() - {shared})
        if field not in reading.fields and (found := free.find(*headings.FIELDS[field])):
            reading.take(field, found)


def find_learner(reading: Reading) -> None:
    """An id if there is one, and otherwise all the parts of a name."""
    if "learner" in reading.fields or reading.options.learner:
        return
    spare = reading.spare()
    first, last = spare.find(*headings.FIRST_NAME), spare.find(*headings.LAST_NAME)
    name = spare.find(*headings.NAME)
    halves = [part for part in (first or name, last or name) if part]
    if found := spare.find(*headings.LEARNER, "id"):
        reading.take("learner", found)
    elif name and bool(first) == bool(last):
        reading.take("learner", name)
    elif found := spare.find(*headings.OTHER_IDS):
        reading.take("learner", found)
    elif halves:
        reading.take("learner", *halves)
    elif asked := [each for each in spare.cells.columns if _ASKS_NAME.fullmatch(heading_key(each))]:
        reading.take("learner", asked[0])


def is_id(heading: str) -> bool:
    """Whether a column's heading says that no two people share a value, as they may a name."""
    return bool(_ID.fullmatch(heading_key(heading)))


def is_name(heading: str) -> bool:
    """Whether a column of learners holds mere names."""
    return not is_id(heading) and heading_key(heading) not in map(heading_key, headings.LEARNER)


def read_learners(reading: Reading) -> pl.Series:
    """Each row's learner. Two people with one name are refused where another column parts them."""
    table, heading = reading.table, reading.fields.get("learner")
    if given := reading.options.learner:
        if (found := table.find(*headings.LEARNER)) and found not in reading.uses:
            named = table.cells[found]
            cause = "is a second learner, but the file was said to be one learner's."
            table.refuse(named != named[0], found, cause, leave_out(found, "If it is no learner"))
        return pl.repeat(given, len(table), eager=True)
    if heading is None:
        reading.notes.append("There is no learner column, so learners are numbered from 1.")
        return table.places.cast(pl.String)
    learners = table.ids(heading)
    if "learner" in reading.named or is_id(heading):
        return learners
    spare = reading.spare()
    names = *headings.LEARNER, *headings.OTHER_IDS, *headings.FIRST_NAME, *headings.LAST_NAME
    others = list(map(spare.find, names))
    ids = [each for each in spare.cells.columns if _LEARNERS_ID.fullmatch(heading_key(each))]
    others += ids
    if is_name(heading):
        others.append(reading.fields.get("cohort"))
    for other in filter(None, others):
        both = pl.DataFrame({"learner": learners, "other": table.texts(other)})
        first = pl.col("other").drop_nulls().first().over("learner")
        whole = other if is_id(other) or other in ids else f"{heading}+{other}"
        table.refuse(
            both.select(pl.col("other") != first).to_series(),
            heading,
            f"is on an earlier row with another {quoted(other)}.",
            name_column("learner", whole, "If they are two people"),
            name_column("learner", heading, "If they are one"),
        )
    return learners


def is_positional(items: Collection[str]) -> bool:
    """Whether items are named only by their places in a quiz: q1, q2 and so on."""
    places = [_POSITION.fullmatch(item) for item in items]
    return all(places) and any(place and int(place[1]) <= 1 for place in places)


def read_context(reading: Reading) -> dict[str, pl.Series]:
    """When and where each row was answered: its time, order, cohort, quiz, sitting and attempt."""
    table, fields, options = reading.table, reading.fields, reading.options
    names = fields.keys() & {"cohort", "sitting", "quiz", "version"}
    context = {name: table.texts(fields[name]) for name in names}
    if heading := fields.get("time"):
        dated = table.with_column(heading, _with_dates(reading, heading))
        times, how = read_times(dated, heading, options.dates, options.timezone)
        reading.notes += how
        context["time"] = _without_unset_clocks(reading, times)
    if heading := fields.get("order"):
        context["order"] = table.numbers(heading)
        table.refuse(context["order"].is_null(), heading, "must be a number, to sort the rows by.")
    if heading := fields.get("attempt"):
        attempt = table.numbers(heading)
        table.refuse(
            ~attempt.is_between(1, 2**31) | (attempt != attempt.floor()),
            heading,
            "is not a whole number counted from 1.",
            leave_out(heading, "If the column does not count attempts"),
        )
        context["attempt"] = attempt.cast(pl.Int64)
    return context


def _without_unset_clocks(reading: Reading, times: pl.Series) -> pl.Series:
    """Among real dates, one in 1970 comes from a device with no clock."""
    unset = (times < _END_OF_1970).fill_null(False)
    if not (unset.any() and (times >= EARLIEST_DATE).any()):
        return times
    reading.notes.append(f"Took {counted(int(unset.sum()), 'time')} from 1970 or before as none.")
    return unless(unset, times)


def _with_dates(reading: Reading, heading: str) -> pl.Series:
    """Put a column of dates in front of the times of day in another."""
    cells, date = reading.table.cells, reading.spare().find("date")
    if date is None:
        return cells[heading]
    clock = cells[heading].str.strip_prefix("1899-12-31 ")  # A workbook's date for a time of day.
    day = cells[date].str.strip_suffix(" 00:00:00")
    bare = (clock.str.contains(f"(?i)^{CLOCK}$") & clock.str.contains(":")).fill_null(False)
    reading.table.refuse(
        (to_numbers(clock) < RELATIVE_SECONDS) & day.is_not_null() & ("time" not in reading.named),
        heading,
        f"could be how long the answer took, beside column {quoted(date)}.",
        name_column("time", date, "If it is"),
        leave_out(date, "If it orders the answers"),
    )
    if (bare | clock.is_null()).any():
        reading.use(date, "time")
    return unless(~bare, day + " " + clock).fill_null(clock).fill_null(day)
