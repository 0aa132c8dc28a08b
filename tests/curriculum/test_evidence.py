"""Prerequisites as evidence of where a learner starts on a skill."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream import Tracker, calibrate, score_responses
from ctm_stream.calibration.dynamic.histories import losses
from ctm_stream.calibration.prerequisites import with_prerequisites
from ctm_stream.calibration.refit import refit
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.bank import MOST_NEEDS, Prerequisites
from ctm_stream.model.dynamics import Dynamics
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.summary import starting
from ctm_stream.model.filter.tables import THETA, Model
from ctm_stream.model.responses import Label, Responses
from tests.curriculum.support import bank_of, curriculum_of, in_pairs, paired_skills

START = 1.75e9
NEEDS = {"a": "", "b": "", "c": "ab", "d": "c"}
CURRICULUM = curriculum_of(NEEDS)
WEIGHTS = Prerequisites(needs={"c": ("a", "b"), "d": ("c",)}, base=-1, mastery=8, lead=2)
BANK = bank_of([*NEEDS, "ac"], prerequisites=WEIGHTS, dynamics=Dynamics(shares_blame=True))
histories = st.lists(
    st.tuples(st.sampled_from([*NEEDS, "ac"]), st.integers(0, 1), st.integers(0, 9)), min_size=1
)


def taken(tracker, *stints):
    """The feedback on the last answer."""
    for skills, score, count in stints:
        for n in range(count):
            feedback = tracker.answer("ada", f"{skills}-{n}", score)
    return feedback


def test_the_start_is_that_of_the_equation_for_the_weakest_prerequisite():
    model = Model(BANK, curriculum=CURRICULUM)
    items = "a-0", "b-0", "c-0"
    rows = np.zeros(3, np.int64), np.arange(3), np.array([1.0, 0, 1]), np.full(3, np.nan)
    responses = Responses(["ada"], [Label(item, ()) for item in items], *rows)
    before = run(model, responses.take(np.arange(2)))
    lead = -model.items["chance"][model.item_row("b-0", ())] / 3  # The mean starts from two zeros.
    tilt = -1 + 8 * (before.outcome.mastery[1] - 0.5) + 2 * lead
    start = starting(model, before.learners, model.skill_row("c")) * np.exp(THETA * tilt)
    found = run(model, responses).outcome.before[2]
    assert found == pytest.approx(start @ THETA / start.sum(), abs=1e-4)


def test_a_missing_prerequisite_lowers_mastery_predicted_and_the_next_items_chance():
    found = []
    for failed, passed in "bd", "db":
        tracker = Tracker(BANK, curriculum=curriculum_of(NEEDS | {"d": ""}))
        taken(tracker, (failed, 0, 5), (passed, 1, 5))
        offer, feedback = tracker.next("ada", skill="c"), taken(tracker, ("c", 1, 1))
        assert offer.mastery == pytest.approx(feedback.skills[0].before, abs=1e-5)
        found.append(np.array([offer.chance, offer.mastery, feedback.predicted]))
    assert (found[0] < found[1] - 0.1).all()


def test_it_takes_both_the_banks_weights_and_the_curriculum():
    plain, stints = replace(BANK, prerequisites=Prerequisites()), [("a", 0, 4), ("c", 1, 2)]
    usual = taken(Tracker(plain), *stints)
    assert taken(Tracker(plain, curriculum=CURRICULUM), *stints) == usual
    assert taken(Tracker(BANK), *stints) == usual
    assert taken(Tracker(BANK, curriculum=curriculum_of(NEEDS | {"c": "b"})), *stints) == usual
    assert taken(Tracker(BANK, curriculum=CURRICULUM), *stints) != usual
    assert b"prerequisites" not in encode_bank(plain)
    assert decode_bank(encode_bank(BANK)) == BANK


def test_an_item_on_a_skill_and_its_prerequisite_is_predicted_without_its_own_score():
    right, wrong = (
        taken(Tracker(BANK, curriculum=CURRICULUM), ("a", 1, 2), ("ac", score, 1))
        for score in (1, 0)
    )
    assert (right.predicted, right.skills[1].before) == (wrong.predicted, wrong.skills[1].before)


@given(histories)
def test_late_answers_single_steps_and_a_whole_file_agree(history):
    late, stepwise = (Tracker(BANK, curriculum=CURRICULUM) for _ in range(2))
    rows = [
        (f"{own}-{n % 12}", score, START + 3600 * hour + n)
        for n, (own, score, hour) in enumerate(history)
    ]
    for item, score, time in rows:
        late.answer("ada", item, score, time=time)
    items, scores, times = zip(*sorted(rows, key=lambda row: row[2]), strict=True)
    predicted = []
    for item, score, time in zip(items, scores, times, strict=True):
        predicted.append(stepwise.answer("ada", item, score, time=time).predicted)
        offer = stepwise.next("ada", skill=item[0])  # This reads the scorer's own records.
        assert offer.mastery == stepwise.mastery("ada")[item[0]].mastery
    assert late.mastery("ada") == stepwise.mastery("ada")

    columns = np.zeros(len(rows), np.int64), np.arange(len(rows)), np.array(scores, float)
    whole = Responses(["ada"], [Label(item, ()) for item in items], *columns, np.array(times))
    assert score_responses(whole, BANK, curriculum=CURRICULUM).predicted.tolist() == predicted


def test_only_a_curriculum_that_changes_results_makes_learners_stale():
    def scores_alike(needs, bank=BANK):
        before, after = (Snapshot(bank, curriculum=curriculum_of(n)) for n in (NEEDS, needs))
        return after.scores_as(before)

    assert scores_alike(NEEDS | {"b": "a", "e": "d"})
    assert not scores_alike(NEEDS | {"c": "a"})
    assert not scores_alike({})
    assert scores_alike({}, bank_of(NEEDS))


@pytest.fixture(scope="module")
def fitted():
    return calibrate(paired_skills(), curriculum=in_pairs("ab cd ef"))


def judged(bank, curriculum):
    """On new learners: the log losses of the starting mastery, as a chance, and of `predicted`."""
    later = paired_skills(seed=1)
    found = run(Model(bank, curriculum=curriculum), later).outcome
    firsts = losses(later.score, found.before)[later.label % 8 == 4]
    return np.array([firsts.mean(), losses(later.score, found.predicted).mean()])


def test_a_right_graph_starts_new_learners_better_and_a_wrong_one_no_worse(fitted):
    right, wrong, none = in_pairs("ab cd ef"), in_pairs("ad cf be"), judged(fitted, in_pairs(""))
    misled = with_prerequisites(fitted, paired_skills(), wrong)
    assert fitted.prerequisite_leak <= 0.2 < 0.7 <= misled.prerequisite_leak
    assert (judged(fitted, right) < none + np.array([-0.02, 0.001])).all()
    assert (judged(fitted, wrong) == none).all()
    assert (judged(misled, wrong) < none + 0.001).all()


def test_a_refit_learns_the_live_curriculum():
    found = refit(paired_skills(), bank_of("abcdef"), in_pairs("ab cd ef")).bank
    assert found.prerequisites.needs == {"b": ("a",), "d": ("c",), "f": ("e",)}


def test_of_many_prerequisites_the_last_taught_are_kept(fitted):
    others = "ghijklmnopqr"
    needs = dict.fromkeys(others, "") | {"a": "g", "c": "", "e": "", "d": "c", "f": "e"}
    curriculum = curriculum_of(needs | {"b": "a" + others})
    kept = with_prerequisites(fitted, paired_skills(), curriculum).prerequisites.needs["b"]
    assert (len(kept), kept[-1]) == (MOST_NEEDS, "a")
