"""Plans, next steps and placement, through `Tracker`."""

from itertools import groupby, product

import numpy as np
import pytest

from ctm_stream import Bank, Curriculum, InputError, Skill, Tracker
from ctm_stream.calibration.prerequisites import with_prerequisites
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.bank import Prior
from ctm_stream.model.filter.known_before import evidence_of
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.knowledge.frontier import infer
from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.model.responses import Label, Responses
from tests.curriculum.support import bank_of, curriculum_of, in_pairs, paired_skills
from tests.integration.test_guides import snippets

START, DAY = 1.75e9, 86_400
CHAIN = {"z": "", "y": "z", "x": "y", "w": "x"}


def tracker_of(needs, skills=None, curriculum=True):
    return Tracker(bank_of(skills or needs), curriculum=curriculum_of(needs if curriculum else {}))


def practise(tracker, turns, score, **options):
    offers = []
    while len(offers) < turns and not (offer := tracker.next("ada", **options)).done:
        tracker.answer("ada", offer.item, score(offer.skill), sitting=offer.sitting, attempt=1)
        offers.append(offer)
    return offers


def master(tracker, skill, answers=8, **fields):
    for n in range(answers):
        tracker.answer("ada", f"{skill}-{n}", 1, **fields)


def stints(offers):
    return [(skill, len([*own])) for skill, own in groupby(offer.skill for offer in offers)]


def lists(plan):
    names = "ready", "due", "blocked", "mastered", "presumed"
    return {n: "".join(e.skill for e in getattr(plan, n)) for n in names if getattr(plan, n)}


def test_a_chain_is_taken_in_order_each_skill_until_it_is_mastered():
    tracker = tracker_of(CHAIN)
    assert lists(tracker.plan("ada")) == {"ready": "z", "blocked": "yxw"}
    assert tracker.plan("ada").blocked[0].missing == ["z"]
    offers = practise(tracker, 60, lambda _: 1, decide=True)
    assert [skill for skill, _ in stints(offers)] == [*"zyxw"]
    assert all(f"Skill {offer.skill}" in offer.why for offer in offers)
    assert lists(tracker.plan("ada")) == {"mastered": "zyxw"}
    assert tracker.next("ada", decide=True).reason == "decision"
    assert "extra practice" in tracker.next("ada").why


@pytest.mark.parametrize("curriculum", [True, False])
def test_one_who_gets_everything_wrong_is_not_kept_on_one_skill(curriculum):
    tracker = tracker_of({"a": "", "b": "", "c": ""}, curriculum=curriculum)
    assert stints(practise(tracker, 40, lambda _: 0)) == [(skill, 8) for skill in "abcab"]


def test_a_stuck_learner_goes_back_to_the_weaker_prerequisite_and_returns():
    tracker = tracker_of({"a": "", "b": "", "c": "ab"})
    master(tracker, "a", 12)
    master(tracker, "b", 4)
    offers = practise(tracker, 10, lambda skill: skill != "c")
    assert stints(offers) == [("c", 8), ("b", 1), ("c", 1)]
    assert "go back to Skill b" in offers[8].why


def test_a_prerequisite_that_proves_missing_blocks_again():
    tracker = tracker_of(CHAIN)
    master(tracker, "z")
    assert [skill for skill, _ in stints(practise(tracker, 20, lambda _: 0))] == ["y", "z"]
    assert lists(tracker.plan("ada")) == {"ready": "z", "blocked": "yxw"}


def test_no_item_needs_an_untaught_skill():
    tracker = tracker_of(CHAIN, ["z", "zw", "zy"])
    assert {offer.item[:2] for offer in practise(tracker, 30, lambda _: 0)} == {"z-"}
    master(tracker, "z", 12)
    master(tracker, "z", 12)
    assert tracker.next("ada").item.startswith("zy-")


def test_nor_does_an_item_of_a_skill_that_is_named():
    tracker = tracker_of(CHAIN, ["z", "zw", "zy", "xy"])
    assert {offer.item[:2] for offer in practise(tracker, 30, lambda _: 0, skill="z")} == {"z-"}
    assert tracker.next("ada", skill="x").item.startswith("xy-")
    assert tracker.next("ada", skill="y").item.startswith("zy-")


