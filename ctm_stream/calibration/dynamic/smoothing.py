"""The E-step: the stream's forward step, then a pass backwards over the same links."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.model.filter.forward import STEP, Answers
from ctm_stream.model.filter.grid import (
    drifted,
    fall_chance,
    fallen,
    from_above,
    from_below,
    jumped,
    likelihood,
    mean,
    mixed,
    normalised,
)
from ctm_stream.model.filter.state import CELLS, COARSE
from ctm_stream.model.filter.tables import Model
from ctm_stream.numerics.arrays import Bools, Floats, Records
from ctm_stream.numerics.jit import compiled, inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, load, paired, shifted, store, total

_SLOT = np.dtype(
    [
        ("later", "<f4", (CELLS,)),  # The likelihood of the later answers.
        ("gradient", "<f8", (4,)),  # By the log of each of the `Rates`.
        ("start_prior", "<f4", (COARSE,)),
        ("start_posterior", "<f4", (COARSE,)),
        ("scratch", "<f4", (COARSE,)),
    ]
)

CONTEXT = np.dtype([("mastery", "<f4"), ("chance", "<f4"), ("slope", "<f4"), ("weight", "<f4")])
"""What a learner's other answers say of one: the chance's slope is by mastery; a retry weighs 0."""


class Expectations(NamedTuple):
    right: Floats
    """(items, 32): expected right answers at each level."""
    total: Floats
    gradient: Floats
    """(skills, 4): of the log-likelihood, by the log of each rate."""
    information: Floats
    """(skills, 4, 4): the sum over learners of that gradient's outer product."""
    starts: Floats
    """(skills, 2, 32): where learners were expected to start, and where they did."""
    log_likelihood: float


@inlined
def _back_through(
    before: Grid, later: Grid, fit: Grid, rules: Record, gap: float, slot: Record, shared: Record
) -> tuple[Grid, Grid]:
    """`grid.moved`, and its transpose on `later * fit`. Adds this step's part of the gradient."""
    fall = fall_chance(rules, gap)
    learned = mixed(before, jumped(before, shared), rules.learn)
    kept = mixed(learned, fallen(learned, shared), fall)
    now = drifted(kept, rules.drift, shared)

    back = later * fit
    back = back * (1 / total(now * back))
    change = drifted(back, 1.0, shared) - back
    slot.gradient[3] += total(kept * change) * rules.drift
    back = back + change * rules.drift
    change = back * load(shared.prior_tail) + from_below(back * load(shared.prior), 1.0) - back
    by_fall = total(learned * change)
    slot.gradient[1] += by_fall * rules.lapse * math.exp(-rules.forget * gap)
    slot.gradient[2] += by_fall * (1 - fall) * rules.forget * gap
    back = back + change * fall
    reached = back + from_above(back, shared.jump_decay) * shared.jump_decay
    change = reached * load(shared.jump_scale) - back
    slot.gradient[0] += total(before * change) * rules.learn
    return now, back + change * rules.learn


@compiled(allocates=False)
def _backward(
    item_rows: Records,
    skill_rows: Records,
    shared_rows: Records,
    rows: Answers,
    retry: Bools,
    steps: Records,
    slots: Records,
    right: Floats,
    seen: Floats,
    contexts: Records,
) -> None:
    shared = shared_rows[0]
    for r in range(len(retry) - 1, -1, -1):
        if retry[r]:
            continue
        row, score, context = rows.item[r], rows.score[r], contexts[r]
        item = item_rows[row]
        fit, curve = likelihood(item, score), load(item.right)
        slope = (curve - shifted(curve, 1)) * (1.0 - load(shared.ends)) * CELLS
        share = 1 / (rows.link_start[r + 1] - rows.link_start[r])
        for link in range(rows.link_start[r], rows.link_start[r + 1]):
            step, slot = steps[link], slots[rows.link_slot[link]]
            now, later = load(step.before), load(slot.later)
            back = later * fit
            if step.moves and item.counts:
                rules = skill_rows[rows.link_row[link]]
                now, back = _back_through(now, later, fit, rules, step.gap, slot, shared)
            level = normalised(now * later)
            context.mastery += share * mean(level, shared)
            context.chance += share * total(level * curve)
            context.slope += share * total(level * slope)
            context.weight = 1
            if item.counts:
                level = normalised(level * fit)
                store(slot.later, at_least(normalised(back), 1e-12))
                if step.fresh:
                    store(slot.start_prior, paired(now))
                    store(slot.start_posterior, paired(level))
            store(slot.scratch, paired(level) * share)
            for k in range(COARSE):
                seen[row, k] += slot.scratch[k]
                right[row, k] += slot.scratch[k] * score


@compiled(allocates=False)
def _by_skill(
    slots: Records, skill: Records, gradient: Floats, information: Floats, starts: Floats
) -> None:
    for s in range(len(slots)):
        slot, row = slots[s], skill[s]
        for a in range(4):
            gradient[row, a] += slot.gradient[a]
            for b in range(4):
                information[row, a, b] += slot.gradient[a] * slot.gradient[b]
        for k in range(COARSE):
            starts[row, 0, k] += slot.start_prior[k]
            starts[row, 1, k] += slot.start_posterior[k]


def expect(model: Model, chunks: Iterable[Chunk], contexts: Records | None = None) -> Expectations:
    """Sum over the chunks. Fills `contexts`, one `CONTEXT` for each response, if it is given."""
    right, seen = np.zeros((2, len(model.bank.items), COARSE))
    skills = len(model.skills)
    by_skill = np.zeros((skills, 4)), np.zeros((skills, 4, 4)), np.zeros((skills, 2, COARSE))
    log_likelihood = 0.0
    for chunk in chunks:
        answers = chunk.answers
        steps = np.empty(len(answers.link_slot), STEP)
        out = go_forward(model, chunk, steps=steps)
        log_likelihood -= losses(answers.score, out.predicted)[~out.retry].sum()
        slots, found = np.zeros(len(chunk.slot_row), _SLOT), np.zeros(len(chunk.rows), CONTEXT)
        slots["later"] = 1
        tables = model.items, model.skills, model.shared
        _backward(*tables, answers, out.retry, steps, slots, right, seen, found)
        _by_skill(slots, chunk.slot_row, *by_skill)
        if contexts is not None:
            contexts[chunk.rows] = found
    return Expectations(right, seen, *by_skill, float(log_likelihood))
