"""The forward step: one loop for the stream, for files and for calibration."""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.model.arrays import Bools, Floats, Ints, Records
from ctm_stream.model.events import EVENT, EVENT_KINDS, detect
from ctm_stream.model.grid import deviation, likelihood, log_gap, mean, moved, normalised, started
from ctm_stream.model.lanes import Record, inlined, kernel, load, store, total
from ctm_stream.model.tables import Model

__all__ = ["EVENT_KINDS", "Answers", "Outcome", "advance"]

RETRY_SECONDS = 600.0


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
    """float32."""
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


class Outcome(NamedTuple):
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


@kernel
def _advance(
    item_rows: Records,
    skill_rows: Records,
    shared_rows: Records,
    learners: Records,
    skills: Records,
    memories: Records,
    rows: Answers,
    out: Outcome,
    first: int,
) -> tuple[int, int]:
    """Apply rows from `first` while there is room for events. Returns the next row and the count."""
    shared = shared_rows[0]
    count = 0
    for r in range(first, len(rows.learner)):
        start, stop = rows.link_start[r], rows.link_start[r + 1]
        if count + 2 * (stop - start) > len(out.events):
            return r, count
        learner, memory = learners[rows.learner[r]], memories[rows.memory[r]]
        item, score, time = item_rows[rows.item[r]], rows.score[r], rows.time[r]
        sitting = rows.sitting[r]
        retry = _is_retry(learner, memory, rows.item_key[r], rows.attempt[r], time)
        counts = item.counts and not retry
        fit = likelihood(item, score)
        predicted = 0.0
        for link in range(start, stop):
            skill, rules = skills[rows.link_slot[link]], skill_rows[rows.link_row[link]]
            if skill.answers == 0:
                before = now = started(learner, shared)
                skill.time = math.nan
            else:
                before = now = load(skill.posterior)
                if not (shared.static or (sitting != 0 and sitting == skill.sitting)):
                    now = moved(before, rules, log_gap(skill.time, time), shared)
            predicted += total(now * load(item.right))
            after = normalised(now * fit) if counts else before
            store(skill.posterior, after)
            out.before[link] = mean(before, shared)
            out.mastery[link] = mean(after, shared)
            out.sd[link] = deviation(after, out.mastery[link], shared)
            if counts:
                skill.answers += 1
                skill.sitting = sitting
                if not math.isnan(time):
                    skill.time = time
                earlier = count
                count = detect(skill, rules, item, shared, before, fit, score, out.events, count)
                for e in range(earlier, count):
                    event = out.events[e]
                    event.row, event.link = r, link
                    event.mastery, event.sd = out.mastery[link], out.sd[link]
            out.answers[link] = skill.answers
        if counts:
            if learner.answers == 0:
                overall = load(shared.prior)
            else:
                overall = moved(load(learner.overall), shared, log_gap(learner.time, time), shared)
            store(learner.overall, normalised(overall * fit))
            learner.answers += 1
            learner.time = time
        learner.item_key, learner.score = rows.item_key[r], score
        memory.time, memory.tries = time, min(memory.tries + 1, 0xFFFF)
        out.predicted[r], out.retry[r] = predicted / (stop - start), retry
    return len(rows.learner), count


def advance(
    model: Model, learners: Records, skills: Records, memories: Records, answers: Answers
) -> Outcome:
    """Apply the answers in order, updating the three arrays of state in place."""
    rows, links = len(answers.learner), len(answers.link_slot)
    empty = np.empty
    out = Outcome(
        empty(rows),
        empty(rows, np.bool_),
        empty(links),
        empty(links),
        empty(links),
        empty(links, np.int64),
        empty(min(2 * links, 1 << 16), EVENT),
    )
    tables = model.items, model.skills, model.shared
    row, count = _advance(*tables, learners, skills, memories, answers, out, 0)
    events = out.events[:count]
    if row < rows:
        found = [events.copy()]
        while row < rows:
            row, count = _advance(*tables, learners, skills, memories, answers, out, row)
            found.append(out.events[:count].copy())
        events = np.concatenate(found)
    return Outcome(*out[:-1], events)
