"""The E-step: the stream's forward step, then a pass backwards over the same links.

It finds each item's expected counts, and the log-likelihood's gradient by each skill's parameters.
A *slot* is one learner's history on one skill.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.calibration.dynamic.rates import (
    CEILING,
    DRIFT,
    EARLY,
    FORGET,
    JUMP,
    LAPSE,
    LEAP,
    LEARN,
    LEARNED,
    NAMES,
    STUDY,
)
from ctm_stream.model.filter.forward import STEP, Answers
from ctm_stream.model.filter.grid import (
    chances,
    drifted,
    fallen,
    from_above,
    from_below,
    jumped,
    leapt,
    likelihood,
    mean,
    mixed,
    normalised,
    part_of,
    shared_likelihood,
)
from ctm_stream.model.filter.state import CELLS, COARSE
from ctm_stream.model.filter.tables import CEILING_WIDTH, Model
from ctm_stream.numerics.arrays import Bools, Floats, Records
from ctm_stream.numerics.jit import compiled, inlined
from ctm_stream.numerics.prefetch import prefetch
from ctm_stream.numerics.simd import Grid, Record, at_least, load, paired, shifted, store, total

_PARAMETERS = len(NAMES)
_SLOT = np.dtype(
    [
        ("later", "<f4", (CELLS,)),  # The likelihood of the later answers.
        ("gradient", "<f8", (_PARAMETERS,)),
        ("by_start", "<f4", (CELLS,)),  # The gradient by the prior's CDF at each cell's top...
        ("by_learned", "<f4", (CELLS,)),  # ...and by that of the learned level.
        ("weight", "<f8"),
    ]
)
_COUNTS = np.dtype([("right", "<f4", (COARSE,)), ("wrong", "<f4", (COARSE,))])

CONTEXT = np.dtype([("mastery", "<f4"), ("chance", "<f4"), ("slope", "<f4"), ("weight", "<f4")])
"""What a learner's other answers say of one: the chance's slope is by mastery; a retry weighs 0."""


class Expectations(NamedTuple):
    right: Floats
    """(items, 32): expected right answers at each level."""
    total: Floats
    gradient: Floats
    """(skill rows, parameters): of the log-likelihood, in the coordinates of `rates.Movement`."""
    information: Floats
    """(skill rows, parameters, parameters): the sum over slots of that gradient's outer product."""
    log_likelihood: float


@inlined
def _fall_off(back: Grid) -> Grid:
    """Each cell less the one above it: what is gained where a CDF rises at the edge between."""
    return back - shifted(back, -1)


@inlined
def _before_jump(values: Grid, shared: Record) -> Grid:
    """The transpose of `grid.jumped`: from each cell, the mean of the values where it lands."""
    values, decay = values * load(shared.jump_room), shared.jump_decay
    return (values + from_above(values, decay) * decay) * load(shared.jump_scale)


@inlined
def _back_through(
    step: Record, later: Grid, rules: Record, slot: Record, shared: Record
) -> tuple[Grid, Grid]:
    """`grid.moved`, and its transpose on `later`, the likelihood from this answer on.

    Adds the step's part of the gradient to the slot. Each rate is differentiated by its log.
    """
    before, gap, gradient = load(step.before), step.gap, slot.gradient
    move = chances(rules, step.answers, gap, step.faded)
    landed = jumped(before, shared)
    after_jump = mixed(before, landed, move.jump)
    after_leap = mixed(after_jump, leapt(after_jump, rules), move.leap)
    after_fall = mixed(after_leap, fallen(after_leap, rules), move.fall)
    now = drifted(after_fall, move.drift, shared)

    back = later * (1 / total(now * later))
    change = drifted(back, 1.0, shared) - back
    gradient[DRIFT] += total(after_fall * change) * move.drift
    back = back + change * move.drift

    by_start = from_above(after_leap, 1.0) * _fall_off(back) * move.fall
    store(slot.by_start, load(slot.by_start) + by_start)
    change = back * load(rules.prior_tail) + from_below(back * load(rules.prior), 1.0) - back
    by_chance = total(after_leap * change) * (1 - move.fall)
    gradient[LAPSE] += by_chance * rules.lapse / (1 - rules.lapse)
    gradient[FORGET] += by_chance * rules.forget * step.faded
    back = back + change * move.fall

    by_learned = (after_jump + from_below(after_jump, 1.0)) * _fall_off(back) * move.leap
    store(slot.by_learned, load(slot.by_learned) + by_learned)
    change = back * load(rules.learned_head) + from_above(back * load(rules.learned), 1.0) - back
    by_chance = total(after_jump * change) * (1 - move.leap)
    gradient[LEAP] += by_chance * rules.leap / (1 - rules.leap)
    gradient[STUDY] += by_chance * rules.study * gap
    back = back + change * move.leap

    theta, room = load(shared.theta), load(shared.jump_room)
    reached = _before_jump(back, shared)
    # Either parameter tilts the landing by a statistic: compare its mean with what was expected.
    farther = total(landed * back * theta - before * reached * _before_jump(theta, shared))
    gradient[JUMP] += farther * move.jump * -CELLS * math.log(shared.jump_decay)
    higher = total(before * reached * _before_jump(room, shared) - landed * back * room)
    gradient[CEILING] += higher * move.jump * shared.ceiling / CEILING_WIDTH
    by_chance = total(before * (reached - back)) * (1 - move.jump)
    gradient[LEARN] += by_chance * rules.learn / (1 - rules.learn)
    gradient[STUDY] += by_chance * rules.study * gap
    gradient[EARLY] += by_chance * rules.early * math.log1p(1 / step.answers)
    return now, mixed(back, reached, move.jump)


