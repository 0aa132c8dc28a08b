"""The forward step: one loop for the stream, for files and for calibration.

`advance.py` calls it.
"""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.model.detect.events import (
    GUESSES_IN_A_RUN,
    detect,
    report_guessing,
)
from ctm_stream.model.filter.grid import (
    DAY,
    chances,
    deviation,
    fading,
    in_one_sitting,
    likelihood,
    log_gap,
    mean,
    mixed,
    moved,
    normalised,
    part_of,
    review,
    scored,
    shared_likelihood,
)
from ctm_stream.model.filter.known_before import weigh_first_answer
from ctm_stream.model.filter.prerequisites import first_grid
from ctm_stream.model.filter.state import CELLS
from ctm_stream.model.predict.features import (
    describe_link,
    describe_row,
    remember_link,
    remember_row,
    remember_try,
)
from ctm_stream.model.predict.readout import read_out
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records
from ctm_stream.numerics.jit import compiled, inlined
from ctm_stream.numerics.prefetch import prefetch
from ctm_stream.numerics.simd import Grid, Record, at_least, load, store, total

RETRY_SECONDS = 600.0

STEP = np.dtype(
    [
        ("before", "<f4", (CELLS,)),
        ("gap", "<f4"),
        ("faded", "<f4"),
        ("others", "<f4"),  # The chance of passing the item's other parts; 0 if it has none.
        ("answers", "<u4"),  # On the skill, before this one.
        ("moves", "?"),
    ],
    align=True,
)
"""What calibration keeps of each link, to go backwards through it."""

_HOUR = math.log1p(1 / 24)
_TAUGHT_MEANWHILE = 0.5
"""A gap with more than this `study` · log(1 + days) may show a rise even on a wrong answer."""
_ROUNDING = 3e-7


class Answers(NamedTuple):
    """Rows in the order in which they apply. Row r's skills are links link_start[r:r + 2]."""

    learner: Ints
    """int64: a slot in the learners."""
    memory: Ints
    """int64: a slot in the memories."""
    item: Ints
    """int64: `Model.item_row`."""
    item_key: Ints
    """uint64: `text_key` of the item."""
    score: Floats
    """float32: the part that was unaided."""
    rapid: Bools
    """Whether it was a rapid guess."""
    time: Floats
    """float64; NaN where untimed."""
    sitting: Ints
    """uint32."""
    attempt: Ints
    """uint8."""
    link_start: Ints
    """int64, one longer than the rows."""
    link_slot: Ints
    """int64: a slot in the skills."""
    link_row: Ints
    """int64: `Model.skill_row`."""
    link_needs: Ints
    """int64, (links, any width): the slots of the skill's prerequisites, padded with -1."""


class Filtered(NamedTuple):
    predicted: Floats
    retry: Bools
    before: Floats
    """This and the next three are per link."""
    mastery: Floats
    sd: Floats
    answers: Ints
    events: Records


@inlined
def _is_retry(learner: Record, memory: Record, key: int, attempt: int, time: float) -> bool:
    if memory.tries > 0 and time - memory.time > RETRY_SECONDS:
        return False
    if attempt > 0:
        return attempt > 1
    return bool(memory.tries > 0 and learner.item_key == key and learner.score < 1)


@inlined
def conditioned(
    before: Grid, now: Grid, fit: Grid, score: float, gap: float, shared: Record
) -> Grid:
    """The posterior after an answer, where `now` is `before` moved on to it.

    Learning may outweigh a wrong answer to a hard item, and a lapse a right answer to an easy one.
    Then only as much of the move is kept as leaves mastery where it was.
    """
    after = normalised(now * fit)
    change = mean(after, shared) - mean(before, shared)
    backwards = change > 0 if score <= 0 else score >= 1 and change < 0 and gap < _HOUR
    if backwards and not shared.exact:
        unmoved = normalised(before * fit)
        moving = mean(after, shared) - mean(unmoved, shared)
        excess = (change + math.copysign(_ROUNDING, change)) / moving
        return mixed(after, unmoved, excess if 0 < excess < 1 else 1.0)
    return after


@inlined
def _asked_at(learner: Record, time: float, shared: Record) -> float:
    """An answer's time, without the part that would reveal how long it took."""
    if shared.time_step > 0 and learner.answers > 0 and time > learner.time:
        steps = np.floor((time - learner.time) / shared.time_step)
        return float(learner.time + steps * shared.time_step)
    return time


@inlined
def _overall(learner: Record, sitting: int, time: float, shared: Record) -> Grid:
    if learner.answers == 0:
        return load(shared.prior)
    if shared.static or in_one_sitting(learner, sitting):
        return load(learner.overall)
    gap = log_gap(learner.time, time)
    move = chances(shared, learner.answers, gap, gap)
    return moved(load(learner.overall), move, shared, shared)


@inlined
def _gap(skill: Record, sitting: int, time: float, shared: Record) -> float:
    """log(1 + days) since the last answer on a skill."""
    if skill.answers == 0:
        return 0.0
    another_sitting = min(sitting, skill.sitting) > 0 and sitting != skill.sitting
    if another_sitting and math.isnan(time - skill.time):
        return log_gap(0.0, shared.days_between_sittings * DAY)
    return log_gap(skill.time, time)


@inlined
def _arrive(
    skill: Record, rules: Record, sitting: int, gap: float, shared: Record
) -> tuple[Grid, Grid, bool]:
    """A skill's last posterior, the same moved on to this answer, and whether it could move."""
    before = load(skill.posterior)
    if skill.answers == 0 or shared.static or in_one_sitting(skill, sitting):
        return before, before, False
    move = chances(rules, skill.answers, gap, fading(skill, gap, shared))
    return before, moved(before, move, rules, shared), True


