"""Due times, and the verdict that must agree with them."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.dynamics import Spacing
from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.summary import project, summarise
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.review import due_times, intervals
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
    assert due(Model(replace(BANK, static=True))) == math.inf


SPACED = replace(BANK, dynamics=replace(BANK.dynamics, spacing=EMPTY_BANK.dynamics.spacing))


def with_spacing(**weights):
    return replace(BANK, dynamics=replace(BANK.dynamics, spacing=Spacing(**weights)))


def interval(bank, *reviews):
    """The days that a skill lasts after a lesson and these reviews, each a day and a score."""
    days, scores = np.transpose([*((0, 1) for _ in range(10)), *reviews])
    model = Model(bank)
    found = run(model, history([*enumerate(scores)], time=days * DAY))
    return intervals(model, found.skills, ROWS)[0]


def test_spaced_successes_lengthen_the_interval_and_a_failure_shortens_it():
    spaced, massed = [(10, 1), (40, 1), (150, 1)], [(0.01, 1), (0.02, 1), (0.03, 1)]
    lengths = [interval(SPACED, *spaced[:count]) for count in range(4)]
    assert (np.diff(np.log(lengths)) > 0.4).all()
    assert interval(SPACED, *massed) < 1.02 * lengths[0]
    assert lengths[0] < interval(SPACED, *spaced, (151, 0)) < lengths[-1]
    assert interval(BANK, *spaced) == lengths[0]


def test_a_skill_that_was_often_failed_gains_less_from_the_same_reviews():
    def lasts(hindrance, failures):
        return interval(with_spacing(growth=1, hindrance=hindrance), *[(0, 0)] * failures, (10, 1))

    assert lasts(0, 3) == lasts(0, 0) == lasts(2, 0) > lasts(2, 1) > lasts(2, 3)
    gain = math.log(11) * math.exp(-2 * 0.5)
    assert lasts(2, 1) == pytest.approx(interval(BANK) * (1 + gain), rel=1e-4)


def test_only_the_success_that_begins_a_run_gains_from_relearning():
    bank, plain = with_spacing(relearning=1), interval(BANK)
    assert interval(bank) == interval(bank, (1, 1)) == pytest.approx(2 * plain)
    assert interval(bank, (1, 0), (1, 1), (1, 1)) == pytest.approx(4 * plain)


def test_the_gain_from_a_gap_is_raised_to_its_bend():
    gained = interval(with_spacing(growth=1, bend=0.5), (10, 1)) / interval(BANK) - 1
    assert gained == pytest.approx(math.log(11) ** 0.5, rel=1e-4)


def test_short_term_memory_fades_within_the_hour_and_counts_toward_the_due_time():
    def left(bank, seconds):
        model = Model(bank)
        found = run(model, LESSON)
        later = project(model, found.learners, run(Model(BANK), LESSON).skills, ROWS, 19 + seconds)
        return summarise(model, later, ROWS).mastery[0]

    bank = with_spacing(short_term=2)
    assert left(bank, 1) == pytest.approx(left(BANK, 1), abs=1e-4)
    assert left(bank, 7200) == pytest.approx(left(BANK, 7200 + 2 * DAY), abs=1e-5)
    assert due(Model(bank)) == pytest.approx(due(Model(BANK)) - 2 * DAY)


def test_nothing_is_due_within_a_day():
    assert due(Model(with_spacing(first=0.001))) == 19 + DAY


def test_projection_forgets_as_slowly_as_the_due_time_says():
    model = Model(SPACED)
    found = run(model, history([(n, 1) for n in range(12)], time=np.arange(12) ** 2 * DAY))
    never_reviewed = found.skills.copy()
    never_reviewed["strength"] = 0
    at_due = [
        project(model, found.learners, skills, ROWS, due_times(model, skills, ROWS)[0])["posterior"]
        for skills in (found.skills, never_reviewed)
    ]
    assert found.skills["strength"] > 1
    assert at_due[0] == pytest.approx(at_due[1], abs=1e-6)


def test_answers_without_times_know_no_spacing():
    answers = history([(n, n % 3 > 0) for n in range(20)], sitting=np.arange(20) // 4 + 1)
    spaced = replace(EMPTY_BANK, items=BANK.items)
    plain = replace(spaced, dynamics=replace(spaced.dynamics, spacing=Spacing()))
    assert (
        run(Model(spaced), answers).skills.tobytes() == run(Model(plain), answers).skills.tobytes()
    )
