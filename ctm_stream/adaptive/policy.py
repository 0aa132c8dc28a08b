"""How a test starts, chooses and stops.

Levels and errors are on the bank's own scale: mastery, or ability in a logistic bank.
"""

from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from ctm_stream.errors import InputError
from ctm_stream.model.skill_ids import by_skill_id
from ctm_stream.reasons import in_plain_words

DEFAULT_LENGTH = 30
MAX_LENGTH = 1000
MAX_LISTED = 100_000

Method: TypeAlias = Literal[
    "variance", "information", "difficulty", "stratified", "blocked", "practice", "random"
]
Level: TypeAlias = Annotated[float, Meta(ge=-1000, le=1000)]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_LENGTH)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_LENGTH)]
Items: TypeAlias = Annotated[tuple[str | int, ...], Meta(max_length=MAX_LISTED)]
"""Whole numbers count as text, as they do in a response."""
Weight: TypeAlias = Annotated[float, Meta(ge=0, le=1e6)]


class Start(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The first items of a test. With none of these, the method chooses them too."""

    items: Annotated[tuple[str | int, ...], Meta(max_length=MAX_LENGTH)] = ()
    """These come first, in order."""
    random: Count = 0
    """Then this many at random..."""
    difficulty: tuple[Level, Level] | None = None
    """...with a difficulty in this range, or as near to it as there are."""
    level: Level | None = None
    """The first item that the method chooses suits this level, in place of the estimate."""

    def __post_init__(self) -> None:
        if self.difficulty and self.difficulty[0] > self.difficulty[1]:
            raise InputError("The range of `difficulty` must give its lower end first")
        if self.difficulty and not self.random:
            raise InputError("`difficulty` limits the random first items, so it needs `random`")


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every field is optional."""

    method: Method = "variance"
    success: Annotated[float, Meta(gt=0, lt=1)] = 0.75
    """The chance of success that practice aims at."""
    strata: Positive = 4
    start: Start = Start()

    randomesque: Positive = 1
    """Choose at random among this many of the best items."""
    max_rate: Annotated[float, Meta(gt=0, le=1)] | None = None
    """The largest share of tests that any one item may appear in."""
    content: Annotated[dict[str, Weight], Meta(max_length=MAX_LENGTH)] = {}
    """Skills, and the proportions in which their items come."""
    only: Items | None = None
    exclude: Items = ()
    repeats: bool = True
    """Whether an item from before this sitting may come again, once no other remains."""
    trial_share: Annotated[float, Meta(ge=0, le=1)] = 0.05
    """The share of turns that go to an uncalibrated item, while there is one."""

    length: Positive | None = None
    """A sitting has 30 items unless this says otherwise."""
    min_length: Count = 5
    """Answers on a skill before precision or a decision may end it."""
    precision: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """Stop once the posterior's SD is at most this."""
    decide: bool = False
    """Stop once the skill is mastered, or is not, with the confidence of the rules."""
    cut: Level | None = None
    """The level that counts as mastered, in place of the rules' threshold."""

    def __post_init__(self) -> None:
        if self.content and not any(self.content.values()):
            raise InputError("`content` needs a proportion above 0")
        if self.content:
            force_setattr(self, "content", by_skill_id(self.content))


def _plain(number: Any) -> Any:
    if hasattr(number, "tolist"):
        return number.tolist()
    raise InputError(f"A setting cannot be a {type(number).__name__}")


def checked(policy: Policy) -> Policy:
    """Applies to a policy made in Python the limits that decoding one applies."""
    try:
        return msgspec.convert(msgspec.to_builtins(policy, enc_hook=_plain), Policy)
    except msgspec.ValidationError as error:
        raise InputError(in_plain_words(error)) from None