def test_a_skill_with_no_items_holds_nobody_up():
    tracker = tracker_of(CHAIN, ["y", "w"])
    assert [s for s, _ in stints(practise(tracker, 40, lambda _: 1, decide=True))] == ["y", "w"]


def test_success_on_a_later_skill_presumes_earlier_ones_until_a_miss():
    tracker = tracker_of(CHAIN)
    master(tracker, "x")
    assert lists(tracker.plan("ada")) == {"ready": "w", "mastered": "x", "presumed": "zy"}
    tracker.answer("ada", "y-0", 0)
    assert "y" not in lists(tracker.plan("ada")).get("presumed", "")


def test_a_presumption_outlasts_any_amount_of_later_practice():
    tracker = tracker_of(CHAIN | {"a": ""})
    master(tracker, "x")
    for _ in range(250):
        master(tracker, "a", 12)
    assert lists(tracker.plan("ada"))["presumed"] == "zy"


@pytest.mark.parametrize("seed", range(5))
def test_the_evidence_of_first_answers_is_that_of_enumeration(seed):
    model, scores = Model(bank_of("a")), np.random.default_rng(seed).integers(0, 2, 7)
    labels = [Label(f"a-{n}", ("a",)) for n in range(7)]
    rows = np.zeros(7, np.int64), np.arange(7), scores.astype(float), np.full(7, np.nan)
    found = evidence_of(run(model, Responses(["ada"], labels, *rows)).skills)
    skill, right = model.skills[model.skill_row("a")], model.items["right"][0]
    knowing, guessing = (
        np.where(scores[:5], chance, 1 - chance)
        for side in (skill["high"], 1 - skill["high"])
        for chance in [np.average(right, weights=skill["prior"] * side)]
    )
    learned_after = [0.15 * 0.85**n for n in range(4)] + [0.85**4]
    fits = [guessing[:n].prod() * knowing[n:].prod() for n in range(1, 6)]
    assert found == pytest.approx([knowing.prod() / np.dot(learned_after, fits)], rel=0.005)


def test_the_plan_agrees_with_mastery_at_any_time():
    tracker = tracker_of(CHAIN)
    master(tracker, "z", time=START)
    due = tracker.plan("ada").mastered[0].due
    for at, where in (START - DAY, "ready"), (due - 1, "mastered"), (due + 1, "due"):
        assert lists(tracker.plan("ada", at))[where] == "z"
        row = tracker.mastery("ada", at).get("z")
        assert bool(row and row.mastered) == (where == "mastered")
    assert [tracker.next("ada", at=at).skill for at in (due - 1, due + 1)] == ["y", "z"]


def test_known_fades_as_mastery_does():
    tracker = tracker_of(CHAIN)
    master(tracker, "z", time=START)
    fresh = tracker.plan("ada").mastered[0].known
    month = tracker.plan("ada", START + 30 * DAY).mastered[0].known
    assert tracker.plan("ada", START + 1000 * DAY).due[0].known < month < fresh


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"goal": ["x"], "method": "variance"}, '`goal` needs `"method": "practice"`'),
        ({"goal": ["x"], "skill": "x"}, "With `goal` .* leave out `skill`"),
        ({"placement": True, "sitting": "s", "skill": "x"}, "With `placement` .* leave out"),
        ({"at": START * 1000}, "`at` is out of range"),
    ],
)
def test_a_refusal_names_the_option_to_change(options, cause):
    with pytest.raises(InputError, match=cause):
        tracker_of(CHAIN).next("ada", **options)


def test_a_skill_with_no_prerequisites_comes_with_the_others_of_its_group():
    needs = {"e": "", "a": "", "b": "a", "c": "b", "d": "c"}
    skills = [Skill(s, None, "late" if s > "c" else "early", (*p,)) for s, p in needs.items()]
    curriculum = Curriculum([*skills, Skill("late"), Skill("early")])
    tracker = Tracker(bank_of(needs), curriculum=curriculum)
    assert [s for s, _ in stints(practise(tracker, 60, lambda _: 1, decide=True))] == [*"abecd"]
    with pytest.raises(InputError, match="'late' is a group of skills"):
        tracker.next("ada", skill="late")


