"""What a user may say about a response file that the file does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ctm_stream.formats.times import DateStyle


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The heading for each field (learner, item, score, ...) whose column has an unusual name."""
    ignore: Sequence[str] = ()
    """Headings of columns to leave out."""
    layout: Literal["long", "wide"] | None = None
    max_score: float | None = None
    """Full marks, where they are not 1."""
    dates: DateStyle | None = None
    """The order of the parts of a date such as 03/04/25, or what a number in its place counts."""
    timezone: str = "UTC"
    """The zone of times that name none."""
    sheet: str | None = None
    encoding: str = "utf-8"
    max_bytes: int | None = None
    """A lower limit than usual on the file's size after unpacking."""
