"""What a user may say about a response file that the file does not say itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ctm_stream.errors import InputError
from ctm_stream.formats.times import DateStyle


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The heading for each field (learner, item, score, ...) whose column has an unusual name.

    `A+B` joins two columns.
    """
    ignore: Sequence[str] = ()
    """Headings of columns to leave out."""
    layout: Literal["long", "wide"] | None = None
    max_score: float | None = None
    """Full marks, where they are not 1."""
    dates: DateStyle | None = None
    """The order of the parts of a date such as 03/04/25, or what a number in its place counts."""
    timezone: str = "UTC"
    """The zone of times that give no offset."""
    sheet: str | None = None
    encoding: str = "utf-8"
    max_bytes: int | None = None
    """A lower limit than usual on the file's size after unpacking."""
    no_answer: Sequence[str] = ()
    """Codes that stand for no answer, such as -1 or 9."""
    answer_key: Path | str | Mapping[str, str | Sequence[str]] | None = None
    """Marks raw answers: a file of items and their right options, or the same as a mapping."""
    marks: Sequence[str] = ()
    """Headings of a matrix that are certain to hold an item's marks. `*` is every one in doubt."""
    negative_marks: bool = False
    """A mark below 0 is a wrong answer."""
    learner: str | None = None
    """Whose log it is, for a file of one learner."""
    quiz: str | None = None
    """Goes in front of each item, so that two quizzes can both have a `q1`."""
    skill_as_item: bool = False
    """For a log with skills and no items: each row is a new question on its skill."""
    skill_separator: str | None = None
    """What joins several skills in one cell, besides `~~`."""


def pairs(given: Iterable[str], form: str) -> dict[str, str]:
    """Options such as `learner=Pupil`, as the command line and HTTP take them."""
    found = {}
    for pair in given:
        name, _, value = map(str.strip, pair.partition("="))
        if not value:
            raise InputError(f"{pair!r} is not of the form {form}.")
        found[name] = value
    return found
