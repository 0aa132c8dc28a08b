"""Drives the compiled forward step over any number of answers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import typeof

from ctm_stream.model.detect.events import EVENT
from ctm_stream.model.filter.forward import STEP, Answers, Filtered, forward
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import ITEM_ROW, SHARED, SKILL_ROW, Model
from ctm_stream.model.predict.features import FEATURES
from ctm_stream.numerics.arrays import Records

NO_STEPS = np.empty(0, STEP)
_NO_INTS = np.empty(0, np.int64)
NO_ANSWERS = Answers(
    learner=_NO_INTS,
    memory=_NO_INTS,
    item=_NO_INTS,
    item_key=np.empty(0, np.uint64),
    score=np.empty(0, np.float32),
    rapid=np.empty(0, np.bool_),
    time=np.empty(0),
    sitting=np.empty(0, np.uint32),
    attempt=np.empty(0, np.uint8),
    link_start=np.zeros(1, np.int64),
    link_slot=_NO_INTS,
    link_row=_NO_INTS,
    link_needs=np.empty((0, 0), np.int64),
)
_EVENTS_AT_ONCE = 1 << 14


def _empty_output(answers: Answers) -> Filtered:
    rows, links = len(answers.learner), len(answers.link_slot)
    return Filtered(
        np.empty(rows),
        np.empty(rows, np.bool_),
        np.empty(links),
        np.empty(links),
        np.empty(links),
        np.empty(links, np.int64),
        np.empty(min(2 * links, _EVENTS_AT_ONCE), EVENT),
    )


def advance(
    model: Model,
    learners: Records,
    skills: Records,
    memories: Records,
    answers: Answers,
    features: Records | None = None,
    steps: Records = NO_STEPS,
) -> Filtered:
    """Applies the answers in order, updating the three arrays of state in place.

    If they are given, `features` is filled with a record for each row, and `steps` for each link.
    """
    out, features = _empty_output(answers), np.empty(1, FEATURES) if features is None else features
    tables, row, found = (model.items, model.skills, model.shared), 0, [out.events[:0]]
    while row < len(answers.learner):  # The step returns early when `out.events` is full.
        row, count = forward(
            *tables, learners, skills, memories, answers, out, features, steps, row
        )
        if count:
            found.append(out.events[:count].copy())
    return out._replace(events=found[-1] if len(found) <= 2 else np.concatenate(found))


def blank_state(answers: Answers) -> tuple[Records, Records, Records]:
    """The learners, skills and memories that these answers need, before any answer."""
    return (
        np.zeros(answers.learner.max(initial=-1) + 1, LEARNER),
        np.zeros(answers.link_slot.max(initial=-1) + 1, SKILL),
        np.zeros(answers.memory.max(initial=-1) + 1, MEMORY),
    )


def prepared(model: Model, answers: Answers) -> Callable[[Records, Records, Records], Filtered]:
    """`advance` for one row that the caller refills in place, with no set-up on each call.

    An outcome is valid until the next call. The state must be in plain, contiguous arrays.
    """
    out, features = _empty_output(answers), np.empty(1, FEATURES)
    items, skill_rows, shared = model.items, model.skills, model.shared
    entry_point = compile_forward(answers)
    outcomes = [Filtered(*out[:-1], out.events[:count]) for count in range(len(out.events) + 1)]

    def apply(learners: Records, skills: Records, memories: Records) -> Filtered:
        _, count = entry_point(
            items,
            skill_rows,
            shared,
            learners,
            skills,
            memories,
            answers,
            out,
            features,
            NO_STEPS,
            0,
        )
        outcome: Filtered = outcomes[count]
        return outcome

    return apply


def compile_forward(answers: Answers = NO_ANSWERS) -> Any:
    """The step's machine code, for answers of these types. It does not check its arguments."""
    return _entry_point(typeof(answers))


@cache
def _entry_point(answers_type: Any) -> Any:
    """The other arguments' types never change, and take numba a millisecond to work out."""
    records = (np.empty(1, kind) for kind in (ITEM_ROW, SKILL_ROW, SHARED, LEARNER, SKILL, MEMORY))
    rest = _empty_output(NO_ANSWERS), np.empty(1, FEATURES), NO_STEPS, 0
    dispatcher: Any = forward
    return dispatcher.compile((*map(typeof, records), answers_type, *map(typeof, rest)))
