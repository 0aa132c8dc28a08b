"""What a skill is judged against: the mean curve of its items, and the thresholds on that curve.

A bank may not say which items a skill has, as when only the responses name skills. The items that
the learner has met in it then stand for the skill, which every partition can know alike.
"""

from ctm_stream.numerics.arrays import Records
from ctm_stream.numerics.jit import compiled, inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, load, store


@inlined
def meet(skill: Record, rules: Record, item: Record) -> None:
    """Takes in an item that the learner has not met before."""
    if item.calibrated and not rules.listed:
        skill.items_met += 1
        curve = load(skill.met)
        store(skill.met, curve + (load(item.right) - curve) / skill.items_met)


@inlined
def _by_items_met(skill: Record, rules: Record) -> bool:
    return bool(skill.items_met > 0 and not rules.listed)


@inlined
def expected(skill: Record, rules: Record) -> Grid:
    return load(skill.met) if _by_items_met(skill, rules) else load(rules.expected)


@inlined
def _score_at(curve: Record, threshold: float) -> float:
    """A threshold as an expected score. The curve's ends lie half a cell beyond its values."""
    last = len(curve) - 1
    bottom, top = 1.5 * curve[0] - 0.5 * curve[1], 1.5 * curve[last] - 0.5 * curve[last - 1]
    return float(bottom + threshold * (top - bottom))


@inlined
def passing_score(skill: Record, rules: Record) -> float:
    """The expected score of a learner on the threshold of mastery."""
    return _score_at(skill.met if _by_items_met(skill, rules) else rules.expected, rules.threshold)


@inlined
def _above(curve: Record, threshold: float, shared: Record) -> Grid:
    """How much of each cell lies where the curve passes a threshold. The top cell always does."""
    cells, level, k = len(curve), _score_at(curve, threshold), 1
    while k < cells - 1 and curve[k] < level:
        k += 1
    cut = k + 0.5 - min(max((curve[k] - level) / max(curve[k] - curve[k - 1], 1e-9), 0.0), 1.5)
    share = at_least(load(shared.theta) * cells + (0.5 - min(cut, cells - 1.0)), 0.0)
    return share - at_least(share - 1.0, 0.0)


@compiled(allocates=False)
def set_regions(skill_rows: Records, shared_rows: Records) -> None:
    """Fills in `high` and `low` from each row's mean curve."""
    shared = shared_rows[0]
    for i in range(len(skill_rows)):
        rules = skill_rows[i]
        store(rules.high, _above(rules.expected, rules.threshold, shared))
        store(rules.low, 1.0 - _above(rules.expected, shared.struggling_threshold, shared))


@inlined
def high(skill: Record, rules: Record, shared: Record) -> Grid:
    """How much of each cell lies above the threshold of mastery."""
    if _by_items_met(skill, rules):
        return _above(skill.met, rules.threshold, shared)
    return load(rules.high)


@inlined
def low(skill: Record, rules: Record, shared: Record) -> Grid:
    """How much of each cell lies below the threshold of struggling."""
    if _by_items_met(skill, rules):
        return 1.0 - _above(skill.met, shared.struggling_threshold, shared)
    return load(rules.low)
