"""How mastery moves between answers, and all else that is learned beside the items."""

from typing import Annotated, TypeAlias

import msgspec

HIDDEN = 64
ITEM_FEATURES = (
    *("one", "surprise_0", "surprise_1", "surprise_2", "success_0", "success_1", "lead_0"),
    *("lead_2", "overall_odds", "answers", "recent_ease", "skill_odds", "skill_answers"),
    *("skill_recent_0", "skill_recent_2", "skill_recent_4"),
)
"""What an item's own weights multiply. Bank files list the weights in this order."""

Chance: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Power: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=10)]
Limit: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=3600)]
Weight: TypeAlias = Annotated[float, msgspec.Meta(ge=-1000, le=1000)]
Layer: TypeAlias = Annotated[tuple[Weight, ...], msgspec.Meta(max_length=HIDDEN)]
ItemWeights: TypeAlias = Annotated[
    tuple[Weight, ...], msgspec.Meta(min_length=len(ITEM_FEATURES), max_length=len(ITEM_FEATURES))
]

DEFAULT_WEIGHTS = {"ease": 1.0, "skill_odds": 0.7, "overall_odds": 0.3, "item_lead": 1.0}


class Rates(msgspec.Struct, frozen=True, kw_only=True):
    """What may happen to mastery between two answers on a skill."""

    learn: Chance = 0.04
    """The chance of a jump up."""
    lapse: Chance = 0.005
    """The chance of a fall, however short the gap."""
    forget: Power = 0.02
    """A gap of d days is passed without a fall with chance (1 + d) ** -forget. See `Spacing`."""
    drift: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    """The chance of a step of one cell, up or down alike."""
    early: Power = 0.0
    """More jumps at first: the n-th answer brings no extra one with chance (1 + 1/n) ** -early."""
    leap: Chance = 0.0
    """The chance of a leap to the level of those who have learned the skill, if that is higher."""
    study: Power = 0.0
    """A gap of d days brings no leap with chance (1 + d) ** -study, and no jump with the same."""
    learned: Annotated[float, msgspec.Meta(ge=0.01, le=0.99)] = 0.75
    """The mean of that level, which has a Beta distribution..."""
    learned_shape: Annotated[float, msgspec.Meta(ge=1, le=1000)] = 6.0
    """...and the sum of its two shapes. The higher it is, the more alike those learners are."""
    known: Chance = 0.0
    """The share of learners who are at that level before their first answer."""


class Spacing(msgspec.Struct, frozen=True, kw_only=True):
    """How reviews slow forgetting. With the defaults they do not.

    A skill has a *stability* s, in days, and a gap of d days is passed without a fall with chance
    (1 + d / s) ** -forget. Only answers with times change it.
    """

    first: Annotated[float, msgspec.Meta(ge=0.001, le=1000)] = 1.0
    """The stability of a new skill."""
    short_term: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.0
    """What fades in the first half hour or so of any gap, as so many days added to d."""
    growth: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 0.0
    """A success adds to s the share practice + growth · log(1 + d / s) ** bend..."""
    practice: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 0.0
    bend: Annotated[float, msgspec.Meta(ge=0.1, le=10)] = 1.0
    relearning: Annotated[float, msgspec.Meta(ge=0, le=1000)] = 0.0
    """...and this share too unless it follows another success..."""
    damping: Chance = 0.0
    """...all times (s / first) ** -damping."""
    kept: Chance = 1.0
    """A failure raises s / first to this power..."""
    setback: Power = 0.0
    """...and then multiplies s by exp(-setback)."""
    hindrance: Power = 0.0
    """What a success adds is multiplied by exp(-hindrance · difficulty).

    A skill's *difficulty* for a learner starts at 0. Each failure takes it halfway to 1, and each
    success takes a fiftieth off it.
    """


class Feature(msgspec.Struct, frozen=True, kw_only=True):
    """The weights on one input of the read-out, which is first clipped to the range it had."""

    low: Weight = -50.0
    high: Weight = 50.0
    direct: Weight = 0.0
    hidden: Layer = ()


class Readout(msgspec.Struct, frozen=True, kw_only=True):
    """Turns what the filter knows into the chance of success. It never alters mastery.

    The log-odds are  Σ direct · x + output · max(0, Σ hidden · x)  over the features x,
    plus the item's own weights times its `ITEM_FEATURES`.
    """

    features: dict[str, Feature] = msgspec.field(
        default_factory=lambda: {name: Feature(direct=w) for name, w in DEFAULT_WEIGHTS.items()}
    )
    output: Layer = ()
    items: dict[str, ItemWeights] | msgspec.UnsetType = msgspec.UNSET
    """Unset, not empty, so that a bank without them keeps its bytes, by whose hash it is known."""


class Dynamics(msgspec.Struct, frozen=True, kw_only=True):
    """The weights that calibration learns beside the items."""

    rates: Rates = Rates()
    """For skills that have none of their own."""
    skills: dict[str, Rates] = {}
    overall: Rates = Rates(learn=0.005, lapse=0.005)
    """For the grid that runs over all of a learner's answers."""
    jump: Annotated[float, msgspec.Meta(ge=0.05, le=10)] = 0.3
    """The scale of a jump's exponential size."""
    transfer: Annotated[float, msgspec.Meta(ge=0, le=0.98)] = 0.6
    """The correlation between a learner's overall level and their start on a new skill."""
    ruler_shifts: dict[str, Annotated[float, msgspec.Meta(ge=-2, le=2)]] = {}
    """Has no effect. Stored banks hold it, and a service knows a bank by the hash of its bytes."""
    readout: Readout = msgspec.field(default_factory=Readout)
    shares_blame: bool = False
    """Whether an item needs all its skills at once, so that a miss counts against the weakest.

    If not, each skill takes the answer as if the item had no other.
    """
    time_step: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 0.0
    """The wait for an answer counts in whole steps of so many seconds, or exactly if this is 0.

    An answer is stamped when it is given, so the exact wait reveals how long it took.
    """
    ceiling: Annotated[float, msgspec.Meta(ge=0.5, le=1)] = 1.0
    """Jumps seldom land above this, since even those who know a skill make slips."""
    overlap: Power = 0.0
    """After n answers on a skill, the next counts 1 / (1 + overlap · n) in the overall grid.

    Answers on one skill say much the same of the learner's standing on the others.
    """
    days_between_sittings: Annotated[float, msgspec.Meta(ge=0, le=10_000)] = 0.0
    """The gap that is assumed between two sittings that have no times."""
    spacing: Spacing = Spacing()
    rapid_seconds: Limit = 2.0
    """An answer that took less is a rapid guess, unless its item has a limit of its own."""
    items_rapid_seconds: dict[str, Limit] = {}