def test_a_goal_narrows_the_plan():
    tracker = tracker_of({"a": "", "b": "", "c": "b"})
    assert lists(tracker.plan("ada", goal=["c"])) == {"ready": "b", "blocked": "c"}
    assert tracker.next("ada", goal=["c"]).skill == "b"
    with pytest.raises(InputError, match="'d' is no skill or group"):
        tracker.plan("ada", goal=["d"])


@pytest.mark.parametrize("frontier", [0, 5, 13, 19])
def test_placement_finds_the_frontier_of_a_long_chain(frontier):
    skills = "abcdefghijklmnopqrst"
    tracker = tracker_of(dict(zip(skills, ["", *skills], strict=False)))
    options = {"placement": True, "sitting": "entry", "length": 12}
    assert len(practise(tracker, 99, lambda skill: skill < skills[frontier], **options)) == 12
    plan = tracker.plan("ada")
    entries = plan.presumed + plan.mastered + plan.ready + plan.blocked
    assert sorted(entry.skill for entry in entries if entry.known > 0.5) == [*skills[:frontier]]
    # Nothing later vouches for the last known skill, so it may still have to be mastered.
    assert lists(plan)["ready"] in skills[max(frontier - 1, 0) : frontier + 1]


@pytest.mark.parametrize("seed", range(5))
def test_inference_on_a_tree_is_that_of_enumeration(seed):
    needs = {"a": "", "b": "", "c": "ab", "d": "c", "e": "c", "f": "b"}
    graph = SkillGraph(curriculum_of(needs), Model(Bank()))
    evidence = np.exp(np.random.default_rng(seed).normal(0, 2, 6))
    states = np.array([*product([0, 1], repeat=6)])
    ready = np.array([states[:, own].all(1) for own in graph.needs]).T
    chance = graph.given_ready[:, None] * np.where(ready, 1, graph.leak)
    weight = np.where(states, chance * evidence, 1 - chance).prod(2).sum(0)
    assert infer(graph, evidence).known == pytest.approx(weight @ states / weight.sum(), abs=1e-6)


@pytest.mark.parametrize(("pairs", "least", "most"), [("ab cd ef", 0, 0.2), ("ad cf eb", 0.7, 1)])
def test_calibration_finds_how_far_prerequisites_are_evidence(pairs, least, most):
    populations = dict.fromkeys("abcdef", Prior("beta", 0.4, 0.35))
    bank = bank_of("abcdef", populations=populations, prerequisite_leak=0.4)
    fitted = with_prerequisites(bank, paired_skills(), in_pairs(pairs))
    assert least <= fitted.prerequisite_leak <= most
    assert decode_bank(encode_bank(fitted)) == fitted


def test_a_rapid_guess_or_a_hinted_success_presumes_nothing():
    for fields in {"seconds": 0.5}, {"hints": 3}:
        master(tracker := tracker_of(CHAIN), "x", **fields)
        assert lists(tracker.plan("ada")) == {"ready": "z", "blocked": "yxw"}


def test_the_guide_for_moving_from_bkt_runs_to_mastery(capsys):
    exec(snippets("from-bkt.md", "python"), {})
    verdicts = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert (verdicts[0], verdicts[-1]) == ("False", "True")


@pytest.mark.parametrize("known", ["", "z", "zy", "zyxw"])
def test_placement_asks_no_skill_more_than_can_inform_it(known):
    options = {"placement": True, "sitting": "entry", "length": 20}
    offers = practise(tracker_of(CHAIN), 99, lambda skill: skill in known, **options)
    assert sorted(offer.skill for offer in offers) == sorted([*CHAIN] * 5)


def test_outside_a_sitting_every_method_follows_the_curriculum():
    tracker = tracker_of(CHAIN)
    assert tracker.next("ada", method="variance").skill == "z"
    assert tracker.next("ada", method="variance", sitting="exam").skill == "w"
    assert tracker_of(CHAIN, curriculum=False).next("ada", method="variance").skill == "w"
