"""How mastery moves between answers, and all else that is learned beside the items."""

from typing import Annotated, TypeAlias

import msgspec

Chance: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Rates(msgspec.Struct, frozen=True, kw_only=True):
    """What may happen to mastery between two answers."""

    learn: Chance = 0.04
    """The chance of a jump up."""
    lapse: Chance = 0.005
    """The chance of a fall, however short the gap."""
    forget: Chance = 0.02
    """A gap of d days is passed without a fall with chance (1 + d) ** -forget."""
    drift: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.1
    """The chance of a step of one cell, up or down alike."""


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
