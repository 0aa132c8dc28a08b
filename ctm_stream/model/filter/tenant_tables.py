"""The tables of the one model, as a tenant reads them and under a tenant's own rules."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from ctm_stream.model.bank import Bank
from ctm_stream.model.detect import thresholds
from ctm_stream.model.filter.forward import Answers
from ctm_stream.model.filter.layout import Layout, number_pairs
from ctm_stream.model.filter.tables import ANY_SKILL, Model
from ctm_stream.model.responses import Label
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import Sharing


class TenantModel(Model):
    """Takes a tenant's plain ids, and gives the numbers that the whole model gives that tenant.

    `bank` is what the tenant sees of the whole bank. The table of items is the whole model's.
    """

    def __init__(self, whole: Model, tenant: str, bank: Bank, rules: Rules) -> None:
        vars(self).update(vars(whole))
        self._whole, self._tenant = whole, tenant
        self.bank, self.rules, self.label_cache = bank, rules, {}
        self.sharing, self.tenant_rules = Sharing(), {}
        in_bank = (skill for item in bank.items for skill in item.skills)
        listed = whole.sharing.skills, bank.dynamics.skills, bank.populations, rules.skills
        names = sorted({*in_bank}.union(*listed, whole.skills_of_tenant(tenant)))
        self._skills = {name: row for row, name in enumerate(names)}
        self.skills = whole.skills[[whole.skill_row(name, tenant) for name in (*names, ANY_SKILL)]]
        thresholds.set_rules(self.skills, names, rules)

    def filed(self, label: Label) -> Label:
        return label

    def item_row(self, item: str, skills: tuple[str, ...], family: str | None = None) -> int:
        filed = self._whole.filed(Label(item, skills, family, self._tenant))
        return self._whole.item_row(*filed[:3])

    def item_skills(self, item: str, tenant: str = "") -> tuple[str, ...]:
        return self._whole.item_skills(item, self._tenant)


def with_tenants(model: Model, sharing: Sharing, rules: Mapping[str, Rules]) -> Model:
    """The same tables, for tenants that share this much and have these rules of their own."""
    own = copy(model)
    own.sharing, own.tenant_rules, own.label_cache = sharing, rules, {}
    return own


def under_own_rules(model: Model, layout: Layout, tenants: Sequence[str]) -> tuple[Model, Answers]:
    """The model and the answers for one pass over learners of these tenants, by slot.

    The pass gets a table of skills of its own, with a row for each skill under each tenant's rules.
    """
    numbers: dict[int, int] = {}
    each_learners = [model.tenant_rules.get(tenant, model.rules) for tenant in tenants]
    number = np.array([numbers.setdefault(id(rules), len(numbers)) for rules in each_learners])
    answers, link_learner = layout.answers, layout.slot_learner[layout.answers.link_slot]
    kinds = number[link_learner] * len(layout.skills) + layout.link_skill
    link_row, firsts = number_pairs(kinds, answers.link_row)
    pairs = zip(link_learner[firsts].tolist(), layout.link_skill[firsts].tolist(), strict=True)
    own = copy(model)
    own.skills = model.skills[answers.link_row[firsts]]
    thresholds.set_each(own.skills, [(each_learners[at], layout.skills[s]) for at, s in pairs])
    return own, answers._replace(link_row=link_row)