@inlined
def _back_to_start(start: Grid, later: Grid, rules: Record, slot: Record) -> None:
    """A learner keeps their rank when the prior changes, so their start's CDF changes with it."""
    ratio = start / load(rules.prior)
    by_start = _fall_off(later * (0.5 / total(start * later))) * (ratio + shifted(ratio, -1))
    store(slot.by_start, load(slot.by_start) + by_start)


@compiled(allocates=False)
def _backward(
    item_rows: Records,
    skill_rows: Records,
    shared_rows: Records,
    rows: Answers,
    retry: Bools,
    steps: Records,
    slots: Records,
    counts: Records,
    contexts: Records,
) -> None:
    shared = shared_rows[0]
    for r in range(len(retry) - 1, -1, -1):
        if r > 0:
            prefetch(item_rows[rows.item[r - 1]])
            prefetch(counts[rows.item[r - 1]])
            prefetch(steps[rows.link_start[r] - 1])
            prefetch(slots[rows.link_slot[rows.link_start[r] - 1]])
        if retry[r]:
            continue
        item, count = item_rows[rows.item[r]], counts[rows.item[r]]
        score, context = rows.score[r], contexts[r]
        fit, curve = likelihood(item, score), load(item.right)
        slope = (curve - shifted(curve, 1)) * (1.0 - load(shared.ends)) * CELLS
        first, stop = rows.link_start[r], rows.link_start[r + 1]
        share = 1 / (stop - first)
        part = part_of(item, share) if steps[first].others > 0 else curve
        for link in range(first, stop):
            step, slot = steps[link], slots[rows.link_slot[link]]
            rules, passed = skill_rows[rows.link_row[link]], curve
            if step.others > 0:
                fit, passed = shared_likelihood(part, step.others, score), part * step.others
            now, later = load(step.before), load(slot.later)
            back = later * fit
            if step.moves and item.counts:
                now, back = _back_through(step, back, rules, slot, shared)
            level = normalised(now * later)
            context.mastery += share * mean(level, shared)
            context.chance += share * total(level * passed)
            context.slope += share * total(level * slope)
            context.weight = 1
            if item.counts:
                level = normalised(level * fit)
                store(slot.later, at_least(normalised(back), 1e-12))
                if step.answers == 0:
                    _back_to_start(now, back, rules, slot)
            right = level * (share * slot.weight)
            wrong = right
            if step.others > 0:
                # A miss counts against the curve only as far as this skill may have caused it.
                wrong = right * passed / at_least(1.0 - passed, 1e-6) * load(item.wrong) / curve
            store(count.right, load(count.right) + paired(right) * score)
            store(count.wrong, load(count.wrong) + paired(wrong) * (1 - score))


@compiled(allocates=False, reorders=True)
def _by_skill(
    slots: Records, skill: Records, slopes: Floats, gradient: Floats, information: Floats
) -> None:
    for s in range(len(slots)):
        slot, row = slots[s], skill[s]
        for a in range(LEARNED, _PARAMETERS):
            of_start, of_learned = slopes[row, 0, a - LEARNED], slopes[row, 1, a - LEARNED]
            found = np.float32(0)
            for k in range(CELLS - 1):
                found += slot.by_start[k] * of_start[k] + slot.by_learned[k] * of_learned[k]
            slot.gradient[a] = found
        for a in range(_PARAMETERS):
            gradient[row, a] += slot.gradient[a] * slot.weight
            for b in range(_PARAMETERS):
                information[row, a, b] += slot.gradient[a] * slot.gradient[b] * slot.weight**2


def expect(
    model: Model, chunks: Iterable[Chunk], slopes: Floats, contexts: Records | None = None
) -> Expectations:
    """Sum over the chunks. Fills `contexts`, one `CONTEXT` for each response, if it is given.

    `slopes` are `Movement.slopes` for each of the model's skill rows.
    """
    counts, skills = np.zeros(len(model.bank.items), _COUNTS), len(model.skills)
    by_skill = np.zeros((skills, _PARAMETERS)), np.zeros((skills, _PARAMETERS, _PARAMETERS))
    log_likelihood = 0.0
    for chunk in chunks:
        answers = chunk.answers
        steps = np.empty(len(answers.link_slot), STEP)
        out = go_forward(model, chunk, steps=steps)
        log_likelihood -= losses(answers.score, out.predicted)[~out.retry].sum()
        slots, found = np.zeros(len(chunk.slot_row), _SLOT), np.zeros(len(chunk.rows), CONTEXT)
        slots["later"], slots["weight"] = 1, chunk.slot_weight
        tables = model.items, model.skills, model.shared
        _backward(*tables, answers, out.retry, steps, slots, counts, found)
        _by_skill(slots, chunk.slot_row, slopes, *by_skill)
        if contexts is not None:
            contexts[chunk.rows] = found
    right = counts["right"].astype(float)
    return Expectations(right, right + counts["wrong"], *by_skill, float(log_likelihood))
