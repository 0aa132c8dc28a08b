"""The one spelling of a skill's id, and labels, banks, rules and curricula in that spelling.

Unicode can write "É" as one character, or as "E" and an accent. Both name the same skill, whose id
has the composed form, NFC. Every other kind of id is kept as it was sent.
"""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.responses import Label
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import filed_as_own, owned

T = TypeVar("T")
_Spelling = Callable[[str], str]
_LONGEST = 1024
"""Characters in an id. NFC makes a few letters longer, and must not take an id past the limit."""


def skill_id(text: str) -> str:
    """The id of the skill that this text names."""
    composed = unicodedata.normalize("NFC", text)
    return composed if len(composed) <= _LONGEST else text


def skill_ids(texts: Iterable[str], spell: _Spelling = skill_id) -> tuple[str, ...]:
    """The distinct skills that these texts name, in order."""
    return tuple(dict.fromkeys(map(spell, texts)))


def by_skill_id(table: Mapping[str, T], spell: _Spelling = skill_id) -> dict[str, T]:
    """Where a skill has an entry under several spellings, the one under its id wins."""
    return {spell(text): table.get(spell(text), value) for text, value in table.items()}


def are_composed(texts: Iterable[str]) -> bool:
    """A quick check that spares most banks and catalogues a copy."""
    return all(unicodedata.is_normalized("NFC", text) for text in texts)


def composed_label(label: Label) -> Label:
    if all(map(str.isascii, label.skills)):
        return label
    return label._replace(skills=skill_ids(label.skills))


def composed_rules(rules: Rules) -> Rules:
    return rules if are_composed(rules.skills) else replace(rules, skills=by_skill_id(rules.skills))


def composed_curriculum(curriculum: Curriculum) -> Curriculum:
    if are_composed(curriculum.skills):
        return curriculum
    return Curriculum(
        replace(
            skill,
            id=skill_id(skill.id),
            parent=skill.parent and skill_id(skill.parent),
            prerequisites=skill_ids(skill.prerequisites),
        )
        for skill in curriculum.skills.values()
    )


def _filed_id(filed: str) -> str:
    """A bank files a tenant's own skill under the tenant's name too, which must stay as it is."""
    skill, tenant = owned(filed)
    return filed_as_own(skill_id(skill), tenant)


def composed_bank(bank: Bank, earlier: Bank = EMPTY_BANK) -> Bank:
    """`earlier` is composed, so the items that the two have in common need no checking."""
    if bank is earlier:
        return bank
    places = bank.changed_places(earlier)
    unchecked = bank.items if places is None else map(bank.items.__getitem__, places)
    rates, needs = bank.dynamics.skills, bank.prerequisites.needs
    lists = {*map(attrgetter("skills"), unchecked), *needs.values()}
    if all(_filed_id(text) == text for text in {*chain(*lists, bank.populations, rates, needs)}):
        return bank
    needs = {skill: skill_ids(others, _filed_id) for skill, others in needs.items()}
    return replace(
        bank,
        items=tuple(replace(item, skills=skill_ids(item.skills, _filed_id)) for item in bank.items),
        populations=by_skill_id(bank.populations, _filed_id),
        dynamics=replace(bank.dynamics, skills=by_skill_id(rates, _filed_id)),
        prerequisites=replace(bank.prerequisites, needs=by_skill_id(needs, _filed_id)),
    )
