"""Runs the filter over answers that are in order, between the store's records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.model.arrays import Records
from ctm_stream.model.filter import Outcome, advance
from ctm_stream.model.links import Layout, lay_out
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.model.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.tables import Model
from ctm_stream.pipeline.state import keys, pages
from ctm_stream.pipeline.state.draft import Draft, to_array, to_values
from ctm_stream.pipeline.state.heads import Heads


class Update(NamedTuple):
    responses: Responses
    layout: Layout
    outcome: Outcome


def skill_names(draft: Draft, learners: Sequence[bytes]) -> list[list[str]]:
    """Each learner's skills, in the order in which they met them."""
    return draft.load([*map(keys.skill_names, learners)], list[str], list)


def load_skills(draft: Draft, pairs: Sequence[tuple[bytes, str]]) -> Records:
    """The state of each learner and skill."""
    values = draft.get_many([keys.skill(text_key(skill), learner) for learner, skill in pairs])
    return to_array(values, SKILL)


def update(draft: Draft, model: Model, heads: Heads, responses: Responses) -> Update:
    """`responses.learner` indexes `heads`, which are changed in place and not saved."""
    layout = lay_out(model, responses)
    names, count = heads.names, len(heads.names)
    prefixes = [keys.skill(text_key(skill)) for skill in layout.skills]
    skill_keys = keys.joined(prefixes, layout.slot_skill, names, layout.slot_learner)
    stored = draft.get_many(skill_keys)

    owner = layout.memory_learner
    pages.make_room(
        draft, pages.ITEMS, heads, heads.rows["items"] + np.bincount(owner, minlength=count)
    )
    items = pages.Slots(draft, pages.ITEMS, heads, owner, layout.memory_key)

    learners = heads.rows["model"].copy()
    skills, memories = to_array(stored, SKILL), items.payload.view(MEMORY).ravel()
    outcome = advance(model, learners.view(LEARNER), skills, memories, layout.answers)

    heads.rows["model"] = learners
    heads.rows["items"] += np.bincount(owner[~items.found], minlength=count).astype(np.uint32)
    items.save(memories)
    draft.put_many(skill_keys, to_values(skills))
    if new := [slot for slot, value in enumerate(stored) if value is None]:
        pairs = zip(layout.slot_learner[new].tolist(), layout.slot_skill[new].tolist(), strict=True)
        _list_skills(draft, [(names[slot], layout.skills[skill]) for slot, skill in pairs])
    return Update(responses, layout, outcome)


def _list_skills(draft: Draft, new: list[tuple[bytes, str]]) -> None:
    learners = [*{learner: None for learner, _ in new}]
    lists = dict(zip(learners, skill_names(draft, learners), strict=True))
    for learner, skill in new:
        lists[learner].append(skill)
    draft.save(map(keys.skill_names, lists), lists.values())
