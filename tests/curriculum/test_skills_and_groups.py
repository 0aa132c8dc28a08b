"""The curriculum's checks, its file, its place in the snapshot, and roll-ups."""

import numpy as np
import pytest

from ctm_stream import Curriculum, InputError, Skill, Tracker, read_curriculum
from ctm_stream.formats.curriculum_file import Entry, merged
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.curriculum import MOST_SKILLS
from ctm_stream.model.rules import Rules, SkillRules
from ctm_stream.psychometrics.simulate import simulate_responses
from ctm_stream.scoring.offline import score_responses
from tests.support.data import BANK

FILE = "skill,name,parent,prerequisites\nn,Number,,\nadd,Adding,n,\ntake,,n,add\nmul,,,add~~take\n"
SMALL = Curriculum(
    [
        Skill("n", "Number"),
        Skill("add", "Adding", "n"),
        Skill("take", None, "n", ("add",)),
        Skill("mul", prerequisites=("add", "take")),
    ]
)


def chain(length, field):
    links = [(f"{n - 1}",) if field == "prerequisites" else f"{n - 1}" for n in range(length)]
    return [Skill("0"), *(Skill(f"{n}", **{field: links[n]}) for n in range(1, length))]


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "Year 4\n\n" + FILE.replace(",", ";").replace("skill;name", "Skill ID;Title"),
        FILE.replace("add~~take", "add\nmul,,,take"),
    ],
)
def test_a_file_is_read_as_people_write_it(text, tmp_path):
    (path := tmp_path / "c.csv").write_text(text)
    assert read_curriculum(path) == SMALL


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("prerequisites", "Comes after", "'Comes after' names other skills"),
        ("parent", "Strand", "'Strand' names other skills"),
        ("add~~take", "add; take", "join several prerequisites with ~~"),
        ("add~~take", "ADD", "Did you mean 'add'"),
        ("add~~take", "Adding", "Did you mean 'add'"),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_cause(old, new, cause, tmp_path):
    (path := tmp_path / "c.csv").write_text(FILE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_curriculum(path)


@pytest.mark.parametrize(
    ("skills", "cause"),
    [
        ([Skill("a", prerequisites=("b",))], "'a' has the prerequisite 'b', which is not"),
        ([Skill("a", parent="b")], "'a' has the parent 'b', which is not"),
        ([Skill("a"), Skill("a")], "'a' is listed twice"),
        ([Skill("a", parent="a")], "cycle: 'a' is in 'a'"),
        ([Skill("g"), Skill("a", None, "g", ("g",))], "cycle: 'a' needs 'g', which holds 'a'$"),
        (
            [Skill("b", None, None, ("a",)), Skill("g", None, None, ("b",)), Skill("a", None, "g")],
            "cycle: 'b' needs 'a', which is in 'g', which needs 'b'$",
        ),
        (
            [Skill("0", prerequisites=("2",)), *chain(3, "prerequisites")[1:]],
            "'0' needs '2', which needs '1', which needs '0'",
        ),
        (chain(13, "parent"), "'12' is past the limit of 12 levels"),
        (chain(MOST_SKILLS + 1, "prerequisites"), "at most 10,000 skills"),
    ],
)
def test_a_bad_curriculum_is_refused_by_name(skills, cause):
    with pytest.raises(InputError, match=cause):
        Curriculum(skills)


def test_groups_give_and_take_prerequisites():
    more = merged(SMALL, [Entry("g", prerequisites=("n",)), Entry("area", parent="g")])
    assert more.needs["area"] == ("add", "take")


def test_what_an_entry_leaves_out_stays_and_null_clears():
    changed = merged(SMALL, [Entry("take", name="Taking"), Entry("add", parent=None)])
    assert changed.skills["take"] == Skill("take", "Taking", "n", ("add",))
    assert changed.skills["add"] == Skill("add", "Adding")


def test_a_snapshot_keeps_it_and_nobody_is_scored_again():
    snapshot = Snapshot(curriculum=SMALL)
    assert decode_snapshot(encode_snapshot(snapshot)).curriculum == SMALL
    assert snapshot.scores_as(Snapshot())


@pytest.mark.parametrize(("assessed", "answers"), [(1, 10), (4, 10), (8, 1), (8, 10)])
@pytest.mark.parametrize("alike", [0.3, 0.9])
def test_a_groups_interval_holds_the_true_mean(assessed, answers, alike):
    """`alike` is the chance that a skill has the learner's general level."""
    random, skills = np.random.default_rng(5), [f"s{n}" for n in range(8)]
    items = [Item(id=f"q{n}", alpha=4.0, beta=0.3 + 0.04 * n) for n in range(answers)]
    curriculum = Curriculum([Skill("g"), *(Skill(skill, parent="g") for skill in skills)])
    tracker, held = Tracker(Bank(items=tuple(items), static=True), curriculum=curriculum), []
    for learner in map(str, range(150)):
        levels = np.where(random.random(8) < alike, random.beta(2, 2), random.beta(2, 2, 8))
        for skill, level in zip(skills[:assessed], levels, strict=False):
            for row, item in enumerate(items):
                right = random.random() < tracker.model.items["right"][row][int(level * 64)]
                tracker.answer(learner, item.id, right, skill=skill, attempt=1)
        group = tracker.groups(learner)["g"]
        assert (group.skills, group.assessed) == (8, assessed / 8)
        held.append(group.lower <= levels.mean() <= group.upper)
    assert np.mean(held) >= 0.85


def test_rules_for_a_group_are_refused_by_the_library():
    rules = Rules(skills={"n": SkillRules(min_answers=9)})
    with pytest.raises(InputError, match="'n' is a group"):
        Tracker(rules=rules, curriculum=SMALL)
    with pytest.raises(InputError, match="'n' is a group"):
        score_responses(simulate_responses(BANK, 2).responses, BANK, rules, curriculum=SMALL)
