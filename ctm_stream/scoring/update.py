"""Runs the filter over answers that are in order, between the store's records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctm_stream.messages.tenants import MARK, tenants_of
from ctm_stream.model.filter.advance import advance
from ctm_stream.model.filter.forward import Filtered
from ctm_stream.model.filter.layout import Layout, lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.filter.tenant_tables import under_own_rules
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.numerics.arrays import Records
from ctm_stream.state import hash_pages, keys, skill_states
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import add_skills
from ctm_stream.state.transaction import Transaction


class Update(NamedTuple):
    responses: Responses
    layout: Layout
    outcome: Filtered


def load_skills(transaction: Transaction, pairs: Sequence[tuple[bytes, str]]) -> Records:
    """The state of each learner and skill."""
    wanted = [keys.skill(text_key(skill), learner) for learner, skill in pairs]
    return skill_states.load(transaction, wanted)


def update(transaction: Transaction, model: Model, heads: Heads, responses: Responses) -> Update:
    """`responses.learner` indexes `heads`, which are changed in place and not saved."""
    layout = lay_out(model, responses)
    names, count = heads.names, len(heads.names)
    prefixes = [keys.skill(text_key(skill)) for skill in layout.skills]
    skill_keys = keys.joined(prefixes, layout.slot_skill, names, layout.slot_learner)
    stored = transaction.get_many(skill_keys)

    owner = layout.memory_learner
    items = hash_pages.Slots(transaction, hash_pages.ITEMS, heads, owner, layout.memory_key)

    learners = heads.rows["model"].copy()
    skills, memories = skill_states.unpack(stored), items.payload.view(MEMORY).ravel()
    if len(layout.outside.skill):
        skills = np.concatenate([skills, _prerequisites(transaction, names, layout, skills)])
    answers = layout.answers
    if (model.tenant_rules or model.rules.skills) and MARK in b"".join(names):
        model, answers = under_own_rules(model, layout, tenants_of(names))
    outcome = advance(model, learners.view(LEARNER), skills, memories, answers)

    heads.rows["model"] = learners
    heads.rows["items"] += np.bincount(owner[~items.stored], minlength=count).astype(np.uint32)
    items.save(heads.rows["items"], payload=memories)
    skill_states.save(transaction, skill_keys, skills[: len(stored)])
    if new := [slot for slot, value in enumerate(stored) if value is None]:
        owners, met = layout.slot_learner[new], layout.slot_skill[new]
        add_skills(transaction, heads, owners, layout.skills, met)
    return Update(responses, layout, outcome)


def _prerequisites(
    transaction: Transaction, names: Sequence[bytes], layout: Layout, skills: Records
) -> Records:
    """A record for each of `layout.outside`. Only those that a new skill needs are read."""
    answers, outside = layout.answers, layout.outside
    slots = np.unique(answers.link_needs[skills["answers"][answers.link_slot] == 0])
    wanted = slots[slots >= len(skills)] - len(skills)
    pairs = zip(outside.learner[wanted].tolist(), outside.skill[wanted].tolist(), strict=True)
    records = np.zeros(len(outside.skill), SKILL)
    records[wanted] = load_skills(transaction, [(names[n], outside.skills[s]) for n, s in pairs])
    return records
