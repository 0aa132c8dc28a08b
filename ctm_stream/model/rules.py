"""When events fire."""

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


class Rules(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Thresholds are expected scores, rescaled so that the skill's mean γ is 0 and its δ is 1."""

    threshold: Share = 0.75
    """A skill is mastered at this score or above..."""
    confidence: Confidence = 0.95
    """...with this probability..."""
    min_answers: Count = 3
    """...after this many answers."""
    struggling_threshold: Share = 0.4
    struggling_answers: Count = 15
    evidence: Annotated[float, msgspec.Meta(ge=2, le=10_000)] = 20.0
    """The likelihood ratio at which growth or decline is announced."""
    skills: dict[str, SkillRules] = {}
