"""The record of each import, kept in the control topic."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias

from msgspec import Meta, Struct, field
from msgspec.structs import astuple

from ctm_stream.errors import MissingError, StateError
from ctm_stream.messages.receipts import Receipt

if TYPE_CHECKING:  # `send` needs the records, and can start without the model.
    from ctm_stream.control.topic import Control

IMPORT_FORMAT = 1
_KIND = "import"
Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)]


class Counts(Struct, frozen=True):
    """What came of some rows. Each row is in exactly one count."""

    counted: Count = 0
    retries: Count = 0
    """Further tries at an item. They are recorded, and leave mastery alone."""
    repeats: Count = 0
    """Rows that had been sent before."""
    conflicts: Count = 0
    """Rows whose id has counted with another item or score. Each is a dead letter."""
    voided: Count = 0
    erased: Count = 0
    accepted: Count = 0
    """Rows that were durable and not yet scored when the sender stopped waiting."""

    @classmethod
    def of(cls, receipts: Iterable[Receipt]) -> Self:
        names = {"scored": "counted", "duplicate": "repeats", "conflict": "conflicts"}
        outcomes = Counter(["retries" if each.retry else each.outcome for each in receipts])
        return cls(**{names.get(outcome, outcome): count for outcome, count in outcomes.items()})

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Sent(Struct):
    """What came of one batch of an import's rows."""

    counts: Counts
    events: dict[str, int]
    """How many there were of each type."""


class Resemblance(Struct, frozen=True):
    """An earlier import with much the same learners and items, which this one does not repeat."""

    id: str | None
    """None for files that were sent before the service kept imports."""
    name: str | None
    equal_rows: int


class Import(Struct, kw_only=True):
    """One file that was sent."""

    format: int = IMPORT_FORMAT
    id: str
    name: str
    time: float
    state: Literal["planned", "sending", "accepted", "scored", "undoing", "undone"]
    """`planned` is a dry run. One that stays `sending` was interrupted: send it again."""
    rows: int
    learners: int
    items: int
    cohort: str | None = None
    quiz: str | None = None
    counts: Counts = field(default_factory=Counts)
    holds: list[str | None] = []
    """The earlier imports whose rows with neither id nor time are all in this file."""
    resembles: Resemblance | None = None
    learner_prefix: str | None = None
    """Of a file with no learner column: what stands before each learner's number."""
    first_position: str | None = None
    """Its first item, if its items have names such as q1 that another quiz would have too."""
    span: tuple[float, float] | None = None
    """The first and the last of its rows' times."""
    pattern: str | None = None
    """Eight hexadecimal digits that stand for all its rows, whatever their full marks."""
    digest: str | None = None
    """Eight hexadecimal digits that stand for all its rows, if any lack an id and a time."""

    @property
    def number(self) -> int:
        """What its responses carry as `ctm_import`."""
        return int(self.id, 16)

    @property
    def brought_nothing(self) -> bool:
        """Whether it is known to have no answers of its own, as when all its rows were repeats."""
        return self.state == "scored" and not self.counts.counted + self.counts.retries


def id_of(number: int) -> str:
    return f"{number:08x}"


def _readable(record: Import) -> Import:
    if record.format > IMPORT_FORMAT:
        raise StateError(f"An import has format {record.format}: upgrade ctm-stream to read it")
    return record


def listed(control: "Control") -> list[Import]:
    """Oldest first."""
    return sorted(map(_readable, control.entries(_KIND, Import).values()), key=lambda i: i.time)


async def find(control: "Control", import_id: str) -> Import:
    await control.refresh()
    if (record := control.entry(_KIND, import_id, Import)) is None:
        raise MissingError("There is no such import")
    return _readable(record)


async def save(control: "Control", record: Import) -> None:
    await control.put(_KIND, record.id, record)
