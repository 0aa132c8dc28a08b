"""Due times, and the verdict that must agree with them."""

import math

import msgspec
import numpy as np
import pytest

from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.summary import project, summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.review import due_times
from ctm_stream.model.rules import Rules, SkillRules
from tests.model.test_filter import BANK, history

ROWS = np.zeros(1, int)
LESSON = history([(n, 1) for n in range(20)], time=range(20))


def due(model, responses=LESSON):
    return due_times(model, run(model, responses).skills, ROWS)[0]


def test_a_skill_is_mastered_until_it_is_due():
    model = Model(BANK)
    found, at = run(model, LESSON), due(model)
    assert (1 + (at - 19) / DAY) ** -BANK.dynamics.rates.forget == pytest.approx(0.9)
    for moment, mastered in (at - 1, True), (at, False), (1000 * DAY, False):
        later = project(model, found.learners, found.skills, ROWS, moment)
        assert summarise(model, later, ROWS).mastered[0] == mastered


def test_a_higher_retention_brings_the_review_forward():
    own = Rules(skills={"skill": SkillRules(retention=0.95)})
    assert due(Model(BANK, own)) == due(Model(BANK, Rules(retention=0.95))) < due(Model(BANK))


def test_nothing_is_due_unless_it_is_mastered_timed_and_can_be_forgotten():
    assert due(Model(BANK), history([(n, 0) for n in range(20)], time=range(20))) == math.inf
    assert due(Model(BANK), history([(n, 1) for n in range(20)])) == math.inf
    assert due(Model(msgspec.structs.replace(BANK, static=True))) == math.inf
