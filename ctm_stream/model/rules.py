"""When events fire, and when reviews fall due."""

from typing import Annotated, TypeAlias

import msgspec

Share: TypeAlias = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Confidence: TypeAlias = Annotated[float, msgspec.Meta(ge=0.5, lt=1)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=100_000)]


class SkillRules(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One skill's own settings. What is left out comes from `Rules`."""

    threshold: Share | None = None
    confidence: Confidence | None = None
    min_answers: Count | None = None
    retention: Confidence | None = None


class Rules(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Thresholds are levels of `mastery`."""

    threshold: Share = 0.7
    """A skill is mastered at this level or above..."""
    confidence: Confidence = 0.87
    """...with this probability..."""
    min_answers: Count = 3
    """...after this many answers."""
    retention: Confidence = 0.9
    """It is due for review when the chance that it has not been forgotten falls to this."""
    struggling_threshold: Share = 0.5
    """A learner is struggling below this level..."""
    struggling_confidence: Confidence = 0.75
    """...with this probability..."""
    struggling_answers: Count = 6
    """...after this many answers."""
    change_confidence: Confidence = 0.81
    """The probability at which growth or decline is announced."""
    evidence: Annotated[float, msgspec.Meta(ge=2, le=10_000)] = 20.0
    """The likelihood ratio that an unexpected change needs, to reach that probability."""
    skills: dict[str, SkillRules] = {}
