"""Many responses as columns: what scoring and calibration both take."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash

from ctm_stream.numerics.arrays import Bools, Floats, Ints

GENERAL = "general"
"""The skill of an item that nothing else gives one."""
MOST_HINTS = 255
"""More are kept as this many."""
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


class Label(NamedTuple):
    """An item with the skills that it was sent with, which may be none."""

    item: str
    skills: tuple[str, ...]
    family: str | None = None
    """The template that it was generated from."""
    tenant: str = ""
    """Who sent it, unless it means the same in every tenant."""

    @property
    def in_bank(self) -> str:
        """The id under which it is calibrated and offered. Variants share their family's."""
        return self.family or self.item


def text_key(text: str) -> int:
    """A stable 64-bit hash. Stored state holds these, so the function is part of its format."""
    return xxhash.xxh3_64_intdigest(text.encode())


def sitting_key(sitting: str | None) -> int:
    """A sitting as 32 bits, of which 0 is kept for no sitting."""
    return 0 if sitting is None else text_key(sitting) % 0xFFFFFFFF + 1


def option(choice: str) -> str:
    """One spelling for each option: `b` is `B`, `2.0` is `2`, and `true` is `T`."""
    text = choice.strip()
    if len(text) == 1 or text.upper() in ("TRUE", "FALSE"):
        return text[0].upper()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def choice_key(choice: str) -> int:
    """An option in any letter case as 32 bits, of which 0 is kept for no choice."""
    return text_key(option(choice).lower()) % 0xFFFFFFFF + 1


class Detail(NamedTuple):
    """How an optional field of a response becomes a number. Zero means that it was not given."""

    dtype: str
    code: Callable[[Any], float]


DETAILS = {
    "sitting": Detail("<u4", sitting_key),
    "attempt": Detail("u1", lambda attempt: min(attempt, 2)),
    "ctm_import": Detail("<u4", int),
    "choice": Detail("<u4", choice_key),
    "hints": Detail("u1", lambda hints: min(hints, MOST_HINTS)),
    "seconds": Detail("<f4", float),
}
"""The optional fields that are kept with each answer, by their names in a response.

Each is a column of `Responses`, of a stored history and of the calibrator's sample. Stored rows
hold them in this order, so add a new one at the end: older rows then read as not having it.
"""
COLUMNS = ("learner", "label", "score", "time", *DETAILS)


def _not_given() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class Form:
    """What a file says of the test as a whole. Only calibration and analysis read it."""

    matrix: bool = False
    """Whether the responses came as a matrix of learners by items, which is one sitting."""
    levels: Mapping[str, int] = field(default_factory=dict)
    """By item, for those with whole marks: how many ordered levels it has, from 3 to 7."""
    cohorts: Mapping[str, str] = field(default_factory=dict)
    """By learner."""
    sittings: Mapping[int, str] = field(default_factory=dict)
    """Each sitting's name, by its `sitting_key`."""


@dataclass(frozen=True, slots=True, repr=False)
class Responses:
    """Rows in the order in which they apply. A listed learner or label need not have a row."""

    learners: list[str]
    labels: list[Label]
    learner: Ints
    """int64: an index into `learners`."""
    label: Ints
    """int64: an index into `labels`."""
    score: Floats
    """float64, from 0 to 1."""
    time: Floats
    """float64 Unix seconds; NaN where untimed."""
    sitting: Ints = field(default_factory=_not_given)
    """uint32 from `sitting_key`."""
    attempt: Ints = field(default_factory=_not_given)
    """uint8: 0 where not given, 1 for a first attempt, 2 for any later one."""
    ctm_import: Ints = field(default_factory=_not_given)
    """uint32: the import that brought it, or 0."""
    choice: Ints = field(default_factory=_not_given)
    """uint32 from `choice_key`."""
    hints: Ints = field(default_factory=_not_given)
    """uint8: how many were used before the answer."""
    seconds: Floats = field(default_factory=lambda: np.empty(0))
    """float32: how long the answer took, or 0."""
    form: Form = field(default_factory=Form, kw_only=True)

    def __post_init__(self) -> None:
        for name, detail in DETAILS.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(len(self.learner), detail.dtype))

    def __repr__(self) -> str:
        items = len({label.item for label in self.labels})
        return f"Responses({len(self):,} rows, {len(self.learners):,} learners, {items:,} items)"

    def __len__(self) -> int:
        return len(self.learner)

    def families(self) -> set[str]:
        return {label.family for label in self.labels if label.family}

    def take(self, rows: Ints | Bools | slice) -> Self:
        """The chosen rows, beside the same lists of learners and labels."""
        return replace(self, **{name: getattr(self, name)[rows] for name in COLUMNS})

    def trimmed(self) -> Self:
        """The same rows, listing only the learners and labels that they use."""
        learners, learner = np.unique(self.learner, return_inverse=True)
        labels, label = np.unique(self.label, return_inverse=True)
        return replace(
            self,
            learners=[self.learners[i] for i in learners.tolist()],
            labels=[self.labels[i] for i in labels.tolist()],
            learner=learner,
            label=label,
        )
