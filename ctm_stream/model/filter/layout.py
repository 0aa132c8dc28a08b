"""From responses, which name things, to the slots and rows that the filter takes."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from ctm_stream.model.effort import is_rapid, unaided
from ctm_stream.model.filter.advance import advance
from ctm_stream.model.filter.forward import Answers, Filtered
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import GENERAL, Label, Responses, text_key
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.numerics.jit import compiled

Catalogue = Mapping[str, tuple[str, ...]]

NO_CATALOGUE: Catalogue = {}
_MOST_CACHED = 200_000


class Outside(NamedTuple):
    """Prerequisites that their learner has no answer on here. Their slots follow all others."""

    learner: Ints
    skill: Ints
    """An index into `skills`."""
    skills: list[str]


_NONE_OUTSIDE = Outside(np.empty(0, np.int64), np.empty(0, np.int64), [])


class Layout(NamedTuple):
    """Answers with one slot for each learner-skill pair and each learner-item pair."""

    answers: Answers
    skills: list[str]
    slot_learner: Ints
    slot_skill: Ints
    """Per skill slot: an index into `skills`."""
    link_skill: Ints
    memory_learner: Ints
    memory_key: Ints
    label_skills: list[tuple[str, ...]]
    outside: Outside


class Trace(NamedTuple):
    layout: Layout
    outcome: Filtered
    learners: Records
    skills: Records


def skills_of(label: Label, catalogue: Catalogue, model: Model) -> tuple[str, ...]:
    """The catalogue's skills, else the response's own, else the bank's, else `general`.

    A variant that the catalogue or the bank does not list has its family's entry.
    """
    item, shared, tenant = label.item, label.in_bank, label.tenant
    skills = catalogue.get(item) or catalogue.get(shared) or label.skills
    skills = skills or model.item_skills(shared, tenant) or model.item_skills(item, tenant)
    return tuple(dict.fromkeys(skills)) or (GENERAL,)


@compiled(brief=True)
def number_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Number distinct pairs as they appear. Returns each row's number and each pair's first row."""
    bits = 1
    while 1 << bits < 2 * len(first):
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    numbers, rows = np.empty(len(first), np.int64), np.empty(len(first), np.int64)
    count = 0
    for row in range(len(first)):
        mixed = (first[row] * 0x2545F4914F6CDD1D + second[row]) * 0x5851F42D4C957F2D
        place = (mixed >> (64 - bits)) & (len(table) - 1)
        seen = table[place]
        while seen >= 0 and (first[seen] != first[row] or second[seen] != second[row]):
            place = (place + 1) & (len(table) - 1)
            seen = table[place]
        if seen >= 0:
            numbers[row] = numbers[seen]
        else:
            table[place], numbers[row], rows[count] = row, count, row
            count += 1
    return numbers, rows[:count]


def _slot_needs(
    model: Model, skills: list[str], learner: Ints, skill: Ints
) -> tuple[Ints, Outside]:
    """For each slot, which is a `learner` and `skill`, the slots of its prerequisites."""
    needs = [model.needs.get(name, ()) for name in skills]
    index = {name: n for n, name in enumerate(dict.fromkeys(chain(skills, *needs)))}
    table = np.full((len(skills), max(map(len, needs), default=0)), -1)
    for row, own in zip(table, needs, strict=True):
        row[: len(own)] = [index[name] for name in own]
    slots, count = table[skill], len(skill)
    needed = slots >= 0
    learner = np.concatenate([learner, learner.repeat(needed.sum(1))])
    skill = np.concatenate([skill, slots[needed]])
    numbers, firsts = number_pairs(learner, skill)
    slots[needed] = numbers[count:]
    return slots, Outside(learner[firsts[count:]], skill[firsts[count:]], [*index])


def lay_out(model: Model, responses: Responses, catalogue: Catalogue = NO_CATALOGUE) -> Layout:
    """Slots are numbered in order of first use. The catalogue must not change in place."""
    cache = model.label_cache
    if len(cache) > _MOST_CACHED or (
        cache.get(None) is not catalogue and (catalogue or cache.get(None))
    ):
        cache = model.label_cache = {None: catalogue}

    def resolve(label: Label) -> tuple[tuple[str, ...], bytes, bytes]:
        skills = skills_of(label, catalogue, model)
        filed = model.filed(label._replace(skills=skills))
        numbers = model.item_row(*filed[:3]), text_key(label.item), len(skills)
        rows = np.array([*map(model.skill_row, filed.skills)], np.int64)
        cache[label] = entry = skills, np.array(numbers, np.uint64).tobytes(), rows.tobytes()
        return entry

    entries = [cache.get(label) or resolve(label) for label in responses.labels]
    label_skills = [entry[0] for entry in entries]
    numbers = np.frombuffer(b"".join([entry[1] for entry in entries]), np.int64).reshape(-1, 3)
    named = list(chain.from_iterable(label_skills))
    index = {skill: i for i, skill in enumerate(dict.fromkeys(named))}
    label_skill = np.fromiter(map(index.__getitem__, named), np.int64, len(named))
    skill_rows = np.frombuffer(b"".join([entry[2] for entry in entries]), np.int64)

    label, learner = responses.label, np.ascontiguousarray(responses.learner, np.int64)
    item, key = numbers[:, 0][label], numbers[:, 1][label]
    if len(named) == len(entries):
        link_start, link_learner, link_named = np.arange(len(label) + 1), learner, label
    else:
        widths = numbers[:, 2][label]
        link_start = np.concatenate([[0], widths.cumsum()])
        label_start = numbers[:, 2].cumsum() - numbers[:, 2]
        offsets = (label_start[label] - link_start[:-1]).repeat(widths)
        link_learner = learner.repeat(widths)
        link_named = offsets + np.arange(len(offsets))
    link_skill = label_skill[link_named]
    link_slot, slot_link = number_pairs(link_learner, link_skill)
    memory, memory_row = number_pairs(learner, key)
    slot_learner, slot_skill = link_learner[slot_link], link_skill[slot_link]
    link_needs: Ints = np.empty((len(link_slot), 0), np.int64)
    outside = _NONE_OUTSIDE
    if model.needs:
        slot_needs, outside = _slot_needs(model, list(index), slot_learner, slot_skill)
        link_needs = slot_needs[link_slot]
    answers = Answers(
        learner,
        memory,
        item,
        key.view(np.uint64),
        np.ascontiguousarray(
            unaided(responses.score.astype(np.float32), responses.hints), np.float32
        ),
        is_rapid(responses.seconds, model.items["rapid"][item]),
        np.ascontiguousarray(responses.time, np.float64),
        np.ascontiguousarray(responses.sitting, np.uint32),
        np.ascontiguousarray(responses.attempt, np.uint8),
        link_start,
        link_slot,
        skill_rows[link_named],
        link_needs,
    )
    return Layout(
        answers,
        list(index),
        slot_learner,
        slot_skill,
        link_skill,
        learner[memory_row],
        answers.item_key[memory_row],
        label_skills,
        outside,
    )


def run(model: Model, responses: Responses, catalogue: Catalogue = NO_CATALOGUE) -> Trace:
    """Score whole histories, from learners never seen before."""
    layout = lay_out(model, responses, catalogue)
    learners = np.zeros(len(responses.learners), LEARNER)
    skills = np.zeros(len(layout.slot_skill), SKILL)
    memories = np.zeros(len(layout.memory_key), MEMORY)
    return Trace(
        layout, advance(model, learners, skills, memories, layout.answers), learners, skills
    )