@compiled(allocates=False)
def forward(
    item_rows: Records,
    skill_rows: Records,
    shared_rows: Records,
    learners: Records,
    skills: Records,
    memories: Records,
    rows: Answers,
    out: Filtered,
    features: Records,
    steps: Records,
    first: int,
) -> tuple[int, int]:
    """Apply rows from `first` on while `out.events` has room. Returns the next row and the events.

    `features` is one record of scratch, or one a row. `steps` is empty, or one a link.
    """
    shared = shared_rows[0]
    count, describes = 0, not shared.exact or len(features) > 1
    for r in range(first, len(rows.learner)):
        start, stop = rows.link_start[r], rows.link_start[r + 1]
        if count + 2 * (stop - start) > len(out.events):
            return r, count
        if r + 1 < len(rows.learner):
            prefetch(item_rows[rows.item[r + 1]])
            prefetch(skills[rows.link_slot[stop]])
        learner, memory = learners[rows.learner[r]], memories[rows.memory[r]]
        item, score, time = item_rows[rows.item[r]], rows.score[r], rows.time[r]
        sitting, share = rows.sitting[r], 1 / (stop - start)
        retry = _is_retry(learner, memory, rows.item_key[r], rows.attempt[r], time)
        counts = item.counts and not retry and not rows.rapid[r]
        learner.guesses = learner.guesses + 1 if rows.rapid[r] else 0
        asked = _asked_at(learner, time, shared)
        whole, overall = likelihood(item, score), _overall(learner, sitting, asked, shared)
        x = features[min(r, len(features) - 1)]
        seems_retry = _is_retry(learner, memory, rows.item_key[r], rows.attempt[r], asked)
        if describes:
            describe_row(x, learner, memory, item, overall, asked, seems_retry, shared)

        # New skills start first, since the item may also be on one of their prerequisites.
        for link in range(start, stop):
            skill, rules = skills[rows.link_slot[link]], skill_rows[rows.link_row[link]]
            if skill.answers == 0:
                grid = first_grid(learner, rules, skills, rows.link_needs[link], shared)
                store(skill.posterior, grid)
                skill.time = math.nan

        practice = 0.0
        # Blame needs the chance of passing every part before any skill takes the answer in.
        in_parts = shared.shares_blame and stop - start > 1 and item.plain
        part, chance = whole, 0.0
        if in_parts:
            part, chance = part_of(item, share), 1.0
            for link in range(start, stop):
                skill, rules = skills[rows.link_slot[link]], skill_rows[rows.link_row[link]]
                gap = _gap(skill, sitting, asked, shared)
                chance *= total(_arrive(skill, rules, sitting, gap, shared)[1] * part)

        for link in range(start, stop):
            skill, rules = skills[rows.link_slot[link]], skill_rows[rows.link_row[link]]
            practice += skill.answers * share
            gap = _gap(skill, sitting, asked, shared)
            faded = fading(skill, gap, shared)
            before, now, moves = _arrive(skill, rules, sitting, gap, shared)
            own_chance, fit, others = total(now * load(item.right)), whole, 0.0
            if in_parts:
                others = max(chance / total(now * part), 1e-9)
                fit = shared_likelihood(part, others, score)
            else:
                chance += own_chance * share
            if describes:
                describe_link(x, learner, skill, now, own_chance, asked, share, shared)
            if len(steps):
                step = steps[link]
                store(step.before, before)
                step.gap, step.others, step.answers, step.moves = gap, others, skill.answers, moves
                step.faded = faded
            if not counts:
                after = before
            elif rules.study * gap > _TAUGHT_MEANWHILE:
                after = normalised(now * fit)
            else:
                after = conditioned(before, now, fit, score, gap, shared)
            store(skill.posterior, after)
            out.before[link], out.mastery[link] = mean(before, shared), mean(after, shared)
            out.sd[link] = deviation(after, out.mastery[link], shared)
            if counts:
                remember_link(skill, learner, item, score, own_chance)
                if not shared.exact:
                    weigh_first_answer(skill, rules, item, score, share)
                if not math.isnan(time):
                    review(skill, score, faded if moves and time > skill.time else 0.0, shared)
                skill.answers += 1
                skill.sitting = sitting
                skill.time = skill.time if math.isnan(time) else time
            earlier = count
            if counts and not shared.exact:
                move = chances(rules, max(skill.answers - 1, 1), gap, faded)
                count = detect(
                    learner,
                    skill,
                    rules,
                    item,
                    shared,
                    before,
                    fit,
                    score,
                    move,
                    moves,
                    out.events,
                    count,
                )
            elif learner.guesses == GUESSES_IN_A_RUN and link == start:
                report_guessing(skill, rules, out.events[count])
                count += 1
            for e in range(earlier, count):
                event = out.events[e]
                event.row, event.link = r, link
                event.mastery, event.sd = out.mastery[link], out.sd[link]
            out.answers[link] = skill.answers
        plain = shared.static or shared.exact
        out.predicted[r] = chance if plain else read_out(x, shared.readout, item)
        out.retry[r] = retry
        if counts:
            remember_row(x, learner, item, score, chance, time)
            by_rank = load(item.by_rank)
            fit = scored(by_rank, at_least(1.0 - by_rank, 1e-9), score)
            repeated = shared.overlap * practice
            store(
                learner.overall,
                mixed(normalised(overall * fit), overall, repeated / (1 + repeated)),
            )
            learner.answers += 1
            learner.time, learner.sitting = time, sitting
        remember_try(learner, memory, rows.item_key[r], score, time, retry)
    return len(rows.learner), count
